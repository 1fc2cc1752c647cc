"""Placing items in a hierarchy: shortlist parents by similarity, and rank them with a network."""
