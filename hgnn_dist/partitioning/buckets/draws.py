"""Splitting items by their hashes, a bucket at a time, with the result of `split_by_hashes`."""

from collections.abc import Iterable, Sequence
from typing import NamedTuple

import numpy as np

from hgnn_dist.partitioning.splits import split_by_hashes

KEPT = 3  # hashes at each end of a part: as far as an empty part can move a bound


class Tally(NamedTuple):
    """How many of some items each part has, and the hashes that are next to the parts' bounds."""

    counts: np.ndarray
    outermost: np.ndarray

    @classmethod
    def total(cls, tallies: Iterable["Tally"]) -> "Tally":
        counts, outermost = zip(*tallies, strict=True)
        return cls(np.sum(counts, 0), np.sort(np.concatenate(outermost)))


class Draw(NamedTuple):
    """An item gets the outcome after as many `cuts` as its hash reaches."""

    outcomes: tuple[int, ...]
    shares: tuple[float, ...]
    cuts: np.ndarray

    @classmethod
    def of(cls, outcomes: Sequence[int], shares: Sequence[float] = (1.0,)) -> "Draw":
        halves = (np.cumsum(shares)[:-1] * 2.0**62).astype(np.int64).clip(max=2**62 - 1)
        return cls(tuple(outcomes), tuple(shares), 2 * halves)

    def parts(self, hashes: np.ndarray) -> np.ndarray:
        return sum((hashes >= cut for cut in self.cuts), np.zeros(len(hashes), np.int8))

    def decide(self, hashes: np.ndarray) -> np.ndarray:
        return np.array(self.outcomes, np.int8)[self.parts(hashes)]

    def tally(self, hashes: np.ndarray) -> Tally:
        parts = self.parts(hashes)
        pieces = [np.sort(hashes[parts == it]) for it in range(len(self.outcomes))]
        ends = [np.r_[it[:KEPT], it[KEPT:][-KEPT:]] for it in pieces]
        return Tally(np.array(list(map(len, pieces))), np.concatenate(ends))

    def without_empty_parts(self, tally: Tally) -> "Draw":
        """Return a draw whose cuts have moved so that every part has an item, or else this one."""
        if tally.counts.all():
            return self
        parts = split_by_hashes(tally.outermost, tally.outermost, self.shares)
        sizes = np.array(list(map(len, parts)))
        if ((sizes > 0) == (tally.counts > 0)).all():
            return self
        return self._replace(cuts=np.append(tally.outermost, 2**63 - 1)[sizes.cumsum()[:-1]])


def decide(draws: dict[int, Draw], groups: np.ndarray, hashes: np.ndarray, rest: int) -> np.ndarray:
    """Return each item's int8 outcome by the draw of its group, or `rest` if that has none."""
    outcomes = np.full(len(groups), rest, np.int8)
    for group, draw in draws.items():
        among = groups == group
        outcomes[among] = draw.decide(hashes[among])
    return outcomes


def tallies(draws: dict[int, Draw], groups: np.ndarray, hashes: np.ndarray) -> dict[int, Tally]:
    return {group: draw.tally(hashes[groups == group]) for group, draw in draws.items()}


def totals(found: Sequence[dict[int, Tally]]) -> dict[int, Tally]:
    return {group: Tally.total(it[group] for it in found) for group in found[0]}
