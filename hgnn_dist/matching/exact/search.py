"""Exact subgraph search: filter the candidate sets, then backtrack within them."""

from collections.abc import Generator, Iterator
from functools import cache
from typing import NamedTuple, TypeVar

import numpy as np
import pyarrow as pa

from hgnn_dist.matching.exact import team
from hgnn_dist.matching.exact.backtrack import COUNT, LIST, TALLY
from hgnn_dist.matching.exact.filtering import NO_HINTS, Filter, Hints, Plan
from hgnn_dist.matching.exact.labelled import GraphArrays, LabelledGraph
from hgnn_dist.matching.exact.node_sets import dtype_for
from hgnn_dist.matching.exact.pattern import Pattern, Patterns
from hgnn_dist.matching.exact.space import Space
from hgnn_dist.matching.exact.walker import T, Walker

FIRST_SEEDS, GROWTH = 128, 8  # the seeds of the first round, and the factor for each next
FIRST_SLICE, SLICE = 10_000, 1_000_000  # steps. The longer takes a few milliseconds
LOCAL_WORK = 2_000_000  # a round on some of the seeds gives up if this finds nothing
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


class Searcher:
    """Searches one target for one pattern at a time, in memory proportional to the target.

    Args:
        threads: How many threads may share a search that has proved to be long.
    """

    def __init__(self, target: LabelledGraph, threads: int = 1) -> None:
        self.filter, self._threads = Filter(target), threads

    def list(self, pattern: Pattern, hints: Hints = NO_HINTS) -> Iterator[Progress]:
        """Find every mapping once."""
        return self._rounds(pattern, hints, LIST)

    def count(
        self, pattern: Pattern, hints: Hints = NO_HINTS, steadily: bool = False
    ) -> Iterator[Progress]:
        """Count the mappings without listing them. At least the first is given, as an example.

        Args:
            steadily: Reach a modest limit soon, at the price of reaching the full count later.
        """
        return self._rounds(pattern, hints, TALLY if steadily else COUNT)

    def _rounds(self, pattern: Pattern, hints: Hints, mode: int) -> Iterator[Progress]:
        """Search from a few seeds, then from more, so that a common query is found early."""
        plan = self.filter.plan(pattern, hints)
        last = Progress(np.empty((0, len(plan.parts)), np.int32), 0)
        none, seeds, start, stop = last.mappings, plan.seeds[0], 0, FIRST_SEEDS
        ranked = seeds if len(hints.ranked) else None
        while stop * GROWTH < len(seeds) and len(plan.roots) == 1:
            local, space = yield from _waiting(self.filter.local_space(plan, start, stop), last)
            if not local:
                break
            if space:
                found = yield from self._search(plan, space, mode, ranked, last.found, local=True)
                if found is None:
                    break
                last = Progress(none, found)
            start, stop = stop, stop * GROWTH
        if space := (yield from _waiting(self.filter.space(plan, start), last)):
            yield from self._search(plan, space, mode, ranked, last.found, local=False)
        else:
            yield last._replace(complete=True)

    def _search(
        self,
        plan: Plan,
        space: Space,
        mode: int,
        ranked: np.ndarray | None,
        before: int,
        local: bool,
    ) -> Generator[Progress, None, int | None]:
        """Search one space, with `before` mappings found in earlier ones.

        Until a first mapping is found the search restarts, ever less often, since an early choice
        may be what keeps it from one.

        Returns:
            The number of mappings so far, or None if a `local` search gave up.
        """
        walker, found = Walker(plan, space, min(mode, TALLY), ranked), 0
        run = patience = int(T[4]) + 4 * len(space.nodes)
        while not walker.done:
            if found and mode == COUNT and walker.work >= FIRST_SLICE:
                walker.restart(COUNT)
                mode = -1
            elif not found and local and walker.work > LOCAL_WORK:
                return None
            elif not found and walker.work >= patience:
                walker.restart(min(mode, TALLY))
                run = int(run * T[5])
                patience = walker.work + run
            elif self._threads > 1 and (walker.work > SOLO_WORK if found else run > SOLO_WORK):
                break
            mappings = walker.advance(min(max(walker.work, FIRST_SLICE), SLICE))
            found = (
                found + len(mappings) if mode == LIST else max(found, walker.count(), len(mappings))
            )
            yield Progress(mappings, before + found, walker.done and not local)
        if not walker.done:
            for mappings, count in team.share(walker, self._threads):
                found = (
                    found + len(mappings) if mode == LIST else max(found, count, len(mappings[:1]))
                )
                yield Progress(mappings, before + found)
            yield Progress(mappings[:0], before + found, not local)
        return before + found


def compile_for(nodes: int) -> None:
    """Compile the search for queries of so many nodes, or load it from the cache."""
    _rehearse(dtype_for(nodes))


@cache
def _rehearse(dtype: np.dtype) -> None:
    """Look for a graph with one edge in itself."""
    count = 8 * dtype.itemsize
    indptr, zeros = np.minimum(np.arange(count + 1), 2), np.zeros(count, np.int64)
    arrays = GraphArrays(indptr, np.array([1, 0]), np.array([1, 1]), zeros, zeros)
    edge_types = frozenset(), frozenset({(False, None)})
    graph = LabelledGraph(arrays, edge_types, ("",), pa.nulls(count), None, directed=False)
    pattern = Patterns(graph, induced=False).of(graph)
    assert pattern
    next(progress for progress in Searcher(graph).count(pattern) if progress.found)


def _waiting(
    work: Generator[None, None, Result], progress: Progress
) -> Generator[Progress, None, Result]:
    """Run `work`, reporting the same progress at each of its pauses."""
    while True:
        try:
            next(work)
        except StopIteration as end:
            return end.value  # type: ignore[no-any-return]
        yield progress
