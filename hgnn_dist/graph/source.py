"""What `data.path` refers to, and a fingerprint that changes whenever its graph would."""

import glob
import hashlib
import json
import os
from collections.abc import Callable
from functools import cached_property
from pathlib import Path
from typing import Any

from hgnn_dist.config import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph
from hgnn_dist.graph.readers import read_graph, source_files
from hgnn_dist.graph.sir import generate_sir
from hgnn_dist.graph.synthetic import generate_synthetic
from hgnn_dist.paths import expand
from hgnn_dist.settings import flatten

GENERATORS: dict[str, Callable[..., Graph]] = {"sir": generate_sir, "synthetic": generate_synthetic}
MANIFEST = "store.json"


def locate(name: str) -> Path | None:
    """The path itself, else that data set under HGNN_DIST_DATA. None stands for a generator."""
    if name in GENERATORS:
        return None
    path = expand(name)
    if path.exists():
        return path
    if len(path.parts) > 1 and (path.is_absolute() or path.parent.exists()):
        raise InputError(f"{name}: no such file or folder.")
    root = os.environ.get("HGNN_DIST_DATA")
    if not root:
        raise InputError(
            f"{name}: no such file or folder. For a named data set, set HGNN_DIST_DATA to the "
            "folder that holds it."
        )
    pattern = glob.escape(name)
    found = list(Path(root).glob(pattern)) or sorted(Path(root).glob(f"*/{pattern}"))
    if not found:
        raise InputError(f"{name}: no such file or folder, here or under HGNN_DIST_DATA={root}.")
    if len(found) > 1:
        raise InputError(f"{name} could be {found[0]} or {found[1]}. Give the path of one.")
    return found[0]


def is_store(path: Path | None) -> bool:
    return path is not None and (path / MANIFEST).is_file()


class Source:
    def __init__(self, data: DataConfig) -> None:
        self.data = data
        self.path = locate(data.path)

    @property
    def settings(self) -> dict[str, Any]:
        """The keys, other than the path, that decide what is stored."""
        unused = {"path", *(GENERATORS.keys() - {self.data.path})}
        return flatten(self.data.model_dump(mode="json", exclude=unused), "data.")

    @cached_property
    def fingerprint(self) -> str:
        """A hash of content, not of times or places: a copied source is the same source."""
        digest = hashlib.sha256(json.dumps(self.settings, sort_keys=True).encode())
        for path in source_files(self.path) if self.path else ():
            try:
                digest.update(os.fsencode(f"{path.name}:{path.stat().st_size}:"))
                with path.open("rb") as file:
                    while chunk := file.read(1 << 20):
                        digest.update(chunk)
            except OSError as error:
                raise InputError(f"{path}: cannot be read: {error.strerror}.") from None
        return digest.hexdigest()

    def read(self) -> Graph:
        if self.path is None:
            return GENERATORS[self.data.path](**getattr(self.data, self.data.path).model_dump())
        return read_graph(self.path)


class LoadedSource(Source):
    """A graph that is in memory already, and has no features."""

    def __init__(self, graph: Graph, name: str) -> None:
        self.data, self.path, self._graph = DataConfig(path=name), None, graph

    @cached_property
    def fingerprint(self) -> str:
        graph, arcs = self._graph, self._graph.listed
        names = [column.to_pylist() for column in (graph.ids, graph.graphs) if column is not None]
        digest = hashlib.sha256(repr((names, graph.classes, arcs[2:])).encode())
        for array in (graph.labels, arcs.ends, arcs.labels):
            digest.update(b"-" if array is None else array.tobytes())
        return digest.hexdigest()

    def read(self) -> Graph:
        return self._graph
