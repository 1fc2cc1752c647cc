"""Exact matching by workers that each hold a part of the target."""
