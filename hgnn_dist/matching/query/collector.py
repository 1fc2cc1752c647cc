"""The driver's side of a search: answers in query order, and mappings in the forms wanted."""

from collections.abc import Callable, Sequence
from pathlib import Path
from shutil import rmtree
from tempfile import mkdtemp
from typing import Any, NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.io.paths import cache_folder
from hgnn_dist.matching.exact.node_types import NodeName, names_in
from hgnn_dist.matching.exact.pattern import REMEMBERED
from hgnn_dist.matching.query.batch import Result
from hgnn_dist.matching.query.inputs import OpenTarget, Query
from hgnn_dist.matching.query.match_file import (
    NUMBERS,
    MatchFile,
    Part,
    join_files,
    read_numbers,
    schema_for,
)
from hgnn_dist.matching.query.matcher import Answer
from hgnn_dist.matching.query.tables import FlatRows, TextFile

SEPARATORS = {".csv": ",", ".tsv": "\t"}


class Wanted(NamedTuple):
    """The options of `match` that say what becomes of the answers."""

    file: Path | None = None
    table: bool = False
    columns: tuple[str, ...] = ()
    on_answer: Callable[[Answer], None] | None = None


class Collector:
    """Receives results in any order. As a context, it makes the file when it ends.

    After Ctrl-C or a failure too, the file holds the mappings of the answers given.

    Attributes:
        answers: Those passed on so far.
        listing: Whether mappings are wanted.
    """

    def __init__(self, target: OpenTarget, queries: Sequence[Query], wanted: Wanted) -> None:
        self._target, self._queries, self._wanted = target, queries, wanted
        self.answers: list[Answer] = []
        self.listing = bool(wanted.file or wanted.table)
        self._pending: dict[int, Result] = {}
        self._parts: list[Part] = []
        self._scratch: Path | None = None
        self._text: TextFile | None = None
        self._parquet: MatchFile | None = None
        self._chunks: list[np.ndarray] = []
        self._columns = {it: target.nodes.column(it) for it in wanted.columns}
        self._separator = SEPARATORS.get(wanted.file.suffix.lower()) if wanted.file else None
        flat = queries if self._separator or wanted.table else ()
        self._layouts = [self._layout(it) for it in flat]
        self._schema, self._numbered = None, False
        if wanted.file and not self._separator:
            self._schema = schema_for(target.graph, [it.graph for it in queries], self._columns)

    def _layout(self, query: Query) -> FlatRows:
        graph, known, columns = query.graph, self._target.layouts, self._wanted.columns
        key = graph.allowed.query if graph.allowed else graph, query.name, columns
        if key not in known:
            if len(known) == REMEMBERED:
                known.clear()
            known[key] = FlatRows(self._target.nodes, query, columns)
        return known[key]

    def __enter__(self) -> "Collector":
        return self

    @property
    def scratch(self) -> Path:
        """A folder for the parts, on the file system of the file."""
        if not self._scratch:
            file = self._wanted.file
            parent = file.parent if file else cache_folder("scratch")  # which workers share
            self._scratch = Path(mkdtemp(prefix=".match-", dir=parent))
        return self._scratch

    def for_workers(self) -> tuple[pa.Schema | None, Path]:
        """Return the schema and the folder of workers' files.

        Workers have no columns of the source, so for anything but plain Parquet they write the
        nodes' numbers, which are converted here.
        """
        if not self.listing:
            return None, Path()
        self._numbered = bool(self._layouts or self._columns)
        if self._numbered:
            self.open()
        return NUMBERS if self._numbered else self._schema, self.scratch

    def open(self) -> None:
        """Start the file that `add` writes to."""
        if self._separator:
            self._text = TextFile(self.scratch / "rows", self._layouts, self._separator)
        elif self._schema:
            self._parquet = MatchFile(self.scratch / "rows", self._schema, self._columns)

    def add(self, query: Query, mappings: np.ndarray) -> None:
        """Take [mappings, query nodes] target nodes of the query that is answered next."""
        if self._text:
            self._text.add(self._layouts[query.position].table(mappings))
        elif self._parquet:
            target = self._target.nodes.graph if self._numbered else self._target.graph
            self._parquet.add(target, query, mappings)
        if self._wanted.table:
            self._chunks.append(mappings.copy())

    def __call__(self, result: Result) -> None:
        self._pending[result.position] = result
        while len(self.answers) in self._pending:
            position, answer, parts = self._pending.pop(len(self.answers))
            self._take(self._queries[position], answer, parts)
            self.answers.append(answer)
            if self._wanted.on_answer:
                self._wanted.on_answer(answer)

    def _take(self, query: Query, answer: Answer, parts: Sequence[Part]) -> None:
        width = query.graph.num_nodes
        for part in parts if self._numbered else ():
            for mappings in read_numbers(part, width):
                self.add(query, mappings)
        if self._text:
            self._text.keep()
        self._parts += [Part(self.scratch / "rows", answer["count"])] if self._parquet else parts
        if self._columns:
            self._carry(answer)
        if self._wanted.table:
            chunks, self._chunks = self._chunks or [np.empty((0, width), np.int32)], []
            tables = list(map(self._layouts[query.position].table, chunks))
            answer["table"] = pa.concat_tables(tables) if tables[1:] else tables[0]

    def _carry(self, answer: Answer) -> None:
        """Add `columns` to each part of an answer that names target nodes."""
        nodes = self._target.nodes

        def cells(names: Sequence[NodeName]) -> dict[str, list]:
            return nodes.cells([*self._columns], [*map(nodes.named, names)])

        for it in filter(None, [answer.get("example"), *answer.get("near", ())]):
            it["columns"] = cells(names_in(it, "target"))
        for it in answer.get("places", ()):
            found = cells([NodeName(it["anchor"], it.get("anchor_type"))])
            it["columns"] = {name: cell for name, (cell,) in found.items()}

    def __exit__(self, *_: Any) -> None:
        try:
            if writer := self._text or self._parquet:
                writer.close()
            if (file := self._wanted.file) and self.answers:
                if self._text:
                    (self.scratch / "rows").rename(file)
                else:
                    join_files(self._parts, self._schema, self.scratch, file)
        finally:
            if self._scratch:
                rmtree(self._scratch, ignore_errors=True)
