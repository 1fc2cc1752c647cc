"""A lone worker's graph with a small change laid over it, in memory. The store is not touched."""

import copy
import dataclasses
from abc import ABC, abstractmethod
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.graph.rows import Finder, Piece, Ragged, Rows
from hgnn_dist.store import fields
from hgnn_dist.store.fields import Field
from hgnn_dist.store.view import GraphView

LIST_STRIDE = 1 << 31  # an edge's id is its node times this, plus its place in that node's list
LISTS = {*fields.NEIGHBOURS.values(), *fields.ARC_NEIGHBOURS.values(), *fields.LISTS_OF}
LISTS_COUNTED = {field: fields.NEIGHBOURS[edges] for edges, field in fields.DEGREES.items()}


class Overlay(GraphView, ABC):
    """Reading a few nodes costs what it does in `base`. Reading a whole field makes a copy of it.

    Args:
        base: The graph without the change.
        num_nodes: The number of nodes with it. Those of `base` come first, and keep their numbers.

    Attributes:
        touched: The nodes whose neighbours differ from those in `base`, new nodes included.
    """

    touched: np.ndarray

    def __init__(self, base: GraphView, num_nodes: int) -> None:
        assert base.group.size == 1
        vars(self).update(vars(base))
        self.base, self.num_nodes, self.nodes = base, num_nodes, range(num_nodes)
        self.bounds, self.store = np.array([0, num_nodes]), copy.copy(base.store)
        self.store.manifest = dataclasses.replace(
            base.store.manifest, num_nodes=num_nodes, bounds=[0, num_nodes]
        )
        self.sharded = True  # so that a GPU is not given all its features for one question

    @property
    def local_parts(self) -> dict[int, Any]:  # type: ignore[override]
        return {0: _Whole(self)}

    @abstractmethod
    def rows(self, field: Field, nodes: np.ndarray) -> Rows:
        """Return the rows of [N] nodes in a per-node or per-edge field, with the change."""

    def text(self) -> pa.Array | None:
        return self.base.text()

    def splits(self, nodes: np.ndarray) -> np.ndarray:
        return self.base.splits(nodes)

    def items(self, field: Field) -> np.ndarray:
        """Return a field of items, such as the training nodes."""
        return self.base.local(field)

    def _local(self, field: Field) -> Finder:
        return lambda nodes, positions: [Piece.of(positions, self.rows(field, nodes))]

    def take(self, field: Field, nodes: np.ndarray) -> Rows:
        return self.rows(field, nodes)

    def neighbours(
        self,
        nodes: np.ndarray,
        fanout: int,
        rng: np.random.Generator,
        own: bool = False,
        edge_ids: bool = False,
    ) -> Ragged:
        assert fanout < 0
        lists = Ragged(*self.rows(self.block_lists if edge_ids else self.messages, nodes))
        if not edge_ids:
            return lists
        firsts = nodes * LIST_STRIDE - lists.indptr[:-1]
        return Ragged(lists.indptr, firsts[lists.row_ids()] + np.arange(len(lists.values)))

    def take_edges(self, field: Field, edge_ids: np.ndarray) -> np.ndarray:
        nodes, rows = np.unique(edge_ids // LIST_STRIDE, return_inverse=True)
        indptr, values = self.rows(field, nodes)
        return np.asarray(values[indptr[rows] + edge_ids % LIST_STRIDE])


class _Whole:
    """Stands in for the `Folder` of an overlay's one partition."""

    def __init__(self, graph: Overlay) -> None:
        self._graph = graph

    def rows(self, field: Field) -> Rows:
        return self._graph.rows(field, np.arange(self._graph.num_nodes))

    def array(self, field: Field) -> np.ndarray:
        if field.per == "item":
            return self._graph.items(field)
        rows = self.rows(field)
        return rows.values if isinstance(rows, Ragged) else rows


class WithoutEdges(Overlay):
    """The graph without the edges from one `node` to some of its `neighbours`."""

    def __init__(self, base: GraphView, node: int, neighbours: np.ndarray) -> None:
        super().__init__(base, base.num_nodes)
        self._node, self._neighbours = node, neighbours
        self.touched = np.r_[node, neighbours]

    def rows(self, field: Field, nodes: np.ndarray) -> Rows:
        rows = self.base.take(field, nodes)
        if field in LISTS_COUNTED:
            lost = np.isin(nodes, self._neighbours) + len(self._neighbours) * (nodes == self._node)
            return np.asarray(rows - lost, field.dtype)
        if field not in LISTS:
            return rows
        others = self.base.take(fields.LISTS_OF[field], nodes) if field.per == "edge" else rows
        lists = Ragged(*others)
        owners = nodes[lists.row_ids()]
        at = np.flatnonzero((owners == self._node) | (lists.values == self._node))
        cut = at[np.isin(owners[at] + lists.values[at] - self._node, self._neighbours)]
        return Ragged(lists.indptr - np.searchsorted(cut, lists.indptr), np.delete(rows[1], cut))
