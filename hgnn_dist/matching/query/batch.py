"""Answering a list of queries, in one process or shared among workers."""

import signal
import threading
from collections.abc import Callable, Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.errors import InputError
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.query.inputs import Query
from hgnn_dist.matching.query.match_file import MatchFile, Part
from hgnn_dist.matching.query.matcher import Answer, Matcher, Options, compile_for_query
from hgnn_dist.runs.folder import RunFolder

if TYPE_CHECKING:
    from hgnn_dist.distributed.group import Group
    from hgnn_dist.matching.query.index import Index


class Result(NamedTuple):
    """A query's position in the list, its answer, and where its mappings are if they are kept."""

    position: int
    answer: Answer
    parts: Sequence[Part]


Report = Callable[[Result], None]


class IndexLocation(NamedTuple):
    """Where a model and its index are. It is small enough to send to every worker."""

    run: RunFolder
    index_folder: Path
    identity: dict[str, Any]  # what the index must have been built from

    def open(self) -> "Index":
        from hgnn_dist.matching.query.index import Index, open_index
        from hgnn_dist.matching.query.model import MatchingModel

        model, embeddings = MatchingModel(self.run), open_index(self.index_folder, self.identity)
        if model.fingerprint != self.identity["model"]:
            raise InputError(f"the model in {self.run} changed meanwhile. Is it still training?")
        return Index(model, embeddings, float(model.model.threshold))


class QueryBatch(NamedTuple):
    """The queries of one call to `match`, with all that a worker needs to answer them."""

    queries: Sequence[Query]
    options: Options
    model: IndexLocation | None
    schema: pa.Schema | None  # of the files of mappings, or None to write none
    scratch: Path  # the folder for those files

    def work(self, store: Path, directed: bool, group: "Group", report: Report) -> None:
        """Load the target from its store, and answer this worker's share of the queries."""
        from hgnn_dist.store.store import Store

        target = LabelledGraph.stored(Store(store), directed)
        matcher = Matcher(target, self.options, self.model.open() if self.model else None)
        for query in self.queries[group.rank :: group.size]:
            path = self.scratch / f"{query.position}.parquet"
            with closing(MatchFile(path, self.schema)) if self.schema else nullcontext() as file:
                write = partial(file.add, target, query) if file else None
                answer = matcher.answer(query.name, query.graph, write)
            report(Result(query.position, answer, [Part(path, answer["count"])] if file else []))


def answer_all(
    matcher: Matcher,
    queries: Sequence[Query],
    write: Callable[[Query, np.ndarray], None] | None,
    report: Report,
) -> None:
    """Answer every query in this process, and call `report` after each.

    Raises:
        KeyboardInterrupt: On Ctrl-C, after reporting what the current query has found.
    """
    for query in queries:  # now, while Ctrl-C still raises at once
        matcher.compile_for(query.graph)
    with closing(_Interrupts(matcher)):
        for query in queries:
            answer = matcher.answer(query.name, query.graph, write and partial(write, query))
            report(Result(query.position, answer, ()))
            if matcher.stopping:
                raise KeyboardInterrupt


def compile_all(queries: Sequence[Query], options: Options) -> None:
    """Compile what the queries need. `Matcher.answer` would too, but could not be stopped."""
    for query in queries:
        compile_for_query(query.graph, options)


def check_connected(queries: Sequence[Query]) -> None:
    """Refuse the queries that a model cannot place."""
    for query in queries:
        if query.graph.components().any():
            raise InputError(
                f"query {query.name} is disconnected, but a model ranks the places around one "
                "anchor. Leave --model out, or give each part as its own query."
            )


def check_members(target: LabelledGraph, options: Options) -> None:
    """Refuse to search each member graph of a target that has none."""
    if options.by_graph and target.graphs is None:
        raise InputError("--by-graph needs a collection, but the target names no graphs.")
    if options.once_per_graph and target.graphs is None:
        raise InputError(
            "--once-per-graph needs a collection, but the target names no graphs. "
            "To decide whether a query occurs, use --limit 1."
        )


class _Interrupts:
    """Makes Ctrl-C set `matcher.stopping`, from the first search that may take long until `close`.

    Changing the handler costs as much as a whole pinned search. Only the main thread may do it.
    """

    def __init__(self, matcher: Matcher) -> None:
        self._matcher, self._previous, matcher.before_long = matcher, list[Any](), self._catch

    def _catch(self) -> None:
        if not self._previous and threading.current_thread() is threading.main_thread():
            self._previous.append(signal.signal(signal.SIGINT, self._stop))

    def _stop(self, *_: Any) -> None:
        self._matcher.stopping = True

    def close(self) -> None:
        self._matcher.before_long = None
        for handler in self._previous:
            signal.signal(signal.SIGINT, handler)
