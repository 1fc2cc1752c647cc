"""The fields `near` and `near_complete`, found in turns with the exact search of the same query."""

import time
from collections.abc import Callable, Iterator
from functools import cache
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.errors import InputError
from hgnn_dist.matching.exact.labelled import GraphArrays, LabelledGraph
from hgnn_dist.matching.exact.node_sets import dtype_for
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.exact.profiles import Profiles
from hgnn_dist.matching.exact.search import Progress
from hgnn_dist.matching.members.collection import Collection
from hgnn_dist.matching.near.search import NearSearch, NearTarget, Place


class NearMatches:
    """Finds the near matches in one target, of one query at a time.

    Args:
        members: The target's member graphs, if it names any.
        budget, top, once: As for `NearSearch`.
    """

    def __init__(
        self,
        graph: LabelledGraph,
        patterns: Patterns,
        profiles: Profiles,
        members: Collection | None,
        budget: int,
        top: int,
        once: bool,
    ) -> None:
        if once and members and members.joined:
            raise InputError(
                "--missing with --once-per-graph needs separate member graphs, but edges of the "
                "target join them. Leave one of the two options out."
            )
        of_node = members.of_node if members and not members.joined else None
        self._target, self._patterns = NearTarget(graph, profiles, of_node), patterns
        self._settings = budget, top, once
        self._search: NearSearch | None = None
        self._slices: Iterator[None] = iter(())

    def beside(self, query: LabelledGraph, exact: Iterator[Progress]) -> Iterator[Progress]:
        """Start on a query, and pass on its exact search. Each of the two gets half the time."""
        pattern = self._patterns.of(query)
        self._search = search = pattern and NearSearch(self._target, query, pattern, *self._settings)
        self._slices = search.run() if search else iter(())
        credit, clock, offered = 0.0, time.perf_counter(), False
        for progress in exact:
            credit += time.perf_counter() - clock
            if search and len(progress.mappings) and not offered:
                search.offer(progress.mappings[0], 0)
                offered = True
            yield progress
            while search and not search.complete and credit > 0:
                clock = time.perf_counter()
                next(self._slices, None)
                credit -= time.perf_counter() - clock
                yield progress._replace(mappings=progress.mappings[:0])
            clock = time.perf_counter()

    def finish(self, query: LabelledGraph, must_stop: Callable[[], bool]) -> dict[str, Any]:
        """Search on alone, and return the fields for the answer."""
        search = self._search
        while search and not search.complete and not must_stop():
            next(self._slices, None)
        near = [self._fields(query, place) for place in search.places()] if search else []
        return {"near": near, "near_complete": not search or search.complete}

    def _fields(self, query: LabelledGraph, place: Place) -> dict[str, Any]:
        graph, names = self._target.graph, query.named("query")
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
