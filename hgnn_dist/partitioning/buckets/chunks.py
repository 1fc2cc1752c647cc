"""A table's rows in chunks that fit a task, and what the chunks have found, put together."""

import re
from collections.abc import Iterable, Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.datasets.readers.spellings import merged
from hgnn_dist.datasets.readers.table import (
    LISTS,
    Table,
    concat_chunks,
    first_true,
    is_text,
    matches,
    quote,
)
from hgnn_dist.graph.graph import MISSING
from hgnn_dist.partitioning.buckets.scratch import Files, Rows
from hgnn_dist.partitioning.buckets.tables import NeedsOneProcess

MOST_CLASSES = 100_000  # the driver and the manifest hold them all
# A number with a comma, or a date in digits that does not start with its year.
BY_LOCALE = r"^\PL*\d,\d+(\.\d*)?\s*$|^\s*\d\d?[-/. ]\d\d?[-/. ]\d\d"
# The notes that count a chunk's rows.
COUNTING = "Blank weights|Missing ends|Labels repeated|Cells of"
COUNTED = re.compile(rf"((?:{COUNTING}).*?: )(\d[\d,]*\d|\d)(\.|, .*)", re.S)


class Chunks(NamedTuple):
    """Chunk i has the rows from `bounds[i]` up to `bounds[i + 1]`, in the file of `names[i]`."""

    files: Files
    names: np.ndarray
    bounds: np.ndarray

    @classmethod
    def by_first_row(cls, files: Files, counts: Iterable[int]) -> "Chunks":
        bounds = np.cumsum([0, *counts])
        return cls(files, bounds[:-1], bounds)

    @property
    def total(self) -> int:
        return len(self.names)

    @property
    def rows(self) -> int:
        return int(self.bounds[-1])

    def at(self, i: int) -> slice:
        return slice(*self.bounds[i : i + 2].tolist())

    def read(self, i: int, name: str) -> Rows:
        return self.files.named(name).read(self.names[i])

    def write(self, i: int, name: str, rows: Rows) -> None:
        self.files.named(name).write(self.names[i], rows)

    def cell(self, row: int, name: str, column: str) -> pa.Array:
        """Return one row's cell, as an array."""
        i = int(self.bounds.searchsorted(row, "right")) - 1
        return self.read(i, name)[column].take([row - self.bounds[i]])


def in_chunks(batches: Iterable[Table], rows: int, size: int) -> Iterator[Table]:
    """Join or cut batches into tables of up to `rows` rows and about `size` bytes."""
    held: list[Table] = []
    count = weight = 0
    for batch in batches:
        while len(batch):
            room = rows - count
            held.append(replace(batch, columns={k: it[:room] for k, it in batch.columns.items()}))
            rest = {role: cells[room:] for role, cells in batch.columns.items()}
            batch = replace(batch, columns=rest, start=batch.start + room)
            count += len(held[-1])
            weight += sum(map(_bytes_once_read, held[-1].columns.values()))
            if count == rows or weight >= size:
                chunk, held, count, weight = concat_chunks(held), [], 0, 0
                yield chunk
    if held:
        yield concat_chunks(held)


def _bytes_once_read(cells: pa.Array) -> int:
    """A feature of one bit or byte becomes at least a float32."""
    values = cells.flatten() if isinstance(cells.type, LISTS) else cells
    return int(max(cells.nbytes, 4 * len(values)))


def emptied(table: Table) -> Table:
    """Keep a table's header and types, and none of its memory."""
    return replace(table, columns={k: pa.nulls(0, it.type) for k, it in table.columns.items()})


def joined_notes(notes: Iterable[str]) -> list[str]:
    """Keep the first of the notes that begin alike, with the sum of any counts in them."""
    found: dict[str, str] = {}
    for note in notes:
        start = note.partition(": ")[0]
        old, new = COUNTED.fullmatch(found.get(start, "")), COUNTED.fullmatch(note)
        if old and new:
            total = sum(int(it[2].replace(",", "")) for it in (old, new))
            found[start] = f"{old[1]}{total:,}{old[3]}"
        found.setdefault(start, note)
    return list(found.values())


def check_notation(table: Table, role: str) -> None:
    """Refuse strings such as 1,234 and 01/02/2024, whose meaning the whole column decides."""
    cells = table.columns.get(role)
    if cells is None or not is_text(cells):
        return
    if (row := first_true(matches(cells, BY_LOCALE))) is not None:
        raise NeedsOneProcess(
            f"{table.where(row)}: {table.name(role)} {quote(cells[row].as_py())} can be read only "
            "beside all other rows",
            "Store the column as numbers or timestamps",
        )


def check_classes(table: Table, role: str, count: int) -> None:
    if count > MOST_CLASSES:
        is_label_of_nodes = role == "label" and "id" in dict(table.header).values()
        as_numbers = ", or for numbers to predict set data.columns.numeric_label=true"
        raise NeedsOneProcess(
            f"{table.path}: column {table.name(role)!r} has over {MOST_CLASSES:,} distinct values",
            "Rename it so that it is ignored" + (as_numbers if is_label_of_nodes else ""),
        )


class Classes(NamedTuple):
    """The labels or types that all chunks have.

    Attributes:
        written: Each as it is written, sorted.
        codes: The position of each of those in `names`, and then MISSING.
        names: As in `Graph.classes`.
    """

    written: pa.Array
    codes: np.ndarray
    names: tuple[int | str, ...]

    @classmethod
    def of(cls, found: Iterable[pa.Array], table: Table, role: str) -> "Classes":
        """Join the distinct cells of each chunk. They all become text if any are."""
        written = pa.array([], pa.int64())
        for more in filter(len, found):
            kind = more.type if more.type == written.type else pa.string()
            written = pa.concat_arrays([written.cast(kind), more.cast(kind)]).unique()
            check_classes(table, role, len(written))
        names = tuple((written := written.sort()).to_pylist())
        alike = merged(names) if role == "label" else None
        return cls(written, *(alike or (np.r_[: len(names), MISSING], names)))

    def encode(self, cells: pa.Array) -> np.ndarray:
        """Return the int32 position of each cell in `names`, or MISSING for a null."""
        found = pc.index_in(cells.cast(self.written.type), self.written).fill_null(-1)
        return np.asarray(self.codes.astype(np.int32)[found.to_numpy()])


def names_of(codes: np.ndarray | None, classes: tuple[int | str, ...], count: int) -> pa.Array:
    """Turn one chunk's own codes back into labels."""
    if codes is None:
        return pa.nulls(count, pa.int64())
    return pa.array(classes).take(pa.array(codes, mask=codes == MISSING))
