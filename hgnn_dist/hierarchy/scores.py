"""How faithfully points reproduce a hierarchy: mean average precision and distortion."""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.evaluation.reconstruction import distortion
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.rows import entry_positions, inverse
from hgnn_dist.hierarchy.polar import Polar, distance, squared_chord
from hgnn_dist.jit import compiled

QUERIES = 2000  # for each of validation and test
ORIGINS, PATHS_EACH = 32, 256


class Probes(NamedTuple):
    """A fixed sample on which points are scored.

    Attributes:
        queries: [Q] nodes with an edge, whose neighbours are ranked against all nodes.
        pairs: [P, 2] nodes of one component.
        hops: [P] the number of edges between them.
    """

    queries: np.ndarray
    pairs: np.ndarray
    hops: np.ndarray


def draw_probes(neighbours: Adjacency, seed: int) -> dict[str, Probes]:
    """Draw the samples "val" and "test". Every edge is embedded, so they are not held out."""
    rng, linked = np.random.default_rng([seed, 5]), np.flatnonzero(np.diff(neighbours.indptr))
    chosen = rng.choice(linked, min(2 * QUERIES, len(linked)), replace=False)
    # Searches are several times as fast once nodes are numbered in the order that one meets them.
    met, hops = _breadth_first(chosen[0], *neighbours)
    order, probes = np.r_[met, np.flatnonzero(hops < 0)], {}
    position, lists = inverse(order), entry_positions(neighbours.indptr, order)
    renumbered = lists.indptr, position[neighbours.indices[lists.values]]
    for split, queries in zip(("val", "test"), np.array_split(chosen, 2), strict=True):
        paths = []
        for origin in queries[:ORIGINS]:
            met, hops = _breadth_first(position[origin], *renumbered)
            ends = met[1 + rng.choice(len(met) - 1, min(PATHS_EACH, len(met) - 1), replace=False)]
            paths.append(np.c_[np.full(len(ends), origin), order[ends], hops[ends]])
        found = np.concatenate(paths)
        probes[split] = Probes(queries, found[:, :2].copy(), found[:, 2])
    return probes


def score(points: Polar, neighbours: Adjacency, probes: Probes) -> dict[str, float]:
    """Return `map` and `distortion` on a sample."""
    return {
        "map": float(average_precisions(points, neighbours, probes.queries).mean()),
        "distortion": distortion(points.distances(probes.pairs), probes.hops),
    }


def average_precisions(points: Polar, neighbours: Adjacency, queries: np.ndarray) -> np.ndarray:
    """Rank all nodes by distance from each of [Q] queries. A tie counts against a neighbour."""
    # Nodes near each other have nearly the same direction, and so are near in this order too.
    axis = np.cos(np.arange(points.directions.shape[1]) + 1.0)
    keys = points.directions @ (axis / np.linalg.norm(axis))
    order = np.argsort(keys)
    radii, directions = points.radii[order], points.directions[order]
    sizes = np.sinh(radii) if points.hyperbolic else radii
    position = inverse(order)
    return _precisions(
        queries, *neighbours, position, keys[order], sizes, radii, directions, points.hyperbolic
    )


@compiled
def _precisions(
    queries: np.ndarray,
    indptr: np.ndarray,
    indices: np.ndarray,
    position: np.ndarray,
    keys: np.ndarray,
    sizes: np.ndarray,
    radii: np.ndarray,
    directions: np.ndarray,
    hyperbolic: bool,
) -> np.ndarray:
    """The arrays from `keys` on are sorted by it, and `position` gives each node's row in them."""
    precisions = np.empty(len(queries))
    for q, query in enumerate(queries):
        own, linked = position[query], position[indices[indptr[query] : indptr[query + 1]]]
        to_linked = np.sort(
            np.array([distance(own, it, radii, directions, hyperbolic) for it in linked])
        )
        reach = to_linked[-1] * (1 + 1e-9)
        # A node within reach has sizes[own] * sizes[node] * chord^2 of at most `bound`.
        bound = (2 * math.sinh(reach / 2) if hyperbolic else reach) ** 2
        lowest = max(radii[own] - reach, 0.0)
        smallest = sizes[own] * (math.sinh(lowest) if hyperbolic else lowest)
        window = math.sqrt(bound / smallest) + 1e-14 if smallest > 0 else 2.0
        start, stop = (
            np.searchsorted(keys, keys[own] - window),
            np.searchsorted(keys, keys[own] + window, "right"),
        )
        as_close = np.zeros(len(linked) + 1, np.int64)
        for node in range(start, stop):
            gap = max(abs(keys[node] - keys[own]) - 1e-14, 0.0)
            if abs(radii[node] - radii[own]) > reach or sizes[own] * sizes[node] * gap**2 > bound:
                continue
            if (
                node != own
                and sizes[own] * sizes[node] * squared_chord(own, node, directions) <= bound
            ):
                found = distance(own, node, radii, directions, hyperbolic)
                as_close[np.searchsorted(to_linked, found * (1 - 1e-12))] += 1
        ranks = np.searchsorted(to_linked, to_linked * (1 + 1e-12), "right")
        precisions[q] = (ranks / np.maximum(as_close.cumsum()[:-1], ranks)).mean()
    return precisions


@compiled
def _breadth_first(
    origin: int, indptr: np.ndarray, indices: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the nodes that can be reached, with `origin` first, and [N] hops, or -1."""
    hops, reached = np.full(len(indptr) - 1, -1, np.int32), np.empty(len(indptr) - 1, np.int64)
    hops[origin], reached[0], done, count = 0, origin, 0, 1
    while done < count:
        node = reached[done]
        done += 1
        for other in indices[indptr[node] : indptr[node + 1]]:
            if hops[other] < 0:
                hops[other], reached[count] = hops[node] + 1, other
                count += 1
    return reached[:count], hops
