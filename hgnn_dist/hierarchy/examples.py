"""The nodes that a node is compared with in a step of refinement.

They are the nearest that it has met so far, the ends of random two-step walks along edges and lists
of nearest nodes, and random nodes. Each step thus also improves those lists, as NN-descent does,
and no step searches all nodes.
"""

import numpy as np

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.keyed import mix
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import inlined

NEAREST, WALKS, RANDOM = 8, 6, 2
OTHERS = NEAREST + WALKS + RANDOM
CLIMB = 70  # the chance in a hundred that the search for an ancestor goes up one more edge


@inlined
def draw_others(
    node: int,
    state: int,
    neighbours: Adjacency,
    nearest: np.ndarray,
    marks: np.ndarray,
    others: np.ndarray,
) -> int:
    """List in `others` a node's neighbours and then distinct other nodes. Return how many."""
    (indptr, indices), marks[node], count = neighbours, node, 0
    for other in indices[indptr[node] : indptr[node + 1]]:
        others[count], marks[other], count = other, node, count + 1
    for i in range(OTHERS):
        if i < NEAREST:
            other = nearest[node, i]
        elif i < NEAREST + WALKS:
            other = node
            for _ in range(2):
                state, degree = mix(state), indptr[other + 1] - indptr[other]
                if state & 1 and degree:
                    other = indices[indptr[other] + _below(degree, state)]
                else:
                    other = nearest[other, _below(NEAREST, state)]
        else:
            state = mix(state)
            other = _below(len(nearest), state)
        if marks[other] != node:
            others[count], marks[other], count = other, node, count + 1
    return count


@inlined
def draw_ancestor(node: int, state: int, parents: Ragged) -> int:
    """Climb from a node by at least one edge. A root gets itself."""
    indptr, values = parents
    while indptr[node + 1] > indptr[node]:
        state = mix(state)
        node = values[indptr[node] + _below(indptr[node + 1] - indptr[node], state)]
        if state % 100 >= CLIMB:
            break
    return node


@inlined
def _below(bound: int, state: int) -> int:
    """Turn the high half of 63 random bits into a number below `bound`, with no division."""
    return ((state >> 32) * bound) >> 31


@inlined
def keep_nearest(
    nodes: np.ndarray, distances: np.ndarray, kept: np.ndarray, least: np.ndarray
) -> None:
    """Put the nearest of `nodes` in `kept` and their distances in `least`, by insertion."""
    least[:] = np.inf
    for i, distance in enumerate(distances):
        place = NEAREST - 1
        if distance < least[place]:
            while place > 0 and least[place - 1] > distance:
                least[place], kept[place] = least[place - 1], kept[place - 1]
                place -= 1
            least[place], kept[place] = distance, nodes[i]
