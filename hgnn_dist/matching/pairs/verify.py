"""Tests of whether a small anchored target contains a query: an exact one, and one by counting.

The graphs have fewer than 64 nodes, so a set of nodes is the bits of an int64.
"""

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros

from hgnn_dist.jit import compiled
from hgnn_dist.matching.members.bits import popcount
from hgnn_dist.matching.pairs.subgraphs import SubgraphBatch

NO, YES, UNDECIDED = range(3)
MAX_STEPS = 5000


@compiled
def _neighbours(batch: SubgraphBatch, b: int) -> np.ndarray:
    """Return each node's set of neighbours."""
    size, links = batch.sizes[b], batch.links[b]
    neighbours = np.zeros(size, np.int64)
    for i in range(size):
        bits = 0
        for j in range(size):
            bits |= int(links[i, j] != 0) << j
        neighbours[i] = bits
    return neighbours


@compiled
def _twins(batch: SubgraphBatch, b: int, neighbours: np.ndarray) -> np.ndarray:
    """Return each node's set of twins: itself, and the nodes that it can be swapped with.

    Swapping two twins is an automorphism. The anchor is fixed, and so has no other twin.
    """
    links, labels = batch.links[b], batch.labels[b]
    twins = np.empty(len(neighbours), np.int64)
    for i in range(len(neighbours)):
        twins[i] = 1 << i
        for j in range(1, i):
            if labels[i] == labels[j] and not (neighbours[i] ^ neighbours[j]) & ~(1 << i | 1 << j):
                same = links[i, j] == links[j, i]
                for k in range(len(neighbours)):
                    if k != i and k != j:
                        same &= links[i, k] == links[j, k] and links[k, i] == links[k, j]
                if same:
                    twins[i] |= 1 << j
                    twins[j] |= 1 << i
    return twins


@compiled
def contains(targets: SubgraphBatch, t: int, queries: SubgraphBatch, q: int, steps: int) -> int:
    """Search for a non-induced mapping of query `q` into target `t` that maps anchor to anchor.

    This is backtracking with forward checking: each assignment narrows the candidate sets of the
    unmapped nodes, and the node with the fewest candidates goes next. A failed assignment is not
    tried again with twins, which are common in dense graphs.

    Returns:
        YES or NO, or UNDECIDED if `steps` assignments were not enough.
    """
    size, query_links, target_links = queries.sizes[q], queries.links[q], targets.links[t]
    if size > targets.sizes[t] or queries.labels[q, 0] != targets.labels[t, 0]:
        return NO
    target_adj, query_adj = _neighbours(targets, t), _neighbours(queries, q)
    candidates = np.zeros((size, size), np.int64)  # [depth, query node]
    for v in range(len(target_adj)):
        degree, label = popcount(target_adj[v]), targets.labels[t, v]
        for u in range(size):
            if queries.labels[q, u] == label and popcount(query_adj[u]) <= degree:
                candidates[0, u] |= 1 << v
    candidates[0, 0] &= 1
    target_twins, query_twins = _twins(targets, t, target_adj), _twins(queries, q, query_adj)

    order, unmapped = np.zeros(size, np.int64), np.zeros(size, np.int64)  # both by depth
    unmapped[0], depth = (1 << size) - 2, 0
    for _ in range(steps):
        while not candidates[depth, order[depth]]:
            depth -= 1
            if depth < 0:
                return NO
        if depth == size - 1:
            return YES
        u = order[depth]
        v = trailing_zeros(candidates[depth, u])
        candidates[depth, u] &= ~target_twins[v]
        # The last two are unions of candidate sets: of all unmapped nodes, and of those next to u.
        rest, fewest, next_node, for_all, for_adjacent = unmapped[depth], 64, 0, 0, 0
        while rest and fewest:
            w = trailing_zeros(rest)
            rest &= rest - 1
            kept = candidates[depth, w] & ~(1 << v)
            if query_twins[u] >> w & 1:
                candidates[depth, w] &= ~target_twins[v]
            if query_links[u, w]:
                kept &= target_adj[v]
                unchecked = kept if query_links[u, w] != 1 else 0  # every edge has relation 1
                while unchecked:
                    x = trailing_zeros(unchecked)
                    unchecked &= unchecked - 1
                    lacking = query_links[u, w] & ~target_links[v, x]
                    if lacking or query_links[w, u] & ~target_links[x, v]:
                        kept &= ~(1 << x)
                for_adjacent |= kept
            candidates[depth + 1, w] = kept
            for_all |= kept
            if popcount(kept) < fewest:
                fewest, next_node = popcount(kept), w
        enough = fewest > 0 and popcount(for_all) >= size - 1 - depth
        if enough and popcount(for_adjacent) >= popcount(query_adj[u] & unmapped[depth]):
            depth += 1
            order[depth], unmapped[depth] = next_node, unmapped[depth - 1] & ~(1 << next_node)
    return UNDECIDED


@compiled
def _label_excess(query: np.ndarray, nodes: int, target: np.ndarray, free: int) -> int:
    """Count the query `nodes` left over once each `free` target node takes one with its label.

    `query` and `target` are the node labels of the two graphs.
    """
    excess = 0
    for u in range(len(query)):
        if nodes >> u & 1:
            rest = free
            while rest and target[trailing_zeros(rest)] != query[u]:
                rest &= rest - 1
            free &= ~(rest & -rest)
            excess += rest == 0
    return excess


@compiled
def anchor_violation(targets: SubgraphBatch, t: int, queries: SubgraphBatch, q: int) -> int:
    """Count the labels, on the query's anchor and its neighbours, that the target's lack."""
    query, target = queries.labels[q], targets.labels[t]
    nodes = free = 0
    for i in range(len(target)):
        nodes |= int(queries.links[q, 0, i] != 0) << i
        free |= int(targets.links[t, 0, i] != 0) << i
    return int(query[0] != target[0]) + _label_excess(query, nodes, target, free)


@compiled
def count_test(targets: SubgraphBatch, t: int, queries: SubgraphBatch, q: int) -> int:
    """Return the violation of a baseline that only counts. It is 0 for every true match.

    It adds up by how much the query exceeds the target in its sorted degrees, its label counts
    and its `anchor_violation`.
    """
    # The excess of the sorted degrees equals that of the numbers of nodes above each degree.
    excess = np.zeros(targets.links.shape[1], np.int64)
    for bits in _neighbours(queries, q):
        excess[: popcount(bits)] += 1
    for bits in _neighbours(targets, t):
        excess[: popcount(bits)] -= 1
    query_nodes, target_nodes = (1 << queries.sizes[q]) - 1, (1 << targets.sizes[t]) - 1
    labels = _label_excess(queries.labels[q], query_nodes, targets.labels[t], target_nodes)
    return int(np.maximum(excess, 0).sum()) + labels + anchor_violation(targets, t, queries, q)
