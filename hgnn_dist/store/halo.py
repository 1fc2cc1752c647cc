"""The halo cache: a worker's copy of the features of the remote nodes that it needs most.

The cached nodes are fixed for a run. Seed nodes are spread evenly over a worker's nodes and never
repeat within an epoch. So the number of edges from a remote node into the worker's partitions
predicts its use better than a least-recently-used rule would.
"""

from collections.abc import Iterable

import numpy as np

from hgnn_dist.graph.rows import chunk_rows
from hgnn_dist.jit import compiled


def choose_nodes(neighbour_lists: Iterable[np.ndarray], local: range, limit: int) -> np.ndarray:
    """Return, sorted, the `limit` nodes outside `local` that occur most often in the lists."""
    step, remote = chunk_rows(2), [np.empty(0, np.int64)]
    for neighbours in neighbour_lists:
        for start in range(0, len(neighbours), step):
            chunk = neighbours[start : start + step]
            remote.append(chunk[(chunk < local.start) | (chunk >= local.stop)])
    nodes, counts = np.unique(np.concatenate(remote), return_counts=True)
    return np.sort(nodes[np.argsort(-counts, kind="stable")[:limit]])


@compiled
def sort_out(
    nodes: np.ndarray, start: int, stop: int, cached: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """Tell where the row of each of [N] nodes is to be had.

    Args:
        start, stop: The range of this worker's own nodes.
        cached: The sorted nodes in the cache.

    Returns:
        The positions in `nodes` of the own nodes, of the cache's misses and of its hits, and the
        position of each hit in `cached`.
    """
    found, owned, missed, hit = np.empty((4, len(nodes)), np.int64), 0, 0, 0
    for i, node in enumerate(nodes):
        if start <= node < stop:
            found[0, owned] = i
            owned += 1
            continue
        row, left = 0, len(cached)
        while left > 1:  # a binary search with no branch to mispredict
            row += left // 2 * (cached[row + left // 2] <= node)
            left -= left // 2
        if left and cached[row] == node:
            found[2, hit], found[3, hit] = i, row
            hit += 1
        else:
            found[1, missed] = i
            missed += 1
    return found[0, :owned], found[1, :missed], found[2, :hit], found[3, :hit]
