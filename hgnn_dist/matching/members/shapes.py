"""A node's shape: its degree, and the number of rings of each length that it lies on.

A shape is one word of unary counters. A mapping can only raise a degree or add rings, so a query
node's shape is a subset of its image's.
"""

import numpy as np

from hgnn_dist.jit import compiled, inlined

MAX_DEGREE = 16  # the low bits count neighbours
LONGEST_RING = 18  # the others count up to three rings of each length from 3
EVERY_RING = -1 << MAX_DEGREE
STEPS_PER_NODE, MAX_STEPS = 256, 1 << 18  # for one member's rings


@compiled
def shapes_of(
    indptr: np.ndarray, indices: np.ndarray, nodes: np.ndarray, starts: np.ndarray, unknown: int
) -> np.ndarray:
    """Return the [N] shape of each node of a graph.

    Args:
        nodes, starts: The member graphs, as in `Layout`.
        unknown: Bits for the nodes of a member that has too many rings to list. The safe choice
            is EVERY_RING in a target, and 0 in a query.
    """
    shapes, on_path = np.zeros(len(nodes), np.int64), np.zeros(len(nodes), np.int64)
    path, cursors = np.zeros(LONGEST_RING, np.int64), np.zeros(LONGEST_RING, np.int64)
    for member in range(len(starts) - 1):
        own, ends = nodes[starts[member] : starts[member + 1]], 0
        for node in own:
            ends += indptr[node + 1] - indptr[node]
        steps = min(STEPS_PER_NODE * len(own), MAX_STEPS) if ends <= 3 * len(own) else -1
        for node in own:
            if steps >= 0:
                steps = _count_rings(indptr, indices, node, steps, path, cursors, on_path, shapes)
        for node in own:
            degree = min(indptr[node + 1] - indptr[node], MAX_DEGREE)
            shapes[node] |= (1 << degree) - 1 | (unknown if steps < 0 else 0)
    return shapes


@inlined
def _count_rings(
    indptr: np.ndarray,
    indices: np.ndarray,
    start: int,
    steps: int,
    path: np.ndarray,
    cursors: np.ndarray,
    on_path: np.ndarray,
    shapes: np.ndarray,
) -> int:
    """Count the rings whose lowest node is `start`. Return the steps left, or less than 0."""
    if indptr[start + 1] - indptr[start] < 2 or indices[indptr[start + 1] - 2] < start:
        return steps
    depth, path[0], cursors[0] = 0, start, indptr[start]
    last = indices[indptr[start + 1] - 1]  # a ring leaves by the lower of its two edges
    while depth >= 0:
        node = path[depth]
        if steps < 0 or cursors[depth] == indptr[node + 1]:
            on_path[node] = 0
            depth -= 1
            continue
        other = indices[cursors[depth]]
        cursors[depth] += 1
        steps -= 1
        if other == start and node > path[1]:
            one = 1 << (MAX_DEGREE + 3 * (depth - 2))
            for i in range(depth + 1):
                shapes[path[i]] |= one | (shapes[path[i]] & 3 * one) << 1
        elif other > start and not on_path[other] and (depth or other != last):
            if depth + 1 == LONGEST_RING:
                continue
            depth += 1
            path[depth], cursors[depth], on_path[other] = other, indptr[other], 1
    return steps
