"""Named columns that remember where each row came from, for error messages."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hgnn_dist.errors import InputError
from hgnn_dist.graph.readers.files import reading
from hgnn_dist.graph.spool import rows_per_chunk

NUMERAL = r"^[-+]?[.,]?\d[\d.,]*([eE][-+]?\d+)?$"  # with a decimal point or comma


@dataclass(frozen=True)
class Table:
    path: Path
    columns: dict[str, pa.Array]
    lines: np.ndarray | None = None  # the line on which each row starts; None unless text
    notes: tuple[str, ...] = ()
    start: int = 0  # how many rows of the file come before these

    def __len__(self) -> int:
        return len(next(iter(self.columns.values())))

    def where(self, row: int) -> str:
        place = f"row {self.start + row + 1}" if self.lines is None else f"line {self.lines[row]}"
        return f"{self.path}, {place}"

    def refuse(self, bad: np.ndarray | pa.Array, column: str, fault: str) -> None:
        """Raise for the first row that `bad` marks, quoting its cell."""
        if (row := first(bad)) is not None:
            value = self.columns[column][row].as_py()
            shown = "" if value in (None, "") else f" {quote(value)}"
            raise InputError(f"{self.where(row)}: {column}{shown} {fault}.")


def joined(chunks: Iterable[Table]) -> Table:
    head, *_ = tables = list(chunks)
    columns = {name: pa.concat_arrays([t.columns[name] for t in tables]) for name in head.columns}
    lines = [table.lines for table in tables if table.lines is not None]
    return replace(head, columns=columns, lines=np.concatenate(lines) if lines else None)


def first(mask: np.ndarray | pa.Array) -> int | None:
    """Return the position of the first true value."""
    if isinstance(mask, pa.Array):
        mask = mask.fill_null(False).to_numpy(zero_copy_only=False)
    return int(mask.argmax()) if mask.any() else None


def matches(strings: pa.Array, pattern: str) -> np.ndarray:
    found = pc.match_substring_regex(strings, pattern)
    return found.fill_null(False).to_numpy(zero_copy_only=False)


def is_text(values: pa.Array) -> bool:
    return values.type in (pa.string(), pa.large_string(), pa.string_view())


def quote(value: object) -> str:
    shown = repr(value)
    return shown if len(shown) <= 60 else f"{shown[:57]}..."


def select_columns(
    path: Path, header: Sequence[str], required: Sequence[str], optional: Sequence[str]
) -> tuple[dict[str, int], tuple[str, ...]]:
    """Return the position of each wanted column, and a note on the others."""
    names = [name.strip().lower() for name in header]
    for name in (*required, *optional):
        if names.count(name) > 1:
            raise InputError(f"{path}: has two columns named {name!r}. Keep one of them.")
        if name in required and name not in names:
            raise InputError(
                f"{path}: has no column {name!r}; its columns are {quote(list(header))}. "
                f"Expected {' and '.join(required)}."
            )
    wanted = {name: names.index(name) for name in (*required, *optional) if name in names}
    others = [
        name.strip() or "(unnamed)" for at, name in enumerate(header) if names[at] not in wanted
    ]
    listed = ", ".join(others[:8]) + (f" and {len(others) - 8} more" if len(others) > 8 else "")
    return wanted, (f"Columns of {path.name} ignored: {listed}.",) if others else ()


def read_parquet(
    path: Path, required: Sequence[str], optional: Sequence[str] = ()
) -> Iterator[Table]:
    import pyarrow.parquet as pq  # a slow import that text files do not need

    with (
        reading(path, "Parquet"),
        # Without a buffer, Arrow would load each column of a row group whole.
        pq.ParquetFile(
            path, page_checksum_verification=True, buffer_size=1 << 16, pre_buffer=False
        ) as file,
    ):
        header, meta, start = file.schema_arrow.names, file.metadata, 0
        wanted, notes = select_columns(path, header, required, optional)
        batches = [pa.RecordBatch.from_pylist([], file.schema_arrow)]
        if meta.num_rows:
            groups = [meta.row_group(at) for at in range(meta.num_row_groups)]
            values = sum(g.column(at).num_values for g in groups for at in range(g.num_columns))
            size = max(values, sum(group.total_byte_size for group in groups) // 8)
            names = [header[at] for at in wanted.values()]
            step = rows_per_chunk(size // meta.num_rows)
            batches = file.iter_batches(step, columns=names, use_threads=False)
        for batch in batches:
            batch.validate(full=True)
            columns = {name: _plain(batch[header[at]]) for name, at in wanted.items()}
            yield Table(path, columns, notes=notes, start=start)
            start += len(batch)


def _plain(column: pa.Array) -> pa.Array:
    """Undo dictionary encoding, and widen offsets so that the chunks fit in one array."""
    if pa.types.is_dictionary(column.type):
        column = column.cast(column.type.value_type)
    if is_text(column):
        return column.cast(pa.large_string())
    if pa.types.is_list(column.type):
        return column.cast(pa.large_list(column.type.value_type))
    return column
