"""Resolve `data.path` to files or a generator, read its graph, and compute its fingerprint."""

import glob
import hashlib
import json
import os
import re
from collections.abc import Callable, Generator, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from functools import cached_property
from pathlib import Path
from typing import Any

import numpy as np

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.config.settings import flatten
from hgnn_dist.datasets.downloads import DATA_SETS, fetch
from hgnn_dist.datasets.graph_bytes import graph_bytes, table_bytes
from hgnn_dist.datasets.model_folder import HASHED, folder_digest, with_absolute_encoder
from hgnn_dist.datasets.readers import (
    describe,
    from_object,
    in_own_format,
    read_graph,
    source_files,
)
from hgnn_dist.datasets.reading import AFRESH, Reading
from hgnn_dist.datasets.remote import Remote
from hgnn_dist.datasets.sir import generate_sir
from hgnn_dist.datasets.synthetic import generate_synthetic
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph
from hgnn_dist.graph.spool import SparseMatrix
from hgnn_dist.io.formats import MANIFEST
from hgnn_dist.io.paths import absolute, expand

GENERATORS: dict[str, Callable[..., Graph]] = {"sir": generate_sir, "synthetic": generate_synthetic}
# Calls a function on every worker, and passes their messages to a callback: `Workers.run`.
RunOnWorkers = Callable[[Callable[..., None], Callable[[Any], None]], None]
# Yields task(0) to task(count - 1) in order, wherever they ran. A task may be run more than once.
MapTasks = Callable[[Callable[[int], Any], int], Generator[Any, None, None]]

# Stores and runs record a fingerprint, so it must not change when a release adds a `data.*` key.
# The keys of the first release are always hashed. Never add to them: any other key is hashed only
# when it is not at its default, which must therefore give the old behaviour and stay fixed.
ALWAYS_HASHED = re.compile(
    r"data\.(node_split|edge_split|split_by|split_seed|reconstruct"
    r"|columns\.(src|dst|edge_label|id|label|features|split|graph|label_separator)"
    r"|sir\.(nodes|trees|signal|seed)|synthetic\.(graphs|nodes|family|labels|palettes|seed))"
)


def locate(name: str, *, download: bool = False) -> Path | None:
    """Find the file or folder that a value of `data.path` refers to.

    Args:
        name: A generator's name, a path, or the name of a data set under HGNN_DIST_DATA.
        download: Whether to fetch a public data set that is not found on disk.

    Returns:
        The path, or None if `name` is a generator.

    Raises:
        InputError: If nothing has this name, or several data sets do.
    """
    if name in GENERATORS:
        return None
    path = expand(name)
    if path.exists():
        return path
    if len(path.parts) > 1 and (path.is_absolute() or path.parent.exists()):
        raise InputError(f"{name}: no such file or folder.")
    found: list[Path] = []
    if root := os.environ.get("HGNN_DIST_DATA"):
        pattern = glob.escape(name)
        found = list(Path(root).glob(pattern)) or sorted(Path(root).glob(f"*/{pattern}"))
    if not found:
        if download and name in DATA_SETS:
            return fetch(name)
        advice = f", here or under HGNN_DIST_DATA={root}."
        if not root:
            advice = ". For a named data set, set HGNN_DIST_DATA to the folder that holds it."
        if download and name.lower() in DATA_SETS:
            advice += f" To download it, write {name.lower()}."
        raise InputError(f"{name}: no such file or folder{advice}")
    if len(found) > 1:
        found = list(filter(in_own_format, found)) or found
    if len(found) > 1:
        raise InputError(f"{name} could be {found[0]} or {found[1]}. Give the path of one.")
    return found[0]


def is_store(path: Path | None) -> bool:
    """Return whether the path is a partitioned store rather than raw input."""
    return path is not None and (path / MANIFEST).is_file()


class Source:
    """A graph that has been located, and downloaded if need be, but not read yet.

    Attributes:
        data: The `data.*` settings.
        path: The graph's file or folder. None for a generator, a URI or an object in memory.
        remote: The files of a URI. Its password is left out of `data.path`.
        reading: How it is read: afresh, or as an existing run read its own data.
        run_on_workers: Where a pretrained text encoder runs. None means in this process.
        open_tasks: Likewise for the tasks that partition a graph by buckets.
    """

    remote: Remote | None = None
    run_on_workers: RunOnWorkers | None = None
    open_tasks: Callable[[], AbstractContextManager[MapTasks]] | None = None

    def __init__(self, data: DataConfig, reading: Reading = AFRESH) -> None:
        self.data, self.reading = with_absolute_encoder(data), reading
        self.remote = Remote.named(data.path)
        self.path = None if self.remote else locate(data.path, download=True)
        if self.remote:
            self.data = self.data.model_copy(update={"path": str(self.remote.root)})

    @property
    def reader_version(self) -> int:
        return self.reading.version

    @property
    def store_key(self) -> str:
        """A hash that differs for any two sources whose stores differ."""
        return self.reading.key(self.fingerprint)

    @property
    def settings(self) -> dict[str, Any]:
        """The dotted `data.*` keys that decide what a store contains, other than the path."""
        unused = {"path", "partitioner", *(GENERATORS.keys() - {self.data.path})}
        return flatten(self.data.model_dump(mode="json", exclude=unused), "data.")

    @property
    def with_absolute_path(self) -> DataConfig:
        """The same settings with a relative path made absolute. A data set's name is kept."""
        if self.path != expand(self.data.path):  # a name, or not a file at all
            return self.data
        return self.data.model_copy(update={"path": str(absolute(self.data.path))})

    @cached_property
    def fingerprint(self) -> str:
        """The SHA-256 of the settings and the content, by which stores and runs know their data.

        It ignores modification times and the parent folder, so a copy has the same fingerprint.
        """
        defaults = flatten(type(self.data)().model_dump(mode="json"), "data.")
        hashed = {
            key: value
            for key, value in self.settings.items()
            if ALWAYS_HASHED.fullmatch(key) or (key, value) not in defaults.items()
        }
        hashed.pop("data.stable_split", None)  # its default is not the old behaviour
        if model := folder_digest(hashed.get("data.text_encoder", HASHED)):
            hashed["data.text_encoder"] = model
        digest = hashlib.sha256(json.dumps(hashed, sort_keys=True).encode())
        for chunk in self._content():
            digest.update(chunk)
        return digest.hexdigest()

    def _content(self) -> Iterator[bytes]:
        """Yield the name, size and bytes of each file."""
        yield from self.remote.content() if self.remote else ()
        for path in source_files(self.path) if self.path else ():
            # Subfolders count, since their names may hold a Parquet column, as in split=train/.
            name = path.name if path == self.path else path.relative_to(self.path or "")
            try:
                yield os.fsencode(f"{name}:{path.stat().st_size}:")
                with path.open("rb") as file:
                    while chunk := file.read(1 << 20):
                        yield chunk
            except OSError as error:
                raise InputError(f"{path}: cannot be read: {error.strerror}.") from None

    def read(self) -> Graph:
        """Read the files or run the generator."""
        data = self.reading.settings(self.data)
        if self.remote:
            return _obey_text_off(self.remote.read(data), data)
        if self.path is None:
            return GENERATORS[self.data.path](**getattr(self.data, self.data.path).model_dump())
        return _obey_text_off(read_graph(self.path, data), data)


class LoadedSource(Source):
    """A graph that is already in memory. `data.path` is only its name in messages."""

    def __init__(self, graph: Graph, data: DataConfig, reading: Reading = AFRESH) -> None:
        self.data, self.reading = with_absolute_encoder(data), reading
        self.path, self._graph = None, _obey_text_off(graph, reading.settings(data))

    def _content(self) -> Iterator[bytes]:
        graph, first_release = self._graph, self.reader_version == 1
        if isinstance(graph.features, SparseMatrix) and not first_release:
            csr, graph = graph.features.csr, replace(graph, features=None)
            yield repr(csr.shape).encode()
            yield from (it.astype(np.int64).tobytes() for it in (csr.indptr, csr.indices))
            yield csr.data.tobytes()
        yield from graph_bytes(graph, first_release=first_release)

    @property
    def store_key(self) -> str:
        """Adds what the first release's fingerprint lacks: clean columns' names and last digits."""
        if not (table := self._graph.feature_table):
            return super().store_key
        digest = hashlib.sha256(super().store_key.encode())
        for chunk in table_bytes(table):
            digest.update(chunk)
        return digest.hexdigest()

    def read(self) -> Graph:
        return self._graph


def _obey_text_off(graph: Graph, data: DataConfig) -> Graph:
    return replace(graph, text=None) if data.columns.text == (NO_COLUMN,) else graph


def is_path(given: Any) -> bool:
    return isinstance(given, str | os.PathLike)


def source_of(given: Any, data: DataConfig, reading: Reading = AFRESH) -> Source:
    """Return the source for a path, a name or a Python object, which replaces `data.path`."""
    if is_path(given):
        return Source(data.model_copy(update={"path": os.fspath(given) or "."}), reading)
    graph = from_object(given, reading.settings(data))
    return LoadedSource(graph, data.model_copy(update={"path": describe(given)}), reading)
