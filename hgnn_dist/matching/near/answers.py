"""The fields `near` and `near_complete`, found in turns with the exact search of the same query."""

import math
import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.errors import InputError
from hgnn_dist.matching.exact.labelled import GraphArrays, LabelledGraph
from hgnn_dist.matching.exact.node_sets import dtype_for
from hgnn_dist.matching.exact.pattern import Pattern, Patterns
from hgnn_dist.matching.exact.profiles import Profiles
from hgnn_dist.matching.exact.stages import Progress
from hgnn_dist.matching.members.collection import Collection
from hgnn_dist.matching.near.search import NearSearch, NearTarget, Place


class NearMatches:
    """Finds the near matches of queries in one target.

    Args:
        members: The target's member graphs, if it names any.
    """

    def __init__(
        self, graph: LabelledGraph, profiles: Profiles, members: Collection | None
    ) -> None:
        self._joined = bool(members and members.joined)
        of_node = members.of_node if members and not self._joined else None
        self._target = NearTarget(graph, profiles, of_node)

    def check(self, once: bool) -> None:
        if once and self._joined:
            raise InputError(
                "--missing with --once-per-graph needs separate member graphs, but edges of the "
                "target join them. Leave one of the two options out."
            )

    def start(
        self,
        query: LabelledGraph,
        pattern: Pattern | None,
        settings: tuple[int, int, bool],
        must_stop: Callable[[], bool],
    ) -> "NearAnswer":
        """Prepare the search for one query. `settings` are `NearSearch`'s budget, top and once."""
        search = NearSearch(self._target, query, pattern, *settings) if pattern else None
        return NearAnswer(self._target.graph, query, search, must_stop)


class NearAnswer:
    """One query's search for near matches.

    Args:
        search: None if the query needs a node label or type that the target lacks.
        must_stop: Whether the time is up, or the user has interrupted.
    """

    def __init__(
        self,
        target: LabelledGraph,
        query: LabelledGraph,
        search: NearSearch | None,
        must_stop: Callable[[], bool],
    ) -> None:
        self._target, self._query, self._search, self._must_stop = target, query, search, must_stop
        self._slices = search.run() if search else iter(())

    @property
    def permitted(self) -> np.ndarray:
        """[query edge types, target edge types] which may map to which, with arcs missing."""
        assert self._search
        return self._search.permitted

    def offer(self, mappings: np.ndarray) -> None:
        """Take [P, n] `permitted` mappings from elsewhere, in case the search is cut short."""
        assert self._search
        for images in mappings.astype(np.int64):
            self._search.propose(images)

    def beside(self, exact: Iterator[Progress]) -> Iterator[Progress]:
        """Pass on the query's exact search. Either may be endless, so each gets half the time."""
        credit, clock, unseen = 0.0, time.perf_counter(), self._search
        for progress in exact:
            if unseen and len(progress.mappings):
                unseen.offer(progress.mappings[0], 0)
                unseen = None
            yield progress
            until = (now := time.perf_counter()) + credit + now - clock
            self._advance(until)
            credit = min(until - (clock := time.perf_counter()), 0.0)

    def finish(self) -> dict[str, Any]:
        """Search on alone, and return the fields for the answer."""
        self._advance(math.inf)
        near = list(map(self._fields, self._search.places())) if self._search else []
        return {"near": near, "near_complete": not self._search or self._search.complete}

    def _advance(self, until: float) -> None:
        while time.perf_counter() < until and not self._must_stop():
            if next(self._slices, True):
                return

    def _fields(self, place: Place) -> dict[str, Any]:
        graph, names = self._target, self._query.named("query")
        fields: dict[str, Any] = names | graph.named("target", place.images.tolist())
        for field, column in ("missing", "query_nodes"), ("missing_types", "query_types"):
            if column in names:
                fields[field] = [[names[column][u] for u in pair] for pair in place.missing]
        if graph.graphs is not None:
            fields["graph"] = graph.graphs[int(place.images[0])].as_py()
        return fields


def compile_near(nodes: int) -> None:
    """Compile the search for queries of so many nodes, or load it from the cache."""
    _rehearse(dtype_for(nodes))


@cache
def _rehearse(dtype: np.dtype) -> None:
    """Look for a graph without edges in itself. Its labels differ, so it has one mapping."""
    count = 8 * dtype.itemsize
    zeros, none = np.zeros(count + 1, np.int64), np.empty(0, np.int64)
    arrays = GraphArrays(zeros, none, none, zeros[1:], np.arange(count))
    classes = tuple(map(str, range(count)))
    graph = LabelledGraph(arrays, (frozenset(),), classes, pa.nulls(count), None, directed=False)
    pattern = Patterns(graph, induced=False).of(graph)
    assert pattern
    target = NearTarget(graph, Profiles.of(zeros, none, arrays.labels))
    list(NearSearch(target, graph, pattern, 0, 1).run())
