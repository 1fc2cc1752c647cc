"""Making a graph coarser: each node joins its closest neighbour, as in a round of Borůvka's method.

A cluster stays a small share of a partition. What a full one cannot take, such as the leaves of a
hub, forms further clusters. Otherwise clusters are connected, so a tree stays a tree.
"""

from typing import Any

import numpy as np
from scipy.sparse import coo_array

from hgnn_dist.graph.keyed import mix
from hgnn_dist.jit import compiled
from hgnn_dist.partitioning.buckets.columns import Column, make_column, mapped
from hgnn_dist.partitioning.buckets.lists import Buckets, Level, codes_of, sampled, write_lists
from hgnn_dist.partitioning.buckets.scratch import Files, Rows, Scratch, joined
from hgnn_dist.partitioning.buckets.sums import group_sums, offsets, running_sums

CLUSTERS = 32  # full ones make up a partition's share of each kind of node
LIGHT = 0.25  # of a full cluster; a heavier node joins no other
JUMPS = 3  # each doubles how far a chain of closest neighbours is followed


def cluster(scratch: Scratch, level: Level, means: np.ndarray) -> tuple[Column, int]:
    """Return the [N] cluster of each node, and their number.

    Args:
        means: [2] how many nodes of each kind a partition should have.
    """
    count, weights = len(level.weights), level.weights
    shares = 1 / np.maximum(means / CLUSTERS, 1 / LIGHT)  # of a full cluster, for one node
    sizes = mapped(scratch, _size, count, weights)
    root = make_column(scratch, _choose, level.buckets.total, level, sizes, shares)
    root = mapped(scratch, _without_pairs, count, root)
    for _ in range(JUMPS):
        root = mapped(scratch, _jump, count, root)
    joining = mapped(scratch, _joining, count, root, weights)
    before, joined_up = running_sums(scratch, root, joining, count)
    first = offsets(scratch, mapped(scratch, _clusters, count, root, weights, joined_up, shares))
    labels = mapped(scratch, _label, count, root, weights, before, first, shares)
    for used in (sizes, root, joining, before, joined_up):
        used.files.remove()
    return labels, int(first[count:][0])


def _size(at: slice, weights: Column) -> np.ndarray:
    return np.asarray(weights[at].sum(1, dtype=np.int32).clip(min=1))


def _choose(b: int, level: Level, sizes: Column, shares: np.ndarray) -> np.ndarray:
    owned = level.buckets.owned(b)
    indptr, neighbours, edges = level.lists(b)
    light = level.weights[owned] @ shares <= LIGHT
    return _closest(indptr, neighbours, edges, sizes[neighbours], light, owned.start)


@compiled
def _closest(
    indptr: np.ndarray,
    neighbours: np.ndarray,
    edges: np.ndarray,
    sizes: np.ndarray,
    light: np.ndarray,
    first: int,
) -> np.ndarray:
    """Give each light node the neighbour with the most edges to it for that neighbour's size.

    Both ends of an edge rank it alike, so the only cycles are pairs. Isolated nodes go together.
    """
    closest, isolated = np.empty(len(light), np.int32), -1
    for row in range(len(light)):
        node = closest[row] = first + row
        if not light[row]:
            continue
        if indptr[row] == indptr[row + 1]:
            isolated = closest[row] = node if isolated < 0 else isolated
        best = 0.0
        for at in range(indptr[row], indptr[row + 1]):
            other = neighbours[at]
            tie = mix(min(node, other) << 32 | max(node, other)) * 2.0**-73
            rating = edges[at] * (1 + tie) / sizes[at]
            if rating > best:
                best, closest[row] = rating, other
    return closest


def _without_pairs(at: slice, closest: Column) -> np.ndarray:
    nodes, chosen = np.arange(at.start, at.stop, dtype=np.int32), closest[at]
    return np.where(closest[chosen] == nodes, np.minimum(nodes, chosen), chosen)


def _jump(at: slice, root: Column) -> np.ndarray:
    return root[root[at]]


def _is_root(at: slice, root: Column) -> np.ndarray:
    return np.asarray(root[at] == np.arange(at.start, at.stop))


def _joining(at: slice, root: Column, weights: Column) -> np.ndarray:
    return np.asarray(weights[at] * ~_is_root(at, root)[:, None])


def _clusters(
    at: slice, root: Column, weights: Column, joined_up: Column, shares: np.ndarray
) -> np.ndarray:
    """Count the clusters that each root and its followers may fill."""
    followers = joined_up[at]
    filled = ((weights[at] + followers) @ shares).astype(np.int32)
    return np.where(followers.any(1), filled + 1, _is_root(at, root))


def _label(
    at: slice, root: Column, weights: Column, before: Column, first: Column, shares: np.ndarray
) -> np.ndarray:
    roots = root[at]
    filled = ((weights[roots] + before[at]) @ shares).astype(np.int32)
    start, stop = first[np.stack([roots, roots + 1])]
    # A node of no weight may have a root with no cluster, and may as well go to any.
    labels = np.minimum(start + filled * ~_is_root(at, root), stop - 1)
    return np.asarray(labels.clip(min=0), np.int32)


def contract(scratch: Scratch, level: Level, labels: Column, count: int) -> Level:
    """Return the graph of the `count` clusters that `labels` names."""
    weights = group_sums(scratch, labels, level.weights, count)
    fine = level.buckets.total
    samples = scratch.run(_sample, fine, level, labels, scratch.size)
    buckets = Buckets.balanced(samples, count, scratch.size, count)
    sent, files = scratch.files(fine), scratch.files(buckets.total)
    scratch.run(_send, fine, level, labels, buckets, sent)
    scratch.run(_merge, buckets.total, buckets, count, sent, files, scratch.size)
    sent.remove()
    return Level(buckets, files, weights)


def _sample(b: int, level: Level, labels: Column, size: int) -> np.ndarray:
    indptr, neighbours, _ = level.lists(b)
    at = sampled(len(neighbours), size, b)
    nodes = level.buckets.rows(b).start + indptr.searchsorted(at, "right") - 1
    ours, theirs = labels[np.stack([nodes, neighbours[at]])]
    return np.asarray(codes_of(ours, theirs)[ours != theirs])


def _send(b: int, level: Level, labels: Column, buckets: Buckets, sent: Files) -> None:
    indptr, neighbours, edges = level.lists(b)
    ours, theirs = labels[level.buckets.rows(b)].repeat(np.diff(indptr)), labels[neighbours]
    apart = ours != theirs
    ours, theirs = ours[apart], theirs[apart]
    rows = {"node": ours, "neighbour": theirs, "edges": edges[apart]}
    sent.send(b, rows, codes_of(ours, theirs), buckets.cuts)


def _merge(b: int, buckets: Buckets, count: int, sent: Files, files: Files, size: int) -> None:
    """Sum repeated entries, and do so on the way if one pair of clusters has very many."""
    rows, held = buckets.rows(b), list[Rows]()

    def summed() -> Any:
        it = joined(held)
        held.clear()
        entries = it["edges"], (it["node"] - np.int32(rows.start), it["neighbour"])
        return coo_array(entries, (rows.stop - rows.start, count)).tocsr()

    for batch in sent.each(b):
        if sum(len(it["node"]) for it in held) > 2 * size:
            it = summed().tocoo()
            held.append({"node": it.row + rows.start, "neighbour": it.col, "edges": it.data})
        held.append(batch)
    lists = summed()
    write_lists(files, b, np.diff(lists.indptr), lists.indices, lists.data)
