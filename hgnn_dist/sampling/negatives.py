"""Negative examples for training link prediction: pairs of nodes that are not linked.

Both nodes of a pair lie in one member graph, since pairs across graphs would be too easy to tell
from edges. For the same reason they lie on different sides of a bipartite graph, unless that is
reconstructed. Uniform draws are made over node keys, so they do not depend on the partitioning.
"""

from collections.abc import Sequence

import numpy as np

from hgnn_dist.graph.keyed import mix
from hgnn_dist.jit import compiled
from hgnn_dist.store.fields import (
    BY_KEY,
    BY_TYPE,
    KEYS,
    MEMBER_BOUNDS,
    NODE_TYPE,
    TRAIN_MEMBER_BOUNDS,
    TRAIN_MEMBERS,
    TYPE_BOUNDS,
    Field,
)
from hgnn_dist.store.view import GraphView

ATTEMPTS = 4  # tries for a pair's second node; a nearly complete graph then yields fewer pairs
THREE_HOPS = 0.5  # the share of random walks that take a third hop


def draw_local_non_edges(graph: GraphView, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw `count` unlinked pairs over all workers, each of which must pass the same `rng`.

    Returns:
        [n, 2] the pairs whose first node this worker owns.
    """
    keys = _training_keys(graph, count, rng)
    first = np.asarray(graph.take(BY_KEY, keys))
    order, low, high = _partners(graph, first, keys)
    drawn = rng.integers(low[:, None], np.maximum(high, low + 1)[:, None], (count, ATTEMPTS))
    own = graph.owns(first) & (low < high)
    second = np.asarray(graph.take(order, drawn[own].ravel()))
    pairs = np.c_[first[own].repeat(ATTEMPTS), second]
    valid = _unlinked(graph, *pairs.T).reshape(-1, ATTEMPTS)
    first_valid = np.arange(len(valid)) * ATTEMPTS + valid.argmax(axis=1)
    return pairs[first_valid[valid.any(axis=1)]]


def draw_pools(
    graph: GraphView, count: int, one_side: bool, rngs: Sequence[np.random.Generator]
) -> np.ndarray:
    """Draw [len(rngs), count] nodes uniformly from the member graphs that are trained on.

    Args:
        one_side: Draw only from the destination side of a bipartite graph.
        rngs: The same on every worker, and so is the result.
    """
    manifest = graph.store.manifest
    if not one_side:
        keys = np.concatenate([_training_keys(graph, count, rng) for rng in rngs])
        return np.asarray(graph.take(BY_KEY, keys)).reshape(-1, count)
    assert manifest.sides
    bounds, types = graph.store.common.array(TYPE_BOUNDS), len(manifest.type_names)
    groups = np.arange(manifest.sides[1], len(bounds) - 1, types)
    groups = groups[graph.store.common.array(TRAIN_MEMBERS)] if manifest.by_graph else groups
    ends = (bounds[groups + 1] - bounds[groups]).cumsum()
    positions = np.concatenate([rng.integers(ends[-1], size=count) for rng in rngs])
    which = ends.searchsorted(positions, "right")
    nodes = graph.take(BY_TYPE, bounds[groups[which] + 1] + positions - ends[which])
    return np.asarray(nodes).reshape(-1, count)


def draw_partners(graph: GraphView, nodes: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw for each of [N] nodes one that it could be linked to, whether or not it is."""
    order, low, high = _partners(graph, nodes, np.asarray(graph.take(KEYS, nodes)))
    return np.asarray(graph.take(order, rng.integers(low, np.maximum(high, low + 1))))


def _two_sided(graph: GraphView) -> bool:
    return bool(graph.store.manifest.sides) and not graph.store.manifest.reconstruct


def _partners(
    graph: GraphView, nodes: np.ndarray, keys: np.ndarray
) -> tuple[Field, np.ndarray, np.ndarray]:
    """Say which nodes each of [N] nodes may be paired with, given their [N] keys.

    Returns:
        A field that lists all nodes, and the [N] starts and [N] ends of a range in it for each.
    """
    manifest, bounds = graph.store.manifest, graph.store.common.array(MEMBER_BOUNDS)
    member = np.searchsorted(bounds, keys, "right") - 1
    if not _two_sided(graph):
        return BY_KEY, bounds[member], bounds[member + 1]
    other = manifest.other_side(np.asarray(graph.take(NODE_TYPE, nodes)))
    bounds, group = graph.store.common.array(TYPE_BOUNDS), member * len(manifest.type_names) + other
    return BY_TYPE, bounds[group], bounds[group + (other >= 0)]


def _training_keys(graph: GraphView, count: int, rng: np.random.Generator) -> np.ndarray:
    """Draw keys uniformly from the nodes of the member graphs that are trained on."""
    if not graph.store.manifest.by_graph:
        return rng.integers(graph.num_nodes, size=count)
    fields = MEMBER_BOUNDS, TRAIN_MEMBERS, TRAIN_MEMBER_BOUNDS
    bounds, members, train_bounds = map(graph.store.common.array, fields)
    positions = rng.integers(train_bounds[-1], size=count)
    which = np.searchsorted(train_bounds, positions, "right") - 1
    return np.asarray(bounds[members[which]] + positions - train_bounds[which])


def draw_negatives(
    graph: GraphView, edges: np.ndarray, count: int, hard: float, rng: np.random.Generator
) -> tuple[np.ndarray, np.ndarray]:
    """Draw nodes to rank against the second node of each edge.

    A hard negative is the end of a random walk of two or three hops from the edge's first node,
    and always of three in a bipartite graph. The others are uniform over its member graph, and
    depend only on `rng` and the edge's keys. A walk that ends at an invalid node is replaced by
    such a uniform draw.

    Args:
        graph: If it is sharded, this is a collective call.
        edges: [E, 2] edges whose first node this worker owns.
        count: The number of negatives for each edge.
        hard: The share of them that are hard.
        rng: The same on every worker.

    Returns:
        [E, count] nodes, and an [E, count] mask of the valid ones, which are neither the edge's
        first node nor linked to it.
    """
    first = edges[:, 0].repeat(count)
    keys = np.asarray(graph.take(KEYS, edges.ravel())).reshape(-1, 2)
    order, low, high = _partners(graph, edges[:, 0], keys[:, 0])
    drawn = _keyed_draws(keys, low, high, count, int(rng.integers(2**63)))
    negatives = np.asarray(graph.take(order, drawn.ravel()))
    if hard:
        rng = np.random.default_rng([int(rng.integers(2**63)), graph.nodes.start])
        slots = np.flatnonzero(rng.random(len(first)) < hard)
        ends = graph.neighbours(first[slots], 1, rng, own=True).values
        ends = graph.neighbours(ends, 1, rng).values
        further = rng.random(len(ends)) < (1 if _two_sided(graph) else THREE_HOPS)
        ends[further] = graph.neighbours(ends[further], 1, rng).values
        valid = _unlinked(graph, first[slots], ends)
        negatives[slots[valid]] = ends[valid]
    return negatives.reshape(-1, count), _unlinked(graph, first, negatives).reshape(-1, count)


def _unlinked(graph: GraphView, first: np.ndarray, second: np.ndarray) -> np.ndarray:
    """Return a mask of the pairs of two different nodes with no edge between them."""
    return np.asarray((first != second) & ~graph.has_edges(np.stack([first, second], axis=1)))


@compiled
def _keyed_draws(
    keys: np.ndarray, low: np.ndarray, high: np.ndarray, count: int, seed: int
) -> np.ndarray:
    """Draw [E, count] integers in [low, high) by hashing the seed with each of [E, 2] keys."""
    draws = np.empty((len(keys), count), np.int64)
    for i in range(len(keys)):
        stream = mix(mix(seed ^ keys[i, 0]) ^ keys[i, 1])
        for k in range(count):
            draws[i, k] = low[i] + mix(stream ^ k) % (high[i] - low[i])
    return draws
