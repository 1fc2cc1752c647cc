"""Facts about each node of a graph that can only grow when the graph is mapped into a larger one."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled

MAX_LABEL_COUNT = 4  # a signature counts the neighbours with one label up to this number
DEGREE, CORE, COMPONENT = range(3)


class Profiles(NamedTuple):
    """The profiles of a target's or a query's N nodes.

    Attributes:
        signature: [N, MAX_LABEL_COUNT] neighbour label frequencies. Bit (label mod 64) of column k
            is set if more than k neighbours have that label.
        sizes: [N, 3] the degree, the core number, and the size of the connected component, in the
            columns DEGREE, CORE and COMPONENT.
    """

    signature: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, indptr: np.ndarray, indices: np.ndarray, labels: np.ndarray) -> "Profiles":
        sizes = np.empty((len(labels), 3), np.int32)
        _measure(indptr, indices, sizes)
        return cls(_signatures(indptr, indices, labels), sizes)


@compiled
def _signatures(indptr: np.ndarray, indices: np.ndarray, labels: np.ndarray) -> np.ndarray:
    signature = np.zeros((len(labels), MAX_LABEL_COUNT), np.int64)
    for node in range(len(labels)):
        for edge in range(indptr[node], indptr[node + 1]):
            if labels[indices[edge]] >= 0:
                bit = 1 << (labels[indices[edge]] & 63)
                for k in range(MAX_LABEL_COUNT):
                    if not signature[node, k] & bit:
                        signature[node, k] |= bit
                        break
    return signature


@compiled
def _measure(indptr: np.ndarray, indices: np.ndarray, sizes: np.ndarray) -> None:
    count = len(sizes)
    queue = np.empty(count, np.int64)
    for node in range(count):
        sizes[node, DEGREE] = sizes[node, CORE] = indptr[node + 1] - indptr[node]
        sizes[node, COMPONENT] = 0

    for start in range(count):
        if sizes[start, COMPONENT]:
            continue
        queue[0], sizes[start, COMPONENT], head, tail = start, 1, 0, 1
        while head < tail:
            for edge in range(indptr[queue[head]], indptr[queue[head] + 1]):
                if not sizes[indices[edge], COMPONENT]:
                    queue[tail], sizes[indices[edge], COMPONENT] = indices[edge], 1
                    tail += 1
            head += 1
        for at in range(tail):
            sizes[queue[at], COMPONENT] = tail

    # Round k peels off the nodes that have k neighbours left.
    left, remaining, k = np.arange(count), count, 0
    while remaining:
        kept = tail = 0
        for at in range(remaining):
            node = left[at]
            if sizes[node, CORE] == k:
                queue[tail] = node
                tail += 1
            elif sizes[node, CORE] > k:
                left[kept] = node
                kept += 1
        while tail:
            tail -= 1
            node = queue[tail]
            for edge in range(indptr[node], indptr[node + 1]):
                other = indices[edge]
                if sizes[other, CORE] > k:
                    sizes[other, CORE] -= 1
                    if sizes[other, CORE] == k:
                        queue[tail] = other
                        tail += 1
        remaining, k = kept, k + 1
