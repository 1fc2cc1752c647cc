"""Nodes as vectors of length 1. Each has its "own", and the normalised sum of those "around" it."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Sequence
from functools import cached_property, partial
from typing import Any, Literal

import numpy as np
import torch
from scipy.sparse import csr_array, vstack
from sklearn.preprocessing import normalize

from hgnn_dist.graph.rows import Ragged, chunk_rows, find_in, take
from hgnn_dist.jit import compiled
from hgnn_dist.links.signals.sparse import Product, Sparse, dense, distinct, multiplied, overlaps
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
        """Return the [N, width] vectors of any nodes, as `Sparse` rows or an array."""

    @abstractmethod
    def scan(self, queries: np.ndarray, of_query: Sequence[Kind], kind: Kind) -> np.ndarray:
        """Return [Q, own nodes] cosines with the nodes' `kind`, summed over the query's kinds."""

    @abstractmethod
    def _sizes(self, rows: Any) -> np.ndarray:
        """Return the sum of each row's absolute values."""

    @abstractmethod
    def _compare(self, left: Any, right: Any, pairs: np.ndarray) -> np.ndarray:
        """Return [P, 2] the sum and the largest of the products, for pairs of row numbers."""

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
        sizes = self._sizes(own)  # the fewer a vector's terms, the noisier its cosines
        return signals | {"spread": sizes[places]}

    def _sums_around(self, own: Callable[[np.ndarray], Any]) -> Iterator[Any]:
        """Yield the sums of the rows `own(neighbours)` for this worker's nodes, some at a time."""
        graph, limit = self._graph, chunk_rows(min(self._width, 256))
        blocks = own_blocks(graph, graph.messages, limit)
        for nodes, block in graph.channel.in_lockstep(blocks, NO_BLOCK):
            edges = np.ones(len(block.indices), np.float32), block.indices, block.indptr
            yield csr_array(edges, (block.num_dst, len(nodes))) @ own(nodes)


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
        chunks = [self._own[:0]]
        for sums in self._sums_around(lambda nodes: self.take("own", nodes).to_scipy(self._width)):
            chunks.append(_unit(_largest(Sparse.from_scipy(sums), most).to_scipy(self._width)))
        return vstack(chunks, "csr")

    def _rows(self, kind: Kind) -> csr_array:
        return self._own if kind == "own" else self._around

    def take(self, kind: Kind, nodes: np.ndarray) -> Sparse:
        rows, bounds, channel = self._rows(kind), self._graph.bounds, self._graph.channel

        def fetch(values: np.ndarray) -> Any:
            find = find_in([Ragged(rows.indptr, values)], bounds[channel.rank :])
            return take(across_workers(channel, bounds, find), nodes)

        (indptr, columns), (_, values) = fetch(rows.indices), fetch(rows.data)
        return Sparse.of(indptr, columns, values)

    def scan(self, queries: np.ndarray, of_query: Sequence[Kind], kind: Kind) -> np.ndarray:
        return dense(self.product(queries, of_query, kind))

    def product(
        self, queries: np.ndarray, of_query: Sequence[Kind], kind: Kind, terms: int = 0
    ) -> Product:
        """Return the scores of `scan`. If `terms` is given, a query keeps only so many entries."""
        rows, *more = parts = [self.take(it, queries) for it in of_query]
        if more:
            rows = multiplied(Product.adding(parts, [1] * len(parts), range(self._width)))
        if kind not in self._inverted:
            self._inverted[kind] = Sparse.from_scipy(self._rows(kind).T.tocsr())
        own = self._graph.nodes
        return Product(_largest(rows, terms) if terms else rows, self._inverted[kind], 0, len(own))

    def _sizes(self, rows: Sparse) -> np.ndarray:
        return np.bincount(rows.row_ids(), abs(rows.values), len(rows.indptr) - 1)

    def _compare(self, left: Sparse, right: Sparse, pairs: np.ndarray) -> np.ndarray:
        return overlaps(left, right, pairs, self._width)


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
        return self._table(self._sums_around(partial(self.take, "own")))

    def _table(self, chunks: Iterator[np.ndarray]) -> RowTable:
        rows = (torch.nn.functional.normalize(torch.tensor(chunk)) for chunk in chunks)
        return RowTable(rows, self._width, self._graph.bounds, self._graph.channel)

    def table(self, kind: Kind) -> RowTable:
        return self._own if kind == "own" else self._around

    def take(self, kind: Kind, nodes: np.ndarray) -> np.ndarray:
        return self.table(kind).take(nodes).numpy()

    def sums(self, nodes: np.ndarray, kinds: Sequence[Kind]) -> np.ndarray:
        """Return the [N, width] sums of some kinds of the nodes' vectors."""
        return np.asarray(sum(self.take(it, nodes) for it in kinds))

    def scan(self, queries: np.ndarray, of_query: Sequence[Kind], kind: Kind) -> np.ndarray:
        return np.asarray(self.sums(queries, of_query) @ self.table(kind).own.T)

    def _sizes(self, rows: np.ndarray) -> np.ndarray:
        return np.einsum("ij->i", abs(rows))

    def _compare(self, left: np.ndarray, right: np.ndarray, pairs: np.ndarray) -> np.ndarray:
        return _dense_overlaps(left, right, pairs)


@compiled
def _dense_overlaps(left: np.ndarray, right: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    out = np.empty((len(pairs), 2), np.float32)
    for pair in range(len(pairs)):
        a, b = left[pairs[pair, 0]], right[pairs[pair, 1]]
        total, largest = np.float32(0), np.float32(-np.inf)
        for i in range(len(a)):
            total, largest = total + a[i] * b[i], max(largest, a[i] * b[i])
        out[pair, 0], out[pair, 1] = total, largest
    return out


def _unit(rows: csr_array) -> csr_array:
    return csr_array(normalize(rows) if rows.shape[0] else rows, dtype=np.float32)


def _largest(rows: Sparse, most: int) -> Sparse:
    """Keep the `most` entries of each row that are largest in size, and any that tie with them."""
    sizes = abs(rows.values)
    kept = sizes > 0
    for row in np.flatnonzero(np.diff(rows.indptr) > most):
        span = slice(*rows.indptr[row : row + 2])
        kept[span] &= sizes[span] >= np.partition(sizes[span], -most)[-most] * (1 - 1e-4)
    at = np.flatnonzero(kept)
    return Sparse(np.searchsorted(at, rows.indptr), rows.columns[at], rows.values[at])
