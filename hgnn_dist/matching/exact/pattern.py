"""A query in the terms of one target: what each of its nodes and edges may map to."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.adjacency import find
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.jit import inlined
from hgnn_dist.matching.exact.edge_needs import EdgeNeeds
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_types import ABSENT

MAX_QUERY_NODES = 256
NO_NODES, NO_LISTS = np.empty(0, np.int64), np.zeros(1, np.int64)
REMEMBERED = 256  # queries


class Pattern(NamedTuple):
    """A query of n nodes, for compiled code. Labels and types are numbered as the target's.

    Attributes:
        indptr, indices, edge_types, loops: As in the query's `GraphArrays`. Edges that allow the
            same have the same type.
        labels: [n] the one label that a node needs, or MISSING if it takes several or any.
        choices: [k, 2] rows of (node, a label that it takes), sorted. A node with no row takes any.
        types: [n] the type that a node needs, or MISSING.
        compatible: [query edge types, target edge types] which may map to which. Column 0 is
            for no edge, which suits the types that only have absent arcs.
        induced: Whether the mapped nodes may have no edges beyond the query's.
        ascending: [k, 2] rows (u, w) for which u must map to a lower target node than w does.
        apart: [k, 3] rows (u, w, edge type), as in `LabelledGraph`.
        roles: [n] as in `Allowed`.
        starts, allowed: Role r may map to the sorted target nodes allowed[starts[r] : starts[r+1]].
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
    apart: np.ndarray
    roles: np.ndarray
    starts: np.ndarray = NO_LISTS
    allowed: np.ndarray = NO_NODES

    @property
    def confined(self) -> bool:
        """Whether it has pins or conditions."""
        return len(self.starts) > 1

    def allowed_for(self, u: int) -> np.ndarray | None:
        """Return the target nodes to which u is confined, if it is."""
        role = self.roles[u]
        return None if role < 0 else self.allowed[self.starts[role] : self.starts[role + 1]]

    def type_matrix(self) -> np.ndarray:
        """Return [n, n] the edge type from one node to another, with loops on the diagonal."""
        matrix = np.diag(self.loops)
        sources = np.repeat(np.arange(len(matrix)), np.diff(self.indptr))
        matrix[sources, self.indices] = self.edge_types
        matrix[self.apart[:, 0], self.apart[:, 1]] = self.apart[:, 2]
        return matrix


@inlined
def is_allowed(role: int, starts: np.ndarray, allowed: np.ndarray, v: int) -> bool:
    """Return whether a query node with this role may map to v. The arrays are `Pattern`'s."""
    return role < 0 or find(allowed, starts[role], starts[role + 1], v) >= 0


class Patterns:
    """Turns queries into patterns for one target."""

    def __init__(self, target: LabelledGraph, induced: bool) -> None:
        self._target, self._induced = target, induced
        self._codes = {name: code for code, name in enumerate(target.classes)}
        self._compatible: dict[EdgeNeeds, list[bool]] = {}
        # One query is often asked with one pin after another.
        self._known: dict[tuple, Pattern | None] = {}

    def labels_of(self, query: LabelledGraph) -> np.ndarray:
        """Return `Pattern.labels`, with ABSENT for a node that takes none of the target's."""
        return _labels(query, self._allowed(query))

    def choices_of(self, query: LabelledGraph) -> np.ndarray:
        """Return `Pattern.choices`."""
        return _choices(query, self._allowed(query))

    def of(self, query: LabelledGraph) -> Pattern | None:
        """Return the query's pattern, or None if it needs a label or type that the target lacks."""
        if not query.allowed:
            return self._convert(query, (-1,) * query.num_nodes)
        plain, roles, lists = query.allowed
        if (plain, roles) not in self._known:
            if len(self._known) == REMEMBERED:
                self._known.clear()
            self._known[plain, roles] = self._convert(plain, roles)
        if (pattern := self._known[plain, roles]) is None:
            return None
        starts = np.array([0, *accumulate(map(len, lists))])
        return Pattern(*pattern[:-2], starts, np.concatenate(lists) if lists[1:] else lists[0])

    def _convert(self, query: LabelledGraph, roles: tuple[int, ...]) -> Pattern | None:
        allowed, types = self._allowed(query), query.types_in(self._target)
        labels = _labels(query, allowed)
        if ABSENT in labels.tolist() or ABSENT in types.tolist():
            return None
        choices, unordered = _choices(query, allowed), np.empty((0, 2), np.int64)
        needs = query.edge_needs()
        compatible = np.array([self._compatible_with(it) for it in needs])
        firsts: dict[EdgeNeeds, int] = {}
        first = np.array([firsts.setdefault(it, number) for number, it in enumerate(needs)])
        indptr, indices, edge_types, loops, _ = query.arrays
        structure = indptr, indices, first[edge_types], first[loops]
        rows = [] if self._induced else [(u, w, first[kind]) for u, w, kind in query.apart]
        pairs = self._induced, unordered, np.array(rows, np.int64).reshape(-1, 3)
        return Pattern(*structure, labels, choices, types, compatible, *pairs, np.array(roles))

    def _allowed(self, query: LabelledGraph) -> list[list[int]]:
        """Return the target's labels that each of the query's classes allows, in order."""
        codes, allowed = self._codes, (query.alternatives.get(it, [it]) for it in query.classes)
        return [sorted(codes[name] for name in names if name in codes) for names in allowed]

    def _compatible_with(self, needs: EdgeNeeds) -> list[bool]:
        """Return whether a query edge may map to each of the target's edge types."""
        if needs not in self._compatible:
            self._compatible[needs] = [
                not (needs.lacking(it) or needs.forbids(it, self._induced))
                for it in self._target.edge_types
            ]
        return self._compatible[needs]


def _labels(query: LabelledGraph, allowed: list[list[int]]) -> np.ndarray:
    table = [MISSING if it[1:] else it[0] if it else ABSENT for it in allowed]
    return np.array([*table, MISSING])[query.arrays.labels]


def _choices(query: LabelledGraph, allowed: list[list[int]]) -> np.ndarray:
    labels = enumerate(query.arrays.labels.tolist())
    rows = [(u, it) for u, own in labels if own != MISSING for it in allowed[own]]
    return np.array(rows, np.int64).reshape(-1, 2)
