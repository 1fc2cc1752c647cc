"""Nodes as vectors of length 1. Each has its "own", and the normalised sum of those "around" it."""

from abc import ABC, abstractmethod
from collections.abc import Iterator, Sequence
from functools import cached_property
from typing import Any, Literal

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from sklearn.preprocessing import normalize

from hgnn_dist.graph.rows import Ragged, chunk_rows, find_in, take
from hgnn_dist.links.signals.sparse import Sparse, distinct, overlaps, products
from hgnn_dist.sampling.sampler import NO_BLOCK, own_blocks
from hgnn_dist.store.routing import across_workers
from hgnn_dist.store.row_table import RowTable
from hgnn_dist.store.view import GraphView

Kind = Literal["own", "around"]
KINDS: tuple[Kind, ...] = ("own", "around")
# A sparse sum over neighbours keeps only its largest entries: this many over all nodes, but for
# each node a number within this range.
ENTRIES_AROUND, ENTRIES_EACH = 1 << 26, (32, 512)


class Space(ABC):
    """Each worker holds the vectors of its own nodes."""

    def __init__(self, graph: GraphView, width: int) -> None:
        self._graph, self._width = graph, width

    @abstractmethod
    def take(self, kind: Kind, nodes: np.ndarray) -> Any:
        """Return the [N, width] vectors of any nodes, as a sparse or dense matrix."""

    @abstractmethod
    def _products(self, parts: list[Any], kind: Kind, terms: int) -> np.ndarray:
        """Return the [Q, own nodes] products with the sum of some [Q, width] rows."""

    @abstractmethod
    def _compare(self, left: Any, right: Any, pairs: np.ndarray) -> np.ndarray:
        """Return [P, 2] the sum and the largest of the products, for pairs of row numbers."""

    def scan(
        self, queries: np.ndarray, of_query: Sequence[Kind], kind: Kind, terms: int = 0
    ) -> np.ndarray:
        """Return [Q, own nodes] cosines with the nodes' `kind`, summed over the query's kinds.

        If `terms` is given, a sparse query keeps only that many of its largest entries.
        """
        return self._products([self.take(it, queries) for it in of_query], kind, terms)

    def signals(self, pairs: np.ndarray) -> dict[str, np.ndarray]:
        """Describe [P, 2] pairs by [P] values, or by [P, 2] with one for each end."""
        nodes, places = distinct(pairs.ravel())
        own, around = (self.take(kind, nodes) for kind in KINDS)
        places = places.reshape(-1, 2)
        crossed = self._compare(own, around, places), self._compare(around, own, places)
        compared = {
            "own": self._compare(own, own, places),
            "around": self._compare(around, around, places),
            "across": np.stack(crossed, axis=1),
        }
        signals = {name: it[..., 0] for name, it in compared.items()}
        signals |= {f"{name}_peak": it[..., 1] for name, it in compared.items()}
        sizes = np.asarray(abs(own).sum(1))  # the fewer a vector's terms, the noisier its cosines
        return signals | {"spread": sizes[places]}

    def _sums_around(self) -> Iterator[Any]:
        """Yield the sums over the neighbours of this worker's nodes, some nodes at a time."""
        graph, limit = self._graph, chunk_rows(min(self._width, 256))
        blocks = own_blocks(graph, graph.messages, limit)
        for nodes, block in graph.channel.in_lockstep(blocks, NO_BLOCK):
            edges = np.ones(len(block.indices), np.float32), block.indices, block.indptr
            yield csr_array(edges, (block.num_dst, len(nodes))) @ self.take("own", nodes)


class SparseSpace(Space):
    """Vectors in memory, with an inverted index for scans.

    Args:
        rows: [own nodes, width], of any length.
    """

    def __init__(self, graph: GraphView, rows: csr_array) -> None:
        super().__init__(graph, rows.shape[1])
        self._own, self._inverted = _unit(rows), dict[Kind, Sparse]()

    @cached_property
    def _around(self) -> csr_array:
        most = int(np.clip(ENTRIES_AROUND // self._graph.num_nodes, *ENTRIES_EACH))
        chunks = [_unit(_largest(sums, most)) for sums in self._sums_around()]
        return vstack([self._own[:0], *chunks], "csr")

    def _rows(self, kind: Kind) -> csr_array:
        return self._own if kind == "own" else self._around

    def take(self, kind: Kind, nodes: np.ndarray) -> csr_array:
        rows, bounds, channel = self._rows(kind), self._graph.bounds, self._graph.channel
        if channel.size == 1:
            return rows[nodes]

        def fetch(values: np.ndarray) -> Any:
            find = find_in([Ragged(rows.indptr, values)], bounds[channel.rank :])
            return take(across_workers(channel, bounds, find), nodes)

        (indptr, columns), (_, values) = fetch(rows.indices), fetch(rows.data)
        return csr_array((values, columns, indptr), (len(nodes), self._width))

    def _products(self, parts: list[csr_array], kind: Kind, terms: int) -> np.ndarray:
        for part in parts:
            part.sort_indices()  # or a sum would take time for every column
        rows = sum(parts[1:], parts[0])
        rows = _largest(rows, terms) if terms else rows
        if kind not in self._inverted:
            self._inverted[kind] = Sparse.from_scipy(self._rows(kind).T.tocsr())
        return products(Sparse.from_scipy(rows), self._inverted[kind], 0, self._own.shape[0])

    def _compare(self, left: csr_array, right: csr_array, pairs: np.ndarray) -> np.ndarray:
        return overlaps(Sparse.from_scipy(left), Sparse.from_scipy(right), pairs, self._width)


class DenseSpace(Space):
    """Vectors in mapped temporary files, since features need not fit in memory.

    Args:
        chunks: [n, width] arrays that together are the rows of this worker's nodes, of any length.
    """

    def __init__(self, graph: GraphView, chunks: Iterator[np.ndarray], width: int) -> None:
        super().__init__(graph, width)
        self._own = self._table(chunks)

    @cached_property
    def _around(self) -> RowTable:
        return self._table(self._sums_around())

    def _table(self, chunks: Iterator[np.ndarray]) -> RowTable:
        rows = (torch.nn.functional.normalize(torch.tensor(chunk)) for chunk in chunks)
        return RowTable(rows, self._width, self._graph.bounds, self._graph.channel)

    def take(self, kind: Kind, nodes: np.ndarray) -> np.ndarray:
        return (self._own if kind == "own" else self._around).take(nodes).numpy()

    def _products(self, parts: list[np.ndarray], kind: Kind, terms: int) -> np.ndarray:
        return np.asarray(sum(parts) @ (self._own if kind == "own" else self._around).own.T)

    def _compare(self, left: np.ndarray, right: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        terms = left[pairs[:, 0]] * right[pairs[:, 1]]
        return np.stack([terms.sum(1), terms.max(1)], axis=1)


def _unit(rows: csr_array) -> csr_array:
    return csr_array(normalize(rows) if rows.shape[0] else rows, dtype=np.float32)


def _largest(rows: csr_array, most: int) -> csr_array:
    """Keep the `most` entries of each row that are largest in size, and any that tie with them."""
    for row in np.flatnonzero(np.diff(rows.indptr) > most):
        values = rows.data[rows.indptr[row] : rows.indptr[row + 1]]
        values[abs(values) < np.partition(abs(values), -most)[-most] * (1 - 1e-4)] = 0
    rows.eliminate_zeros()
    return rows
