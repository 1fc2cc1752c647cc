"""From each worker's scores of its own nodes to the best nodes of all."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np

from hgnn_dist.evaluation.ranking import wanted_types
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.links.questions import Queries
from hgnn_dist.links.scans import Scan, scan_rows
from hgnn_dist.links.signals.sparse import Product, add_row
from hgnn_dist.store import fields
from hgnn_dist.store.view import GraphView

KEY_BITS, NOISY_BITS = 40, 8
KEY_MASK = (1 << KEY_BITS) - 1
QUERIES_PER_PRODUCT = 64  # at least. The lists of all nodes within two edges of them are held
SWEEP = 8  # reading so many sums in order takes as long as going back to one


class _Allowed(NamedTuple):
    """Which of this worker's N nodes, from `first` on, Q queries may get.

    Attributes:
        keys, types: [N]. Unless the graph has two sides, `types` is empty.
        own, excluded, wants: Each query's node, the nodes to leave out, and the type to choose.
    """

    first: int
    keys: np.ndarray
    types: np.ndarray
    own: np.ndarray
    excluded: Ragged
    wants: np.ndarray


class Selector:
    """Finds each query's [Q, top] nodes of the highest positive scores, and -1 for any it lacks.

    Left out are the query itself, its `excluded` list, and a bipartite graph's same side. Of nodes
    that tie, those with the lowest keys are taken, so that partitions play no part. Every worker
    must make the same calls.
    """

    def __init__(self, graph: GraphView) -> None:
        self._graph, self._keys = graph, np.array(graph.local(fields.KEYS))
        types = graph.local(fields.NODE_TYPE) if graph.store.manifest.sides else np.empty(0)
        self._types, self._sums = np.array(types, np.int32), np.zeros(len(graph.nodes), np.float32)

    def by_scan(self, scan: Scan, queries: Queries, excluded: Ragged, top: int) -> np.ndarray:
        """Choose by scores of every node."""
        chunks = self._chunks(queries, excluded, 0)
        return self._merged([_of_rows(scan(asked), allowed, top) for asked, allowed in chunks], top)

    def by_product(
        self, product: Callable[[Queries], Product], queries: Queries, excluded: Ragged, top: int
    ) -> np.ndarray:
        """Choose by sparse scores, in a time that follows the number of their terms."""
        chunks = self._chunks(queries, excluded, QUERIES_PER_PRODUCT)
        codes = [_of_product(product(asked), allowed, top, self._sums) for asked, allowed in chunks]
        return self._merged(codes, top)

    def _chunks(
        self, queries: Queries, excluded: Ragged, least: int
    ) -> Iterator[tuple[Queries, _Allowed]]:
        graph = self._graph
        for rows in scan_rows(graph, len(queries.nodes), least):
            asked, nodes = queries.take(rows), (graph.nodes.start, self._keys, self._types)
            wants = wanted_types(graph, asked.nodes).astype(np.int32)
            yield asked, _Allowed(*nodes, asked.nodes, excluded.take(rows), wants)

    def _merged(self, chunks: list[np.ndarray], top: int) -> np.ndarray:
        own = np.concatenate([np.empty((0, top), np.int64), *chunks])
        codes = np.sort(np.concatenate(self._graph.group.all_gather_object(own), axis=1))
        codes = codes[:, : -top - 1 : -1]
        nodes = np.full(codes.shape, -1)
        nodes[codes > 0] = self._graph.take(fields.BY_KEY, ~codes[codes > 0] & KEY_MASK)
        return nodes


@compiled
def _of_rows(scores: np.ndarray, allowed: _Allowed, top: int) -> np.ndarray:
    """Return [Q, top] codes that hold a rounded score above the complement of a key, or are 0."""
    codes = np.zeros((len(scores), top), np.int64)
    for row in range(len(codes)):
        _leave_out(scores[row], allowed, row)
        _sweep(codes[row], scores[row].view(np.int32), allowed, row)
    return codes


@compiled
def _of_product(product: Product, allowed: _Allowed, top: int, sums: np.ndarray) -> np.ndarray:
    """Do `_of_rows`, with each row in turn held in `sums`, which is 0 before and after."""
    left, right, bits = product.left, product.right, sums.view(np.int32)
    codes = np.zeros((len(allowed.own), top), np.int64)
    for row in range(len(codes)):
        terms = add_row(sums, product, row)
        _leave_out(sums, allowed, row)
        if terms * SWEEP > len(sums):
            _sweep(codes[row], bits, allowed, row)
            sums[:] = 0
            continue
        least = 1 << NOISY_BITS
        for middle in left.columns[left.indptr[row] : left.indptr[row + 1]]:
            for node in right.columns[right.indptr[middle] : right.indptr[middle + 1]]:
                column = node - product.first
                if 0 <= column < len(sums):
                    if bits[column] >= least:
                        least = _offer(codes[row], bits[column], column, allowed, row)
                    bits[column] = 0
    return codes


@inlined
def _leave_out(scores: np.ndarray, allowed: _Allowed, row: int) -> None:
    start, stop = allowed.excluded.indptr[row], allowed.excluded.indptr[row + 1]
    for i in range(start, stop + 1):
        column = (allowed.excluded.values[i] if i < stop else allowed.own[row]) - allowed.first
        if 0 <= column < len(scores):
            scores[column] = 0


@inlined
def _sweep(best: np.ndarray, bits: np.ndarray, allowed: _Allowed, row: int) -> None:
    """Offer every node. `bits` are scores viewed as integers, which keeps positive ones' order."""
    least = 1 << NOISY_BITS
    for start in range(0, len(bits), 64):
        block, highest = bits[start : start + 64], np.int32(0)
        for column in range(len(block)):  # this loop is vectorised, and the next is rare
            highest = max(highest, block[column])
        for column in range(len(block) if highest >= least else 0):
            if block[column] >= least:
                least = _offer(best, block[column], start + column, allowed, row)


@inlined
def _offer(best: np.ndarray, bits: int, column: int, allowed: _Allowed, row: int) -> int:
    """Insert a node into the falling codes `best`. Return the least bits that can still enter."""
    if not len(allowed.types) or allowed.types[column] == allowed.wants[row]:
        rounded, at = (bits + (1 << NOISY_BITS - 1)) >> NOISY_BITS, len(best) - 1
        code = rounded << KEY_BITS | ~allowed.keys[column] & KEY_MASK
        if code > best[at]:
            while at and best[at - 1] < code:
                best[at], at = best[at - 1], at - 1
            best[at] = code
    return int(max(1, (best[-1] >> KEY_BITS) - 1) << NOISY_BITS)
