"""Which of a query's arcs a target lacks. Each arc counts as one edge, and so does a self-loop."""

import numpy as np

from hgnn_dist.matching.exact.labelled import LabelledGraph


class ArcTable:
    """Compares the edge types of a query with those of a target.

    Attributes:
        unmet: [query types, target types] how many arcs of the first the second lacks.
    """

    def __init__(self, query: LabelledGraph, target: LabelledGraph) -> None:
        self._query, self._target, self._needs = query, target, query.edge_needs()
        types = target.edge_types
        self.unmet = np.array([[len(it.lacking(other)) for other in types] for it in self._needs])

    def forbidden(self, induced: bool) -> np.ndarray:
        """Return, like `unmet`, whether the second has an arc that must be absent."""
        types = self._target.edge_types
        return np.array([[it.forbids(other, induced) for other in types] for it in self._needs])

    def missing(self, images: np.ndarray) -> list[tuple[int, int]]:
        """Return the arcs that a mapping lacks, from source to destination, by looking each up."""
        query, target, missing = self._query.arrays, self._target.arrays, []
        for u, v in enumerate(images.tolist()):
            ours, theirs = slice(*query.indptr[u : u + 2]), slice(*target.indptr[v : v + 2])
            ends, beside = query.indices[ours], target.indices[theirs]
            found = np.zeros_like(ends)
            if len(beside):
                at = beside.searchsorted(images[ends]).clip(max=len(beside) - 1)
                found = target.edge_types[theirs][at] * (beside[at] == images[ends])
            edges = zip(ends.tolist(), query.edge_types[ours], found, strict=True)
            for w, kind, there in [(u, query.loops[u], target.loops[v]), *edges]:
                if w >= u and self.unmet[kind, there]:
                    lacking = self._needs[kind].lacking(self._target.edge_types[there])
                    missing += [(w, u) if incoming else (u, w) for incoming, _ in lacking]
        return sorted(missing)
