"""A tree laid out in the hyperbolic plane, after Lamping and Rao's hyperbolic browser.

Each node owns a wedge, which its children share. A node's place is kept relative to its parent's,
so the layout loses no precision however deep the tree is.
"""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import compiled

SHARE_POWER = 0.3  # a child's share of its parent's wedge grows as this power of its subtree's size
SHORTEST = 0.75  # edge
WIDEST = math.radians(110)  # half of a wedge. web/view.js relies on this bound
# tan(half of its wedge / 2) that a node is moved out to get: with no children, and with many.
LEAF_ROOM, MOST_ROOM = 0.19, 0.7


class Layout(NamedTuple):
    """N nodes in breadth-first order, so that the root is first and siblings are consecutive.

    Attributes:
        parents: [N] each node's parent, or -1 for the root.
        angles: [N] the turn at the parent, from the direction in which its own edge arrived.
        lengths: [N] the hyperbolic distance from the parent.
    """

    parents: np.ndarray
    angles: np.ndarray
    lengths: np.ndarray


def lay_out(parents: np.ndarray) -> Layout:
    """Lay out a tree, given as `Layout.parents`. No two of its edges cross."""
    children = np.bincount(parents[1:], minlength=len(parents))
    room = np.minimum(LEAF_ROOM * np.sqrt(1 + children), MOST_ROOM)
    return Layout(parents, *_share_wedges(parents, subtree_sizes(parents) ** SHARE_POWER, room))


@compiled
def subtree_sizes(parents: np.ndarray) -> np.ndarray:
    sizes = np.ones(len(parents), np.int64)
    for node in range(len(parents) - 1, 0, -1):
        sizes[parents[node]] += sizes[node]
    return sizes


@compiled
def _share_wedges(
    parents: np.ndarray, weights: np.ndarray, room: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Return the angles and lengths.

    From a distance d along its axis, a wedge of half-angle a is seen under the half-angle b with
    tan(b / 2) = exp(d) tan(a / 2).
    """
    count = len(parents)
    totals, used = np.zeros(count), np.zeros(count)
    angles, lengths, wedges = np.zeros(count), np.zeros(count), np.full(count, math.pi)
    for node in range(1, count):
        totals[parents[node]] += weights[node]
    for node in range(1, count):
        parent = parents[node]
        share = wedges[parent] * weights[node] / totals[parent]
        angles[node] = 2 * used[parent] + share - wedges[parent]
        used[parent] += share
        opening = math.tan(min(share, math.pi / 2) / 2)  # a wider wedge is not convex
        lengths[node] = max(SHORTEST, math.log(room[node] / opening))
        wedges[node] = min(WIDEST, 2 * math.atan(math.exp(lengths[node]) * opening))
    return angles, lengths
