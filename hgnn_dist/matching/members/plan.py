"""The order in which a query's nodes are mapped in every member, and what to check at each."""

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.exact.pattern import Pattern

NO_EDGE, ABOVE, BELOW = 0, -1, -2  # a relation is an edge type, or one of the last two
# A level's `node` is sought among the neighbours, by `edge_type`, of the image at the depth
# `parent`. That is -1 for the first node of a connected part. The search keeps its state in the
# last four fields.
FIELDS = "node parent edge_type first_check last_check image mask block end"
LEVEL = np.dtype([(name, np.int64) for name in FIELDS.split()], align=True)
CHECK = np.dtype([("depth", np.uint64), ("relation", np.int64)], align=True)


def plan(pattern: Pattern, sizes: np.ndarray, root: int) -> tuple[np.ndarray, np.ndarray]:
    """Order the query's nodes, starting from `root`.

    Args:
        sizes: [n] the number of each node's candidates.

    Returns:
        [n] a LEVEL for each depth, and the CHECKs to which they refer: how a level's image must
        relate to the image at an earlier depth.
    """
    count = len(sizes)
    levels, checks = np.zeros(count, LEVEL), np.empty(count**2 + len(pattern.ascending), CHECK)
    _fill(pattern, sizes, root, levels, checks, np.zeros((count + 2, count), np.int64))
    return levels, checks


@lean
def _fill(
    pattern: Pattern,
    sizes: np.ndarray,
    root: int,
    levels: np.ndarray,
    checks: np.ndarray,
    zeros: np.ndarray,
) -> None:
    count, indptr, indices, row = len(sizes), pattern.indptr, pattern.indices, 0
    relations, depths, links = zeros, zeros[count], zeros[count + 1]
    for u in range(count):
        depths[u] = count  # not placed yet
    for depth in range(count):
        u, level = _next_node(pattern, sizes, depths, links) if depth else root, levels[depth]
        depths[u], level.node, level.parent, level.first_check = depth, u, -1, row
        for edge in range(indptr[u], indptr[u + 1]):
            links[indices[edge]] += 1
            relations[depth, indices[edge]] = pattern.edge_types[edge]
        for before in range(depth - 1, -1, -1):
            if relations[before, u] != NO_EDGE and level.parent < 0:
                level.parent, level.edge_type = before, relations[before, u]
            elif relations[before, u] != NO_EDGE or pattern.induced:
                checks[row].depth, checks[row].relation = before, relations[before, u]
                row += 1
        for pair in range(len(pattern.apart)):
            if pattern.apart[pair, 1] == u and depths[pattern.apart[pair, 0]] < depth:
                checks[row].depth = depths[pattern.apart[pair, 0]]
                checks[row].relation = pattern.apart[pair, 2]
                row += 1
        for pair in range(len(pattern.ascending)):
            low, high = depths[pattern.ascending[pair, 0]], depths[pattern.ascending[pair, 1]]
            if max(low, high) == depth:
                checks[row].depth = min(low, high)
                checks[row].relation = ABOVE if low < high else BELOW
                row += 1
        level.last_check = row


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
