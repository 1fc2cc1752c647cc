"""Estimating the number of mappings, by sampling in the candidate space."""
