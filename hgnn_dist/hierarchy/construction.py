"""Embed a forest with no training, after Sarkar (2011) and Sala et al. (2018).

Each tree is hung from its centroid. A node sends its children in well-spread directions away from
its parent, turned at random about the edge to it. An edge is shortened where its subtree would
otherwise pass `MAX_RADIUS`.
"""

import numpy as np

from hgnn_dist.hierarchy.directions import MIRRORS, draw_turn, reflect, set_size, spread, turn
from hgnn_dist.hierarchy.polar import MAX_RADIUS, Polar, move
from hgnn_dist.hierarchy.structure import Hierarchy
from hgnn_dist.jit import compiled

EDGE_LENGTH = 2.5
LONGEST_EDGE = 30.0


def construct(
    forest: Hierarchy,
    dim: int,
    hyperbolic: bool = True,
    length: float = EDGE_LENGTH,
    reserve: float = 1.0,
    max_radius: float | None = None,
    seed: int = 0,
) -> Polar:
    """Place every node of a forest.

    Args:
        forest: A hierarchy in which no node has more than one parent.
        dim: The number of coordinates, at least 2.
        hyperbolic: If false, the same construction is made in Euclidean space.
        length: The length of an edge, unless its node has so many children that they need more.
        reserve: The share of the longest path below a node for which its edge leaves room.
        max_radius: The largest radius. By default MAX_RADIUS, and in flat space no limit.
        seed: Of the turn that each node gives its set of directions.
    """
    tree = _hung_from_centroids(forest)
    fan_outs = np.diff(tree.children.indptr)
    sizes, which = np.unique(set_size(fan_outs + 1), return_inverse=True)  # one is the parent's
    sets, chords = zip(*(spread(size, dim) for size in sizes.tolist()), strict=True)
    # Siblings at distance l from their parent, a chord c apart, have sinh(d / 2) = c sinh(l) / 2.
    # They should be farther from each other than from the parent, and than from their children.
    narrow = 1 / np.array(chords)
    needed = np.maximum(
        2 * np.arccosh((1.1 * narrow).clip(1)), np.arcsinh(2 * np.sinh(0.55 * length) * narrow)
    )
    lengths = np.clip(needed, length, LONGEST_EDGE) if hyperbolic else np.full(len(sizes), length)
    first_rows = np.r_[0, sizes.cumsum()][which]
    if max_radius is None:
        max_radius = MAX_RADIUS if hyperbolic else np.inf
    radii, directions = _place(
        tree.order,
        *tree.children,
        np.concatenate(sets),
        first_rows,
        lengths[which],
        max_radius,
        hyperbolic,
        reserve,
        int(np.random.default_rng([seed, 8]).integers(2**62)),
    )
    return Polar(radii[: forest.num_nodes], directions[: forest.num_nodes], hyperbolic)


def _hung_from_centroids(forest: Hierarchy) -> Hierarchy:
    """Root each tree at its centroid. Several trees are joined under an extra, last node."""
    parent = np.full(forest.num_nodes, -1)
    parent[forest.edges[:, 0]] = forest.edges[:, 1]
    _reroot(parent, forest.order)
    several = int((parent < 0).sum() > 1)
    parent[parent < 0] = forest.num_nodes if several else -1
    children = np.flatnonzero(parent >= 0)
    return Hierarchy(np.c_[children, parent[children]], forest.num_nodes + several)


@compiled
def _reroot(parent: np.ndarray, order: np.ndarray) -> None:
    """Reverse the path from each root to its tree's centroid, in place."""
    sizes, heaviest = np.ones(len(parent), np.int64), np.full(len(parent), -1)
    for node in order[::-1]:
        above = parent[node]
        if above >= 0:
            sizes[above] += sizes[node]
            if heaviest[above] < 0 or sizes[node] > sizes[heaviest[above]]:
                heaviest[above] = node
    for node in np.flatnonzero(parent < 0):
        total = sizes[node]
        while heaviest[node] >= 0 and 2 * sizes[heaviest[node]] > total:
            parent[node] = heaviest[node]
            node = heaviest[node]
        parent[node] = -1


@compiled
def _place(
    order: np.ndarray,
    indptr: np.ndarray,
    children: np.ndarray,
    vectors: np.ndarray,
    first_rows: np.ndarray,
    lengths: np.ndarray,
    limit: float,
    hyperbolic: bool,
    reserve: float,
    key: int,
) -> tuple[np.ndarray, np.ndarray]:
    """Return the [N] radii and [N, D] directions of a tree whose root is `order[0]`.

    Args:
        order, indptr, children: The nodes with parents first, and the lists of their children.
        vectors, first_rows: Node i's set of directions starts at `vectors[first_rows[i]]`.
        lengths: [N] how far each node would send its children, given room.
        limit: The largest radius.
        hyperbolic, reserve: As for `construct`.
        key: Seeds the turns.
    """
    count, dim = len(order), vectors.shape[1]
    below = np.zeros(count)  # the length that the longest path down from each node would have
    for node in order[::-1]:
        for child in children[indptr[node] : indptr[node + 1]]:
            below[node] = max(below[node], lengths[node] + below[child])
    # Only a node with children needs the heading in which it was reached. Leaves share row 0.
    has_children = np.diff(indptr) > 0
    rows = has_children.cumsum() * has_children
    radii, directions = np.zeros(count), np.zeros((count, dim))
    headings, back = np.zeros((rows.max() + 1, dim)), np.empty(dim)
    axes, signs, mirrors = np.empty(dim, np.int64), np.empty(dim), np.empty((MIRRORS, dim))
    directions[order[0], 0] = headings[rows[order[0]], 0] = 1
    for node in order[has_children[order]]:
        draw_turn(key ^ node, axes, signs, mirrors)
        # A last reflection makes the set's first vector point back at the parent.
        turn(vectors[first_rows[node]], axes, signs, mirrors, back)
        back += headings[rows[node]]
        for i, child in enumerate(children[indptr[node] : indptr[node + 1]]):
            heading, direction = headings[rows[child]], directions[child]
            turn(vectors[first_rows[node] + 1 + i], axes, signs, mirrors, heading)
            reflect(heading, back)
            for k in range(dim):
                direction[k] = directions[node, k]
            share = min(1.0, (limit - radii[node]) / (lengths[node] + reserve * below[child]))
            length = lengths[node] * share
            radii[child] = move(float(radii[node]), direction, heading, length, hyperbolic)
    return radii, directions
