"""Walks of two and three edges, whatever their labels and directions."""

from functools import cached_property
from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.rows import Ragged
from hgnn_dist.links.signals.sparse import Product, Sparse, dense, distinct, multiplied
from hgnn_dist.links.signals.walk_sums import HUB, OF_EACH_END, SHARED, walk_sums
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView


class Walk(NamedTuple):
    """A score: the sum over walks, each divided by the degrees of the nodes on its way.

    Attributes:
        two, three: The weights of the walks with up to two edges, and with three.
        inner, end: The powers of the degrees of a walk's inner nodes, and of its last.
    """

    two: float
    three: float
    inner: float
    end: float = 0.0


class Walks:
    def __init__(self, graph: GraphView) -> None:
        self._graph = graph
        self.own_degrees = graph.local(fields.DEGREES[graph.edge_set])

    def degrees(self, nodes: np.ndarray) -> np.ndarray:
        return np.asarray(self._graph.take(fields.DEGREES[self._graph.edge_set], nodes))

    def scan(self, queries: np.ndarray, walk: Walk) -> np.ndarray:
        """Return the [Q, own nodes] scores of the walks from [Q] nodes."""
        return dense(self.product(queries, walk))

    def product(self, queries: np.ndarray, walk: Walk) -> Product:
        """Return the scores of `scan`, as a product that names only the nodes that are reached."""
        graph, first = self._graph, self._lists(queries)
        middles, places = distinct(first.columns)
        left, right = self._step(first._replace(columns=places), middles, walk.inner)
        nodes, numbers = distinct(np.concatenate([middles, queries, right.columns]))
        own, onward = np.split(numbers[len(middles) :], [len(queries)])
        frontier = multiplied(Product(left, right._replace(columns=onward), 0, len(nodes)))
        parts, weights = [frontier], [walk.three]
        if walk.two:
            itself = Sparse.of(np.arange(len(own) + 1), own, np.ones(len(own)))
            parts += [first._replace(columns=places), itself]
            weights += [walk.two, walk.two]
        frontier = multiplied(Product.adding(parts, weights, range(len(nodes))))
        left, right = self._step(frontier, nodes, walk.inner)
        if walk.end and graph.nodes:  # other workers' nodes get a wrong degree, but no score
            degrees = self.own_degrees.take(right.columns - graph.nodes.start, mode="clip")
            right = right._replace(values=degrees.clip(1) ** -np.float32(walk.end))
        return Product(left, right, graph.nodes.start, len(graph.nodes))

    def signals(self, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """Describe [P, 2] pairs by [P] values, or by [P, 2] with one for each end."""
        ends, places = distinct(pairs.ravel())
        places, near = places.reshape(-1, 2), self._lists(ends, weighted=True)
        is_first = np.bincount(places[:, 0], minlength=len(ends)) > 0
        nodes, numbers = distinct(np.r_[ends, near.columns])
        degrees, rows, numbers = self.degrees(nodes), near.row_ids(), numbers[len(ends) :]
        middles = np.unique(numbers[is_first[rows] & (degrees[numbers] <= HUB)])
        far = self._lists(nodes[middles], weighted=True)
        # Nodes that are next to no pair's end lie on no walk, and so need no degree.
        every, onward = distinct(np.r_[nodes, far.columns])
        degrees = np.r_[degrees, np.full(len(every) - len(nodes), np.inf, np.float32)]
        middle_rows = np.full(len(nodes), -1)
        middle_rows[middles] = np.arange(len(middles))
        near, far = near._replace(columns=numbers), far._replace(columns=onward[len(nodes) :])
        sums = walk_sums(places, near, far, middle_rows, degrees)
        of_ends = sums[:, len(SHARED) :].reshape(len(pairs), len(OF_EACH_END), 2).swapaxes(0, 1)
        around = np.bincount(rows, np.log1p(degrees[numbers]), len(ends))
        return {
            **dict(zip(SHARED, sums.T, strict=False)),
            **dict(zip(OF_EACH_END, of_ends, strict=True)),
            "degree": degrees[places],
            "isolated": degrees[places] == 0,
            "neighbour_degree": around[places] / degrees[places].clip(1),
        }

    def _step(self, frontier: Sparse, nodes: np.ndarray, power: float) -> tuple[Sparse, Sparse]:
        """Return two factors that take `frontier`, whose columns are `nodes`, an edge further."""
        degrees = self.degrees(nodes)
        passable = degrees <= HUB
        lists, lengths = self._lists(nodes[passable]), (degrees * passable).astype(np.int64)
        values = frontier.values * (degrees.clip(1) ** -power)[frontier.columns]
        right = lists._replace(indptr=Ragged.of(lengths, lists.columns).indptr)
        return Sparse.of(frontier.indptr, frontier.columns, values), right

    def _lists(self, nodes: np.ndarray, weighted: bool = False) -> Sparse:
        """Return the nodes' neighbours, each with the value 1 or the root of its scaled weight."""
        graph = self._graph
        if not (weighted and self._mean_weight):
            indptr, neighbours = graph.take(graph.messages, nodes)
            return Sparse.of(indptr, neighbours, np.ones(len(neighbours), np.float32))
        arcs = Ragged(*graph.take(fields.ARC_NEIGHBOURS[graph.edge_set], nodes))
        weights = graph.take(fields.EDGE_ATTRIBUTES[graph.edge_set]["edge_weight"], nodes)[1]
        merged = Sparse.of(*arcs, weights.clip(0) / self._mean_weight).to_scipy(graph.num_nodes)
        merged.sum_duplicates()
        return Sparse.from_scipy(merged.sqrt())

    @cached_property
    def _mean_weight(self) -> float:
        """The mean weight of an edge, or 0 if there are no weights."""
        graph, field = self._graph, fields.EDGE_ATTRIBUTES[self._graph.edge_set]["edge_weight"]
        if not graph.store.has(field):
            return 0.0
        own = graph.local(field).clip(0)
        total, count = np.sum(graph.group.all_gather_object((own.sum(dtype="f8"), len(own))), 0)
        return float(total / max(count, 1))
