"""The search for motifs: ever wider beams of trees, and then the arcs that close cycles in them.

No pattern is more frequent than a part of it. So each motif has a spanning tree that is at least
as frequent, and each tree grows from one that is. A round that drops nothing more frequent than
its last motif has therefore proved its answer.
"""

import itertools
import math
import time
from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, NamedTuple

from hgnn_dist.matching.motifs.arms import Target
from hgnn_dist.matching.motifs.backtrack import SLICE
from hgnn_dist.matching.motifs.beam import Beam
from hgnn_dist.matching.motifs.counting import Counted, Counter
from hgnn_dist.matching.motifs.shape import Seen

if TYPE_CHECKING:  # one worker does not load torch
    from hgnn_dist.distributed.group import Group

FIRST_WIDTH, WIDTH_GROWTH = 2, 3
SAMPLE, BUDGET = 400, 500  # units counted and steps for each, times the root of the width


class Round(NamedTuple):
    """What is known after a round.

    Attributes:
        motifs: The most frequent so far, best first, all counted exactly.
        proven: Whether no other pattern is more frequent than the last of them.
    """

    motifs: list[Counted]
    proven: bool
    width: int
    seconds: float


class _OutOfTimeError(Exception):
    """Raised on all ranks at once."""


class Miner:
    """Finds the `top` most frequent shapes of `size` nodes. With a group, every rank has one."""

    def __init__(self, target: Target, size: int, top: int, group: "Group | None" = None) -> None:
        self._target, self._size, self._top, self._group = target, size, top, group
        self._counter, self._best, self._deadline = Counter(target), list[Counted](), math.inf
        self._width, self._sample, self._missed, self._sampled = 0, 0.0, 0.0, False
        self._beaten: list[Counted] = []  # so that a noisy estimate does not bring them up again

    def rounds(self, timeout: float) -> Iterator[Round]:
        """Yield after each round, until one is proven or the time is up.

        The clock starts after the first round, which may include compiling.
        """
        self._width, whole, start = FIRST_WIDTH, False, time.monotonic()
        for number in itertools.count():
            self._sample = math.inf if whole else SAMPLE * math.sqrt(self._width)
            self._missed, self._sampled, began = 0.0, False, time.monotonic()
            try:
                self._round()
            except _OutOfTimeError:
                yield Round(self._best, False, self._width, time.monotonic() - start)
                return
            now, wide_enough = time.monotonic(), self._missed <= self._floor
            proven = wide_enough and not self._sampled
            yield Round(self._best, proven, self._width, now - start)
            if not number:
                self._deadline, began = now + timeout, now
            if any(self._gather(proven or now + (now - began) > self._deadline)):
                return  # a wider round would not be shorter
            whole |= wide_enough
            self._width *= 1 if wide_enough and self._sampled else WIDTH_GROWTH

    @property
    def _floor(self) -> int:
        """The frequency that a further motif must exceed."""
        return int(self._best[-1].low) if len(self._best) == self._top else 0

    def _round(self) -> None:
        shapes = sorted(self._counter.singles(), key=lambda it: -it.low)
        for _ in range(2, self._size):
            shapes = self._grow(shapes, Beam(self._width, self._floor, varied=True), Seen())
        seen, width = Seen(), max(self._top, min(2 * self._top, self._width))
        for motif in (*self._best, *self._beaten):
            seen.add(motif.shape)
        self._settle(self._grow(shapes, Beam(width, self._floor), seen))
        closed = Seen()
        while fresh := [it for it in self._best if closed.add(it.shape)]:
            self._settle(self._grow(fresh, Beam(width, self._floor), seen))

    def _grow(self, parents: list[Counted], beam: Beam, seen: Seen) -> list[Counted]:
        """Return the best of the shapes with one arc more. Each rank takes some of the parents."""
        rate = min(1.0, self._sample / parents[0].low) if parents else 1.0
        self._sampled |= rate < 1
        for parent in self._share(parents):
            if parent.low <= beam.floor:
                beam.drop(parent.high)
            elif not self._late():
                with self._counter.opened(parent, rate):
                    self._offer_children(parent, beam, seen)
        return self._pooled(beam)

    def _offer_children(self, parent: Counted, beam: Beam, seen: Seen) -> None:
        counter, budget = self._counter, int(min(BUDGET * math.sqrt(self._width), SLICE))
        counter.tighten(budget)
        extensions = counter.extensions(beam.floor)
        beam.drop(beam.floor)  # for the extensions that were left out
        for bound, node, arm in extensions:
            if min(bound, parent.low) <= beam.floor or self._late():
                beam.drop(min(bound, parent.high))
                break
            for end in self._ends(parent, node, arm):
                shape = parent.shape.grown(self._target, node, arm, end)
                if seen.add(shape):
                    child = counter.child(shape, node, arm, end, beam.floor, budget)
                    beam.offer(child._replace(high=min(child.high, parent.high)))

    def _ends(self, parent: Counted, node: int, number: int) -> list[int]:
        """Return where a new arm may lead: to a new node or, at full size, to an old one."""
        (kinds, arms), arm = parent.shape, self._target.arms[number]
        if len(kinds) < self._size:
            return [] if arm.loop else [len(kinds)]
        joined = arms[(arms[:, 0] == node) & (arms[:, 1] == number), 2]
        ends = [node] if arm.loop else range(node + 1, len(kinds))
        return [end for end in ends if kinds[end] == arm.far and end not in joined]

    def _settle(self, shapes: list[Counted]) -> None:
        """Count full-size shapes exactly, and keep those that belong among the best."""
        beam = Beam(self._top, self._floor)
        for counted in self._share(shapes):
            if self._sampled or counted.low < counted.high:
                if self._late():
                    break
                counted = self._counter.exact(counted, int(beam.floor), self._late)
                if counted.high <= beam.floor:
                    self._beaten.append(counted._replace(seeds=None))
            if counted.low == counted.high:
                beam.offer(counted)
            else:
                beam.drop(counted.high)
        self._pooled(beam, settled=True)

    def _pooled(self, beam: Beam, settled: bool = False) -> list[Counted]:
        """Return what all ranks have kept. If `settled`, it joins the best, even after the time."""
        gathered = self._gather((beam.kept(), beam.missed, self._late()))
        kept, missed, late = zip(*gathered, strict=True)
        self._missed = max(self._missed, *missed)
        shapes = _distinct(itertools.chain(*kept)) if self._group else kept[0]
        if settled:
            self._best = _distinct([*self._best, *shapes])[: self._top]
        if any(late):
            raise _OutOfTimeError
        return shapes

    def _share(self, shapes: list[Counted]) -> list[Counted]:
        return shapes[self._group.rank :: self._group.size] if self._group else shapes

    def _gather(self, item: Any) -> list[Any]:
        return self._group.all_gather_object(item) if self._group else [item]

    def _late(self) -> bool:
        return time.monotonic() > self._deadline


def _distinct(shapes: Iterable[Counted]) -> list[Counted]:
    """Return one of each shape, the most frequent first."""
    seen = Seen()
    return [it for it in sorted(shapes, key=lambda it: -it.low) if seen.add(it.shape)]
