"""The order in which a query's nodes are mapped in every member, and what to check at each."""

import numpy as np

from hgnn_dist.jit import compiled, inlined
from hgnn_dist.matching.exact.pattern import Pattern

NODE, PARENT, EDGE_TYPE, FIRST_CHECK, LAST_CHECK = range(5)  # the columns of a plan's levels
NO_EDGE, ABOVE, BELOW = 0, -1, -2  # checks other than an edge's type


@compiled
def plan(pattern: Pattern, sizes: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray]:
    """Order the query's nodes, starting from `root`.

    Args:
        sizes: [n] the number of each node's candidates.

    Returns:
        levels: [n, 5] a row for each depth. Its NODE is sought among the neighbours, by EDGE_TYPE,
            of the image at depth PARENT. That is -1 for the first node of a connected part.
        checks: [k, 2] rows of (an earlier depth, how the node must relate to the image there).
    """
    count, indptr, indices = len(sizes), pattern.indptr, pattern.indices
    levels, links = np.zeros((count, 5), np.int64), np.zeros(count, np.int64)
    checks = np.zeros((count * count // 2 + len(pattern.ascending), 2), np.int64)
    depths, relation = np.zeros(count, np.int64), np.zeros((count, count), np.int64)
    for u in range(count):
        depths[u] = count  # not placed yet
        for edge in range(indptr[u], indptr[u + 1]):
            relation[u, indices[edge]] = pattern.edge_types[edge]
    row = 0
    for depth in range(count):
        u = _next_node(pattern, sizes, depths, links) if depth else root
        depths[u] = depth
        levels[depth, NODE], levels[depth, PARENT], levels[depth, FIRST_CHECK] = u, -1, row
        for edge in range(indptr[u], indptr[u + 1]):
            links[indices[edge]] += 1
        for before in range(depth - 1, -1, -1):
            edge_type = relation[levels[before, NODE], u]
            if edge_type != NO_EDGE and levels[depth, PARENT] < 0:
                levels[depth, PARENT], levels[depth, EDGE_TYPE] = before, edge_type
            elif edge_type != NO_EDGE or pattern.induced:
                checks[row, 0], checks[row, 1] = before, edge_type
                row += 1
        for pair in range(len(pattern.ascending)):
            low, high = depths[pattern.ascending[pair, 0]], depths[pattern.ascending[pair, 1]]
            if max(low, high) == depth:
                checks[row, 0], checks[row, 1] = min(low, high), ABOVE if low < high else BELOW
                row += 1
        levels[depth, LAST_CHECK] = row
    return levels, checks


@inlined
def _next_node(pattern: Pattern, sizes: np.ndarray, depths: np.ndarray, links: np.ndarray) -> int:
    """Choose the node with the most edges to placed ones, then one that nears a ring's closing.

    Rarer nodes break ties. Leaves come last: the screen has seen to it that their neighbour's image
    has such an arm, so they seldom fail, and they multiply the work of whatever follows them.
    """
    best, best_score, count = -1, -1, len(sizes)
    for u in range(count):
        if depths[u] < count:
            continue
        degree, closing = pattern.indptr[u + 1] - pattern.indptr[u], 0
        for edge in range(pattern.indptr[u], pattern.indptr[u + 1]):
            w = pattern.indices[edge]
            closing += depths[w] == count and links[w] > 0
        score = links[u] * count + closing + 2 if degree > 1 else links[u]
        if score > best_score or (score == best_score and sizes[u] < sizes[best]):
            best, best_score = u, score
    return best
