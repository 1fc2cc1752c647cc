"""The order in which a query's nodes are sampled: its cycles first, each closed soon."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean

SEARCH_WORK = 2_000_000  # a few milliseconds
T = np.array([0.25, 1.0, 0.8, 4, 3, 16, 0, 0.5, 0.7, 0.25, 0.5, 1, 0, 0.5, 0, 2, 0.4, 100, 1, 0, 0])


class Order(NamedTuple):
    """A query of n nodes, renumbered so that step k maps the k-th of them.

    Attributes:
        nodes: [n] the query node of each step.
        adjacent: [n, n] whether the nodes of two steps are neighbours.
        earlier: [n] how many of a step's neighbours come before it. With none it is a root.
        cyclic: [n] whether a step lies on a cycle, or between two.
    """

    nodes: np.ndarray
    adjacent: np.ndarray
    earlier: np.ndarray
    cyclic: np.ndarray

    @classmethod
    def of(cls, adjacent: np.ndarray, appeal: np.ndarray, rng: np.random.Generator) -> "Order":
        """Order the nodes of an [n, n] adjacency matrix.

        Args:
            appeal: [n] in [0, 1). The highest wins a tie, unless a random change does better.
        """
        core, (first, indices) = _core(adjacent), np.nonzero(adjacent)
        n, degrees = len(core), adjacent.sum(1)
        indptr, ranks = np.searchsorted(first, np.arange(n + 1)), 2 * core + (degrees > 1)
        tries = min(n * 40, SEARCH_WORK // (n * (n + len(first)))) if core.any() and not T[14] else 0
        changes = rng.integers(n, size=tries), rng.random(tries) ** 0.25 * 1.01
        nodes, scratch = np.empty(n, np.int64), np.empty((3, n), np.int64)
        _improve(indptr, indices.copy(), ranks, appeal.copy(), *changes, nodes, scratch, T)
        adjacent = np.ascontiguousarray(adjacent[np.ix_(nodes, nodes)])
        return cls(nodes, adjacent, np.tril(adjacent).sum(1), core[nodes])


@lean
def _improve(
    indptr: np.ndarray,
    indices: np.ndarray,
    ranks: np.ndarray,
    appeal: np.ndarray,
    changed: np.ndarray,
    values: np.ndarray,
    nodes: np.ndarray,
    scratch: np.ndarray,
    T: np.ndarray,
) -> None:
    """Give each `changed` node its new appeal if that lowers the cost, and write the order."""
    least = np.inf
    for at in range(-1, len(changed) + 1):
        u = changed[at] if 0 <= at < len(changed) else 0
        before = appeal[u]
        if 0 <= at < len(changed):
            appeal[u] = values[at] if at % 3 else 1.01 - values[at]
        cost = _greedy(indptr, indices, ranks, appeal, nodes, scratch, T)
        if cost < least:
            least = cost
        else:
            appeal[u] = before


@inlined
def _greedy(
    indptr: np.ndarray,
    indices: np.ndarray,
    ranks: np.ndarray,
    appeal: np.ndarray,
    nodes: np.ndarray,
    scratch: np.ndarray,
    T: np.ndarray,
) -> float:
    """Write an order. Its cost is the sum, over the cycles, of the free choices before each closes.

    A free choice, of a node with one mapped neighbour, spreads the sample thin. A closing edge
    shows which part of the sample was worth having.
    """
    links, near, left = scratch[0], scratch[1], scratch[2]
    links[:], left[:] = 0, 1
    cost, free = 0.0, 0
    for step in range(len(nodes)):
        for u in range(len(nodes)):
            near[u] = 0  # how many of its neighbours are next to a mapped node
            for arc in range(indptr[u], indptr[u + 1]):
                near[u] += left[indices[arc]] * (links[indices[arc]] > 0)
        best, highest = 0, -1.0
        for u in range(len(nodes)):
            if left[u]:
                closing = 0
                for arc in range(indptr[u], indptr[u + 1] if links[u] == 1 else 0):
                    w = indices[arc]
                    closing = max(closing, left[w] * (T[15] if links[w] else near[w] > 1))
                key = 2 * (16 * links[u] + 4 * ranks[u] + closing) + appeal[u]
                if key > highest:
                    best, highest = u, key
        nodes[step], left[best] = best, 0
        free += links[best] <= 1
        cost += max(links[best] - 1, 0) * free
        for arc in range(indptr[best], indptr[best + 1]):
            links[indices[arc]] += 1
    return cost


def _core(adjacent: np.ndarray) -> np.ndarray:
    """Return [n] which nodes remain when leaves are removed for as long as there are any."""
    core, degrees = np.ones(len(adjacent), bool), adjacent.sum(1)
    while (leaves := core & (degrees < 2)).any():
        core &= ~leaves
        degrees -= adjacent[leaves].sum(0)
    return core
