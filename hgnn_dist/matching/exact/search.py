"""Exact subgraph search: filter the candidate sets, then backtrack within them."""

import copy
from collections.abc import Iterator
from functools import cache

import numpy as np
import pyarrow as pa

from hgnn_dist.matching.exact.backtrack import COUNT, LIST, TALLY
from hgnn_dist.matching.exact.filtering import LOCAL_SHARE, NO_HINTS, Filter, Hints
from hgnn_dist.matching.exact.labelled import EdgeType, GraphArrays, LabelledGraph
from hgnn_dist.matching.exact.node_sets import dtype_for
from hgnn_dist.matching.exact.pattern import Pattern, Patterns
from hgnn_dist.matching.exact.stages import Progress, Stages

FIRST_SEEDS, FIRST_SAMPLE, GROWTH = 128, 1024, 8  # a first round's size, and each next one's factor
# Steps of the compiled search, of which a million take a few milliseconds.
LOCAL_WORK = 2_000_000  # a round on some of the seeds gives up if this finds nothing
SAMPLE_WORK = 100  # for each node of a sample
SYMMETRY_WORK = 500_000  # before the query's symmetry is worth finding


class Searcher:
    """Searches one target for one pattern at a time, in memory proportional to the target.

    Args:
        threads: How many threads may share a search that has proved to be long.
    """

    def __init__(self, target: LabelledGraph, threads: int = 1) -> None:
        self.filter, self._threads, self._size = Filter(target), threads, target.num_nodes

    def sibling(self) -> "Searcher":
        """Return a searcher of the same target, which may work while this one is paused."""
        other = copy.copy(self)
        other.filter, other._threads = self.filter.sibling(), 1
        return other

    def list(self, pattern: Pattern, hints: Hints = NO_HINTS) -> Iterator[Progress]:
        """Find every mapping once.

        The search works in rounds, each from more of the root's seeds, so that a common query is
        found without filtering the whole target.
        """
        stages = Stages(self.filter.plan(pattern, hints), hints, self._threads)
        plan, start, stop = stages.plan, 0, int(FIRST_SEEDS / stages.plan.passing)
        while stop * GROWTH < len(plan.seeds[0]) and len(plan.roots) == 1:
            local, space = yield from stages.waiting(self.filter.local_space(plan, start, stop))
            if local and space:
                walker = stages.walker(space, LIST)
                if local := (yield from stages.first(walker, LOCAL_WORK)):
                    yield from stages.finish(walker, last=False)
            if not local:
                break
            start, stop = stop, stop * GROWTH
        if not (space := (yield from stages.waiting(self.filter.space(plan, start)))):
            yield stages.progress(complete=True)
            return
        walker = stages.walker(space, LIST)
        yield from stages.first(walker, last=True)
        yield from stages.finish(walker)

    def count(
        self, pattern: Pattern, hints: Hints = NO_HINTS, steadily: bool = False
    ) -> Iterator[Progress]:
        """Count the mappings without listing them. At least the first is given, as an example.

        Small samples of a large target come first, so that a common query is found early.

        Args:
            steadily: Reach a modest limit soon, at the price of reaching the full count later.
        """
        stages = Stages(self.filter.plan(pattern, hints), hints, self._threads)
        plan, nodes = stages.plan, FIRST_SAMPLE
        common = plan.passing * len(plan.seeds[0]) > FIRST_SAMPLE
        large = plan.anywhere and len(plan.roots) == 1 and common
        while large and nodes * LOCAL_SHARE <= self._size and (steadily or not stages.found):
            if space := (yield from stages.waiting(self.filter.sample_space(plan, nodes))):
                walker = stages.walker(space, TALLY)
                if (yield from stages.first(walker, SAMPLE_WORK * nodes)) and steadily:
                    yield from stages.alone(walker, SAMPLE_WORK * nodes, last=False)
            nodes *= GROWTH
        if not (space := (yield from stages.waiting(self.filter.space(plan)))):
            yield stages.progress(complete=True)
            return
        walker = stages.walker(space, TALLY)
        yield from stages.first(walker, last=True)
        if not steadily and not walker.done and walker.has_found:
            walker.restart(COUNT)
            yield from stages.alone(walker, walker.work + SYMMETRY_WORK)
            if not walker.done and hints.possible is None and not len(pattern.ascending):
                walker = stages.up_to_symmetry(pattern, space) or walker
        yield from stages.finish(walker)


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
