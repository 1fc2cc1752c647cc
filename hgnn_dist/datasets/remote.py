"""A graph in Parquet on object storage, laid out as it would be in a folder."""

import os
import tempfile
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path, PurePosixPath

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import native, read_graph
from hgnn_dist.datasets.readers.parquet import is_parquet
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph
from hgnn_dist.io.paths import cache_folder
from hgnn_dist.io.storage_path import StoragePath

BLOCK = 1 << 23  # bytes in a request

Names = tuple[str, ...]  # of a file or folder below the source


class Remote:
    """The files of a source that is a URI. They are listed when they are first needed."""

    def __init__(self, root: StoragePath) -> None:
        self.root = root

    @classmethod
    def named(cls, name: str) -> "Remote | None":
        """Return the source that a value of `data.path` names, if that is a URI."""
        root = StoragePath.of(name) if "://" in name else None
        return cls(root) if root and not root.local else None

    def shown(self, names: Names = ()) -> str:
        """Name a file in messages, without the URI's password and options."""
        return str(self.file(names)).partition("?")[0]

    def file(self, names: Names) -> StoragePath:
        return StoragePath(self.root.root, names)

    @cached_property
    def _sizes(self) -> dict[Names, int]:
        with self.root.reachable():
            found = self.root.sizes()
        if not found:
            raise InputError(f"{self.shown()}: no such file or folder.")
        if any("_delta_log" in names for names in found):
            raise InputError(
                f"{self.shown()}: is a Delta table, which keeps deleted rows. Export it."
            )
        return {names: it for names, it in found.items() if all(n[:1] not in "._" for n in names)}

    @cached_property
    def tables(self) -> dict[str, Names]:
        """The "edges" and any "nodes", each a file or a folder of parts."""
        root = Path(self.root.name)
        found = native.FORMAT.match(sorted({root / names[0] for names in self._sizes if names}))
        tables = found or {"edges": root}
        if "edges" not in tables or not (self._sizes and all(map(is_parquet, tables.values()))):
            raise InputError(
                f"{self.shown()}: only Parquet is read from object storage. Give one table of "
                "edges, or a folder with edges.parquet and perhaps nodes.parquet, or copy the "
                "files to a disk."
            )
        return {role: path.relative_to(root).parts for role, path in tables.items()}

    def parts(self, role: str) -> list[Names]:
        table = self.tables[role]
        return [names for names in self._sizes if names[: len(table)] == table]

    def content(self) -> Iterator[bytes]:
        """Yield the name, size and bytes of each file, as for a copy in a folder."""
        for names in self._all_parts():
            yield os.fsencode(f"{PurePosixPath(*names or [self.root.name])}:{self._sizes[names]}:")
            yield from self._blocks(names)

    def read(self, data: DataConfig) -> Graph:
        """Read the whole graph, through a copy of its files."""
        with tempfile.TemporaryDirectory(dir=cache_folder("scratch")) as folder:
            copy = Path(folder, self.root.name)
            for names in self._all_parts():
                copy.joinpath(*names).parent.mkdir(parents=True, exist_ok=True)
                with copy.joinpath(*names).open("wb") as file:
                    file.writelines(self._blocks(names))
            try:
                return read_graph(copy, data)
            except InputError as error:
                raise InputError(str(error).replace(str(copy), self.shown())) from None

    def _all_parts(self) -> list[Names]:
        return sorted(names for role in self.tables for names in self.parts(role))

    def _blocks(self, names: Names) -> Iterator[bytes]:
        with self.file(names).reachable(), self.file(names).open() as stream:
            while block := stream.read(BLOCK):
                yield block
