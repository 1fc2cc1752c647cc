"""Gromov's delta by the four-point condition, over sampled nodes.

Four nodes can be paired off in three ways, each with a sum of two distances. Their delta is half
the gap between the two largest sums, and a graph's is the largest of any four nodes: 0 on a tree.
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
from scipy.sparse import coo_array
from scipy.sparse.csgraph import connected_components

from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.graph import simple_edges
from hgnn_dist.jit import compiled

MOST_LANDMARKS = 256  # of one component; every four of them are tried
FEWEST_LANDMARKS = 64
COMPONENT_DRAWS = 64
AT_ONCE = 64  # breadth-first searches, as the bits of one integer


class Hyperbolicity(NamedTuple):
    """Means are over a random node's component. Largest values are lower bounds unless `exact`."""

    delta: float
    mean_delta: float
    diameter: int
    relative_delta: float  # 2 delta / diameter of a component: 0 for a tree, at most 1
    mean_distance: float
    sampled_nodes: int
    exact: bool


def components(edges: np.ndarray, num_nodes: int) -> np.ndarray:
    """Each node's connected component."""
    matrix = coo_array((np.ones(len(edges), np.bool_), edges.T), (num_nodes, num_nodes))
    found: np.ndarray = connected_components(matrix, directed=False)[1]
    return found


def hyperbolicity(edges: np.ndarray, num_nodes: int, seed: int = 0) -> Hyperbolicity | None:
    """From distinct undirected pairs. None if no four nodes are connected."""
    rng, component = np.random.default_rng(seed), components(edges, num_nodes)
    usable = np.flatnonzero(np.bincount(component)[component] >= 4)
    if len(usable) == 0:
        return None
    adjacency, parts, shares = Adjacency.of(edges, num_nodes), [], []
    for nodes, share in _draw_components(component, usable, rng):
        count = min(len(nodes), max(FEWEST_LANDMARKS, round(MOST_LANDMARKS * share)))
        parts.append(_measure(adjacency, nodes, rng.choice(nodes, count, replace=False)))
        shares.append(share)
    each = dict(zip(Hyperbolicity._fields, np.array(parts).T, strict=True))
    return Hyperbolicity(
        delta=float(each["delta"].max()),
        mean_delta=float(np.average(each["mean_delta"], weights=shares)),
        diameter=int(each["diameter"].max()),
        relative_delta=float(np.average(each["relative_delta"], weights=shares)),
        mean_distance=float(np.average(each["mean_distance"], weights=shares)),
        sampled_nodes=int(each["sampled_nodes"].sum()),
        exact=bool(each["exact"].all()) and len(parts) == len(np.unique(component[usable])),
    )


def rewired(edges: np.ndarray, num_nodes: int, seed: int = 0) -> np.ndarray:
    """Each component's edge ends paired off at random: the same degrees, less loops and repeats."""
    ends = np.random.default_rng(seed).permutation(edges.ravel())
    ends = ends[np.argsort(components(edges, num_nodes)[ends], kind="stable")]
    return simple_edges(ends[::2], ends[1::2], num_nodes)[0]


def _draw_components(
    component: np.ndarray, usable: np.ndarray, rng: np.random.Generator
) -> Iterator[tuple[np.ndarray, float]]:
    """The nodes of each component to measure, and the share of all nodes that it stands for."""
    weights = np.bincount(component[usable])
    if np.count_nonzero(weights) > COMPONENT_DRAWS:
        # At even steps through the components by size, so that no large one can be missed.
        by_size = np.argsort(weights, kind="stable")
        steps = (np.arange(COMPONENT_DRAWS) + rng.random()) / COMPONENT_DRAWS * len(usable)
        weights = np.bincount(by_size[np.searchsorted(weights[by_size].cumsum(), steps, "right")])
    for drawn in np.flatnonzero(weights):
        yield np.flatnonzero(component == drawn), weights[drawn] / weights.sum()


def _measure(adjacency: Adjacency, nodes: np.ndarray, landmarks: np.ndarray) -> Hyperbolicity:
    """Of the component that is made of `nodes`."""
    count, slots = len(landmarks), np.full(adjacency.num_nodes, -1, np.int32)
    slots[landmarks] = np.arange(count)
    rows, depths, farthest = zip(
        *(
            _search(*adjacency, landmarks[start : start + AT_ONCE], slots, count)
            for start in range(0, count, AT_ONCE)
        ),
        strict=True,
    )
    # The node farthest from any other is one end of a tree's diameter, and nearly so elsewhere.
    diameter = max(*depths, _search(*adjacency, np.array(farthest), slots, count)[1])
    distances = np.concatenate(rows)
    tree = (adjacency.indptr[nodes + 1] - adjacency.indptr[nodes]).sum() == 2 * (len(nodes) - 1)
    delta, mean = (0.0, 0.0) if tree else _four_points(distances)
    mean_distance = distances.sum() / (count * (count - 1))
    exact = tree or count == len(nodes)
    return Hyperbolicity(delta, mean, diameter, 2 * delta / diameter, mean_distance, count, exact)


@compiled
def _search(
    indptr: np.ndarray, indices: np.ndarray, sources: np.ndarray, slots: np.ndarray, count: int
) -> tuple[np.ndarray, int, int]:
    """The hops from each source to each node with a slot, the most to any node, and such a node."""
    hops = np.zeros((len(sources), count), np.int32)
    seen = np.zeros(len(slots), np.int64)
    arrived, arriving = np.zeros(len(slots), np.int64), np.zeros(len(slots), np.int64)
    frontier, following = np.empty(len(slots), np.int64), np.empty(len(slots), np.int64)
    size, depth = 0, 0
    for bit in range(len(sources)):
        node = sources[bit]
        if not seen[node]:
            frontier[size] = node
            size += 1
        arrived[node] = seen[node] = seen[node] | 1 << bit
    while True:
        reached = 0
        for node in frontier[:size]:
            bits, arrived[node] = arrived[node], 0
            for edge in range(indptr[node], indptr[node + 1]):
                other = indices[edge]
                new = bits & ~seen[other]
                if new:
                    if not arriving[other]:
                        following[reached] = other
                        reached += 1
                    arriving[other] |= new
                    seen[other] |= new
            if slots[node] >= 0:
                for bit in range(len(sources)):
                    if bits >> bit & 1:
                        hops[bit, slots[node]] = depth
        if reached == 0:
            return hops, depth, frontier[0]
        frontier, following, arrived, arriving = following, frontier, arriving, arrived
        size, depth = reached, depth + 1


@compiled
def _four_points(hops: np.ndarray) -> tuple[float, float]:
    """The largest and the mean delta of every four rows of a distance matrix."""
    largest, total, count = 0, 0, 0
    for a in range(len(hops)):
        for b in range(a):
            for c in range(b):
                ab, ac, bc = hops[a, b], hops[a, c], hops[b, c]
                for d in range(c):
                    x, y, z = ab + hops[c, d], ac + hops[b, d], bc + hops[a, d]
                    gap = max(x, y, z) - max(min(x, y), min(max(x, y), z))
                    largest, total = max(largest, gap), total + gap
                count += c
    return largest / 2, total / (2 * count)
