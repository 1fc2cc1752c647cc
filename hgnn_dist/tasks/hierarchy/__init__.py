"""`task=hierarchy`: embed a taxonomy, answer is-a questions, and place new items in it."""
