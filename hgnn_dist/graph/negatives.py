"""Pairs of nodes that are not linked, as negative examples."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from hgnn_dist.graph.adjacency import Adjacency

if TYPE_CHECKING:
    from hgnn_dist.graph.view import GraphView

# After so many draws a nearly complete graph yields fewer pairs than asked.
ROUNDS, ATTEMPTS = 50, 4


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


def draw_own_non_edges(graph: "GraphView", count: int, rng: np.random.Generator) -> np.ndarray:
    """Of `count` such pairs, those that start at this worker's nodes.

    All workers have the same `rng`, and draw keys, which do not depend on the partitioning.
    """
    bounds = graph.store.common.array("member_bounds")
    keys = rng.integers(graph.num_nodes, size=count)
    member = np.searchsorted(bounds, keys, "right")[:, None]
    other_keys = rng.integers(bounds[member - 1], bounds[member], (count, ATTEMPTS))
    first = np.asarray(graph.take("by_key", keys))
    own = graph.owns(first)
    second = np.asarray(graph.take("by_key", other_keys[own].ravel()))
    pairs = np.c_[first[own].repeat(ATTEMPTS), second]
    fit = ((pairs[:, 0] != pairs[:, 1]) & ~graph.linked(pairs)).reshape(-1, ATTEMPTS)
    return pairs[(np.arange(len(fit)) * ATTEMPTS + fit.argmax(axis=1))[fit.any(axis=1)]]
