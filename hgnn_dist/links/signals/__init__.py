"""What the graph says about a pair of nodes without training: walks, features, text and rules.

Only the edges that carry messages are read. Every call is collective. A *scan* takes the same
queries on every worker and scores that worker's own nodes. *Signals* describe any pairs.
"""
