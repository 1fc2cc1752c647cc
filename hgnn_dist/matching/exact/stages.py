"""The stages of one search: restarts until a first mapping, then one thread, then several."""

import itertools
import math
from collections.abc import Generator, Iterator
from typing import NamedTuple, TypeVar

import numpy as np

from hgnn_dist.matching.exact import team
from hgnn_dist.matching.exact.backtrack import COUNT, LIST
from hgnn_dist.matching.exact.filtering import Hints, Plan
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.rules import Rules
from hgnn_dist.matching.exact.space import Space, without_twins
from hgnn_dist.matching.exact.symmetry import ascending, order_of, symmetry
from hgnn_dist.matching.exact.walker import Walker

# Steps of the compiled search, of which a million take a few milliseconds.
FIRST_SLICE, SLICE = 10_000, 1_000_000
FIRST_RUN, RUN_GROWTH = 100_000, 1.5  # before the first restart, and the factor for each next
SOLO_WORK = 10_000_000  # before more threads are worth starting

Result = TypeVar("Result")


class Progress(NamedTuple):
    """The state of a search after a slice of a few milliseconds.

    Attributes:
        mappings: [k, n] the target nodes of new mappings. The next slice overwrites them.
        found: The number of mappings that are certain so far. It never falls.
        complete: Whether that is all of them. This is true of the last slice alone.
    """

    mappings: np.ndarray
    found: int
    complete: bool = False


class Stages:
    """The stages of one search, with the number of mappings that they have found."""

    def __init__(self, plan: Plan, hints: Hints, threads: int) -> None:
        self.plan, self.found, self._threads, self._copies = plan, 0, threads, 1
        self._ranked = plan.seeds[0] if len(hints.ranked) else None
        self._none = np.empty((0, len(plan.parts)), np.int32)

    def progress(self, complete: bool = False) -> Progress:
        return Progress(self._none, self.found, complete)

    def walker(self, space: Space, mode: int) -> Walker:
        return Walker(self.plan, space, mode, self._ranked)

    def waiting(self, work: Generator[None, None, Result]) -> Generator[Progress, None, Result]:
        """Run `work`, reporting the same progress at each of its pauses."""
        progress = self.progress()
        while True:
            try:
                next(work)
            except StopIteration as end:
                return end.value
            yield progress

    def first(
        self, walker: Walker, work: float = math.inf, last: bool = False
    ) -> Generator[Progress, None, bool]:
        """Search until a mapping is found or there is none. Return False if `work` runs out.

        The search restarts, ever less often, since an early choice may be what keeps it from a
        mapping. With several threads it also ends when restarts have become rare.
        """
        run = restart = FIRST_RUN + 4 * walker.size
        while not walker.done and not (self._threads > 1 and run > SOLO_WORK):
            if walker.work >= work:
                return False
            if walker.work >= restart:
                walker.restart(walker.mode)
                run = int(run * RUN_GROWTH)
                restart = walker.work + run
            yield (progress := self._slice(walker, last))
            if len(progress.mappings):
                break
        return True

    def alone(self, walker: Walker, work: float, last: bool = True) -> Iterator[Progress]:
        """Search on this thread, until the walker is done or has spent so much work in all."""
        while not walker.done and walker.work < work:
            yield self._slice(walker, last)

    def finish(self, walker: Walker, last: bool = True) -> Iterator[Progress]:
        """Search until the walker is done. If it is the `last`, the search is then complete."""
        yield from self.alone(walker, SOLO_WORK if self._threads > 1 else math.inf, last)
        if not walker.done:
            for mappings, count in team.share(walker, self._threads):
                yield self._report(walker, mappings, count, complete=False)
            yield self.progress(last)

    def up_to_symmetry(self, pattern: Pattern, space: Space) -> Walker | None:
        """Return a walker that counts one mapping for several, if that is likely to be faster.

        Symmetries that only swap unconnected nodes are left to the closed forms. An order of
        images tells the target's twins apart, so it does not pay where they are many.
        """
        degrees = space.nodes["stop"] - space.nodes["start"]
        if 2 * degrees[space.nodes["rank"] > 0].sum() > degrees.sum():
            return None
        neighbours = np.split(pattern.indices, pattern.indptr[1:-1])
        chain = symmetry(pattern).orbits
        orbits = [*itertools.takewhile(lambda it: np.isin(it[1], neighbours[it[0]]).any(), chain)]
        if not orbits:
            return None
        rules = Rules.of(pattern._replace(ascending=ascending(orbits)))
        self._copies = order_of(orbits)
        return Walker(self.plan._replace(rules=rules), without_twins(space, rules), COUNT, None)

    def _slice(self, walker: Walker, last: bool) -> Progress:
        mappings = walker.advance(min(max(walker.work, FIRST_SLICE), SLICE))
        count = 0 if walker.mode == LIST else walker.count()
        return self._report(walker, mappings, count, last and walker.done)

    def _report(self, walker: Walker, mappings: np.ndarray, count: int, complete: bool) -> Progress:
        if walker.mode == LIST:
            self.found += len(mappings)
        else:
            self.found = max(self.found, count * self._copies, min(len(mappings), 1))
        return Progress(mappings, self.found, complete)
