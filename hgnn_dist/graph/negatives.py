"""Pairs of nodes that are not linked, as negative examples."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.graph.adjacency import Adjacency

ROUNDS = 50  # of redrawing, after which a nearly complete graph yields fewer pairs than asked


class Members(NamedTuple):
    """Member graph g has the nodes `nodes[bounds[g]:bounds[g + 1]]`, in the source's order."""

    nodes: np.ndarray
    bounds: np.ndarray

    @classmethod
    def of(cls, member: np.ndarray) -> "Members":
        """From each node's member graph, numbered from 0."""
        return cls(np.argsort(member, kind="stable"), np.r_[0, np.bincount(member).cumsum()])


def draw_non_edges(
    adjacency: Adjacency, members: Members, count: int, rng: np.random.Generator
) -> np.ndarray:
    """Draw [count, 2] unlinked pairs uniformly, with replacement.

    Both ends lie in one member graph: pairs across graphs would be too easy to tell from edges.
    """
    found = [np.empty((0, 2), np.int64)]
    for _ in range(ROUNDS):
        if count == 0:
            break
        first = rng.integers(len(members.nodes), size=count + 16)
        graph = np.searchsorted(members.bounds, first, "right")
        second = rng.integers(members.bounds[graph - 1], members.bounds[graph])
        pairs = members.nodes[np.stack([first, second], axis=1)]
        found.append(pairs[(first != second) & ~adjacency.contains(pairs)][:count])
        count -= len(found[-1])
    return np.concatenate(found)
