"""Read a `Graph` from files, whose names decide the format, or convert a Python object.

To add a file format, write a module that defines a `Format` and list it in `FORMATS`.
`hierarchies/ncbi.py` is a short example. The readers share these modules:

- `files`, `delimited`, `edge_list` and `parquet` turn a file into a `table.Table`.
- `columns` decides which column holds what.
- `names`, `features`, `node_labels`, `nodes` and `build` turn the columns into a `Graph`.
- `matrices` and `pickles` load NumPy, SciPy and pickle files without running code.
"""

import os
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import (
    airport,
    collection,
    communities,
    disease,
    exchange,
    hierarchies,
    native,
    planetoid,
    split_files,
    tu,
    tve,
    wordnet,
)
from hgnn_dist.datasets.readers.columns import DEFAULTS, named_columns
from hgnn_dist.datasets.readers.edge_list import read_edge_table
from hgnn_dist.datasets.readers.files import first_lines, reading
from hgnn_dist.datasets.readers.format import Files, Format, files_matching
from hgnn_dist.datasets.readers.names import read_names
from hgnn_dist.datasets.readers.native import from_tables
from hgnn_dist.datasets.readers.networkx_graph import from_networkx
from hgnn_dist.datasets.readers.parquet import is_parquet, parts_of
from hgnn_dist.datasets.readers.settings import apply_settings
from hgnn_dist.datasets.readers.tensors import from_dgl, from_pyg, from_scipy
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

FORMATS = (
    native.FORMAT,
    wordnet.FORMAT,
    planetoid.FORMAT,
    airport.FORMAT,
    disease.FORMAT,
    tu.FORMAT,
    *hierarchies.FORMATS,
    *exchange.FORMATS,
    communities.BY_COMMUNITY,
    communities.BY_NODE,
)
# These may also lie beside a graph in another format, as its queries.
ONE_FILE = (tve.FORMAT, *exchange.ONE_FILE, *hierarchies.ONE_FILE)

# Keyed by the package that defines an object's class, so that none of them is imported here.
CONVERTERS: dict[str, tuple[str, Callable[[Any, DataConfig], Graph]]] = {
    "networkx": ("the networkx graph", from_networkx),
    "dgl": ("the DGL graph", from_dgl),
    "torch_geometric": ("the PyG graph", from_pyg),
    "scipy": ("the SciPy matrix", from_scipy),
    "pyarrow": ("the Arrow table", from_tables),
    "pandas": ("the pandas frame", from_tables),
}
MAYBE_NODE_DATA = r".*nodes.*|.+\.np[yz]|(features|labels)\..+"


def read_graph(path: Path, data: DataConfig = DEFAULTS, *, allow_no_edges: bool = False) -> Graph:
    """Read the graph in a file or folder.

    Args:
        path: The file or folder. The file names decide the format.
        data: The `data.*` settings, such as the user's column names.
        allow_no_edges: Whether to accept a graph without edges, such as a one-node query.

    Raises:
        InputError: If the input is faulty or ambiguous. The message names the file and line.
    """
    fmt, files = _recognise(path)
    if list(files) == ["edges"]:
        fmt, files = _recognise_content(files["edges"], data) or (fmt, files)
    if not fmt.has_columns and (keys := named_columns(data.columns)):
        raise InputError(
            f"{path}: is {fmt.name}, whose columns are fixed. Leave data.columns.{min(keys)} out."
        )
    with reading(path, fmt.name):
        graph = fmt.read(files, data) if fmt.has_columns else fmt.read(files)
        unread = _unread_file_notes(path, fmt, files)
    pa.default_memory_pool().release_unused()  # or the parsed text would add to later peaks
    _check_size(graph, path, allow_no_edges)
    return apply_settings(replace(graph, notes=(*graph.notes, *unread)), data, path)


def from_object(obj: Any, data: DataConfig = DEFAULTS, *, allow_no_edges: bool = False) -> Graph:
    """Convert a networkx, DGL or PyG graph, a SciPy sparse matrix, or Arrow or pandas tables.

    Tables are a table of edges, or a pair (edges, nodes). The options are those of `read_graph`.
    """
    name, converter = _converter(obj)
    with reading(name, "a graph"):
        graph = converter(obj, data)
    _check_size(graph, name, allow_no_edges)
    return apply_settings(graph, data, name)


def read_pairs(path: Path, columns: ColumnsConfig = DEFAULTS.columns) -> tuple[pa.Array, pa.Array]:
    """Read an edge list as [P] source ids and [P] destination ids, keeping its rows as they are.

    The user's column names are tried first, and then the default ones.
    """
    with reading(path, "a list of pairs"):
        try:
            table = read_edge_table(
                path, DataConfig(columns=ColumnsConfig(src=columns.src, dst=columns.dst))
            )
        except InputError:
            table = read_edge_table(path)
        if len(table) == 0:
            raise InputError(f"{path}: has no pairs.")
        return read_names(table, "src"), read_names(table, "dst")


def describe(obj: Any) -> str:
    """Return the name that messages use for an object, such as "the DGL graph"."""
    return _converter(obj)[0]


def source_files(path: Path) -> list[Path]:
    """Return the files that `read_graph` would read, without opening them."""
    return _expand_parts(_recognise(path)[1])


def in_own_format(path: Path) -> bool:
    """Tell whether a data set is in the format named after it, as `wordnet` in WordNet's files."""
    try:
        return path.name.lower() in _recognise(path)[0].name.lower().split()
    except InputError:
        return False


def _expand_parts(files: Files) -> list[Path]:
    return sorted(part for file in files.values() for part in parts_of(file))


def _converter(obj: Any) -> tuple[str, Callable[[Any, DataConfig], Graph]]:
    """Return the object's name for messages, and the function that converts it."""
    pair = isinstance(obj, tuple | list) and len(obj) == 2
    for base in type(obj[0] if pair else obj).__mro__:
        found = CONVERTERS.get(base.__module__.partition(".")[0])
        if found and (not pair or found[1] is from_tables):
            return found
    raise InputError(
        "expected a path, a networkx, DGL or PyG graph, a SciPy sparse matrix, an Arrow or pandas "
        f"table of edges, or a pair of tables (edges, nodes), not {type(obj).__name__}."
    )


def _check_size(graph: Graph, source: Path | str, allow_no_edges: bool) -> None:
    if not graph.num_nodes:
        raise InputError(f"{source}: the graph is empty: it has no edges and no nodes.")
    if not (len(graph.edges) or allow_no_edges):
        raise InputError(f"{source}: the graph has no edges (self-loops do not count).")


def _recognise(path: Path) -> tuple[Format, Files]:
    """Decide the format of a file or folder from names alone, and find its files."""
    with reading(path, "a file or folder"):
        if not path.exists():
            raise InputError(f"{path}: no such file or folder.")
        fmt, files = _recognise_folder(path) if _is_folder(path) else _recognise_file(path)
        for file in _expand_parts(files):
            if not (file.is_file() and os.access(file, os.R_OK)):
                raise InputError(f"{file}: is not a regular file that you may read.")
    return fmt, files


def _is_folder(path: Path) -> bool:
    """Return whether to search the path for files. A folder of Parquet parts counts as a file."""
    if path.is_dir() and is_parquet(path):
        return bool(native.FORMAT.match(sorted(path.iterdir())))
    return path.is_dir()


def _recognise_folder(path: Path) -> tuple[Format, Files]:
    entries = sorted(entry for entry in path.iterdir() if not entry.name.startswith("."))
    found = [(fmt, files) for fmt in FORMATS if (files := fmt.match(entries))]
    complete = [(fmt, files) for fmt, files in found if not fmt.missing(files)]
    complete = complete or _match_generic_names(entries)
    if len(complete) == 1:
        return complete[0]
    if complete:
        kinds = " and ".join(f"{fmt.name} ({min(files.values()).name})" for fmt, files in complete)
        raise InputError(f"{path}: holds both {kinds}. Give each its own folder.")
    tables = [entry.name for entry in files_matching(entries, ".+" + native.ENDING)]
    if len(tables) > 1 and (not found or found[0][0] is native.FORMAT):
        raise InputError(
            f"{path}: no graph recognised in this folder. Of {', '.join(tables[:6])}, rename the "
            "table of edges to edges and that of nodes to nodes, with the same endings, as in "
            "edges.csv and nodes.csv."
        )
    if found:
        fmt, files = found[0]
        alone = " For the edge list alone, give the path of the file." if "edges" in files else ""
        raise InputError(
            f"{path}: has {min(files.values()).name} but no {fmt.missing(files)[0]} file. "
            f"Expected {fmt.expected}.{alone}"
        )
    every_format = (
        *FORMATS,
        split_files.TEXT_FILES,
        split_files.TABLES,
        *ONE_FILE,
        collection.FORMAT,
    )
    expected = "; or ".join(fmt.expected for fmt in every_format if fmt.expected)
    raise InputError(
        f"{path}: no graph recognised in this folder. Expected {expected}. "
        "For a single edge list, give the path of the file."
    )


def _match_generic_names(entries: list[Path]) -> list[tuple[Format, Files]]:
    """Match the fallback formats, whose files (train.txt, q.graph) may lie beside another graph."""
    if "train" in (files := split_files.TEXT_FILES.match(entries)):
        return [(split_files.TEXT_FILES, files)]
    if len(members := files_matching(entries, collection.MEMBER)) > 1:
        return [(collection.FORMAT, collection.member_files(members, entries))]
    for formats in (ONE_FILE[:2], ONE_FILE[2:]):  # later formats yield to the first release's
        if found := [(fmt, files) for fmt in formats if (files := fmt.match(entries))]:
            return found
    if "train" in (files := split_files.TABLES.match(entries)):
        return [(split_files.TABLES, files)]
    if len(tables := files_matching(entries, ".+" + native.ENDING)) != 1:
        return []
    files = native.NODES_ALONE.match(entries)
    return [
        (native.NODES_ALONE, files) if "nodes" in files else (native.FORMAT, {"edges": tables[0]})
    ]


def _recognise_file(path: Path) -> tuple[Format, Files]:
    if "nodes" in (files := native.NODES_ALONE.match([path])):
        return native.NODES_ALONE, files
    for fmt in (*FORMATS, *ONE_FILE):
        files = fmt.match([path])
        if files and "edges" not in files:
            if fmt.missing(files):
                raise InputError(f"{path}: is only one part of {fmt.name}. Give its folder.")
            return fmt, files
    return native.FORMAT, {"edges": path}


def _recognise_content(path: Path, data: DataConfig) -> tuple[Format, Files] | None:
    """Tell from its first lines whether a file with a generic name is other than a table."""
    if is_parquet(path) or data.columns.src or data.columns.dst or data.columns.names:
        return None
    head = first_lines(path)
    fmt = next((fmt for fmt in (*FORMATS, *ONE_FILE) if fmt.opens(head)), None)
    return (fmt, dict.fromkeys(fmt.required, path)) if fmt else None


def _unread_file_notes(path: Path, fmt: Format, files: Files) -> list[str]:
    """Return a note for each unread file, such as nodes.xlsx, that the user may have meant."""
    if fmt not in (native.FORMAT, disease.FORMAT):
        return []
    if path in files.values():
        beside = sorted(path.parent.iterdir()) if native.FORMAT.match([path]) else []
        found = files_matching(beside, "|".join(native.FORMAT.optional.values()))
        return [f"File not read: {file.name}. To use it, give the folder." for file in found]
    found = files_matching(sorted(set(path.iterdir()) - set(files.values())), MAYBE_NODE_DATA)
    return [f"File not read: {file.name}." for file in found if not file.name.startswith(".")]
