"""Read a graph from the user's files. The format is recognised from the file names."""

import os
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING

from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph
from hgnn_dist.graph.readers import (
    airport,
    collection,
    communities,
    disease,
    native,
    planetoid,
    taxonomy,
    triples,
    tu,
    tve,
    wordnet,
)
from hgnn_dist.graph.readers.files import reading
from hgnn_dist.graph.readers.format import Files, Format, named
from hgnn_dist.graph.readers.networkx_graph import convert

if TYPE_CHECKING:
    import networkx

__all__ = ["from_networkx", "read_graph", "source_files"]

FORMATS = (
    native.FORMAT,
    wordnet.FORMAT,
    planetoid.FORMAT,
    airport.FORMAT,
    disease.FORMAT,
    tu.FORMAT,
    taxonomy.FORMAT,
    communities.BY_COMMUNITY,
    communities.BY_NODE,
)


def read_graph(path: Path, *, allow_no_edges: bool = False) -> Graph:
    """Read a file or folder. Any fault in it raises InputError."""
    form, files = _recognise(path)
    with reading(path, form.name):
        graph = form.read(files)
        strays = _stray_node_files(path, files)
    _check_size(graph, path, allow_no_edges)
    return replace(graph, notes=(*graph.notes, *(f"File not read: {name}." for name in strays)))


def from_networkx(graph: "networkx.Graph", *, allow_no_edges: bool = False) -> Graph:
    """Convert any kind of networkx graph, with its `label` and `graph` attributes."""
    converted = convert(graph)
    _check_size(converted, "networkx", allow_no_edges)
    return converted


def source_files(path: Path) -> list[Path]:
    """Return the files that `read_graph` would read, without opening them."""
    return sorted(_recognise(path)[1].values())


def _check_size(graph: Graph, source: Path | str, allow_no_edges: bool) -> None:
    if not graph.num_nodes:
        raise InputError(f"{source}: the graph is empty: it has no edges and no nodes.")
    if not (len(graph.edges) or allow_no_edges):
        raise InputError(f"{source}: the graph has no edges (self-loops do not count).")


def _recognise(path: Path) -> tuple[Format, Files]:
    with reading(path, "a file or folder"):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        form, files = _recognise_folder(path) if path.is_dir() else _recognise_file(path)
        for file in files.values():
            if not (file.is_file() and os.access(file, os.R_OK)):
                raise InputError(f"{file}: is not a regular file that you may read.")
    return form, files


def _recognise_folder(path: Path) -> tuple[Format, Files]:
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    found = [(form, files) for form in FORMATS if (files := form.match(entries))]
    complete = [(form, files) for form, files in found if not form.missing(files)]
    complete = complete or _by_common_names(entries)
    if len(complete) == 1:
        return complete[0]
    if complete:
        kinds = " and ".join(
            f"{form.name} ({min(files.values()).name})" for form, files in complete
        )
        raise InputError(f"{path}: holds both {kinds}. Give each its own folder.")
    if found:
        form, files = found[0]
        alone = " For the edge list alone, give the path of the file." if "edges" in files else ""
        raise InputError(
            f"{path}: has {min(files.values()).name} but no {form.missing(files)[0]} file. "
            f"Expected {form.expected}.{alone}"
        )
    expected = "; or ".join(
        form.expected for form in (*FORMATS, triples.FORMAT, tve.FORMAT, collection.FORMAT)
    )
    raise InputError(
        f"{path}: no graph recognised in this folder. Expected {expected}. "
        "For a single edge list, give the path of the file."
    )


def _by_common_names(entries: list[Path]) -> list[tuple[Format, Files]]:
    """Files such as train.txt and query.graph may also lie beside a graph in another format."""
    if not triples.FORMAT.missing(files := triples.FORMAT.match(entries)):
        return [(triples.FORMAT, files)]
    if len(members := named(entries, collection.MEMBER)) > 1:
        return [(collection.FORMAT, collection.by_stem(members, entries))]
    return [(tve.FORMAT, files)] if (files := tve.FORMAT.match(entries)) else []


def _recognise_file(path: Path) -> tuple[Format, Files]:
    for form in (*FORMATS, tve.FORMAT):
        files = form.match([path])
        if files and "edges" not in files:
            if form.missing(files):
                raise InputError(f"{path}: is only one part of {form.name}. Give its folder.")
            return form, files
    return native.FORMAT, {"edges": path}


def _stray_node_files(path: Path, files: Files) -> list[str]:
    """Name files such as nodes.xlsx, whose features and labels the user may expect to be used."""
    if "nodes" in files or not path.is_dir():
        return []
    others = (entry.name for entry in path.iterdir() if entry not in files.values())
    return sorted(name for name in others if "nodes" in name.lower())
