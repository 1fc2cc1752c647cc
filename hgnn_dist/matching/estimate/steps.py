"""One step of a sample of partial mappings: finding and scoring the extensions of each."""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.estimate.guide import Guide, outlook, prospect
from hgnn_dist.matching.estimate.lessons import Lessons
from hgnn_dist.matching.estimate.thinning import Scratch, offer
from hgnn_dist.matching.exact.rules import APART, Rules
from hgnn_dist.matching.exact.space import Space, edge_between

SLICE = 1_000_000  # units of work, which take a few milliseconds


class Sample(NamedTuple):
    """P partial mappings of k steps.

    Attributes:
        images: [P, k] nodes of the space.
        weights: [P] the log of how many partial mappings each stands for.
        draws: [P] uniform random numbers.
    """

    images: np.ndarray
    weights: np.ndarray
    draws: np.ndarray


class Roots(NamedTuple):
    """What a step with no earlier neighbour chooses from.

    Attributes:
        options: EXTENSION records, of which the nodes and weights count, sorted by member graph.
        spans: [P, 2] the range of those that is open to each partial mapping.
    """

    options: np.ndarray
    spans: np.ndarray


@inlined
def _allowed(space: Space, rules: Rules, guide: Guide, images: np.ndarray, j: int, x: int) -> bool:
    """Return whether the next step may map to x, given the image of step j."""
    u, w = guide.order.nodes[j], guide.order.nodes[len(images)]
    apart = w in rules.pairs[u, APART]
    if not (apart or guide.order.adjacent[len(images), j]):
        return True
    kind = edge_between(space, rules.typed, images[j], x)
    return apart if kind < 0 else w in rules.inward[u, kind]


@inlined
def _neighbours(
    space: Space, rules: Rules, guide: Guide, images: np.ndarray, scratch: Scratch
) -> int:
    """Write the free candidates that are joined to all earlier neighbours. Return how many."""
    step, pivot, least = len(images), 0, len(space.nodes)
    for j in range(step):
        degree = space.nodes[images[j]].stop - space.nodes[images[j]].start
        if guide.order.adjacent[step, j] and degree < least:
            pivot, least = j, degree
    u, w, count = guide.order.nodes[pivot], guide.order.nodes[step], 0
    apart = rules.pairs[w, APART]
    for edge in range(space.nodes[images[pivot]].start, space.nodes[images[pivot]].stop):
        x = scratch.nodes[count] = space.indices[edge]
        fits = not rules.typed or w in rules.inward[u, space.kinds[edge]]
        count += fits & (w in space.fits[x]) & (not scratch.taken[x])
    scratch.cursor[0].work += least
    for j in range(step):
        if j != pivot and (guide.order.adjacent[step, j] or guide.order.nodes[j] in apart):
            before, count = count, 0
            for at in range(before):
                x = scratch.nodes[count] = scratch.nodes[at]
                count += _allowed(space, rules, guide, images, j, x)
            scratch.cursor[0].work += 3 * before
    return count


@inlined
def _ahead(
    space: Space, guide: Guide, lessons: Lessons, images: np.ndarray, taken: np.ndarray
) -> float:
    """Return the log of what the mapped nodes promise for the steps after the next."""
    step, value = len(images), 0.0
    for j in range(step):
        for at in range(guide.starts[j], guide.starts[j + 1]):
            if guide.later[at] > step:
                value += outlook(space, guide, guide.later[at], images[j], taken)
        if j < len(lessons.table):
            value += lessons.doubt[step] * lessons.table[j, images[j]].bonus
    return value


@lean
def extend(
    space: Space,
    rules: Rules,
    guide: Guide,
    lessons: Lessons,
    sample: Sample,
    roots: Roots,
    scratch: Scratch,
    each: int,
    limit: int,
) -> None:
    """Extend mappings from the cursor on, for a slice or until about `limit` extensions are kept.

    Args:
        each: How many extensions of one mapping to try, at a root and where all look alike.
    """
    cursor, step = scratch.cursor[0], sample.images.shape[1]
    pause, fanout = cursor.work + SLICE, guide.starts[step + 1] - guide.starts[step]
    is_root, apart = not guide.order.earlier[step], rules.pairs[guide.order.nodes[step], APART]
    while cursor.parent < len(sample.weights) and cursor.work < pause and cursor.chances < limit:
        parent = cursor.parent
        images = sample.images[parent]
        for v in images:
            scratch.taken[v] = True
        if is_root:
            count = roots.spans[parent, 1] - roots.spans[parent, 0]
        else:
            count = _neighbours(space, rules, guide, images, scratch)
        if count:
            tries = min(count, each) if is_root or not fanout else count
            weight = sample.weights[parent] + math.log(count / tries)
            ahead = _ahead(space, guide, lessons, images, scratch.taken)
            offset = int(sample.draws[parent] * count)
            for attempt in range(tries):
                at = attempt if tries == count else (attempt * count + offset) // tries
                x, own, free = scratch.nodes[at], weight, True
                if is_root:
                    option = roots.options[roots.spans[parent, 0] + at]
                    x, own = option.node, weight + option.weight
                    free = not scratch.taken[x]
                    for j in range(step if apart else 0):
                        free = free and _allowed(space, rules, guide, images, j, x)
                if free:
                    gain = prospect(space, guide, step, x, scratch.taken)
                    if step < len(lessons.table):
                        gain += lessons.doubt[step] * lessons.table[step, x].bonus
                    offer(scratch, parent, x, own, ahead + gain)
            checks = step if is_root and apart else 0
            cursor.work += tries * (10 + 2 * fanout + 3 * checks) + guide.starts[step]
        for v in images:
            scratch.taken[v] = False
        cursor.work += 30 + 4 * step
        cursor.parent += 1
