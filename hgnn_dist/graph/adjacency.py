"""An undirected graph's neighbour lists in compressed form."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled


class Adjacency(NamedTuple):
    """Node i's neighbours are `indices[indptr[i]:indptr[i + 1]]`, in increasing order."""

    indptr: np.ndarray
    indices: np.ndarray

    @classmethod
    def of(cls, edges: np.ndarray, num_nodes: int) -> "Adjacency":
        """From distinct undirected pairs, [E, 2]."""
        indptr = np.zeros(num_nodes + 1, np.int64)
        np.cumsum(np.bincount(edges.ravel(), minlength=num_nodes), out=indptr[1:])
        return cls(indptr, both_ways(edges, num_nodes) % num_nodes)

    @property
    def num_nodes(self) -> int:
        return len(self.indptr) - 1

    def contains(self, pairs: np.ndarray) -> np.ndarray:
        return _contains(self.indptr, self.indices, pairs)


def both_ways(edges: np.ndarray, num_nodes: int) -> np.ndarray:
    """The sorted keys `a * num_nodes + b` of the edges and of their reverses."""
    keys = (edges * num_nodes + edges[:, ::-1]).ravel()
    keys.sort()
    return keys


@compiled
def find(values: np.ndarray, start: int, stop: int, wanted: int) -> int:
    """The position of `wanted` among the sorted `values[start:stop]`, or -1."""
    while start < stop:
        middle = (start + stop) // 2
        if values[middle] == wanted:
            return middle
        if values[middle] < wanted:
            start = middle + 1
        else:
            stop = middle
    return -1


@compiled
def _contains(indptr: np.ndarray, indices: np.ndarray, pairs: np.ndarray) -> np.ndarray:
    found = np.empty(len(pairs), np.bool_)
    for row in range(len(pairs)):
        node = pairs[row, 0]
        found[row] = find(indices, indptr[node], indptr[node + 1], pairs[row, 1]) >= 0
    return found
