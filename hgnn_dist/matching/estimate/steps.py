"""One step of a sample of partial mappings: extend them all in every way, and keep some.

An extension is kept with a chance that rises with its weight and its prospect, and its weight is
divided by that chance. So the weights always sum to an unbiased estimate of the number of partial
mappings. Weights and scores are logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.estimate.guide import LOWEST, Guide, T, outlook, prospect
from hgnn_dist.matching.estimate.lessons import Lessons
from hgnn_dist.matching.exact.rules import APART, Rules
from hgnn_dist.matching.exact.space import Space, edge_between

SLICE = 1_000_000  # units of work, which take a few milliseconds
EXTENSION = np.dtype(
    [("parent", np.int32), ("node", np.int32), ("weight", np.float64), ("score", np.float64)]
)
CURSOR = np.dtype(
    [
        ("parent", np.int64),  # the next to extend
        ("size", np.int64),  # of the extensions that are kept
        ("work", np.int64),
        ("bar", np.float64),  # the score from which an extension is sure to be kept
        ("chances", np.float64),  # their sum since the last thinning, which `size` is within 1 of
        ("phase", np.float64),  # of the systematic sample, in [0, 1)
        ("power", np.float64),
    ]
)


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


class Scratch(NamedTuple):
    """Work space, for a space of C nodes.

    Attributes:
        cursor: [1] a CURSOR record.
        kept: EXTENSION records, with room for C beyond any limit.
        taken: [C] whether the mapping in hand uses each node.
        nodes: [C] its possible extensions.
    """

    cursor: np.ndarray
    kept: np.ndarray
    taken: np.ndarray
    nodes: np.ndarray


@inlined
def _allowed(space: Space, rules: Rules, guide: Guide, images: np.ndarray, j: int, x: int) -> bool:
    """Return whether the next step may map to x, given the image of step j."""
    kind = edge_between(space, rules.typed, images[j], x)
    if not guide.order.adjacent[len(images), j]:
        return kind < 0
    u, w = guide.order.nodes[j], guide.order.nodes[len(images)]
    return kind >= 0 and w in rules.inward[u, kind]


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
    for edge in range(space.nodes[images[pivot]].start, space.nodes[images[pivot]].stop):
        x = scratch.nodes[count] = space.indices[edge]
        fits = not rules.typed or w in rules.inward[u, space.kinds[edge]]
        count += fits & (w in space.fits[x]) & (not scratch.taken[x])
    scratch.cursor[0].work += least
    for j in range(step):
        if j != pivot and (guide.order.adjacent[step, j] or rules.pairs[w, APART]):
            before, count = count, 0
            for at in range(before):
                x = scratch.nodes[count] = scratch.nodes[at]
                count += _allowed(space, rules, guide, images, j, x)
            scratch.cursor[0].work += 3 * before
    return count


@inlined
def _offer(scratch: Scratch, parent: int, node: int, weight: float, ahead: float) -> None:
    """Keep an extension, if the systematic sample falls on it."""
    cursor = scratch.cursor[0]
    if ahead == -math.inf:
        return
    score = weight + ahead
    short = max(min(score - cursor.bar, 0.0) * cursor.power, LOWEST)
    chance = math.exp(short) if short else 1.0
    cursor.chances += chance
    cursor.phase += chance
    if cursor.phase >= 1:
        cursor.phase -= 1
        new = scratch.kept[cursor.size]
        new.parent, new.node = parent, node
        new.weight, new.score = weight - short, score - short
        cursor.size += 1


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
    is_root, induced = not guide.order.earlier[step], rules.pairs[guide.order.nodes[step], APART]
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
            weight, ahead = sample.weights[parent], 0.0
            if tries < count:
                weight += math.log(count / tries)
            for j in range(step):
                for at in range(guide.starts[j], guide.starts[j + 1]):
                    if guide.later[at] > step:
                        ahead += outlook(space, guide, guide.later[at], images[j], scratch.taken)
            for j in range(min(step, len(lessons.table))):
                ahead += lessons.doubt[step] * lessons.table[j, images[j]].bonus
            offset = int(sample.draws[parent] * count)
            for attempt in range(tries):
                at = attempt if tries == count else (attempt * count + offset) // tries
                x, own, free = scratch.nodes[at], weight, True
                if is_root:
                    option = roots.options[roots.spans[parent, 0] + at]
                    x, own = option.node, weight + option.weight
                    free = not scratch.taken[x]
                    for j in range(step if induced else 0):
                        free = free and _allowed(space, rules, guide, images, j, x)
                if free:
                    gain = prospect(space, guide, step, x, scratch.taken)
                    if step < len(lessons.table):
                        gain += lessons.doubt[step] * lessons.table[step, x].bonus
                    _offer(scratch, parent, x, own, ahead + gain)
            cursor.work += tries * (10 + 2 * fanout) + guide.starts[step]
        for v in images:
            scratch.taken[v] = False
        cursor.work += 30 + 4 * step
        cursor.parent += 1




def thin(scratch: Scratch, size: int, rng: np.random.Generator) -> None:
    """Keep about `size` of the extensions, and from now on as few of any new ones."""
    cursor = scratch.cursor[0]
    scores = scratch.kept["score"][: cursor["size"]]
    if len(scores) > size:
        top = scores.max()
        level = _level(np.exp(((scores - top) * T[2]).clip(LOWEST)), size)
        cursor["bar"], cursor["phase"] = top + math.log(level) / T[2], rng.random()
        _offer_again(scratch)
        cursor["work"] += 10 * len(scores)
    cursor["chances"], cursor["phase"] = cursor["size"], rng.random()


@lean
def _level(values: np.ndarray, size: int) -> float:
    """Return t for which the sum of min(1, value / t) is `size`, or a little less."""
    level, sure = math.inf, -size
    while True:
        before, sure, rest = sure, 0, 0.0
        for value in values:
            sure += value >= level
            rest += value if value < level else 0.0
        if sure >= size or sure - before < size / 16:
            return level
        level = rest / (size - sure)


@lean
def _offer_again(scratch: Scratch) -> None:
    count, scratch.cursor[0].size = scratch.cursor[0].size, 0
    for at in range(count):
        old = scratch.kept[at]
        _offer(scratch, old.parent, old.node, old.weight, old.score - old.weight)
