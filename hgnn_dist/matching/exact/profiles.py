"""Facts about each node of a graph that can only grow when it is mapped into a larger graph."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled
from hgnn_dist.matching.exact.pattern import MAX_QUERY_NODES

MAX_LABEL_COUNT = 4  # a signature counts the neighbours with one label up to this number
MAX_SIZE = 255
CYCLE_STEPS = (
    40  # for each arc. A large graph on which counting cycles would take more goes without
)
SIZES = 5
DEGREE, CORE, COMPONENT, TRIANGLES, SQUARES = range(SIZES)


class Profiles(NamedTuple):
    """The profiles of a target's or a query's N nodes.

    Attributes:
        signature: [N, MAX_LABEL_COUNT] neighbour label frequencies. Bit (label mod 64) of column k
            is set if more than k neighbours have that label.
        sizes: [N, 5] uint8, up to MAX_SIZE: the DEGREE, the CORE number, the size of the connected
            COMPONENT, and the numbers of TRIANGLES and SQUARES through the node.
    """

    signature: np.ndarray
    sizes: np.ndarray

    @classmethod
    def of(cls, indptr: np.ndarray, indices: np.ndarray, labels: np.ndarray) -> "Profiles":
        return cls(_signatures(indptr, indices, labels), _sizes(indptr, indices))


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
def _sizes(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    sizes, degrees = (
        np.empty((len(indptr) - 1, SIZES), np.uint8),
        np.zeros(len(indptr) - 1, np.int64),
    )
    for node in range(len(sizes)):
        degrees[node] = indptr[node + 1] - indptr[node]
    triangles, squares = _cycles(indptr, indices, degrees)
    columns = (
        degrees,
        core_numbers(indptr, indices),
        _components(indptr, indices),
        triangles,
        squares,
    )
    for column, values in enumerate(columns):
        for node in range(len(sizes)):
            sizes[node, column] = min(values[node], MAX_SIZE)
    return sizes


@compiled
def _components(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the [N] size of each node's connected component."""
    sizes, queue = np.zeros(len(indptr) - 1, np.int64), np.zeros(len(indptr) - 1, np.int64)
    for start in range(len(sizes)):
        if sizes[start]:
            continue
        queue[0], sizes[start], head, tail = start, 1, 0, 1
        while head < tail:
            for edge in range(indptr[queue[head]], indptr[queue[head] + 1]):
                if not sizes[indices[edge]]:
                    queue[tail], sizes[indices[edge]] = indices[edge], 1
                    tail += 1
            head += 1
        for at in range(tail):
            sizes[queue[at]] = tail
    return sizes


@compiled
def core_numbers(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return the [N] core numbers. Round k peels off the nodes that have k neighbours left."""
    count = len(indptr) - 1
    cores, queue = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for node in range(count):
        cores[node] = indptr[node + 1] - indptr[node]
    k = peeled = 0
    while peeled < count and k < MAX_SIZE:
        tail = peeled
        for node in range(count):
            if cores[node] == k:
                queue[tail] = node
                tail += 1
        while peeled < tail:
            for edge in range(indptr[queue[peeled]], indptr[queue[peeled] + 1]):
                other = indices[edge]
                if cores[other] > k:
                    cores[other] -= 1
                    if cores[other] == k:
                        queue[tail] = other
                        tail += 1
            peeled += 1
        k += 1
    return cores


@compiled
def _cycles(
    indptr: np.ndarray, indices: np.ndarray, degrees: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the [N] numbers of triangles and of squares through each node.

    Each cycle is found from its node of the highest degree, over paths of two edges (Chiba and
    Nishizeki 1985). If that would take too long, every count is MAX_SIZE, which rules out nothing.
    """
    count, steps = len(degrees), 0
    triangles, squares = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for v in range(count):
        for edge in range(indptr[v], indptr[v + 1]):
            steps += min(degrees[v], degrees[indices[edge]])
    if steps > CYCLE_STEPS * len(indices) + MAX_QUERY_NODES**3:  # so no query goes without
        return triangles + MAX_SIZE, squares + MAX_SIZE
    paths, beside = np.zeros(count, np.int64), np.zeros(count, np.int64)
    for v in range(count):
        for edge in range(indptr[v], indptr[v + 1]):
            beside[indices[edge]] = v + 1
        for sweep in range(3):  # count the paths to each far end, use the counts, clear them
            for edge in range(indptr[v], indptr[v + 1]):
                middle = indices[edge]
                if (degrees[middle], middle) > (degrees[v], v):
                    continue
                for onward in range(indptr[middle], indptr[middle + 1]):
                    far = indices[onward]
                    if sweep != 1:
                        paths[far] = paths[far] + 1 if sweep == 0 else 0
                    elif (degrees[far], far) < (degrees[v], v):
                        closed, others = int(beside[far] == v + 1), paths[far] - 1
                        for node in (v, middle, far):
                            triangles[node] += closed
                            squares[node] += others
                        squares[middle] += others
    return triangles // 2, squares // 2  # each was met along both of its paths
