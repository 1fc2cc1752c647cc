"""A target's indexes for every kind of search, and the choice among its exact searches."""

import math
from collections.abc import Iterable, Iterator
from functools import cached_property

import numpy as np

from hgnn_dist.matching.exact.filtering import NO_HINTS, Hints
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Pattern, Patterns
from hgnn_dist.matching.exact.search import Searcher
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.exact.symmetry import ascending, symmetry
from hgnn_dist.matching.exact.team import default_threads
from hgnn_dist.matching.members.collection import Collection
from hgnn_dist.matching.members.search import Goal, MemberSearch, compile_search, is_connected
from hgnn_dist.matching.near.answers import NearMatches
from hgnn_dist.matching.query.counts import Counts
from hgnn_dist.matching.query.probe import Probe, compile_probe

# The general search copies a hub's neighbours for each neighbour of a query node. That is too dear
# if it exceeds a pass over the target, which is reckoned within these bounds.
LEAST_PASS, MOST_PASS = 20_000, 1_000_000


class Searches:
    """All that is kept of one target between questions, whatever their options.

    Attributes:
        patterns: By whether they are induced.
        members: The target's member graphs, if it names any.
    """

    def __init__(self, target: LabelledGraph) -> None:
        self._target, self.searcher = target, Searcher(target, default_threads())
        self._pass = min(max(target.num_nodes + len(target.arrays.indices), LEAST_PASS), MOST_PASS)
        self.patterns = Patterns(target, induced=False), Patterns(target, induced=True)
        self.members = None if target.graphs is None else Collection(target, self.searcher)
        if self.members:
            compile_search(self.members)

    @cached_property
    def near(self) -> NearMatches:
        return NearMatches(self._target, self.searcher.filter.target.profiles, self.members)

    @cached_property
    def counts(self) -> Counts:
        return Counts(self._target, self.searcher.filter)

    @cached_property
    def verifier(self) -> Searcher:
        """For a model's places, which are also verified in the middle of a query's own search."""
        return self.searcher.sibling()

    @cached_property
    def probe(self) -> Probe:
        compile_probe()
        return Probe(self.searcher.filter)

    def meets_hubs(self, query: LabelledGraph) -> bool:
        """Return whether the general search would be slow to start, for the degrees that meet."""
        highest = self.searcher.filter.max_degree
        if query.num_nodes * highest <= self._pass:
            return False
        return bool(np.diff(query.arrays.indptr).max() * highest > self._pass)

    def exact(
        self, query: LabelledGraph, pattern: Pattern, hints: Hints, goal: Goal
    ) -> Iterable[Progress]:
        """Search for mappings or, with `unique`, for one mapping of each subgraph."""
        if goal.once_per_graph or len(hints.ranked):
            return self._thorough(pattern, hints, goal)
        # In a collection, only the mappings tell which members hold them.
        quick, probed = goal._replace(listing=True) if self.members else goal, None
        if query.allowed and hints is NO_HINTS:
            probed = self.probe.pinned(pattern, query.allowed, quick)
        if not probed and self.meets_hubs(query):
            if goal.limit < math.inf:
                probed = self.probe.at_hubs(pattern, hints, quick)
            elif not quick.listing:
                return self._after_an_example(pattern, hints, goal)
        return [probed] if probed else self._thorough(pattern, hints, goal)

    def _after_an_example(self, pattern: Pattern, hints: Hints, goal: Goal) -> Iterator[Progress]:
        """Count, but first give one mapping, in case the time runs out."""
        first = self.probe.at_hubs(pattern, hints, Goal(limit=0))
        yield from [first] if first else []
        for it in () if first and first.complete else self._thorough(pattern, hints, goal):
            yield it._replace(found=max(it.found, first.found if first else 0))

    def _thorough(self, pattern: Pattern, hints: Hints, goal: Goal) -> Iterable[Progress]:
        if members := self.members:
            # Only the search of the whole target follows hints, and edges between members.
            whole = members.joined or hints is not NO_HINTS
            if goal.once_per_graph or not (whole and is_connected(pattern)):
                return MemberSearch(members, pattern, goal)
        copies, orbits = symmetry(pattern) if goal.unique else (1, [])
        if goal.listing or members:
            return self.searcher.list(pattern._replace(ascending=ascending(orbits)), hints)
        slices = self.searcher.count(pattern, hints, goal.limit < math.inf)
        return (it._replace(found=-(-it.found // copies)) for it in slices)
