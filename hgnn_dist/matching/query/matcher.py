"""Answering queries on one target by exact search, with hints from a model if there is one."""

import math
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hgnn_dist.matching.estimate.estimator import Estimator, compile_sampling
from hgnn_dist.matching.exact.filtering import NO_HINTS, Hints
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.search import Searcher, compile_for
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.exact.symmetry import ascending, symmetry
from hgnn_dist.matching.exact.team import default_threads
from hgnn_dist.matching.members.collection import Collection
from hgnn_dist.matching.members.search import Goal, MemberSearch, compile_search, is_connected
from hgnn_dist.matching.near.answers import NearMatches, compile_near
from hgnn_dist.matching.query.places import Places

if TYPE_CHECKING:  # exact search alone does not load torch
    from hgnn_dist.matching.query.index import Index

Answer = dict[str, Any]  # docs/matching.md lists the fields


class Options(NamedTuple):
    """The options of `hgnn-dist match` that apply to each query."""

    induced: bool = False
    limit: float = math.inf  # mappings
    timeout: float = math.inf  # seconds
    top: int = 10
    approximate: bool = False
    alignment: bool = False
    unique: bool = False
    estimate: bool = False
    once_per_graph: bool = False
    missing: int | None = None  # edges


def compile_for_query(query: LabelledGraph, options: Options) -> None:
    """Compile every search that the options will run on this query, unless that is done."""
    compile_for(query.num_nodes)
    if options.estimate:
        compile_sampling(query.num_nodes)
    if options.missing is not None:
        compile_near(query.num_nodes)


class Matcher:
    """Answers queries on one target.

    Attributes:
        index: A model with its embeddings of the target, or None for exact search alone.
        stopping: Set this, from a signal handler for example, to cut the current search short.
    """

    def __init__(
        self, target: LabelledGraph, options: Options, index: "Index | None" = None
    ) -> None:
        self.target, self.options, self.index, self.stopping = target, options, index, False
        self._patterns = Patterns(target, options.induced)
        self._searcher = Searcher(target, default_threads())
        self._members = None if target.graphs is None else Collection(target, self._searcher)
        if self._members:
            compile_search(self._members)
        self._places = index and Places(
            target, index, self._patterns, self._searcher, options.top, options.alignment
        )
        self._near = None
        if options.missing is not None:
            known = target, self._patterns, self._searcher.filter.target.profiles, self._members
            self._near = NearMatches(*known, options.missing, options.top, options.once_per_graph)

    def answer(
        self,
        name: str,
        query: LabelledGraph,
        write: Callable[[np.ndarray], None] | None = None,
        rooted: tuple[int, np.ndarray] | None = None,
    ) -> Answer:
        """Search for a query until the search is complete, or reaches the limit or the timeout.

        Args:
            name: The query's name in the answer.
            write: Called with each [mappings, query nodes] chunk of target nodes. The array is
                reused after the call. Without it, mappings are counted and not listed.
            rooted: A query node, and [N] whether it may map to each target node.
        """
        compile_for_query(query, self.options)  # so that no query's time includes that
        start, options = time.perf_counter(), self.options
        hints, model_fields, predicted = NO_HINTS, Answer(), None
        if self._places:
            hints, model_fields, predicted = self._places.predict(query)
        if rooted:
            hints = Hints(rooted[0], possible=rooted[1])

        count, complete, example, members = 0, True, None, self._members
        holds = np.zeros(len(members.names) if members else 0, bool)
        slices, estimator = self._search(query, hints, write is not None), None
        if options.estimate:
            left = start + options.timeout - time.perf_counter()
            of_node = members.of_node if members else None
            estimator = Estimator(self._searcher.filter, left, default_threads(), of_node)
            slices = estimator.follow(slices, self._patterns.of(query), hints, options.unique)
        near = self._near and self._near.start(query, partial(self._must_stop, start))
        for mappings, found, complete in near.beside(slices) if near else slices:
            # Tested before counting, so one more slice is fetched: the search may have none left.
            at_limit = count >= options.limit
            kept = mappings[: int(min(options.limit, count + len(mappings))) - count]
            if len(kept):
                example = example or self.target.named("target", kept[0])
                if members:
                    holds[members.of_node[kept[:, 0]]] = True
                if write:
                    write(kept)
            count = int(min(found, options.limit))
            complete &= count == found
            if count < found or at_limit or self._must_stop(start):
                break

        verdict, basis = (count > 0, "proven") if count or complete else (None, "undecided")
        if verdict is None and options.approximate:
            verdict, basis = predicted, "predicted"
        answer: Answer = {"query": name, "found": verdict, "basis": basis}
        answer.update(count=count, complete=complete)
        if estimator:
            answer.update(estimator.interval(count, complete)._asdict())
        if members:
            answer["graphs"] = members.names[holds].tolist()
        if example:
            answer["example"] = query.named("query") | example
        if near:
            answer.update(near.finish())
        return {**answer, **model_fields, "seconds": time.perf_counter() - start}

    def _must_stop(self, start: float) -> bool:
        return self.stopping or time.perf_counter() - start > self.options.timeout

    def _search(self, query: LabelledGraph, hints: Hints, listing: bool) -> Iterator[Progress]:
        """Search for mappings or, with `unique`, for one mapping of each subgraph."""
        if (pattern := self._patterns.of(query)) is None:
            return
        if members := self._members:
            options = self.options
            goal = Goal(listing, options.unique, options.once_per_graph, options.limit)
            # Only the search of the whole target follows hints, and edges between members.
            whole = members.joined or hints is not NO_HINTS
            if goal.once_per_graph or not (whole and is_connected(pattern)):
                yield from MemberSearch(members, pattern, goal)
                return
        copies, orbits = symmetry(pattern) if self.options.unique else (1, [])
        if listing or self._members is not None:
            yield from self._searcher.list(pattern._replace(ascending=ascending(orbits)), hints)
            return
        for progress in self._searcher.count(pattern, hints, self.options.limit < math.inf):
            yield progress._replace(found=-(-progress.found // copies))
