"""A Parquet table as spans of row groups, which can be read apart and on any host."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple, cast

import pyarrow as pa
import pyarrow.parquet as pq

from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.opened import OpenTable
from hgnn_dist.datasets.readers.parquet import OPTIONS, partition_keys, parts_of, read_chunks
from hgnn_dist.datasets.readers.table import Table, concat_chunks, decode_column, natural_sort_key
from hgnn_dist.datasets.remote import BLOCK, Names, Remote
from hgnn_dist.errors import InputError
from hgnn_dist.io.storage_path import StoragePath

FOOTERS_AT_ONCE = 16


class Address(str):
    """Stands in for a `Path` in messages, since that would spoil a URI's two slashes."""

    @property
    def name(self) -> str:
        return self.rpartition("/")[2]

    @property
    def parent(self) -> str:
        return self.rpartition("/")[0]


class Part(NamedTuple):
    """A file, its name in messages, and the values that its folders give, as in split=train/."""

    file: StoragePath
    shown: str
    keys: dict[str, pa.Scalar]

    def open(self, file: Any) -> pq.ParquetFile:
        return pq.ParquetFile(file, **OPTIONS | ({} if self.file.local else {"buffer_size": BLOCK}))


class Span(NamedTuple):
    """Consecutive row groups, which may lie in several parts, from the table's row `start`."""

    start: int
    groups: list[tuple[Part, int]]

    def batches(self, empty: Table, names: dict[str, str]) -> Iterator[Table]:
        """Yield small tables with the roles and types of `empty`, from the columns `names`."""
        start, wanted = self.start, {names[role] for role in empty.columns}
        for part in {it.shown: it for it, _ in self.groups}.values():
            groups = [group for it, group in self.groups if it.shown == part.shown]
            with reading(part.shown, "Parquet"), part.file.open() as raw, part.open(raw) as file:
                needed = [name for name in file.schema_arrow.names if name in wanted]
                for count, found in read_chunks(file, needed, groups):
                    found = {key: pa.repeat(it, count) for key, it in part.keys.items()} | found
                    columns = {
                        role: _like(empty, role, decode_column(found[names[role]]))
                        for role in empty.columns
                    }
                    yield replace(empty, columns=columns, start=start)
                    start += count


class ParquetTable:
    """A file or a folder of parts, of which only the footers have been read.

    Attributes:
        opened: Its name and header, and the means to read it all here.
        rows: Their number.
    """

    def __init__(self, shown: Path, files: dict[Names, StoragePath]) -> None:
        below = sorted(files, key=lambda names: natural_sort_key("/".join(names)))
        keys = partition_keys(PurePosixPath(), [PurePosixPath(*names) for names in below])
        self._parts = [
            Part(files[names], "/".join([str(shown), *names]), its)
            for names, its in zip(below, keys, strict=True)
        ]
        self._groups: list[tuple[Part, int, int]] = []
        self._kinds: dict[str, pa.Schema] = {}  # the distinct schemas of the parts with rows
        header: list[str] = []
        with ThreadPoolExecutor(FOOTERS_AT_ONCE) as pool:
            for part, (schema, sizes) in zip(
                self._parts, pool.map(_footer, self._parts), strict=True
            ):
                header = schema.names if part is self._parts[0] else header
                if sorted(schema.names) != sorted(header):
                    first = Address(self._parts[0].shown).name
                    raise InputError(f"{part.shown}: has other columns than {first}.")
                self._groups += [(part, group, size) for group, size in enumerate(sizes) if size]
                if any(sizes) or (part is self._parts[-1] and not self._groups):
                    self._kinds.setdefault(str(list(schema)), schema)
        self.rows = sum(size for _, _, size in self._groups)
        self.opened = OpenTable(shown, header, self._read)

    @classmethod
    def at(cls, path: Path) -> "ParquetTable":
        return cls(path, {it.relative_to(path).parts: StoragePath.of(it) for it in parts_of(path)})

    @classmethod
    def of(cls, remote: Remote, role: str) -> "ParquetTable":
        table = remote.tables[role]
        files = {names[len(table) :]: remote.file(names) for names in remote.parts(role)}
        return cls(cast(Path, Address(remote.shown(table))), files)

    def empty(self, roles: Roles) -> tuple[Table, dict[str, str]]:
        """Return a table of no rows, with types that suit every part, and each role's column."""
        path, header = self.opened.path, self.opened.header
        selected, notes = roles.select(path, header)
        names, described = (
            {it: header[i] for it, i in selected.items()},
            roles.describe(header, selected),
        )

        def of_schema(schema: pa.Schema) -> Table:
            kinds = {role: schema.field(name).type for role, name in names.items()}
            columns = {role: decode_column(pa.nulls(0, kind)) for role, kind in kinds.items()}
            return Table(path, columns, notes=notes, **described)

        return concat_chunks(map(of_schema, self._kinds.values())), names

    def _read(self, roles: Roles) -> Iterator[Table]:
        empty, names = self.empty(roles)
        return self.spans(self.rows)[0].batches(empty, names) if self.rows else iter([empty])

    def spans(self, rows: int) -> list[Span]:
        """Join row groups into spans of up to `rows` rows. A larger group is a span by itself."""
        spans: list[Span] = []
        start = 0
        for part, group, size in self._groups:
            if not spans or start + size - spans[-1].start > rows:
                spans.append(Span(start, []))
            spans[-1].groups.append((part, group))
            start += size
        return spans


def _like(empty: Table, role: str, cells: pa.Array) -> pa.Array:
    """Give a part's cells the type that all parts share, unless that would change a value."""
    try:
        return cells.cast(empty.columns[role].type)
    except pa.ArrowInvalid:
        raise InputError(f"{empty.path}: its parts differ in the type of {role}.") from None


def _footer(part: Part) -> tuple[pa.Schema, list[int]]:
    """Return a part's columns, with those that its folders give, and the rows of each group."""
    with reading(part.shown, "Parquet"), part.file.open() as raw, part.open(raw) as file:
        stored, groups = file.schema_arrow, range(file.num_row_groups)
        given = [pa.field(key, it.type) for key, it in part.keys.items() if key not in stored.names]
        return pa.schema([*stored, *given]), [file.metadata.row_group(i).num_rows for i in groups]
