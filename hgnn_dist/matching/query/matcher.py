"""Answering queries on one target by exact search, with hints from a model if there is one."""

import math
import time
from collections.abc import Callable, Iterable
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hgnn_dist.matching.estimate.estimator import Estimator, compile_sampling
from hgnn_dist.matching.exact.filtering import NO_HINTS, Hints
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Pattern
from hgnn_dist.matching.exact.search import compile_for
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.exact.team import default_threads
from hgnn_dist.matching.members.search import Goal, MemberSearch, is_connected
from hgnn_dist.matching.near.answers import NearAnswer, compile_near
from hgnn_dist.matching.query.findings import Findings, Write
from hgnn_dist.matching.query.places import is_predicted
from hgnn_dist.matching.query.probe import compile_probe
from hgnn_dist.matching.query.proposals import AlignedPlaces, VotedPlaces
from hgnn_dist.matching.query.ranking import compile_ranking
from hgnn_dist.matching.query.searches import Searches
from hgnn_dist.matching.query.verdicts import offer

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
    by_graph: bool = False


def compile_for_query(query: LabelledGraph, options: Options) -> None:
    """Compile every search that the options will run on this query, unless that is done."""
    compile_for(query.num_nodes)
    if query.allowed:
        compile_probe()
    if options.estimate:
        compile_sampling(query.num_nodes)
    if options.missing is not None:
        compile_near(query.num_nodes)


class Matcher:
    """Answers queries on one target.

    Args:
        searches: The target's indexes, if they have been made already.

    Attributes:
        index: A model with its embeddings of the target, or None for exact search alone.
        stopping: Set this, from a signal handler for example, to cut the current search short.
        before_long: Is called before each search that may need to be cut short.
    """

    def __init__(
        self,
        target: LabelledGraph,
        options: Options,
        index: "Index | None" = None,
        searches: Searches | None = None,
    ) -> None:
        self.target, self.options, self.index, self.stopping = target, options, index, False
        self.before_long: Callable[[], None] | None = None
        self._searches = searches = searches or Searches(target)
        self._patterns, self._searcher = searches.patterns[bool(options.induced)], searches.searcher
        self._counts = None
        if options.missing is not None:
            searches.near.check(options.once_per_graph)
            # Alignments matter only to a search that is cut short, and a model gives its own.
            if options.timeout < math.inf and not (index and index.model.reranks):
                self._counts = searches.counts

    def compile_for(self, query: LabelledGraph) -> None:
        compile_for_query(query, self.options)
        if self._searches.meets_hubs(query):
            compile_probe()
        if self.index and self.index.model.reranks:
            compile_ranking()

    def answer(
        self,
        name: str,
        query: LabelledGraph,
        write: Write | None = None,
        rooted: tuple[int, np.ndarray] | None = None,
    ) -> Answer:
        """Search for a query until the search is complete, or reaches the limit or the timeout.

        Args:
            name: The query's name in the answer.
            write: Called with each [mappings, query nodes] chunk of target nodes. The array is
                reused after the call. Without it, mappings are counted and not listed.
            rooted: A query node, and [N] whether it may map to each target node.
        """
        self.compile_for(query)  # so that no query's time includes that
        start, options, members = time.perf_counter(), self.options, self._searches.members
        must_stop, pattern = partial(self._must_stop, start), self._patterns.of(query)
        places, hints = None, NO_HINTS
        if self.index:
            known = self.target, self.index, self._searches.verifier, self._patterns
            kind = AlignedPlaces if self.index.model.reranks else VotedPlaces
            places = kind(*known, query, pattern, options.top, rooted, must_stop)
            hints = NO_HINTS if query.allowed else places.hints  # pins are the better start
        if rooted:
            hints = Hints(rooted[0], possible=rooted[1])

        exact = slices = self._exact(query, pattern, hints, write is not None)
        if estimator := self._estimator(start):
            slices = estimator.follow(iter(slices), pattern, hints, options.unique)
        if places:
            slices = places.beside(slices, options.limit == 1 and not isinstance(slices, list))
        if near := self._near(query, pattern, must_stop):
            slices = near.beside(iter(slices))
        if self.before_long and not isinstance(slices, list):  # a list is a finished search
            self.before_long()
        findings = Findings(options.limit, write, members, options.by_graph or bool(query.allowed))
        for progress in slices:
            if findings.add(progress) or must_stop():
                break

        counts = exact.counts if isinstance(exact, MemberSearch) else findings.counts
        if places:
            places.conclude(findings, near)
            counts = counts or findings.counts
        model_fields = places.fields(options.alignment) if places else {}
        answer = {"query": name, **self._verdict(findings, is_predicted(model_fields))}
        if estimator:
            answer.update(estimator.interval(findings.count, findings.complete)._asdict())
        answer.update(findings.graphs(counts if options.by_graph else None))
        if findings.example:
            answer["example"] = query.named("query") | self.target.named("target", findings.example)
        if near:
            answer.update(near.finish())
        return {**answer, **model_fields, "seconds": time.perf_counter() - start}

    def _must_stop(self, start: float) -> bool:
        return self.stopping or time.perf_counter() - start > self.options.timeout

    def _exact(
        self, query: LabelledGraph, pattern: Pattern | None, hints: Hints, listing: bool
    ) -> Iterable[Progress]:
        it = self.options
        goal = Goal(listing, it.unique, it.once_per_graph, it.limit, it.by_graph)
        return self._searches.exact(query, pattern, hints, goal) if pattern else ()

    def _estimator(self, start: float) -> Estimator | None:
        if not self.options.estimate:
            return None
        left, members = start + self.options.timeout - time.perf_counter(), self._searches.members
        of_node = members.of_node if members else None
        return Estimator(self._searcher.filter, left, default_threads(), of_node)

    def _near(
        self, query: LabelledGraph, pattern: Pattern | None, must_stop: Callable[[], bool]
    ) -> NearAnswer | None:
        if (missing := self.options.missing) is None:
            return None
        settings = missing, self.options.top, self.options.once_per_graph
        near = self._searches.near.start(query, pattern, settings, must_stop)
        if self._counts and pattern and is_connected(pattern) and not pattern.confined:
            found = self._counts.alignments(pattern, self.options.top)
            offer(near, found, pattern, self._searcher.filter.target)
        return near

    def _verdict(self, findings: Findings, predicted: bool) -> Answer:
        count, complete = findings.count, findings.complete
        found, basis = (count > 0, "proven") if count or complete else (None, "undecided")
        if found is None and self.options.approximate:
            found, basis = predicted, "predicted"
        return {"found": found, "basis": basis, "count": count, "complete": complete}
