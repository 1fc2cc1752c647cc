"""Read selected columns of a Parquet file, or of a folder of parts, in chunks of rows."""

from collections.abc import Iterable, Iterator, Sequence
from contextlib import ExitStack
from functools import partial
from pathlib import Path, PurePath
from tempfile import TemporaryFile
from typing import Any
from urllib.parse import unquote

import pyarrow as pa

from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.names import as_integers
from hgnn_dist.datasets.readers.table import Table, decode_column, natural_sort_key
from hgnn_dist.errors import InputError
from hgnn_dist.graph.spool import rows_per_chunk
from hgnn_dist.io.paths import cache_folder

NULL_KEY = "__HIVE_DEFAULT_PARTITION__"
OPEN_COLUMNS = 16  # decoded at once; each keeps a page and a dictionary, about 1 MB, in memory
SMALL_GROUP = 1 << 25  # bytes; all columns of a smaller row group are decoded at once
# Without a buffer, Arrow would load each column of a row group whole.
OPTIONS = {"page_checksum_verification": True, "buffer_size": 1 << 16, "pre_buffer": False}


def is_parquet(path: PurePath) -> bool:
    return path.suffix.lower() in (".parquet", ".pq")


def parts_of(path: Path) -> list[Path]:
    """Return a folder's Parquet parts without markers like Spark's _SUCCESS, or else [path]."""
    if not (is_parquet(path) and path.is_dir()):
        return [path]
    if (path / "_delta_log").exists():
        raise InputError(f"{path}: is a Delta table, which keeps deleted rows. Export it.")
    files = (file.relative_to(path) for file in path.rglob("*") if not file.is_dir())
    parts = [path / file for file in files if all(name[0] not in "._" for name in file.parts)]
    if not parts:
        raise InputError(f"{path}: is a folder with no Parquet parts.")
    return sorted(parts, key=lambda part: natural_sort_key(str(part)))


def parquet_header(path: Path) -> list[str]:
    """Return the columns of the first part, with those that its folders supply."""
    import pyarrow.parquet as pq  # a slow import that text files do not need

    parts = parts_of(path)
    with reading(parts[0], "Parquet"), pq.ParquetFile(parts[0]) as file:
        return list(dict.fromkeys([*file.schema_arrow.names, *partition_keys(path, parts)[0]]))


def read_parquet(path: Path, roles: Roles) -> Iterator[Table]:
    """Yield the columns that have a role, a chunk of rows at a time, through all the parts."""
    import pyarrow.parquet as pq  # a slow import that text files do not need

    parts, start, first_header = parts_of(path), 0, None
    for part, keys in zip(parts, partition_keys(path, parts), strict=True):
        with reading(part, "Parquet"), pq.ParquetFile(part, **OPTIONS) as file:
            stored = file.schema_arrow.names
            header = [*stored, *(key for key in keys if key not in stored)]
            first_header = first_header or header
            if sorted(header) != sorted(first_header):
                raise InputError(f"{part}: has other columns than {parts[0].name}.")
            selected, notes = roles.select(path, first_header)
            described = roles.describe(first_header, selected)
            names = {role: first_header[i] for role, i in selected.items()}
            needed = [name for name in stored if name in names.values()]
            for count, found in read_chunks(file, needed, range(file.num_row_groups)):
                if not count and (start or part != parts[-1]):
                    continue  # its types mean nothing: pandas gives an empty column any
                found = {key: pa.repeat(value, count) for key, value in keys.items()} | found
                columns = {role: decode_column(found[name]) for role, name in names.items()}
                yield Table(path, columns, notes=notes, start=start, **described)
                start += count


def partition_keys(path: PurePath, parts: Sequence[PurePath]) -> list[dict[str, pa.Scalar]]:
    """Return each part's Hive partition values: the columns in folder names, as in split=train/.

    `pyarrow.dataset` can do this too, but it would read both label=007 and label=7 as 7.
    """
    folders = (part.relative_to(path).parts[:-1] for part in parts)
    rows = [dict(name.split("=", 1) for name in names if "=" in name) for names in folders]
    columns = {}
    for key in {key for row in rows for key in row}:
        cells = (row.get(key, NULL_KEY) for row in rows)
        text = [None if cell == NULL_KEY else unquote(cell) for cell in cells]
        columns[key] = as_integers(pa.array(text, pa.string()))
    return [{unquote(key): columns[key][i] for key in row} for i, row in enumerate(rows)]


def read_chunks(
    file: Any, names: list[str], groups: Iterable[int]
) -> Iterator[tuple[int, dict[str, pa.Array]]]:
    """Yield (number of rows, column name -> cells) of some row groups, or of an empty file."""
    if not file.metadata.num_rows:
        yield 0, {name: pa.array([], file.schema_arrow.field(name).type) for name in names}
    for i in groups:
        group = file.metadata.row_group(i)
        values = sum(group.column(column).num_values for column in range(group.num_columns))
        step = rows_per_chunk(max(values, group.total_byte_size // 8) // max(group.num_rows, 1))
        read = partial(file.iter_batches, step, [i], use_threads=False)
        with ExitStack() as stack:
            if len(names) <= OPEN_COLUMNS or group.total_byte_size < SMALL_GROUP:
                streams = [read(names)]
            else:
                subsets = (names[j : j + OPEN_COLUMNS] for j in range(0, len(names), OPEN_COLUMNS))
                streams = [_spill_to_disk(read(subset), stack) for subset in subsets]
            for batches in zip(*streams, strict=True):
                columns: dict[str, pa.Array] = {}
                for batch in batches:
                    batch.validate(full=True)
                    columns |= dict(zip(batch.schema.names, batch.columns, strict=True))
                yield len(batches[0]), columns


def _spill_to_disk(batches: Iterator[pa.RecordBatch], stack: ExitStack) -> Iterator[pa.RecordBatch]:
    """Decode batches into a scratch file and stream them back, which frees the decoder's memory."""
    file = stack.enter_context(TemporaryFile(dir=cache_folder("scratch")))  # noqa: SIM115
    head = next(batches)
    with pa.ipc.new_stream(file, head.schema) as writer:
        writer.write(head)
        for batch in batches:
            writer.write(batch)
    file.seek(0)
    return iter(pa.ipc.open_stream(file))
