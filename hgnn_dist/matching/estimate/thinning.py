"""Keeping a bounded sample of the extensions of partial mappings.

An extension is kept with a chance that rises with its score, and its weight is divided by that
chance. So the weights always sum to an unbiased estimate of the number of partial mappings. None is
kept twice, so a step with few extensions is exact (as in Fearnhead and Clifford's resampling).
Weights and scores are logarithms.
"""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import inlined, lean
from hgnn_dist.matching.estimate.guide import LOWEST

POWER = 0.85  # chances go with this power of the scores, in case the guide misjudges some
# The score is the weight times the prospect.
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
    ]
)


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

    @classmethod
    def of(cls, size: int, limit: int) -> "Scratch":
        kept, nodes = np.empty(limit + size + 2, EXTENSION), np.empty(size + 1, np.int32)
        return cls(np.zeros(1, CURSOR), kept, np.zeros(size, np.bool_), nodes)

    def restart(self, size: int = 0) -> None:
        """Begin a step with the first `size` extensions, and keep all until they are thinned."""
        self.cursor[0] = 0, size, 0, -math.inf, 0, 0


@inlined
def offer(scratch: Scratch, parent: int, node: int, weight: float, ahead: float) -> None:
    """Keep an extension, if the systematic sample falls on it."""
    cursor = scratch.cursor[0]
    if ahead == -math.inf:
        return
    score = weight + ahead
    short = max(min(score - cursor.bar, 0.0) * POWER, LOWEST)
    chance = math.exp(short) if short else 1.0
    cursor.chances += chance
    cursor.phase += chance
    if cursor.phase >= 1:
        cursor.phase -= 1
        new = scratch.kept[cursor.size]
        new.parent, new.node = parent, node
        new.weight, new.score = weight - short, score - short
        cursor.size += 1


def thin(scratch: Scratch, size: int, rng: np.random.Generator) -> None:
    """Keep about `size` of the extensions, and from now on as few of any new ones."""
    cursor = scratch.cursor[0]
    scores = scratch.kept["score"][: cursor["size"]]
    if len(scores) > size:
        top = scores.max()
        level = _level(np.exp(((scores - top) * POWER).clip(LOWEST)), size)
        cursor["bar"], cursor["phase"] = top + math.log(level) / POWER, rng.random()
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
        offer(scratch, old.parent, old.node, old.weight, old.score - old.weight)
