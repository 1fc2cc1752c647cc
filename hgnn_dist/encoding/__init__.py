"""Turning text, categories and numbers into the features that a model takes."""
