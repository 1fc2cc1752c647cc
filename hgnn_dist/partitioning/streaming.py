"""A partitioner for graphs too large for METIS. It makes a few passes and needs O(N) memory.

The first pass cuts a depth-first order into equal lengths, which keeps subtrees and components
intact. Further passes stream through the neighbour lists and move each node to the partition that
holds most of its neighbours, discounted by how full that is: the linear deterministic greedy rule
of Stanton and Kliot (KDD 2012), restreamed as by Nishimura and Ugander (KDD 2013).
"""

import numpy as np

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.jit import compiled

PASSES = 8
SLACK = 0.03  # how much larger or smaller than the mean a partition may become


def stream(adjacency: Adjacency, parts: int, training: np.ndarray) -> np.ndarray:
    """Return each node's partition, [N]. The nodes in the [N] mask `training` are spread evenly,
    and so are the others."""
    order, kinds = depth_first(*adjacency), training.astype(np.int8)
    part = np.empty(adjacency.num_nodes, np.int32)
    counts = np.zeros((2, parts), np.int64)
    for kind in (0, 1):
        nodes = order[kinds[order] == kind]
        part[nodes] = np.arange(len(nodes)) * parts // max(len(nodes), 1)
        counts[kind] = np.bincount(part[nodes], minlength=parts)
    for _ in range(PASSES):
        if _restream(*adjacency, kinds, part, counts) < adjacency.num_nodes / 10_000:
            break
    return part


@compiled
def depth_first(indptr: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """Return all nodes in depth-first order."""
    count = len(indptr) - 1
    order, stack = np.empty(count, np.int64), np.empty(count, np.int64)
    seen, done = np.zeros(count, np.bool_), 0
    for root in range(count):
        if seen[root]:
            continue
        seen[root], stack[0], height = True, root, 1
        while height:
            height -= 1
            node = order[done] = stack[height]
            done += 1
            for edge in range(indptr[node], indptr[node + 1]):
                if not seen[indices[edge]]:
                    seen[indices[edge]], stack[height] = True, indices[edge]
                    height += 1
    return order


@compiled
def _restream(
    indptr: np.ndarray, indices: np.ndarray, kinds: np.ndarray, part: np.ndarray, counts: np.ndarray
) -> int:
    """Make one pass, updating `part` and `counts` in place. Return how many nodes moved.

    Args:
        kinds: [N] 1 for a training node, else 0.
        counts: [2, parts] the number of nodes of each kind in each partition.
    """
    links, moved = np.zeros(counts.shape[1], np.int64), 0
    means = counts[0].mean(), counts[1].mean()
    for node in range(len(part)):
        sizes, mean, best = counts[kinds[node]], means[kinds[node]], part[node]
        if sizes[best] - 1 < (1 - SLACK) * mean:
            continue
        neighbours = indices[indptr[node] : indptr[node + 1]]
        for other in neighbours:
            links[part[other]] += 1
        sizes[best] -= 1
        best_score = links[best] * (2 * mean - sizes[best])
        for other in neighbours:
            candidate = part[other]
            score = links[candidate] * (2 * mean - sizes[candidate])
            if score > best_score and sizes[candidate] + 1 <= (1 + SLACK) * mean:
                best, best_score = candidate, score
            links[candidate] = 0
        sizes[best] += 1
        moved += best != part[node]
        part[node] = best
    return moved
