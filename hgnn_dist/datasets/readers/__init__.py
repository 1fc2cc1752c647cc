"""Read a `Graph` from files, or convert a Python object.

To add a file format, write a module that defines a `Format` and list it in `recognition.FORMATS`.
`hierarchies/ncbi.py` is a short example. The readers share these modules:

- `files`, `lines`, `delimited`, `parquet`, `opened` and `edge_list` make a file a `table.Table`.
- `columns`, `ends`, `layout` and `feature_roles` decide which column holds what.
- `names`, `endpoints`, `attributes`, `features`, `nodes` and `build` make the columns a `Graph`.
- `matrices` and `pickles` load NumPy, SciPy and pickle files without running code.
"""

from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from typing import Any

import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.attributes import LABEL_LISTS, lists_of_labels
from hgnn_dist.datasets.readers.columns import DEFAULTS, named_columns
from hgnn_dist.datasets.readers.files import reading
from hgnn_dist.datasets.readers.molecules.graphs import from_rdkit
from hgnn_dist.datasets.readers.native import from_tables
from hgnn_dist.datasets.readers.networkx_graph import from_networkx
from hgnn_dist.datasets.readers.recognition import (
    expand_parts,
    recognise,
    recognise_content,
    unread_file_notes,
)
from hgnn_dist.datasets.readers.settings import apply_settings
from hgnn_dist.datasets.readers.tensors import from_dgl, from_matrices, from_pyg, from_scipy
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

EMPTY = "the graph is empty: it has no edges and no nodes."
NO_EDGES = "the graph has no edges (self-loops do not count)."
# Keyed by the package that defines an object's class, so that none of them is imported here.
CONVERTERS: dict[str, tuple[str, Callable[[Any, DataConfig], Graph]]] = {
    "networkx": ("the networkx graph", from_networkx),
    "dgl": ("the DGL graph", from_dgl),
    "torch_geometric": ("the PyG graph", from_pyg),
    "scipy": ("the SciPy matrix", from_scipy),
    "pyarrow": ("the Arrow table", from_tables),
    "pandas": ("the pandas frame", from_tables),
    "rdkit": ("the RDKit molecules", from_rdkit),
}


def read_graph(path: Path, data: DataConfig = DEFAULTS, *, allow_no_edges: bool = False) -> Graph:
    """Read the graph in a file or folder.

    Args:
        path: The file or folder. The file names decide the format.
        data: The `data.*` settings, such as the user's column names.
        allow_no_edges: Whether it is a query, which may have no edges, or lists as their labels.

    Raises:
        InputError: If the input is faulty or ambiguous. The message names the file and line.
    """
    fmt, files = recognise(path)
    if list(files) == ["edges"]:
        fmt, files = recognise_content(files["edges"], data) or (fmt, files)
    if not fmt.has_columns and (keys := named_columns(data.columns)):
        raise InputError(
            f"{path}: is {fmt.name}, whose columns are fixed. Leave data.columns.{min(keys)} out."
        )
    with reading(path, fmt.name):
        graph = fmt.read(files, data) if fmt.has_columns else fmt.read(files)
        unread = unread_file_notes(path, fmt, files)
    pa.default_memory_pool().release_unused()  # or the parsed text would add to later peaks
    _check(graph, path, allow_no_edges)
    return apply_settings(replace(graph, notes=(*graph.notes, *unread)), data, path)


def from_object(obj: Any, data: DataConfig = DEFAULTS, *, allow_no_edges: bool = False) -> Graph:
    """Convert a networkx, DGL or PyG graph, a SciPy sparse matrix, tables, or RDKit molecules.

    Tables, of Arrow or pandas, are one or a pair (edges, nodes). Matrices may come with features
    and labels, as (A, X, y). The options are `read_graph`'s.
    """
    name, converter = _converter(obj)
    with reading(name, "a graph"):
        graph = converter(obj, data)
    _check(graph, name, allow_no_edges)
    return apply_settings(graph, data, name)


def describe(obj: Any) -> str:
    """Return the name that messages use for an object, such as "the DGL graph"."""
    return _converter(obj)[0]


def source_files(path: Path) -> list[Path]:
    """Return the files that `read_graph` would read, without opening them."""
    return expand_parts(recognise(path)[1])


def in_own_format(path: Path) -> bool:
    """Tell whether a data set is in the format named after it, as `wordnet` in WordNet's files."""
    try:
        return path.name.lower() in recognise(path)[0].name.lower().split()
    except InputError:
        return False


def _converter(obj: Any) -> tuple[str, Callable[[Any, DataConfig], Graph]]:
    """Return the object's name for messages, and the function that converts it."""
    several = isinstance(obj, tuple | list)
    first = next((it for it in obj if it is not None), None) if several else obj
    if several and len(obj) in (2, 3) and type(obj[0]).__module__.startswith(("scipy.", "numpy")):
        return "the tuple (A, X, y)", from_matrices
    for base in type(first).__mro__:
        if found := CONVERTERS.get(base.__module__.partition(".")[0]):
            pair = several and len(obj) == 2 and found[1] is from_tables
            if not several or pair or found[1] is from_rdkit:
                return found
    raise InputError(
        "expected a path, a networkx, DGL or PyG graph, a SciPy sparse matrix, an Arrow or pandas "
        "table of edges, a pair of tables (edges, nodes), matrices (A, X, y), or RDKit molecules, "
        f"not {type(obj).__name__}."
    )


def _check(graph: Graph, source: Path | str, allow_no_edges: bool) -> None:
    """Refuse a graph that is empty or, unless it is a query, has what only a query may have."""
    if not allow_no_edges and any(column.use == LABEL_LISTS for column in graph.columns):
        raise lists_of_labels(source)
    if allow_no_edges and graph.values is not None:
        raise InputError(f"{source}: its labels have fractions. Give whole numbers or strings.")
    if not graph.num_nodes:
        raise InputError(f"{source}: {EMPTY}")
    if not (len(graph.edges) or allow_no_edges):
        raise InputError(f"{source}: {NO_EDGES}")
