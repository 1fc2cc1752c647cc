"""Embedding trees, forests and DAGs, and answering questions about them."""
