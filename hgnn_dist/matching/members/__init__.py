"""Exact search in a collection: screen its member graphs, then search each one that is left."""
