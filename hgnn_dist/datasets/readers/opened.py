"""A table whose header is known and whose rows are not read yet: text, Parquet or in memory."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from hgnn_dist.datasets.readers import arrow_tables, delimited
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.lines import Lines, read_top
from hgnn_dist.datasets.readers.parquet import is_parquet, parquet_header, read_parquet
from hgnn_dist.datasets.readers.table import Table


class OpenTable(NamedTuple):
    """A table that is ready to be read.

    Attributes:
        path: The file, or the name that messages use for an object in memory.
        header: The names of its columns.
        read: Yields the columns that have one of the given roles, a chunk of rows at a time.
        by_position: Whether the ends of an edge come first, unless the header says otherwise.
    """

    path: Path
    header: list[str]
    read: Callable[[Roles], Iterator[Table]]
    by_position: bool = False


def open_file(path: Path, fits: Callable[[list[str]], bool]) -> OpenTable:
    """Open a file. In text, the header is the first line that `fits`, or else a likely one."""
    if is_parquet(path):
        return OpenTable(path, parquet_header(path), partial(read_parquet, path))
    top = read_top(path)
    return open_text(top, *(delimited.find_header(top, fits) or delimited.guess_header(top)))


def open_text(top: Lines, row: int, separator: str) -> OpenTable:
    """Open a text file whose header is at position `row` of its first lines."""
    read = partial(delimited.read_with_header, top, row, separator)
    return OpenTable(top.path, delimited.header_at(top, row, separator), read)


def open_object(name: str, table: Any) -> OpenTable:
    """Open an Arrow table or a pandas frame, which messages call `name`."""
    path = Path(name)
    table, header = arrow_tables.with_header(path, table)
    return OpenTable(path, header, partial(arrow_tables.read_chunks, path, table, header))
