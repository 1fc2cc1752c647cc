"""Answering a list of queries, in one process or shared among workers."""

import signal
import threading
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, contextmanager, nullcontext
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import TYPE_CHECKING, Any, NamedTuple

import pyarrow as pa

from hgnn_dist.errors import InputError
from hgnn_dist.matching.exact.labelled import LabelledGraph
from hgnn_dist.matching.query.inputs import Query
from hgnn_dist.matching.query.match_file import MatchFile, Part, join_files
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

    def answer(self, target: LabelledGraph, report: Report) -> None:
        """Answer every query in this process, and call `report` after each.

        The mappings go to one file, so that there is nothing to join after Ctrl-C.

        Raises:
            KeyboardInterrupt: On Ctrl-C, after reporting what the current query has found.
        """
        matcher = self._matcher(target)
        compile_all(self.queries, self.options)  # now, while Ctrl-C still raises at once
        with _stop_on_interrupt(matcher), closing(self._results(matcher, self.queries)) as results:
            for result in results:
                report(result)

    def work(self, store: Path, directed: bool, group: "Group", report: Report) -> None:
        """Load the target from its store, and answer this worker's share of the queries."""
        from hgnn_dist.store.store import Store

        matcher = self._matcher(LabelledGraph.stored(Store(store), directed))
        for query in self.queries[group.rank :: group.size]:
            (result,) = self._results(matcher, [query])  # its file is closed before it is reported
            report(result)

    def _matcher(self, target: LabelledGraph) -> Matcher:
        return Matcher(target, self.options, self.model.open() if self.model else None)

    def _results(self, matcher: Matcher, queries: Sequence[Query]) -> Generator[Result, None, None]:
        path = self.scratch / f"{queries[0].position}.parquet"
        with closing(MatchFile(path, self.schema)) if self.schema else nullcontext() as file:
            for query in queries:
                write = partial(file.add, matcher.target, query) if file else None
                answer = matcher.answer(query.name, query.graph, write)
                yield Result(query.position, answer, [Part(path, answer["count"])])
                if matcher.stopping:
                    raise KeyboardInterrupt


class InOrder:
    """A `Report` that passes answers to a callback in query order, however they arrive.

    Attributes:
        answers: The answers passed on so far.
        parts: Where their mappings are.
    """

    def __init__(self, callback: Callable[[Answer], None] | None) -> None:
        self.answers, self.parts = list[Answer](), list[Part]()
        self._callback, self._pending = callback, dict[int, Result]()

    def __call__(self, result: Result) -> None:
        self._pending[result.position] = result
        while len(self.answers) in self._pending:
            _, answer, parts = self._pending.pop(len(self.answers))
            self.answers.append(answer)
            self.parts += parts
            if self._callback:
                self._callback(answer)


@contextmanager
def collecting(
    callback: Callable[[Answer], None] | None, file: Path | None, schema: pa.Schema | None
) -> Iterator[tuple[InOrder, Path]]:
    """Yield a receiver of results and a folder for their parts, which end up joined as `file`."""
    in_order = InOrder(callback)
    with TemporaryDirectory(prefix=".match-", dir=file.parent if file else None) as scratch:
        try:
            yield in_order, Path(scratch)
        finally:  # after Ctrl-C or a failure too, the file holds the mappings of the answers given
            if file and in_order.answers:
                join_files(in_order.parts, schema, Path(scratch), file)


def compile_all(queries: Sequence[Query], options: Options) -> None:
    """Compile what the queries need. `Matcher.answer` would too, but could not be stopped."""
    for query in queries:
        compile_for_query(query.graph, options)


def check_members(target: LabelledGraph, options: Options) -> None:
    """Refuse to search each member graph of a target that has none."""
    if options.once_per_graph and target.graphs is None:
        raise InputError(
            "--once-per-graph needs a collection, but the target names no graphs. "
            "To decide whether a query occurs, use --limit 1."
        )


@contextmanager
def _stop_on_interrupt(matcher: Matcher) -> Iterator[None]:
    """Make Ctrl-C set `matcher.stopping`. Only the main thread may handle signals."""
    if threading.current_thread() is not threading.main_thread():
        yield
        return
    previous = signal.signal(signal.SIGINT, lambda *_: setattr(matcher, "stopping", True))
    try:
        yield
    finally:
        signal.signal(signal.SIGINT, previous)
