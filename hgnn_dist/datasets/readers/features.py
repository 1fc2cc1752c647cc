"""Separate the feature columns of a table of nodes from its other columns, a chunk at a time."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.config.schema import ColumnsConfig
from hgnn_dist.datasets.readers.computed import Computed
from hgnn_dist.datasets.readers.feature_cells import (
    STRAY,
    finite_features,
    read_lists,
    read_numbers,
    read_words,
)
from hgnn_dist.datasets.readers.feature_kinds import (
    NUMBER,
    NUMERIC,
    holds_dates,
    holds_lists,
    holds_numbers,
    kind_of_words,
)
from hgnn_dist.datasets.readers.feature_roles import ASKED_TEXT, column_name, is_feature
from hgnn_dist.datasets.readers.numbers import is_missing
from hgnn_dist.datasets.readers.table import Table, concat_chunks, is_text, matches
from hgnn_dist.graph.graph import NODE_TEXT, FeatureColumn, FeatureTable
from hgnn_dist.graph.spool import Spool, collect

__all__ = ["LARGEST", "NUMBER", "FeatureReader", "finite_features", "split_off_features"]

LARGEST = float(np.finfo(np.float32).max)


def split_off_features(
    chunks: Iterable[Table], columns: ColumnsConfig
) -> tuple[Table, dict[str, Any]]:
    """Separate the features from the other columns, one chunk at a time.

    Returns:
        The other columns as one table, and the fields of `Graph` that the features fill.
    """
    others: list[Table] = []
    reader = FeatureReader(columns.decimal_comma)

    def matrices() -> Iterator[np.ndarray]:
        for chunk in map(without_false_text, chunks):
            rest = {role: cells for role, cells in chunk.columns.items() if not is_feature(role)}
            others.append(replace(chunk, columns=rest))
            if len(rest) < len(chunk.columns) and len(chunk):
                yield reader.read(chunk)

    packed = collect(matrices())
    nodes = concat_chunks(others)
    if packed is None:
        return nodes, {"features": None}
    return with_features(nodes, *reader.finish(packed, replace(nodes, columns={})))


def with_features(
    nodes: Table, table: FeatureTable, text: pa.Array | None
) -> tuple[Table, dict[str, Any]]:
    """Return what `split_off_features` does, given what `FeatureReader.finish` has returned."""
    kinds = {column.name: column.kind for column in table.columns}
    header = tuple(
        (name, kinds.get(column_name(role), role) if is_feature(role) else role)
        for name, role in nodes.header
    )
    as_given = set(kinds.values()) <= {"list"} and len(kinds) <= 1
    fields = {"features": _as_given(table), "feature_table": None if as_given else table}
    return replace(nodes, header=header), fields | ({} if text is None else {"text": text})


def without_false_text(chunk: Table) -> Table:
    """Ignore a column that is text only by its name, and holds something else, such as tokens."""
    for role, cells in chunk.columns.items():
        guessed = role.startswith("text ") and not role.startswith(ASKED_TEXT)
        if guessed and (pa.types.is_nested(cells.type) or pa.types.is_binary(cells.type)):
            note = f"Column {chunk.name(role)} of {chunk.path.name} ignored: it holds {cells.type}."
            chunk = chunk.recast(role, "").noting(note)
    return chunk


class FeatureReader:
    """Reads the chunks of one table. Words stay in memory, and all numbers go to one matrix.

    A row of that float32 matrix starts with the bytes of a float64 for each column that may hold
    single numbers, since float32 would lose a small spread around a large offset. Lists follow.
    """

    def __init__(self, comma: bool) -> None:
        self.roles: list[str] = []
        self.widths: dict[str, int | None] = {}  # of the columns of lists
        self.singles: list[str] = []
        self.undecided: list[str] = []  # those singles that have had only gaps so far
        self.words: dict[str, list[pa.Array]] = {}
        self.rows, self.clean, self.comma = 0, True, comma

    def read(self, chunk: Table) -> np.ndarray:
        if not self.roles:
            self._start(chunk)
        for role in self.undecided[:]:
            cells = chunk.columns[role]
            if (numeric := holds_numbers(cells)) is not None:
                self.undecided.remove(role)
                if not numeric and (is_text(cells) or holds_dates(cells)):
                    self.words[role] = [pa.nulls(self.rows, pa.large_string())]
        for role, parts in self.words.items():
            parts.append(read_words(chunk, role))
        self.rows += len(chunk)

        numbers = np.zeros((len(chunk), len(self.singles)))
        used = [i for i, role in enumerate(self.singles) if role not in self.words]
        roles = [self.singles[i] for i in used]
        numbers[:, used], self.comma = read_numbers(chunk, roles, self.comma)
        self.clean &= bool((np.abs(numbers) <= LARGEST).all())
        lists = [read_lists(chunk, role, width) for role, width in self.widths.items()]
        self.widths = {role: it.shape[1] for role, it in zip(self.widths, lists, strict=True)}
        return np.hstack([numbers.view(np.float32), *lists])

    def _start(self, chunk: Table) -> None:
        self.roles = list(filter(is_feature, chunk.columns))
        for role in self.roles:
            if not role.startswith("feature"):
                self.words[role] = []
            elif holds_lists(role, chunk.columns[role]):
                self.widths[role] = None
            else:
                self.singles.append(role)
        self.undecided = self.singles[:]

    def finish(
        self, packed: np.ndarray | Spool, nodes: Table, as_written: bool = False
    ) -> tuple[FeatureTable, pa.Array | None]:
        """Return the columns, each with its kind, and the nodes' [N] text, if any.

        With `as_written` all words are categories, for an encoding that knows their kinds.
        """
        columns, texts, start = [], [], 0
        slots = {role: slice(i, i + 1) for i, role in enumerate(self.singles)}
        for role in self.roles:
            name = column_name(role)
            if width := self.widths.get(role):
                columns.append(FeatureColumn(name, "list", slice(start, start := start + width)))
            elif role not in self.words:
                columns.append(FeatureColumn(name, "number", slots[role]))
            elif role.startswith("text"):
                texts.append(pa.concat_arrays(self.words[role]))
            else:
                cells, forced = pa.concat_arrays(self.words[role]), as_written or role not in slots
                if not forced and holds_numbers(cells):  # though its first chunk did not
                    stray = ~matches(cells, NUMERIC) & ~is_missing(cells)
                    replace(nodes, columns={role: cells}).refuse(stray, role, STRAY)
                kind = "category" if forced else kind_of_words(cells)
                columns.append(FeatureColumn(name, kind, cells=cells, forced=forced))
        text = _join(texts) if texts else None
        if any(role.startswith(ASKED_TEXT) for role in self.roles):
            columns.append(FeatureColumn(NODE_TEXT, "text"))

        cut = 2 * len(slots)
        numbers = Computed(
            (self.rows, len(slots)),
            lambda rows: np.ascontiguousarray(packed[rows][:, :cut]).view(np.float64),
        )
        lists = Computed((self.rows, start), lambda rows: packed[rows][:, cut:]) if cut else packed
        table = FeatureTable(tuple(columns), numbers, lists, self.clean, nodes.where, self.comma)
        return table, text


def _join(texts: list[pa.Array]) -> pa.Array:
    """Join each row's cells as in "name: description", without blanks. Null where all are blank."""
    colon, cells = pa.scalar(": ", pa.large_string()), map(pc.utf8_trim_whitespace, texts)
    joined, *rest = (pc.if_else(pc.equal(it, ""), None, it) for it in cells)
    for it in rest:
        joined = pc.coalesce(pc.binary_join_element_wise(joined, it, colon), joined, it)
    return joined


def _as_given(table: FeatureTable) -> np.ndarray | Spool | None:
    """Return the columns of numbers and of lists as one float32 matrix, with 0 in any gap."""
    kept = [column for column in table.columns if column.span]
    if all(column.kind == "list" for column in kept):
        lists = table.lists
        return (lists.settled() if isinstance(lists, Computed) else lists) if kept else None
    shift = {"number": 0, "list": table.numbers.shape[1]}
    order = np.concatenate([np.r_[column.span] + shift[column.kind] for column in kept])

    def rows(which: slice) -> np.ndarray:
        numbers = table.numbers[which]
        if not table.clean:
            numbers = np.nan_to_num(numbers).clip(-LARGEST, LARGEST)
        lists = [table.lists[which]] if table.lists.shape[1] else []
        return np.hstack([numbers.astype(np.float32), *lists]).take(order, axis=1)

    return Computed((len(table.numbers), len(order)), rows).settled()
