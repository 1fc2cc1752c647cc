"""Queries in the notation of Cypher and GQL. A pattern is only ever parsed, never run."""
