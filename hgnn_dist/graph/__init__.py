"""Graphs: reading, generating, splitting, partitioning, storing and sampling them."""
