"""Which of a query's arcs a target lacks. Each arc counts as one edge, and so does a self-loop."""

import numpy as np

from hgnn_dist.matching.exact.labelled import EdgeType, LabelledGraph


class ArcTable:
    """Compares the edge types of a query with those of a target.

    Attributes:
        unmet: [query types, target types] how many arcs of the first the second lacks.
        surplus: [query types, target types] whether the second has an arc that the first does
            not allow.
    """

    def __init__(self, query: LabelledGraph, target: LabelledGraph) -> None:
        self._query, self._target = query, target
        pairs = [
            [self._compare(it, other) for other in target.edge_types] for it in query.edge_types
        ]
        self.unmet = np.array([[len(lacking) for lacking, _ in row] for row in pairs])
        self.surplus = np.array([[bool(extra) for _, extra in row] for row in pairs])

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
                    types = self._query.edge_types[kind], self._target.edge_types[there]
                    lacking = self._compare(*types)[0]
                    missing += [(w, u) if incoming else (u, w) for incoming, _ in lacking]
        return sorted(missing)

    def _compare(self, ours: EdgeType, theirs: EdgeType) -> tuple[EdgeType, EdgeType]:
        """Return the arcs on each side that have no counterpart on the other."""
        choices = self._query.edge_alternatives
        pairs = [
            ((way, label), (incoming, found))
            for way, label in ours
            for incoming, found in theirs
            if way == incoming and (label is None or found in choices.get(label, [label]))
        ]
        return ours - {arc for arc, _ in pairs}, theirs - {arc for _, arc in pairs}
