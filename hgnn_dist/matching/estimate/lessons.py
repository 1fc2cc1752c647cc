"""What earlier rounds have shown: the nodes that lead to more mappings than the guide expects.

The guide cannot see whether cycles will close, and most mappings of a cyclic query often lie in a
few dense spots. Such nodes get a bonus, until they draw a part of the sample that answers to their
part of the mappings. The rest of the sample goes on exploring.
"""

import math
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from hgnn_dist.jit import lean
from hgnn_dist.matching.estimate.guide import LOWEST, Guide

DUE = 0.25  # the part of the sample that goes where mappings have been found
RATE, MAX_CHANGE = 0.5, 3.0  # a round makes up half of a shortfall, counted as at most e^3
TEMPER = 0.7  # the power of a mapping's weight by which it earns credit, so that light ones count
STEP_DOUBT = 0.5  # any step may fail, by this much beside a cycle that is yet to close
LESSON = np.dtype([("bonus", np.float32), ("credit", np.float32)])


class Lessons(NamedTuple):
    """The lessons for one order, in a space of C nodes.

    Attributes:
        table: [steps, C] for the first steps, each node's bonus as a logarithm, and its shares
            of the mappings, summed over the rounds.
        rounds: [steps] what the shares of a step sum to.
        doubt: [n] about the share of the cycles that are open after each step. Bonuses are
            multiplied by it, since the weights take over from them as cycles close.
    """

    table: np.ndarray
    rounds: np.ndarray
    doubt: np.ndarray

    @classmethod
    def of(cls, guide: Guide) -> "Lessons":
        doubts = (guide.order.earlier - 1).clip(0) + STEP_DOUBT
        doubt = 1 - doubts.cumsum() / doubts.sum()
        steps = min(len(guide.outlooks), int(np.count_nonzero(doubt > 1e-9)))
        return cls(np.zeros((steps, guide.outlooks.shape[1]), LESSON), np.zeros(steps), doubt)


def learn(lessons: Lessons, history: list[np.ndarray], sums: np.ndarray) -> Iterator[None]:
    """Credit the last step's scores to their ancestors, yielding after each step.

    Args:
        history: The extensions that a round kept at each step that it reached.
        sums: [C] zeros, as work space.
    """
    credits = [_shares(history[-1]["score"] * TEMPER)]
    for kept, before in zip(history[:0:-1], history[-2::-1], strict=True):
        credits.append(np.bincount(kept["parent"], credits[-1], len(before)))
        yield
    lifts = np.zeros(1)  # the changes to a mapping's bonuses, which later steps must not repeat
    for step, kept in enumerate(history[: len(lessons.table)]):
        lessons.rounds[step] += 1
        doubt, lifts = lessons.doubt[step], lifts[kept["parent"]]
        shares, row = _shares(kept["score"] + doubt * lifts), lessons.table[step]
        lifts -= row["bonus"][kept["node"]]
        _adjust(row, lessons.rounds[step], doubt, kept, credits.pop(), shares, sums)
        lifts += row["bonus"][kept["node"]]
        yield


def _shares(logs: np.ndarray) -> np.ndarray:
    values = np.exp((logs - logs.max()).clip(LOWEST))
    return values / values.sum()


@lean
def _adjust(
    row: np.ndarray,
    rounds: float,
    doubt: float,
    kept: np.ndarray,
    credits: np.ndarray,
    shares: np.ndarray,
    sums: np.ndarray,
) -> None:
    """Move the bonus of each node that was drawn towards what would give it its due share."""
    for at in range(len(kept)):
        row[kept[at].node].credit += credits[at]
        sums[kept[at].node] += shares[at]
    for at in range(len(kept)):
        x = kept[at].node
        if sums[x] and row[x].credit:
            short = math.log(DUE * row[x].credit / rounds / sums[x])
            change = RATE * min(max(short, -MAX_CHANGE), MAX_CHANGE)
            row[x].bonus = max(row[x].bonus + change / max(doubt, 0.5), 0)
        sums[x] = 0
