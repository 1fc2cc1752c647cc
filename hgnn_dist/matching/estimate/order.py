"""The order in which a query's nodes are sampled: its cycles first, each closed soon."""

from typing import NamedTuple

import numpy as np


class Order(NamedTuple):
    """A query of n nodes, renumbered so that step k maps the k-th of them.

    Attributes:
        nodes: [n] the query node of each step.
        adjacent: [n, n] whether the nodes of two steps are neighbours.
        earlier: [n] how many of a step's neighbours come before it. With none it is a root.
        cyclic: [n] whether a step's node lies on a cycle, or between two.
    """

    nodes: np.ndarray
    adjacent: np.ndarray
    earlier: np.ndarray
    cyclic: np.ndarray

    @classmethod
    def of(cls, adjacent: np.ndarray, appeal: np.ndarray) -> "Order":
        """Order the nodes of an [n, n] adjacency matrix. The highest `appeal` wins a tie."""
        matrix, core = adjacent.astype(np.float32), _core(adjacent)
        inner, left, nodes = adjacent.sum(1) > 1, np.ones(len(matrix), bool), []
        links = np.zeros(len(matrix), np.float32)
        for _ in matrix:
            # The paths of two and of three edges that lead from a node back to the mapped ones.
            two = (matrix @ links) * left
            three = matrix @ two - (matrix @ left) * links
            closing = [three > 0, two] if links.any() else []
            keys = appeal, *closing, inner, core, links, left
            nodes.append(u := np.lexsort(keys)[-1])  # the last key counts most
            left[u] = False
            links = (links + matrix[u]) * left
        adjacent = np.ascontiguousarray(adjacent[np.ix_(nodes, nodes)])
        return cls(np.array(nodes), adjacent, np.tril(adjacent).sum(1), core[nodes])


def _core(adjacent: np.ndarray) -> np.ndarray:
    """Return [n] which nodes remain when leaves are removed for as long as there are any."""
    core, degrees = np.ones(len(adjacent), bool), adjacent.sum(1)
    while (leaves := core & (degrees < 2)).any():
        core &= ~leaves
        degrees -= adjacent[leaves].sum(0)
    return core
