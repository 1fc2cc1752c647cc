"""Predicting a number for each node."""
