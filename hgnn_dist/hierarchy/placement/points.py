"""Points for new leaves, which leave every other point where it is."""

from collections import defaultdict

import numpy as np

from hgnn_dist.hierarchy.polar import MAX_RADIUS, Polar, distance, move
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.jit import compiled

HEADINGS, MOST_AVOIDED = 64, 256
USUAL_LENGTH, SHORTEST = 2.0, 0.05


def points_under(points: Polar, hierarchy: Hierarchy, parents: np.ndarray) -> Polar:
    """Return a point for a new child of each of [M] parents.

    It lies as far from the parent as the parent's neighbours do. Of several random headings, it
    takes the one that ends farthest from those neighbours and from the new children before it.
    """
    count, dim = points.directions.shape
    radii = np.r_[points.radii, np.zeros(len(parents))]
    directions = np.r_[points.directions, np.zeros((len(parents), dim))]
    (indptr, neighbours), added = hierarchy.neighbours, defaultdict[int, list[int]](list)
    rng = np.random.default_rng(0)
    for new, parent in enumerate(parents.tolist(), count):
        near = neighbours[indptr[parent] : indptr[parent + 1]][:MOST_AVOIDED].astype(np.int64)
        lengths = points.distances(np.c_[np.full(len(near), parent), near])
        length = float(np.median(lengths)) if len(near) else USUAL_LENGTH
        if points.hyperbolic:
            length = min(length, MAX_RADIUS - radii[parent])
        headings = rng.normal(size=(HEADINGS, dim))
        headings /= np.linalg.norm(headings, axis=1, keepdims=True)
        avoided = np.r_[near, added[parent][-MOST_AVOIDED:]].astype(np.int64)
        space = radii, directions, points.hyperbolic
        _settle(new, parent, headings, max(length, SHORTEST), avoided, *space)
        added[parent].append(new)
    return Polar(radii[count:], directions[count:], points.hyperbolic)


@compiled
def _settle(
    new: int,
    parent: int,
    headings: np.ndarray,
    length: float,
    avoided: np.ndarray,
    radii: np.ndarray,
    directions: np.ndarray,
    hyperbolic: bool,
) -> None:
    """Set the point `new` to the best of the ends of [H, D] headings from `parent`."""
    widest, radius, direction = -1.0, 0.0, directions[parent].copy()
    for heading in headings:
        directions[new] = directions[parent]
        radii[new] = move(radii[parent], directions[new], heading, length, hyperbolic)
        gap = np.inf
        for other in avoided:
            gap = min(gap, distance(new, other, radii, directions, hyperbolic))
        if gap > widest:
            widest, radius, direction = gap, radii[new], directions[new].copy()
    radii[new], directions[new] = radius, direction
