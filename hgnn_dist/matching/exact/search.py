"""Exact subgraph search: filter the candidate sets, then backtrack within them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.graph import MISSING
from hgnn_dist.matching.exact import backtrack, candidates
from hgnn_dist.matching.exact.bfs import bfs
from hgnn_dist.matching.exact.candidates import Problem, SearchGraph
from hgnn_dist.matching.exact.labelled import EdgeType, LabelledGraph, is_compatible
from hgnn_dist.matching.exact.node_types import ABSENT

BUFFER_VALUES = 1 << 19
FIRST_ROOTS, GROWTH = 128, 8  # the first round's root candidates, and the factor for each next


class Hints(NamedTuple):
    """A model's advice to the search.

    Attributes:
        anchor: The query node to start from, or -1 to let the search choose.
        ranked: Target nodes to try first for the anchor, best first. This changes only the order.
        possible: [N] whether the anchor may map to each target node. The others are skipped, so
            only a model without false negatives may set this.
    """

    anchor: int = -1
    ranked: np.ndarray = np.empty(0, np.int64)
    possible: np.ndarray | None = None


NO_HINTS = Hints()


class Searcher:
    """Searches one target for one query at a time, in memory proportional to the target.

    Attributes:
        induced: Whether the matched nodes may have no edges beyond the query's.
        exhausted: Whether the chunk that `search` has just yielded is known to be its last.
        types: [N] the type of each target node, or MISSING.
    """

    def __init__(self, target: LabelledGraph, induced: bool) -> None:
        self.target, self.induced, self.exhausted = target, induced, False
        component, labels = target.components(), target.arrays.labels
        self.types = target.types_in(target)
        self._graph = SearchGraph.of(target.arrays, np.bincount(component)[component], self.types)
        self._codes = {name: code for code, name in enumerate(target.classes)}
        # Label k's nodes are _by_label[_starts[k] : _starts[k + 1]]. Unlabelled nodes sort first.
        self._by_label = np.argsort(labels, kind="stable")
        self._starts = np.searchsorted(labels[self._by_label], np.arange(len(self._codes) + 1))
        self._frequency = np.r_[np.diff(self._starts), target.num_nodes]  # MISSING matches all
        self._sets = candidates.Candidates.for_target(target.num_nodes)
        self._used = np.zeros(target.num_nodes, np.int64)
        self._buffer = np.empty(BUFFER_VALUES, np.int64)
        self._cache: dict[EdgeType, list[bool]] = {}  # for `_compatible_with`

    def labels_of(self, query: LabelledGraph) -> np.ndarray:
        """Return the query's node labels in the target's numbering, or ABSENT, or MISSING."""
        return query.encode_labels(self._codes, ABSENT, MISSING)

    def search(self, query: LabelledGraph, hints: Hints = NO_HINTS) -> Iterator[np.ndarray]:
        """Enumerate every mapping of a connected query once.

        The search starts from one query node, the root. It works in rounds, each on more of the
        root's candidates, so that a common query is found without filtering the whole target.

        Yields:
            [mappings, query nodes] chunks of target nodes. The next chunk overwrites the last.
            Long work yields an empty chunk every few milliseconds, so that the caller can stop.
        """
        self.exhausted = False
        count, labels = query.num_nodes, self.labels_of(query)
        types = query.types_in(self.target)
        if ABSENT in labels or ABSENT in types:
            return
        graph = SearchGraph.of(query.arrays._replace(labels=labels), np.full(count, count), types)
        compatible = np.array([self._compatible_with(edge_type) for edge_type in query.edge_types])
        problem = Problem(self._graph, graph, compatible, self.induced)
        out = self._buffer[: BUFFER_VALUES // count * count].reshape(-1, count)
        root, ranked, possible = hints
        if root < 0:  # prefer a rare label and a high degree
            root = int(np.argmin(self._frequency[labels] / (1 + np.diff(graph.indptr)) ** 2))
        label = labels[root]
        nodes = self._by_label[slice(*self._starts[label : label + 2]) if label >= 0 else ...]
        roots = self._seed(problem, root, nodes if possible is None else nodes[possible[nodes]])
        if len(ranked):
            roots = np.r_[ranked[np.isin(ranked, roots)], roots[~np.isin(roots, ranked)]]

        start, stop, sets = 0, FIRST_ROOTS, self._sets
        while start < len(roots):
            if len(roots) > FIRST_ROOTS or len(ranked):  # otherwise the seeding above serves
                self._seed(problem, root, roots[start:stop])
            for _ in self._filter(problem, root):
                yield out[:0]
            if sets.sizes[:count].all():
                state = self._initial_state(graph, hints.anchor)
                while state.depth[0] != backtrack.DONE:
                    written = backtrack.extend(problem, sets.bits, state, out)
                    self.exhausted = state.depth[0] == backtrack.DONE and stop >= len(roots)
                    yield out[:written]
            start, stop = stop, stop * GROWTH

    def _compatible_with(self, edge_type: EdgeType) -> list[bool]:
        """Return whether a query edge of this type may map to each of the target's edge types."""
        if edge_type not in self._cache:
            types = self.target.edge_types
            self._cache[edge_type] = [is_compatible(edge_type, t, self.induced) for t in types]
        return self._cache[edge_type]

    def _seed(self, problem: Problem, root: int, nodes: np.ndarray) -> np.ndarray:
        """Reset the search, and return the root's new candidates: the `nodes` that may match."""
        self._used[self._sets.touched_nodes()] = 0
        self._sets.clear()
        candidates.seed(problem, self._sets, root, nodes)
        return self._sets.touched_nodes().copy()

    def _filter(self, problem: Problem, root: int) -> Iterator[None]:
        """Compute all candidate sets from the root's, yielding whenever the caller may stop."""
        sets, query, count = self._sets, problem.query, len(problem.query.labels)
        tree, row = bfs(query.indptr, query.indices, root, count, count)[1:, 2:].copy(), 0
        while (row := candidates.expand(problem, sets, tree, row)) < len(tree):
            yield
        if sets.sizes[:count].all():
            masks = candidates.neighbour_masks(query, problem.compatible)
            while not candidates.refine(self._graph, query, masks, sets):
                yield

    def _initial_state(self, query: SearchGraph, anchor: int) -> backtrack.State:
        order = backtrack.matching_order(query, self._sets.sizes, anchor)
        roots = self._sets.touched_nodes()  # the seeded nodes come first, in the order to try them
        cursor, pivot = np.zeros((2, len(order)), np.int64)
        mapping, depth = np.full(len(order), -1), np.zeros(1, np.int64)
        return backtrack.State(order, roots, mapping, cursor, pivot, self._used, depth)
