"""Counting within a time limit: exactly if that is quick, and otherwise by sampling."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cache

import numpy as np

from hgnn_dist.matching.estimate.interval import Interval
from hgnn_dist.matching.estimate.survey import Survey
from hgnn_dist.matching.exact.filtering import Filter, Hints, Plan
from hgnn_dist.matching.exact.node_sets import dtype_for
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.search import Progress, _waiting
from hgnn_dist.matching.exact.symmetry import symmetry

EXACT_SHARE = 0.25
RESERVE = 0.02  # seconds, for the last slice and the answer


class Estimator:
    """Estimates the count of one query.

    Args:
        timeout: The seconds from now within which to end.
        members: [N] the member graph of each target node, if a mapping must lie within one.
        clock: Returns the time in seconds.
    """

    def __init__(
        self,
        sieve: Filter,
        timeout: float,
        threads: int = 1,
        members: np.ndarray | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._filter, self._threads, self._members, self._clock = sieve, threads, members, clock
        self._seconds = timeout - min(RESERVE, timeout / 5)
        self._deadline, self._bound, self._copies = clock() + self._seconds, 0, 1
        self._survey: Survey | None = None

    def follow(
        self, exact: Iterator[Progress], pattern: Pattern, hints: Hints, unique: bool = False
    ) -> Iterator[Progress]:
        """Pass on the slices of the exact search for a share of the time, and then sample."""
        plan, last = self._filter.plan(pattern, hints), None
        degree = int(np.diff(self._filter.target.arrays.indptr).max())
        others = len(plan.parts) - len(plan.roots)
        self._bound = math.prod(map(len, plan.seeds)) * degree**others
        for last in exact:
            yield last
            if last.complete:
                return
            if self._left() < (1 - EXACT_SHARE) * self._seconds:
                break
        if isinstance(exact, Generator):
            exact.close()  # which ends its threads
        last = Progress(np.empty((0, len(plan.parts)), np.int32), last.found if last else 0)
        self._copies = symmetry(pattern).order if unique else 1
        with closing(self._sample(plan, last)) as slices:
            for progress in slices:
                yield progress
                if self._left() <= 0:
                    return

    def interval(self, count: int, complete: bool) -> Interval:
        """Return the result so far, given the `count` that is certain."""
        if complete:
            return Interval(count, count, count)
        if not (survey := self._survey):
            return Interval.of([], count, self._bound, self._copies)
        return Interval.of(survey.log_counts, count, min(self._bound, survey.bound), self._copies)

    def _left(self) -> float:
        return self._deadline - self._clock()

    def _sample(self, plan: Plan, last: Progress) -> Generator[Progress, None, None]:
        if not (space := (yield from _waiting(self._filter.space(plan), last))):
            yield last._replace(complete=True)
            return
        members = None if self._members is None else self._members[space.nodes["number"]]
        survey = self._survey = Survey(space, plan.rules, self._left, members)
        for _ in survey.run(self._threads):
            if not last.found and survey.example is not None:
                yield Progress(survey.example[None], 1)
                last = last._replace(found=1)
            yield last
