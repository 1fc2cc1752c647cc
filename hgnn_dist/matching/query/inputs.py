"""A target that is read once, and its queries with their pins and conditions."""

import logging
import threading
from collections import defaultdict
from collections.abc import Callable, Hashable, Mapping, Sequence
from contextlib import suppress
from functools import cached_property
from itertools import chain
from typing import Any, NamedTuple

import pyarrow as pa

from hgnn_dist.datasets.node_columns import NodeColumns
from hgnn_dist.datasets.readers import source_files
from hgnn_dist.datasets.reading import AFRESH, Reading
from hgnn_dist.datasets.source import Source, is_path, is_store
from hgnn_dist.errors import InputError
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.exact.node_sets import NARROW
from hgnn_dist.matching.exact.pattern import REMEMBERED
from hgnn_dist.matching.exact.search import compile_for
from hgnn_dist.matching.query.fit import Fitter
from hgnn_dist.matching.query.nodes import TargetNodes
from hgnn_dist.matching.query.questions import Question, pins_by_name
from hgnn_dist.matching.query.reading import content_of, numbered, read_queries
from hgnn_dist.matching.query.searches import Searches
from hgnn_dist.matching.query.unused_columns import TargetNotes
from hgnn_dist.store.store import Store

log = logging.getLogger(__name__)

NAMES_SHOWN = 3


class Query(NamedTuple):
    position: int  # in the list of queries
    name: str
    graph: LabelledGraph


class _Files:
    """Tells whether a source's files are still those that were read."""

    def __init__(self, source: Source) -> None:
        self._source = source
        self._noted: list | None = None

    def _stamps(self) -> list:
        files = source_files(self._source.path) if self._source.path else []
        return [(file, (it := file.stat()).st_size, it.st_mtime_ns) for file in files]

    def note(self) -> None:
        with suppress(OSError):  # which the reader is about to report
            self._noted = self._stamps()

    def check(self) -> None:
        """Refuse to read more of a source that is no longer the graph in memory."""
        with suppress(InputError, OSError):
            if self._noted is None or self._noted == self._stamps():
                return
        name = self._source.data.path
        raise InputError(f"{name}: has changed since it was loaded. Load it again.")


class OpenTarget:
    """A target with all that has been made for it. Each part is made on its first use.

    Args:
        source: Its keys, or those that its store was made with, may fit queries too.
        directed: Whether edge direction counts. With None, `data.directed` or the format decides.
        given: What the user gave as the source.

    Attributes:
        lock: To be held during a question, since the searches reuse their memory.
        model: The run and the index's folder that questions use unless they name a model.
        indexes: The models' indexes that have been opened, by such a pair.
        layouts: Those of the latest queries' tables.
    """

    def __init__(self, source: Source, directed: bool | None, given: Any = None) -> None:
        self.source, self.lock = source, threading.RLock()
        self.model: tuple[Any, Any] = None, None
        self.indexes: dict[tuple, Any] = {}
        self.layouts: dict[tuple, Any] = {}
        self._store = store = Store(source.path) if source.path and is_store(source.path) else None
        self.keys = store.manifest.settings if store else source.settings
        if directed is None and self.keys.get("data.directed", "auto") != "auto":
            directed = self.keys["data.directed"]
        self._directed, self._given = directed, None if is_path(given) else given
        # Queries are read alike, or their labels would differ.
        self._reading = Reading(store.manifest.reader_version) if store else AFRESH
        self._questions: dict[Hashable, list[Question]] = {}
        self._text: pa.Array | None = None
        self._files, self.notes = _Files(source), TargetNotes()

    def __repr__(self) -> str:
        return f"<open target {self.source.data.path}: {self.graph.num_nodes:,} nodes>"

    @cached_property
    def graph(self) -> LabelledGraph:
        if self._store:
            return LabelledGraph.stored(self._store, self._directed)
        self._files.note()
        graph = self.source.read()
        self.notes.add(graph.notes)
        self._text = graph.text
        return LabelledGraph.of(graph, self._directed)

    @cached_property
    def searches(self) -> Searches:
        return Searches(self.graph)

    @cached_property
    def nodes(self) -> TargetNodes:
        store, text = self._store, self._text if self.graph else None

        def texts() -> pa.Array | None:
            stored = store.text() if store else None
            return stored.take(store.source_rows().argsort()) if store and stored else text

        return self._nodes(self.graph, texts)

    def _nodes(self, graph: LabelledGraph, text: Callable[[], pa.Array | None]) -> TargetNodes:
        return TargetNodes(graph, NodeColumns(self.source, self._given), text, self._files.check)

    def prepare(self) -> None:
        """Do now what a first pinned question would otherwise wait for."""
        compile_for(1)
        self.searches.searcher.filter.reserve(NARROW)
        needed = [self._fit, self.searches.probe, self.nodes.by_id]
        if members := self.searches.members:
            needed += [members.positions, self.nodes.by_graph]

    @cached_property
    def _fit(self) -> Fitter:
        return Fitter(self.graph, self._directed is not None)

    def check_unchanged(self) -> None:
        self._files.check()

    def queries(
        self,
        given: Sequence[Any],
        at: Mapping[str, Sequence[Any]] = {},
        graphs: Sequence[Any] = (),
        walk: bool = True,
        columns: Sequence[str] = (),
    ) -> list[Query]:
        """Read the queries, and log the notes on them.

        They come before the target, so that a bad one is refused without the wait for that.

        Args:
            at: The ids to which each of these query nodes is pinned.
            graphs: The member graphs to search, or none for all.
            walk: As for `restricted`.
            columns: Those that the answers are to give.
        """
        entries = [(name, it, content_of(it)) for name, it in numbered(given)]
        known = [self._questions.get((name, key)) for name, _, key in entries]
        read = [
            None if found else read_queries(it, name, self.keys, self._reading)
            for (name, it, _), found in zip(entries, known, strict=True)
        ]
        questions: list[Question] = []
        for (name, _, key), found, new in zip(entries, known, read, strict=True):
            questions += (own := found or [Question.of(it, self._fit, self) for it in new or ()])
            if key and new:
                if len(self._questions) == REMEMBERED:
                    self._questions.clear()
                self._questions[name, key] = own
        self.notes.release(chain(columns, *(it.tested_columns() for it in questions)))
        pins = pins_by_name(at, questions, self.nodes) if at else {}
        within = self.nodes.in_graphs(graphs) if graphs else None
        loaded, noted = [], defaultdict(list)
        for position, question in enumerate(questions):
            graph, notes = question.asked(pins, within, self, walk)
            loaded.append(Query(position, question.name, graph))
            for note in notes:
                noted[note].append(question.name)
        for note, names in noted.items():  # a benchmark's hundreds of queries get one line
            more = f" and {len(names) - NAMES_SHOWN:,} more" if names[NAMES_SHOWN:] else ""
            log.warning("Query %s%s: %s", ", ".join(names[:NAMES_SHOWN]), more, note)
        return loaded


def load(
    source: Source, queries: Sequence[Any], directed: bool | None
) -> tuple[LabelledGraph, list[Query]]:
    """Read a target and its queries."""
    target = OpenTarget(source, directed)
    loaded = target.queries(queries)
    return target.graph, loaded
