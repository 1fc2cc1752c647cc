"""Giving query nodes distinct target nodes: bipartite matching, one target node at a time."""

import numpy as np

from hgnn_dist.jit import inlined
from hgnn_dist.matching.exact.node_sets import NodeSet, first


@inlined
def offer(takers: NodeSet, unserved: NodeSet, held: np.ndarray, came_from: np.ndarray) -> NodeSet:
    """Let one more target node serve a query node, if need be by passing others along.

    Args:
        takers: The query nodes that could take the new target node.
        unserved: The query nodes that have none yet.
        held: [n] for each served query node, the takers of the target node that it holds.
        came_from: [n] work space.
    Returns:
        The query nodes that are still unserved.
    """
    if takers & unserved:
        u = first(takers & unserved)
        held[u] = takers
        return unserved - u
    reached = waiting = takers
    while waiting:
        giver = first(waiting)
        new = held[giver] - reached
        for u in new:
            came_from[u] = giver
        if new & unserved:
            served = u = first(new & unserved)
            while u not in takers:
                held[u] = held[came_from[u]]
                u = came_from[u]
            held[u] = takers
            return unserved - served
        reached |= new
        waiting = (waiting - giver) | new
    return unserved


@inlined
def crowded(nodes: NodeSet, unserved: NodeSet, held: np.ndarray) -> NodeSet:
    """After the last offer to `nodes`, return some that together have too few target nodes."""
    crowd = unserved & first(unserved)
    while True:
        before = crowd
        for u in nodes - unserved - crowd:
            if held[u] & crowd:
                crowd += u
        if crowd == before:
            return crowd
