"""A query in the terms of one target: what each of its nodes and edges may map to."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.exact.labelled import EdgeType, LabelledGraph, is_compatible
from hgnn_dist.matching.exact.node_types import ABSENT

MAX_QUERY_NODES = 256


class Pattern(NamedTuple):
    """A query of n nodes, for compiled code. Labels and types are numbered as the target's.

    Attributes:
        indptr, indices, edge_types, loops: As in the query's `GraphArrays`.
        labels: [n] the one label that a node needs, or MISSING if it takes several or any.
        choices: [k, 2] rows of (node, a label that it takes), sorted. A node with no row takes any.
        types: [n] the type that a node needs, or MISSING.
        compatible: [query edge types, target edge types] which may map to which.
        induced: Whether the mapped nodes may have no edges beyond the query's.
        ascending: [k, 2] rows (u, w) for which u must map to a lower target node than w does.
    """

    indptr: np.ndarray
    indices: np.ndarray
    edge_types: np.ndarray
    loops: np.ndarray
    labels: np.ndarray
    choices: np.ndarray
    types: np.ndarray
    compatible: np.ndarray
    induced: bool
    ascending: np.ndarray


class Patterns:
    """Turns queries into patterns for one target."""

    def __init__(self, target: LabelledGraph, induced: bool) -> None:
        self._target, self._induced = target, induced
        self._codes = {name: code for code, name in enumerate(target.classes)}
        self._compatible: dict[EdgeType, list[bool]] = {}

    def labels_of(self, query: LabelledGraph) -> np.ndarray:
        """Return the query's node labels in the target's numbering, or ABSENT, or MISSING."""
        return query.encode_labels(self._codes, ABSENT, MISSING)

    def of(self, query: LabelledGraph) -> Pattern | None:
        """Return the query's pattern, or None if it needs a label or type that the target lacks."""
        labels, types = self.labels_of(query), query.types_in(self._target)
        if ABSENT in labels or ABSENT in types:
            return None
        labelled = np.flatnonzero(labels >= 0)
        choices = np.stack([labelled, labels[labelled]], 1)
        compatible = np.array([self._compatible_with(it) for it in query.edge_types])
        unordered = np.empty((0, 2), np.int64)
        return Pattern(
            *query.arrays[:4], labels, choices, types, compatible, self._induced, unordered
        )

    def _compatible_with(self, edge_type: EdgeType) -> list[bool]:
        """Return whether a query edge of this type may map to each of the target's edge types."""
        if edge_type not in self._compatible:
            types = self._target.edge_types
            self._compatible[edge_type] = [
                is_compatible(edge_type, t, self._induced) for t in types
            ]
        return self._compatible[edge_type]
