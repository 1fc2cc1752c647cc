"""Exact subgraph search: filter the candidate sets, then backtrack within them."""

import itertools
import math
from collections.abc import Generator, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from hgnn_dist.matching.exact import team
from hgnn_dist.matching.exact.backtrack import COUNT, LIST, TALLY
from hgnn_dist.matching.exact.filtering import LOCAL_SHARE, NO_HINTS, Filter, Hints, Plan
from hgnn_dist.matching.exact.labelled import EdgeType, GraphArrays, LabelledGraph
from hgnn_dist.matching.exact.node_sets import dtype_for
from hgnn_dist.matching.exact.pattern import Pattern, Patterns
from hgnn_dist.matching.exact.rules import Rules
from hgnn_dist.matching.exact.space import Space, without_twins
from hgnn_dist.matching.exact.symmetry import ascending, order_of, symmetry
from hgnn_dist.matching.exact.walker import Walker

FIRST_SEEDS, FIRST_SAMPLE, GROWTH = 128, 1024, 8  # a first round's size, and each next one's factor
# Steps of the compiled search, of which a million take a few milliseconds.
FIRST_SLICE, SLICE = 10_000, 1_000_000
FIRST_RUN, RUN_GROWTH = 100_000, 1.5  # before the first restart, and the factor for each next
LOCAL_WORK = 2_000_000  # a round on some of the seeds gives up if this finds nothing
SAMPLE_WORK = 100  # for each node of a sample
SOLO_WORK = 10_000_000  # before more threads are worth starting
SYMMETRY_WORK = 500_000  # before the query's symmetry is worth finding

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


class Searcher:
    """Searches one target for one pattern at a time, in memory proportional to the target.

    Args:
        threads: How many threads may share a search that has proved to be long.
    """

    def __init__(self, target: LabelledGraph, threads: int = 1) -> None:
        self.filter, self._threads, self._size = Filter(target), threads, target.num_nodes

    def list(self, pattern: Pattern, hints: Hints = NO_HINTS) -> Iterator[Progress]:
        """Find every mapping once.

        The search works in rounds, each from more of the root's seeds, so that a common query is
        found without filtering the whole target.
        """
        run = _Run(self.filter.plan(pattern, hints), hints, self._threads)
        plan, start, stop = run.plan, 0, FIRST_SEEDS
        while stop * GROWTH < len(plan.seeds[0]) and len(plan.roots) == 1:
            local, space = yield from run.waiting(self.filter.local_space(plan, start, stop))
            if local and space:
                walker = run.walker(space, LIST)
                if local := (yield from run.first(walker, LOCAL_WORK)):
                    yield from run.finish(walker, last=False)
            if not local:
                break
            start, stop = stop, stop * GROWTH
        if not (space := (yield from run.waiting(self.filter.space(plan, start)))):
            yield run.progress(complete=True)
            return
        walker = run.walker(space, LIST)
        yield from run.first(walker, last=True)
        yield from run.finish(walker)

    def count(
        self, pattern: Pattern, hints: Hints = NO_HINTS, steadily: bool = False
    ) -> Iterator[Progress]:
        """Count the mappings without listing them. At least the first is given, as an example.

        Small samples of a large target come first, so that a common query is found early.

        Args:
            steadily: Reach a modest limit soon, at the price of reaching the full count later.
        """
        run = _Run(self.filter.plan(pattern, hints), hints, self._threads)
        plan, nodes = run.plan, FIRST_SAMPLE
        large = plan.anywhere and len(plan.roots) == 1 and len(plan.seeds[0]) > FIRST_SAMPLE
        while large and nodes * LOCAL_SHARE <= self._size and (steadily or not run.found):
            if space := (yield from run.waiting(self.filter.sample_space(plan, nodes))):
                walker = run.walker(space, TALLY)
                if (yield from run.first(walker, SAMPLE_WORK * nodes)) and steadily:
                    yield from run.alone(walker, SAMPLE_WORK * nodes, last=False)
            nodes *= GROWTH
        if not (space := (yield from run.waiting(self.filter.space(plan)))):
            yield run.progress(complete=True)
            return
        walker = run.walker(space, TALLY)
        yield from run.first(walker, last=True)
        if not steadily and not walker.done and walker.has_found:
            walker.restart(COUNT)
            yield from run.alone(walker, walker.work + SYMMETRY_WORK)
            if not walker.done and hints.possible is None and not len(pattern.ascending):
                walker = run.up_to_symmetry(pattern, space) or walker
        yield from run.finish(walker)


class _Run:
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


def compile_for(nodes: int) -> None:
    """Compile the search for queries of so many nodes, or load it from the cache."""
    _rehearse(dtype_for(nodes))


@cache
def _rehearse(dtype: np.dtype) -> None:
    """Look for a graph with one edge in itself, by both ways of collecting candidates."""
    count = 8 * dtype.itemsize
    indptr, zeros = np.minimum(np.arange(count + 1), 2), np.zeros(count, np.int64)
    arrays = GraphArrays(indptr, np.array([1, 0]), np.array([1, 1]), zeros, zeros)
    edge_types: tuple[EdgeType, ...] = frozenset(), frozenset({(False, None)})
    graph = LabelledGraph(arrays, edge_types, ("",), pa.nulls(count), None, directed=False)
    pattern = Patterns(graph, induced=False).of(graph)
    assert pattern
    for hints in (NO_HINTS, Hints(within=np.arange(count))):
        next(progress for progress in Searcher(graph).count(pattern, hints) if progress.found)
