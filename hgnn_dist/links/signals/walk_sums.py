"""The loop that sums over the short walks between the two nodes of each pair."""

import numpy as np

from hgnn_dist.jit import compiled, inlined
from hgnn_dist.links.signals.sparse import Sparse

HUB = 2048  # no walk is continued from a node with more neighbours
LONGEST_RUN = 128
SHARED = (
    *("common", "adamic_adar", "allocation", "weighted_allocation"),
    *("walks", "normalised_walks", "allocated_walks", "weighted_walks"),
)
# How like the pair's other node one node's neighbours are, by the cosine of their neighbour lists.
OF_EACH_END = ("kinship", "squared_kinship", "closest_kinship")


@compiled
def walk_sums(
    pairs: np.ndarray, near: Sparse, far: Sparse, far_rows: np.ndarray, degrees: np.ndarray
) -> np.ndarray:
    """Sum over the walks u-a-v and u-a-b-v of each pair (u, v), with one pass for a run of one u.

    Args:
        pairs: [P, 2] nodes, which are also their rows in `near`.
        near, far: The neighbours of the pairs' ends, and of the nodes a.
        far_rows: Each node's row in `far`, or -1 for a hub.
        degrees: Of every node.

    Returns:
        [P, 14] the signals SHARED, and then each of OF_EACH_END for u and for v.
    """
    out = np.zeros((len(pairs), 14), np.float32)
    # For each node: the last run that saw it as a and as b, and its row in `joined` or -1.
    as_a, as_b = np.full(len(degrees), -1), np.full(len(degrees), -1)
    places, weights = np.full(len(degrees), -1), np.zeros(len(degrees), np.float32)
    reach, common = np.zeros((len(degrees), 4), np.float32), np.zeros(LONGEST_RUN, np.int16)
    joined = np.empty((len(far_rows), LONGEST_RUN), np.int16)  # which v of the run a b is next to
    start = 0
    while start < len(pairs):
        u, stop = pairs[start, 0], start
        while stop < min(len(pairs), start + LONGEST_RUN) and pairs[stop, 0] == u:
            stop += 1
        for i in range(near.indptr[u], near.indptr[u + 1]):
            a = near.columns[i]
            as_a[a], weights[a], row = start, near.values[i], far_rows[a]
            share = 1 / degrees[a]
            for j in range(far.indptr[row], far.indptr[row + 1] if row >= 0 else 0):
                b = far.columns[j]
                if as_b[b] != start:
                    as_b[b], places[b] = start, -1
                    reach[b, 0] = reach[b, 1] = reach[b, 2] = reach[b, 3] = 0
                reach[b, 0] += 1
                reach[b, 1] += np.sqrt(share)
                reach[b, 2] += share
                reach[b, 3] += share * near.values[i] * far.values[j]
        entries = 0
        for pair in range(start, stop):
            v = pairs[pair, 1]
            for j in range(near.indptr[v], near.indptr[v + 1]):
                b = near.columns[j]
                share = 1 / degrees[b]
                if as_a[b] == start:
                    out[pair, 0] += 1
                    out[pair, 1] += 1 / np.log(max(degrees[b], 2))
                    out[pair, 2] += share
                    out[pair, 3] += share * weights[b] * near.values[j]
                if as_b[b] == start and degrees[b] <= HUB:
                    out[pair, 4] += reach[b, 0]
                    out[pair, 5] += reach[b, 1] * np.sqrt(share)
                    out[pair, 6] += reach[b, 2] * share
                    out[pair, 7] += reach[b, 3] * share * near.values[j]
                    _add_kinship(out, pair, 1, reach[b, 0] * np.sqrt(share / degrees[u]))
                    if places[b] < 0:
                        places[b], entries = entries, entries + 1
                        joined[places[b]] = 0
                    joined[places[b], pair - start] = 1
        for i in range(near.indptr[u], near.indptr[u + 1] if entries else 0):
            a = near.columns[i]
            row = far_rows[a]
            for j in range(far.indptr[row], far.indptr[row + 1] if row >= 0 else 0):
                place = places[far.columns[j]]
                if place >= 0:
                    for k in range(LONGEST_RUN):
                        common[k] += joined[place, k]
            for k in range(stop - start):
                cosine = common[k] / np.sqrt(degrees[a] * max(degrees[pairs[start + k, 1]], 1))
                _add_kinship(out, start + k, 0, cosine)
                common[k] = 0
        start = stop
    return out


@inlined
def _add_kinship(out: np.ndarray, pair: int, end: int, cosine: float) -> None:
    out[pair, 8 + end] += cosine
    out[pair, 10 + end] += cosine * cosine
    out[pair, 12 + end] = max(out[pair, 12 + end], cosine)
