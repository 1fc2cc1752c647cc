"""Subgraph matching: exact search, training pairs, the target index and voting."""
