"""Ranking the nodes that a node may link to: the questions, who answers them, and the scores."""
