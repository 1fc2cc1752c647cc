"""Partitioning the coarsest graph in one task: the best of many starts, each refined."""

import heapq
from typing import Any

import numpy as np
from scipy.sparse import coo_array

from hgnn_dist.jit import compiled
from hgnn_dist.partitioning.buckets.lists import Level
from hgnn_dist.partitioning.buckets.refinement import Limits, sizes_of, sweep
from hgnn_dist.partitioning.streaming import depth_first

STARTS = (4, 128)  # the fewest and the most
WORK = 1 << 22  # entries and nodes, over all starts
SWEEPS = 48


def partition_whole(_: int, level: Level, limits: Limits, parts: int, size: int) -> np.ndarray:
    """Return the [N] partition of each node of a level."""
    graph, weights = _heaviest(level, size), level.weights[:]
    loads, rng = weights / limits.means, np.random.default_rng(0)
    best: tuple[tuple[float, float], np.ndarray] | None = None
    for start in range(int(np.clip(WORK // (graph.nnz + len(weights)), *STARTS))):
        shuffled = rng.permutation(len(weights))
        mixed = graph[shuffled][:, shuffled]
        mixed.sort_indices()
        lists = mixed.indptr.astype(np.int64), mixed.indices.astype(np.int32), mixed.data
        if start % 2:
            order = _grown(*lists, loads[shuffled].sum(1), loads.sum() / parts)
        else:
            order = depth_first(lists[0], lists[1].astype(np.int64))
        part = _cut_evenly(order, loads[shuffled], parts, by_kind=start % 4 > 1)
        score = _improve(lists, part, weights[shuffled], limits, parts)
        if best is None or score < best[0]:
            best = score, part[shuffled.argsort()]
    assert best
    return best[1].astype(np.min_scalar_type(parts - 1))


def _heaviest(level: Level, size: int) -> Any:
    """Return the graph as a sparse matrix. One with over `size` entries keeps its heaviest."""
    count, held = len(level.weights), []
    for b in range(level.buckets.total):
        indptr, neighbours, edges = level.lists(b)
        nodes = level.buckets.rows(b).start + np.arange(len(indptr) - 1).repeat(np.diff(indptr))
        if level.buckets.total > 1:
            order = np.lexsort((-edges, nodes))
            kept = order[
                np.arange(len(order)) - indptr[:-1].repeat(np.diff(indptr)) < 8 + size // count
            ]
            nodes, neighbours, edges = nodes[kept], neighbours[kept], edges[kept]
        held.append((edges, nodes, neighbours))
    edges, *ends = map(np.concatenate, zip(*held, strict=True))
    graph = coo_array((edges, ends), (count, count)).tocsr()
    return graph.maximum(graph.T)


def _cut_evenly(order: np.ndarray, loads: np.ndarray, parts: int, by_kind: bool) -> np.ndarray:
    """Cut an order into lengths of equal load, or do so for the nodes that are mostly each kind."""
    part, kinds = np.empty(len(order), np.int32), loads.argmax(1) * by_kind
    for kind in (0, 1):
        own = loads[nodes := order[kinds[order] == kind]].sum(1)
        part[nodes] = ((own.cumsum() - own / 2) * parts / (own.sum() or 1)).clip(max=parts - 1)
    return part


def _improve(
    lists: tuple[Any, Any, Any], part: np.ndarray, weights: np.ndarray, limits: Limits, parts: int
) -> tuple[float, float]:
    """Refine `part`, with balance ever dearer. Return its excess over the limits, and its cut."""
    indptr, neighbours, edges = lists

    def cut() -> float:
        return float(edges[part.repeat(np.diff(indptr)) != part[neighbours]].sum(dtype=float)) / 2

    sizes, price = sizes_of(part, weights, parts), max(cut(), 1) / parts
    low, high = limits.low - sizes, limits.high - sizes
    for _ in range(SWEEPS):
        before = part.copy()
        sweep(lists, neighbours, part, weights, low, high, limits.means, price, False, (0, 0, 1))
        if (part == before).all() and not limits.excess(limits.low - low):
            break
        price *= 1.5
    # A finer level mends a small excess at little cost.
    return round(limits.excess(limits.low - low) / parts, 2), cut()


@compiled
def _grown(
    indptr: np.ndarray, neighbours: np.ndarray, edges: np.ndarray, loads: np.ndarray, full: float
) -> np.ndarray:
    """Order the nodes by growing regions of the load `full`, each by the node most bound to it."""
    count = len(loads)
    order, taken = np.empty(count, np.int64), np.zeros(count, np.bool_)
    bound, heap, root, load = np.zeros(count), [(0.0, 0)], 0, 0.0
    degrees = np.array([edges[indptr[it] : indptr[it + 1]].sum() for it in range(count)])
    for done in range(count):
        while heap and taken[heap[0][1]]:
            heapq.heappop(heap)
        while taken[root]:
            root += 1
        node = order[done] = heapq.heappop(heap)[1] if heap else root
        taken[node], load = True, load + loads[node]
        if load > full:  # the next region starts at the edge of this one
            load, bound[:] = load - full, 0
            heap.clear()
        for at in range(indptr[node], indptr[node + 1]):
            other = neighbours[at] + 0  # which widens it to the type of the heap's nodes
            if not taken[other]:
                bound[other] += edges[at]
                heapq.heappush(heap, (-bound[other] / degrees[other], other))
    return order
