"""One query on a collection: a screen, a quick search of each member, a general one of few."""

import math
from collections.abc import Callable, Generator, Iterator
from functools import cached_property
from typing import NamedTuple

import numpy as np

from hgnn_dist.matching.exact.bfs import bfs
from hgnn_dist.matching.exact.filtering import Hints
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.exact.symmetry import ascending, symmetry
from hgnn_dist.matching.members.backtrack import Limits, Task, search_members
from hgnn_dist.matching.members.candidates import Candidates
from hgnn_dist.matching.members.collection import Collection
from hgnn_dist.matching.members.confined import confine
from hgnn_dist.matching.members.plan import plan
from hgnn_dist.matching.members.screen import screen

CHUNK_VALUES = 1 << 18
MAX_READS = 1 << 22  # by the screen, which cannot pause
READS_PER_MAPPING = 1 << 16  # a low limit on a common query is reached sooner without a screen
NO_LIMIT = 1 << 62
# In steps, of which a million take about 5 ms:
FIRST_SLICE, SLICE = 50_000, 500_000
SYMMETRY_COST = 200_000  # the symmetry is used if the remaining members promise to take longer
GENERAL_COST = 50_000  # of starting the general search, and so the budget of one member


class Goal(NamedTuple):
    """What is wanted of the mappings, as in the options of `match`. Without `listing`, a count."""

    listing: bool = False
    unique: bool = False
    once_per_graph: bool = False
    limit: float = math.inf
    by_graph: bool = False


class MemberSearch:
    """Finds the mappings of one pattern that lie within one member graph each.

    Iterating over it gives slices as `Searcher` does. When counting, their mappings include one in
    each member that has any. A search that finds more than the limit may end, incomplete.

    Attributes:
        counts: With `by_graph`, the number of mappings that are certain so far in each member.
    """

    def __init__(self, collection: Collection, pattern: Pattern, goal: Goal) -> None:
        if goal.once_per_graph:  # counting gives a mapping in each member, which is all there is
            goal = goal._replace(listing=False, unique=False)
        self._collection, self._pattern, self._goal = collection, pattern, goal
        self._out = np.empty((CHUNK_VALUES // len(pattern.types), len(pattern.types)), np.int32)
        self._found, self.counts = 0, dict[int, int]()
        self._hard: dict[int, int] = {}  # the members given up, and the mappings found in each

    def __iter__(self) -> Iterator[Progress]:
        layout, kinds, goal = self._collection.layout, self._collection.kinds, self._goal
        candidates = Candidates.of(kinds, self._pattern)
        by_size = candidates.sizes.argsort(kind="stable")
        if candidates.sizes[by_size[0]]:
            if self._pattern.confined:
                members, sets, rows = confine(self._collection, self._pattern, candidates)
                by_size = candidates.sizes.argsort(kind="stable")
            else:
                reads = int(min(MAX_READS, READS_PER_MAPPING * goal.limit))
                members, sets, rows = screen(layout, kinds, candidates, by_size, reads)

            def task_for(pattern: Pattern) -> Task:
                order = plan(pattern, candidates.sizes, by_size[0])
                allowed = kinds.of_position, candidates.fits, candidates.free, sets, rows
                return Task(*allowed, *order, pattern.compatible, self._collection.used)

            if (yield from self._quickly(members, task_for)):
                return
        yield from self._decide_hard()
        if not goal.once_per_graph:
            yield from self._count_hard()
        yield Progress(self._out[:0], self._found, complete=True)

    @cached_property
    def _ordered(self) -> Pattern:
        """The pattern with one mapping for each subgraph."""
        return self._pattern._replace(ascending=ascending(symmetry(self._pattern).orbits))

    @cached_property
    def _is_connected(self) -> bool:
        return is_connected(self._pattern)

    def _quickly(
        self, members: np.ndarray, task_for: Callable[[Pattern], Task]
    ) -> Generator[Progress, None, bool]:
        """Search each member within a budget. Return whether that ends the whole search."""
        (listing, unique, once, limit, by_graph), out, hard = self._goal, self._out, self._hard
        task = task_for(self._ordered if unique else self._pattern)
        counts, given_up = np.empty_like(members), np.empty(len(members), bool)
        may_order, copies, to_finish, steps = not (unique or listing), 1, GENERAL_COST, FIRST_SLICE
        while len(members) and self._found <= limit:
            # One mapping beyond the limit tells that the search is incomplete.
            wanted = (int(limit) - self._found) // copies + 1 if limit < math.inf else NO_LIMIT
            most = 1 if once else NO_LIMIT, min(wanted, NO_LIMIT)
            limits = Limits(*most, GENERAL_COST, to_finish, steps)
            done, found, rows, spent = search_members(
                self._collection.layout, task, limits, members, counts, given_up, out, listing
            )
            self._found += copies * found
            if not listing and found == wanted:  # the last member may lie beyond the limit
                rows -= self._found - copies * int(counts[done - 1]) >= limit
            for at in counts[:done].nonzero()[0].tolist() if by_graph else ():
                self.counts[int(members[at])] = copies * int(counts[at])
            for at in given_up[:done].nonzero()[0].tolist():
                hard[int(members[at])] = copies * int(counts[at])
                if counts[at] > to_finish and self._is_connected:
                    to_finish //= 2  # mappings this dense are better multiplied out
            members, steps = members[done:], SLICE
            complete = not (len(members) or hard or self._found > limit)
            yield Progress(out[:rows], self._found, complete)
            if complete:
                return True
            if listing:
                yield from self._list_hard()
            pays = bool(hard) if once else spent * len(members) > SYMMETRY_COST * done
            if may_order and pays and len(members):
                task, may_order = task_for(self._ordered), False
                copies = 1 if once else symmetry(self._pattern).order
        return self._found > limit

    def _groups(self, members: list[int]) -> Iterator[tuple[list[int], Hints]]:
        """Split members into the groups that the general search can take at once."""
        # A mapping of a disconnected query could span several.
        together = members and self._is_connected and not self._goal.by_graph
        for group in [members] if together else ([it] for it in members):
            yield group, Hints(within=self._collection.layout.nodes_of(group))

    def _list_hard(self) -> Iterator[Progress]:
        """List the mappings of the members given up so far, and forget those members."""
        pattern = self._ordered if self._goal.unique else self._pattern
        for group, hints in self._groups([*self._hard]):
            before = self._found
            for mappings, found, _ in self._collection.searcher.list(pattern, hints):
                self._found, self.counts[group[0]] = before + found, found
                yield Progress(mappings, self._found)
        self._hard.clear()

    def _decide_hard(self) -> Iterator[Progress]:
        """Look for a first mapping in each member that has none yet."""
        searcher, layout = self._collection.searcher, self._collection.layout
        for member in [it for it, found in self._hard.items() if not found]:
            hints = Hints(within=layout.nodes_of([member]))
            for mappings, _, _ in searcher.count(self._pattern, hints, steadily=True):
                if len(mappings):
                    self._hard[member] = self.counts[member] = 1
                    self._found += 1
                    yield Progress(mappings[:1], self._found)
                    break
                yield Progress(mappings, self._found)

    def _count_hard(self) -> Iterator[Progress]:
        searcher, steadily = self._collection.searcher, self._goal.limit < math.inf
        for group, hints in self._groups([it for it, found in self._hard.items() if found]):
            copies = symmetry(self._pattern).order if self._goal.unique else 1
            before = self._found - sum(self._hard[it] for it in group)
            for _, found, _ in searcher.count(self._pattern, hints, steadily):
                self._found = max(self._found, before - (-found // copies))
                self.counts[group[0]] = self._found - before
                yield Progress(self._out[:0], self._found)


def is_connected(pattern: Pattern) -> bool:
    count = len(pattern.types)
    return len(bfs(pattern.indptr, pattern.indices, 0, count, count)) == count


def compile_search(collection: Collection) -> None:
    """Compile the search, or load it from the cache, by looking for any one node."""
    numbers, pairs = np.zeros(1, np.int64), np.empty((0, 2), np.int64)
    graph = np.zeros(2, np.int64), numbers[:0], numbers[:0], numbers, numbers - 1
    anything = np.ones((1, collection.kinds.bases[:, 1].max() + 1), bool)
    unruled = False, pairs, np.empty((0, 3), np.int64), numbers - 1
    pattern = Pattern(*graph, pairs, numbers - 1, anything, *unruled)
    is_connected(pattern)
    next(iter(MemberSearch(collection, pattern, Goal(limit=1))))
