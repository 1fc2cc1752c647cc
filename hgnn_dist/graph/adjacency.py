"""The neighbour lists of an undirected graph, in compressed sparse row (CSR) form."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.rows import PREFETCH_ROWS
from hgnn_dist.jit import compiled, prefetch


class Adjacency(NamedTuple):
    """Node i's neighbours are `indices[indptr[i]:indptr[i + 1]]`, in increasing order.

    Attributes:
        indptr: [N + 1] int64 offsets into `indices`.
        indices: [2E] int64 node numbers. Each edge is listed at both of its ends.
    """

    indptr: np.ndarray
    indices: np.ndarray

    @classmethod
    def of(cls, edges: np.ndarray, num_nodes: int) -> "Adjacency":
        """Build the lists from [E, 2] distinct undirected edges."""
        degrees = np.bincount(edges.ravel(), minlength=num_nodes)
        return cls(np.r_[0, degrees.cumsum()], edge_codes(edges, num_nodes) % num_nodes)

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    def contains(self, pairs: np.ndarray) -> np.ndarray:
        """Return a [P] mask of which of the [P, 2] node pairs are edges."""
        return _contains(self.indptr, self.indices, pairs)


def edge_codes(edges: np.ndarray, num_nodes: int) -> np.ndarray:
    """Encode both directions of [E, 2] edges as `a * num_nodes + b`. Return [2E] sorted codes."""
    codes = (edges * num_nodes + edges[:, ::-1]).ravel()
    codes.sort()
    return codes


def edge_rows(edges: np.ndarray, pairs: np.ndarray, num_nodes: int) -> np.ndarray:
    """Return the [P] row of each of the [P, 2] pairs, taken either way round, or -1 for a non-edge.

    `edges` is [E, 2], sorted and with the lower node first, as in `Graph`.
    """
    indptr = np.r_[0, np.bincount(edges[:, 0], minlength=num_nodes).cumsum()]
    return _edge_rows(indptr, edges[:, 1].copy(), pairs)


@compiled
def find(values: np.ndarray, start: int, stop: int, value: int) -> int:
    """Return the position of `value` in the sorted `values[start:stop]`, or -1 if it is absent."""
    while start < stop:
        middle = (start + stop) // 2
        if values[middle] == value:
            return middle
        if values[middle] < value:
            start = middle + 1
        else:
            stop = middle
    return -1


@compiled
def _contains(indptr: np.ndarray, indices: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    found = np.empty(len(pairs), np.bool_)
    for i, node in enumerate(pairs[:, 0]):
        found[i] = find(indices, indptr[node], indptr[node + 1], pairs[i, 1]) >= 0
    return found


@compiled
def _edge_rows(indptr: np.ndarray, higher: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    rows, last = np.empty(len(pairs), np.int64), len(pairs) - 1
    for i in range(len(pairs)):
        far, near = min(i + 2 * PREFETCH_ROWS, last), min(i + PREFETCH_ROWS, last)
        prefetch(indptr, min(pairs[far, 0], pairs[far, 1]))
        prefetch(higher, indptr[min(pairs[near, 0], pairs[near, 1])])
        low, high = min(pairs[i, 0], pairs[i, 1]), max(pairs[i, 0], pairs[i, 1])
        rows[i] = find(higher, indptr[low], indptr[low + 1], high)
    return rows
