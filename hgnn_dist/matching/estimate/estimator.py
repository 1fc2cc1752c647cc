"""Counting within a time limit: exactly if that is quick, and otherwise by sampling."""

import math
import time
from collections.abc import Callable, Generator, Iterator
from contextlib import closing
from functools import cache

import numpy as np
import pyarrow as pa

from hgnn_dist.matching.estimate.interval import Interval
from hgnn_dist.matching.estimate.rough import rough_space
from hgnn_dist.matching.estimate.survey import Survey
from hgnn_dist.matching.exact.filtering import NO_HINTS, Filter, Hints, Plan
from hgnn_dist.matching.exact.labelled import EdgeType, GraphArrays, LabelledGraph
from hgnn_dist.matching.exact.node_sets import dtype_for
from hgnn_dist.matching.exact.pattern import Pattern, Patterns
from hgnn_dist.matching.exact.rules import Rules
from hgnn_dist.matching.exact.space import Space
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.exact.symmetry import symmetry

EXACT_SHARE, FILTER_SHARE = 0.25, 0.3  # of the time, and of what remains after that
RESERVE = 0.02  # seconds, for the last slice and the answer


class Estimator:
    """Estimates the count of one query.

    Args:
        timeout: The seconds from now within which to end.
        members: [N] the member graph of each target node, if the target is a collection. A mapping
            of a query with several parts then lies within one.
        clock: Returns the time in seconds.
    """

    def __init__(
        self,
        candidates: Filter,
        timeout: float,
        threads: int = 1,
        members: np.ndarray | None = None,
        clock: Callable[[], float] = time.perf_counter,
    ) -> None:
        self._filter, self._threads, self._members = candidates, threads, members
        self._seconds = timeout - min(RESERVE, timeout / 5)
        deadline, self._bound, self._copies = clock() + self._seconds, 0, 1
        # Not a method, by which the survey would keep itself and its tables alive in a cycle.
        self._left = lambda: deadline - clock()
        self._survey: Survey | None = None

    def follow(
        self,
        exact: Iterator[Progress] | None,
        pattern: Pattern | None,
        hints: Hints = NO_HINTS,
        unique: bool = False,
    ) -> Iterator[Progress]:
        """Pass on the slices of an `exact` search for a share of the time, and then sample.

        Args:
            pattern: The query, or None if it has no mapping.
            unique: Whether `exact` counts subgraphs, and so the estimate is to.
        """
        if pattern is None:
            return
        last = idle = Progress(np.empty((0, len(pattern.labels)), np.int32), 0)
        self._bound = len(self._filter.target.arrays.labels) ** len(pattern.labels)
        for last in exact or ():
            yield last
            if last.complete:
                return
            if self._left() < (1 - EXACT_SHARE) * self._seconds:
                break
        if isinstance(exact, Generator):
            exact.close()  # which ends its threads
        self._copies = symmetry(pattern).order if unique else 1
        last = idle._replace(found=last.found)
        with closing(self._sample(self._filter.plan(pattern, hints))) as pauses:
            for _ in pauses:
                if not last.found and self._survey and self._survey.example is not None:
                    last = last._replace(found=1)
                    yield Progress(self._survey.example[None], 1)
                if self._left() <= 0:
                    return
                yield last
        yield last._replace(complete=True)

    def interval(self, count: int, complete: bool) -> Interval:
        """Return the result so far, given the `count` that is certain."""
        if complete:
            return Interval(count, count, count)
        if not (survey := self._survey):
            return Interval.of([], count, self._bound, self._copies)
        return Interval.of(survey.log_counts, count, min(self._bound, survey.bound), self._copies)

    def _sample(self, plan: Plan) -> Generator[None, None, None]:
        """Sample without end, unless the filters rule out every mapping."""
        # Each node but a root maps to a neighbour of an earlier one.
        others = len(plan.parts) - len(plan.roots)
        self._bound = math.prod(map(len, plan.seeds)) * self._filter.max_degree**others
        space, rules = yield from self._space(plan)
        if space:
            members = None
            if self._members is not None and len(plan.roots) > 1:
                members = self._members[space.nodes["number"]]
            self._survey = Survey(space, rules, self._left, members)
            yield from self._survey.run(self._threads)

    def _space(self, plan: Plan) -> Generator[None, None, tuple[Space | None, Rules]]:
        """Filter the candidates, or do without if that takes too much of the time."""
        pauses, least = self._filter.space(plan), self._left() * (1 - FILTER_SHARE)
        while self._left() > least:
            try:
                yield next(pauses)
            except StopIteration as end:
                return end.value, plan.rules
        pauses.close()
        return (yield from rough_space(self._filter.target, plan))


def compile_sampling(nodes: int) -> None:
    """Compile the sampling of queries of so many nodes, or load it from the cache."""
    _rehearse(8 * dtype_for(nodes).itemsize)


@cache
def _rehearse(nodes: int) -> None:
    """Sample a ring in itself, until a round has come through."""
    ring, zeros = np.arange(nodes), np.zeros(nodes, np.int64)
    indices = np.sort((ring[:, None] + [-1, 1]) % nodes).ravel()
    arrays = GraphArrays(2 * np.arange(nodes + 1), indices, np.ones_like(indices), zeros, zeros)
    kinds: tuple[EdgeType, ...] = frozenset(), frozenset({(False, None)})
    graph = LabelledGraph(arrays, kinds, ("",), pa.nulls(nodes), None, directed=False)
    pattern = Patterns(graph, induced=False).of(graph)
    assert pattern
    candidates = Filter(graph)
    list(rough_space(candidates.target, candidates.plan(pattern)))
    estimator = Estimator(candidates, 0.01, clock=lambda: 0.0)
    next(it for it in estimator.follow(None, pattern) if it.found)
    estimator.interval(1, complete=False)
