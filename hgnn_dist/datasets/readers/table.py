"""A table of Arrow columns that can say which line or row of its file a cell came from."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import ColumnUse

NUMERAL = r"^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$"  # with a decimal point or comma
DUPLICATE = "is a duplicate. List each once"
LISTS = (pa.ListType, pa.LargeListType, pa.FixedSizeListType)


@dataclass(frozen=True)
class Table:
    """Columns of R cells each, from a whole file or from one chunk of it.

    Attributes:
        path: The file, or the name that messages use for an object in memory.
        columns: Role, such as "src" or "label" -> [R] cells.
        lines: [R] the line on which each row starts. None unless the file is text.
        notes: What was assumed or ignored while reading, one sentence each.
        start: The number of rows in earlier chunks of the file.
        rows: [R] the original row of each cell, if the cells are the flattened items of lists.
        ids: Node ids by which to name rows, for objects that have no row numbers.
        header: The name and role of each of the file's columns. An ignored one has the role "".
        chosen: The roles whose columns the user named.
        directed: Whether the layout of a table of edges says that their direction matters.
        declared_nodes: The number of nodes, if a line of counts above the edges gives it.
        separator: The character between the cells of a delimited file that has named columns.
        parts: (first row, file) for each of the files that the rows come from, if several.
    """

    path: Path
    columns: dict[str, pa.Array]
    lines: np.ndarray | None = None
    notes: tuple[str, ...] = ()
    start: int = 0
    rows: np.ndarray | None = None
    ids: pa.Array | None = None
    header: tuple[tuple[str, str], ...] = ()
    chosen: frozenset[str] = frozenset()
    directed: bool = False
    declared_nodes: int = 0
    parts: tuple[tuple[int, Path], ...] = ()
    separator: str = ""

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def name(self, role: str) -> str:
        """Return the file's own name for a column."""
        return next((name for name, its_role in self.header if its_role == role), role)

    def noting(self, *notes: str) -> "Table":
        return replace(self, notes=(*self.notes, *notes))

    def recast(self, role: str, new: str) -> "Table":
        """Give a column another role, or with "" drop it."""
        columns = {new if it == role else it: cells for it, cells in self.columns.items()}
        columns.pop("", None)
        header = tuple((name, new if it == role else it) for name, it in self.header)
        return replace(self, columns=columns, header=header)

    def take(self, rows: np.ndarray) -> "Table":
        """Keep the rows at some positions. Messages still name their places in the file."""
        columns = {role: cells.take(rows) for role, cells in self.columns.items()}
        return replace(self, columns=columns, rows=rows if self.rows is None else self.rows[rows])

    def uses(self) -> tuple[ColumnUse, ...]:
        """Say what each of the file's columns was read as."""
        return tuple(
            ColumnUse(self.path.name, name, role.partition(" ")[0] or "ignored")
            for name, role in self.header
        )

    def where(self, row: int) -> str:
        """Return the row's location for a message, such as "nodes.csv, line 7"."""
        row = row if self.rows is None else self.rows[row]
        if self.ids is not None:
            return f"{self.path}, node {quote(self.ids[row].as_py())}"
        first, path = max((it for it in self.parts if it[0] <= row), default=(0, self.path))
        if self.lines is not None:
            return f"{path}, line {self.lines[row]}"
        return f"{path}, row {self.start + row - first + 1}"

    def place(self, row: int) -> str:
        """Return the same without the file's folder, for a note."""
        return self.where(row).removeprefix(f"{self.path.parent}/")

    def refuse(self, bad: np.ndarray | pa.Array, column: str, fault: str) -> None:
        """Raise an InputError that quotes the first cell for which the [R] mask `bad` is true."""
        if (row := first_true(bad)) is not None:
            value = self.columns[column][row].as_py()
            shown = "" if value in (None, "") else f" {quote(value)}"
            name = self.name(column) if column in ("src", "dst") else column
            raise InputError(f"{self.where(row)}: {name}{shown} {fault}.")

    def refuse_repeats(self, column: str, values: pa.Array) -> None:
        """Raise for the first row whose value in the [R] `values` has already appeared."""
        repeated = values.dictionary_encode().indices.to_numpy() != np.arange(len(values))
        self.refuse(repeated, column, DUPLICATE)

    def look_up(self, column: str, values: pa.Array, keys: pa.Array, fault: str) -> np.ndarray:
        """Return the position in `keys` of each of a column's [R] `values`. Refuse any absent."""
        positions = pc.index_in(values, keys)
        self.refuse(positions.is_null(), column, fault)
        return positions.to_numpy()


def concat_chunks(chunks: Iterable[Table]) -> Table:
    """Concatenate the chunks of one file into a single table."""
    head, *rest = tables = list(chunks)
    if not rest:
        return head
    columns = {}
    for name in head.columns:
        parts = [pa.table({name: table.columns[name]}) for table in tables]
        try:  # one part may have narrower integers than another, or nothing but nulls
            merged = pa.concat_tables(parts, promote_options="permissive")
            columns[name] = merged[name].combine_chunks()
        except pa.ArrowException:
            raise InputError(f"{head.path}: its parts differ in the type of {name}.") from None
    lines = [
        it.lines[slice(None) if it.rows is None else it.rows]
        for it in tables
        if it.lines is not None
    ]
    notes = tuple(dict.fromkeys(note for table in tables for note in table.notes))
    return replace(
        head,
        columns=columns,
        lines=np.concatenate(lines) if lines else None,
        notes=notes,
        rows=None,
    )


def first_true(mask: np.ndarray | pa.Array) -> int | None:
    """Return the position of the first true value, or None."""
    if isinstance(mask, pa.Array):
        mask = mask.fill_null(False).to_numpy(zero_copy_only=False)
    return int(mask.argmax()) if mask.any() else None


def matches(strings: pa.Array, pattern: str) -> np.ndarray:
    """Return a boolean mask of the strings in which the RE2 pattern occurs. Nulls are false."""
    found = pc.match_substring_regex(strings, pattern)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def natural_sort_key(name: str) -> str:
    """Return a key that sorts "part2" before "part10"."""
    return re.sub(r"\d+", lambda number: number[0].zfill(40), name)


def quote(value: object) -> str:
    """Return the value's repr for a message, cut to 60 characters."""
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."


def decode_column(column: pa.Array) -> pa.Array:
    """Undo extension types and dictionary encoding. Use 64-bit offsets, so chunks can be joined."""
    if isinstance(column, pa.ExtensionArray) and isinstance(column.storage.type, LISTS):
        column = column.storage  # a tensor
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column):
        return column.cast(pa.large_string())
    if pa.types.is_list(column.type):
        return column.cast(pa.large_list(column.type.value_type))
    return column
