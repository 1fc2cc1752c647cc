"""The nodes whose vectors have the highest cosines with a query's."""

from functools import cached_property

import numpy as np

from hgnn_dist.evaluation.index import Probes
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.links.indexes import Indexes, Search
from hgnn_dist.links.questions import Queries
from hgnn_dist.links.scorer import Scorer
from hgnn_dist.links.selection import Selector
from hgnn_dist.links.signals.spaces import DenseSpace, Kind, Space, SparseSpace
from hgnn_dist.store.view import GraphView

Way = tuple[tuple[Kind, ...], Kind]  # the query's vectors that are added up, and the nodes' vector
QUERY_TERMS = 48  # the lighter ones are commoner, and would take most of the time


class Cosines:
    """Searches one space. Every worker must make the same calls.

    Args:
        scorer: Knows whether the request in hand may use an index.
    """

    def __init__(self, space: Space, graph: GraphView, selector: Selector, scorer: Scorer) -> None:
        self._space, self._graph, self._selector, self._scorer = space, graph, selector, scorer
        self._indexes: dict[Kind, _CosineIndexes] = {}

    def best(self, way: Way, queries: Queries, excluded: Ragged, top: int) -> np.ndarray:
        """Return [Q, top] nodes, as `Selector` does."""
        space, (of_query, kind) = self._space, way
        if isinstance(space, SparseSpace):
            return self._selector.by_product(
                lambda asked: space.product(asked.nodes, *way, QUERY_TERMS), queries, excluded, top
            )
        assert isinstance(space, DenseSpace)
        if self._scorer.search_in(space.table(kind)) is not Search.TUNED:
            return self._selector.by_scan(
                lambda asked: space.scan(asked.nodes, *way), queries, excluded, top
            )
        if kind not in self._indexes:
            self._indexes[kind] = _CosineIndexes(space, kind, self._graph)
        return self._indexes[kind].nearest(queries.nodes, of_query, excluded, top, tuned=True)


class _CosineIndexes(Indexes[tuple[Kind, ...]]):
    """Between vectors of length 1, the squared distance is 2 less twice the cosine."""

    limit = 2.0
    recall = 0.9  # the last of so many candidates seldom end among the answers

    def __init__(self, space: DenseSpace, kind: Kind, graph: GraphView) -> None:
        super().__init__(space.table(kind), graph)
        self._space = space

    @cached_property
    def _rows(self) -> np.ndarray:
        """A zero vector has no cosines, but would be nearer than many that have."""
        return np.flatnonzero(np.einsum("ij,ij->i", self._table.own, self._table.own))

    def _aim(self, nodes: np.ndarray, way: tuple[Kind, ...]) -> tuple[np.ndarray, float]:
        sums = self._space.sums(nodes, way)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True).clip(1e-30), 0.0

    def _has_answers(self, probes: Probes) -> np.ndarray:
        return np.asarray(probes.rows.any(1))
