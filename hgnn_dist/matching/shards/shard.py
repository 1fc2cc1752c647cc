"""One worker's part of a target, and its search for one query at a time."""

import math
import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np

from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.pattern import Patterns
from hgnn_dist.matching.query.batch import compile_all
from hgnn_dist.matching.query.inputs import Query
from hgnn_dist.matching.query.match_file import MatchFile
from hgnn_dist.matching.query.matcher import Matcher, Options
from hgnn_dist.matching.query.places import FIELDS
from hgnn_dist.matching.query.ranking import compile_ranking
from hgnn_dist.matching.shards.halo import Halo, Walk
from hgnn_dist.matching.shards.reader import Reader
from hgnn_dist.matching.shards.tally import INTERVAL, Tally

if TYPE_CHECKING:
    from hgnn_dist.matching.query.index import Index

FIRST_ROOTS = 256  # of a search that may end early, so that a common query is found early
LEAST_SAMPLING_SECONDS = 0.02  # for each piece's estimate


class Loaded(NamedTuple):
    """A part of the target in memory.

    Attributes:
        matcher: Searches it. It has n nodes.
        nodes: [n] their numbers in the store.
        members: [n] the number of each node's member graph, if the target names its graphs.
        numbers: The number of each of its member graphs, by name.
    """

    matcher: Matcher
    nodes: np.ndarray
    members: np.ndarray | None
    numbers: dict[Any, int]


class Shard:
    """Searches a worker's part of the target. One thread does that, and another may `halt` it.

    Attributes:
        tally: The findings of the current search.
        index: A model with its mapped index, of which only the loaded nodes' rows are read.
    """

    def __init__(self, reader: Reader, options: Options) -> None:
        self.reader, self.options, self.tally = reader, options, Tally()
        self.index: Index | None = None
        self._running: Matcher | None = None
        self._searching = threading.Lock()

    def load(self, queries: Sequence[Query]) -> None:
        """Do the work that belongs to no one query's time."""
        compile_all(queries, self.options)
        if self.index:
            compile_ranking()

    def search(self, query: Query, file: MatchFile | None) -> None:
        """Add the query's mappings to `tally`, and to the file."""
        raise NotImplementedError

    def reset(self) -> None:
        """Prepare for a search, once the last one has returned."""
        self.tally = Tally()
        self.reader.stop.clear()

    def halt(self) -> None:
        """Stop the search, and return once the tally and the file can change no more.

        A piece that is being loaded is not waited for.
        """
        self.reader.stop.set()
        if matcher := self._running:
            matcher.stopping = True
        with self._searching:
            pass

    def _prepare(self, graph: LabelledGraph, nodes: np.ndarray, options: Options) -> Loaded:
        index = self.index
        if index:
            index = index._replace(embeddings=index.embeddings[self.reader.source_rows[nodes]])
        matcher = Matcher(graph, options, index)
        if graph.graphs is None:
            return Loaded(matcher, nodes, None, {})
        members = self.reader.members[nodes]
        numbers, first = np.unique(members, return_index=True)
        by_name = dict(zip(graph.graphs.take(first).to_pylist(), numbers.tolist(), strict=True))
        return Loaded(matcher, nodes, members, by_name)

    def _answer(self, loaded: Loaded, query: Query, file: MatchFile | None, **rooted: Any) -> None:
        """Search what is loaded, unless the search has been halted."""
        matcher, tally = loaded.matcher, self.tally
        write = self._writer(loaded, query, file) if is_listed(self.options, bool(file)) else None
        graph = _renumbered(query.graph, loaded.nodes)
        with self._searching:
            matcher.stopping, self._running = False, matcher
            try:
                self.reader.check()
                answer = matcher.answer(query.name, graph, write, **rooted)
            finally:
                self._running = None
            tally.count += 0 if write else answer["count"]
            tally.exact &= answer["complete"]
            tally.example = tally.example or answer.get("example")
            if self.options.limit == math.inf:
                tally.graphs |= {loaded.numbers[it]: (it, 0) for it in answer.get("graphs", ())}
            if self.options.by_graph:
                tally.counts.update(dict(zip(answer["graphs"], answer["counts"], strict=True)))
            if self.index:
                tally.places.append({key: answer[key] for key in FIELDS if key in answer})
            if self.options.estimate:
                tally.intervals.append([answer[key] for key in INTERVAL])

    def _writer(
        self, loaded: Loaded, query: Query, file: MatchFile | None
    ) -> Callable[[np.ndarray], None]:
        """Return the `write` of a search. It counts as it goes, so that others see the progress."""
        tally, limit, target = self.tally, self.options.limit, loaded.matcher.target

        def write(mappings: np.ndarray) -> None:
            if len(mappings) > limit - tally.count:
                mappings = mappings[: int(limit) - tally.count]
                tally.exact, loaded.matcher.stopping = False, True
            if limit < math.inf and loaded.members is not None and target.graphs is not None:
                numbers, rows = np.unique(loaded.members[mappings[:, 0]], return_index=True)
                names = target.graphs.take(mappings[rows, 0]).to_pylist()
                for number, name, row in zip(numbers.tolist(), names, rows.tolist(), strict=True):
                    tally.graphs.setdefault(number, (name, tally.count + row))
            if file and len(mappings):
                file.add(target, query, loaded.nodes[mappings] if file.numbered else mappings)
            tally.count += len(mappings)

        return write


def _renumbered(query: LabelledGraph, nodes: np.ndarray) -> LabelledGraph:
    """Return the query for a part of the target whose nodes have these [n] numbers in the store."""
    if not query.allowed:
        return query
    lists = tuple(np.flatnonzero(np.isin(nodes, it)) for it in query.allowed.lists)
    return replace(query, allowed=query.allowed._replace(lists=lists))


def is_listed(options: Options, to_file: bool) -> bool:
    """Return whether shards list the mappings. Under a limit, it matters where each one lies."""
    return to_file or options.limit < math.inf


class MemberShard(Shard):
    """Whole member graphs, which are loaded once.

    Args:
        owned: [members] whether each is this worker's.
    """

    def __init__(self, reader: Reader, options: Options, owned: np.ndarray) -> None:
        super().__init__(reader, options)
        self._owned, self._loaded = owned, list[Loaded]()

    def load(self, queries: Sequence[Query]) -> None:
        super().load(queries)
        if self._owned.any():
            graph, nodes = self.reader.subgraph(self._owned[self.reader.members])
            self._loaded.append(self._prepare(graph, nodes, self.options))

    def search(self, query: Query, file: MatchFile | None) -> None:
        for loaded in self._loaded:
            self._answer(loaded, query, file)
        self.tally.covered = True


class HaloShard(Shard):
    """A range of roots, which are loaded for each query with the halo that it needs.

    Args:
        owned: The store's nodes that are this worker's roots.
        share: The largest share of the target that a piece is meant to be.
    """

    def __init__(self, reader: Reader, options: Options, owned: range, share: float) -> None:
        super().__init__(reader, options)
        self._owned, self._share, self._outline = owned, share, reader.outline()
        self._patterns = Patterns(self._outline, options.induced)

    def load(self, queries: Sequence[Query]) -> None:
        super().load(queries)
        # A first `Matcher` compiles more if the target names its graphs. One node is enough.
        held = np.zeros(self.reader.manifest.num_nodes, bool)
        held[0] = True
        self._prepare(*self.reader.subgraph(held), self.options)

    def search(self, query: Query, file: MatchFile | None) -> None:
        options, tally = self.options, self.tally
        if pattern := self._patterns.of(query.graph):
            walk = Walk(self.reader, pattern, self._outline.classes)
            roots = walk.roots(self._owned)
            may_end_early = min(options.limit, options.timeout) < math.inf and not options.estimate
            for halo in walk.pieces(
                roots, self._share, FIRST_ROOTS if may_end_early else len(roots)
            ):
                self._search_piece(query, file, walk.centre, halo, len(halo.roots) / len(roots))
                if not (tally.exact or options.estimate):
                    return
        tally.covered = True

    def _search_piece(
        self, query: Query, file: MatchFile | None, centre: int, halo: Halo, of_roots: float
    ) -> None:
        options = self.options
        self.tally.largest = max(self.tally.largest, halo.size)
        if options.estimate:
            seconds = max(options.timeout * of_roots, LEAST_SAMPLING_SECONDS)
            options = options._replace(timeout=seconds)
        if not (is_listed(options, bool(file)) or options.by_graph):
            # A subgraph's mappings have different roots.
            options = options._replace(unique=False)
        graph, nodes = self.reader.subgraph(halo.held, halo.inner)
        marked = np.isin(nodes, halo.roots, kind="table")
        self._answer(self._prepare(graph, nodes, options), query, file, rooted=(centre, marked))
