"""A query in the terms of one target: what each of its nodes and edges may map to."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.exact.labelled import Alternatives, EdgeType, LabelledGraph
from hgnn_dist.matching.exact.node_types import ABSENT

MAX_QUERY_NODES = 256
# The arcs of a query's edge: a set of (is incoming, the labels allowed, or None for any).
EdgeNeeds = frozenset[tuple[bool, frozenset[str] | None]]


class Pattern(NamedTuple):
    """A query of n nodes, for compiled code. Labels and types are numbered as the target's.

    Attributes:
        indptr, indices, edge_types, loops: As in the query's `GraphArrays`. Edges that allow the
            same have the same type.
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
        self._compatible: dict[EdgeNeeds, list[bool]] = {}

    def labels_of(self, query: LabelledGraph) -> np.ndarray:
        """Return `Pattern.labels`, with ABSENT for a node that takes none of the target's."""
        return _labels(query, self._allowed(query))

    def choices_of(self, query: LabelledGraph) -> np.ndarray:
        """Return `Pattern.choices`."""
        return _choices(query, self._allowed(query))

    def of(self, query: LabelledGraph) -> Pattern | None:
        """Return the query's pattern, or None if it needs a label or type that the target lacks."""
        allowed, types = self._allowed(query), query.types_in(self._target)
        labels = _labels(query, allowed)
        if ABSENT in labels.tolist() or ABSENT in types.tolist():
            return None
        choices, unordered = _choices(query, allowed), np.empty((0, 2), np.int64)
        needs = [_needs(edge_type, query.edge_alternatives) for edge_type in query.edge_types]
        compatible = np.array([self._compatible_with(it) for it in needs])
        firsts: dict[EdgeNeeds, int] = {}
        first = np.array([firsts.setdefault(it, number) for number, it in enumerate(needs)])
        indptr, indices, edge_types, loops, _ = query.arrays
        structure = indptr, indices, first[edge_types], first[loops]
        return Pattern(*structure, labels, choices, types, compatible, self._induced, unordered)

    def _allowed(self, query: LabelledGraph) -> list[list[int]]:
        """Return the target's labels that each of the query's classes allows, in order."""
        codes, allowed = self._codes, (query.alternatives.get(it, [it]) for it in query.classes)
        return [sorted(codes[name] for name in names if name in codes) for names in allowed]

    def _compatible_with(self, needs: EdgeNeeds) -> list[bool]:
        """Return whether a query edge may map to each of the target's edge types."""
        if needs not in self._compatible:
            types = self._target.edge_types
            self._compatible[needs] = [_is_compatible(needs, it, self._induced) for it in types]
        return self._compatible[needs]


def _labels(query: LabelledGraph, allowed: list[list[int]]) -> np.ndarray:
    table = [MISSING if it[1:] else it[0] if it else ABSENT for it in allowed]
    return np.array([*table, MISSING])[query.arrays.labels]


def _choices(query: LabelledGraph, allowed: list[list[int]]) -> np.ndarray:
    labels = enumerate(query.arrays.labels.tolist())
    rows = [(u, it) for u, own in labels if own != MISSING for it in allowed[own]]
    return np.array(rows, np.int64).reshape(-1, 2)


def _needs(edge_type: EdgeType, alternatives: Alternatives) -> EdgeNeeds:
    return frozenset(
        (incoming, None if label is None else alternatives.get(label, frozenset([label])))
        for incoming, label in edge_type
    )


def _is_compatible(query: EdgeNeeds, target: EdgeType, induced: bool) -> bool:
    """Return whether a query edge may map to a target edge.

    Each arc of the query must allow an arc of the target, in its own direction. If `induced`,
    each arc of the target must also be allowed by one of the query.
    """
    pairs = [
        ((way, labels), (incoming, label))
        for way, labels in query
        for incoming, label in target
        if way == incoming and (labels is None or label in labels)
    ]
    met, allowed = {need for need, _ in pairs}, {arc for _, arc in pairs}
    return len(met) == len(query) and (not induced or len(allowed) == len(target))
