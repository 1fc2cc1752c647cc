"""Convert DGL graphs, PyG graphs and SciPy sparse matrices, whose nodes are rows of arrays."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers.adjacency import from_matrix, numbered
from hgnn_dist.datasets.readers.array_graph import Relation, from_arrays
from hgnn_dist.datasets.readers.array_groups import Group, to_numpy
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

ROLES = ("id", "label", "split", "graph")  # columns of a frame that are not features


def from_dgl(graph: Any, data: DataConfig) -> Graph:
    """Convert a DGL graph with any number of types. The graphs of a batch become member graphs."""
    typed = not graph.is_homogeneous
    nodes, relations = [], []
    for kind in graph.ntypes:
        arrays = dict(graph.nodes[kind].data)
        if graph.batch_size > 1:
            sizes = to_numpy(graph.batch_num_nodes(kind))
            arrays["batch"] = np.repeat(np.arange(graph.batch_size), sizes)
        nodes.append(Group(kind if typed else "", graph.num_nodes(kind), arrays))
    for kind in graph.canonical_etypes:
        ends = np.stack([to_numpy(end) for end in graph.edges(order="eid", etype=kind)], axis=1)
        src, name, dst = kind if typed else ("", "", "")
        relations.append(Relation(src, dst, ends, Group(name, len(ends), graph.edges[kind].data)))
    return from_arrays(Path("the DGL graph"), nodes, relations, data.columns)


def from_pyg(data: Any, settings: DataConfig) -> Graph:
    """Convert a PyG `Data`, `HeteroData` or `Batch`. The graphs of a batch become member graphs."""
    origin, columns = Path("the PyG graph"), settings.columns
    if not hasattr(data, "stores"):
        raise InputError(
            f"{origin}: should be a Data or a Batch, not {type(data).__name__}. "
            "Give dataset[0], or Batch.from_data_list(dataset)."
        )
    if hasattr(data, "edge_types"):
        nodes = [_typed_nodes(origin, kind, store) for kind, store in data.node_items()]
        relations = [_relation(origin, kind, _arrays(store)) for kind, store in data.edge_items()]
        return from_arrays(origin, nodes, relations, columns)
    given, num_nodes = _arrays(data), data.num_nodes or 0
    edges = {key: given.pop(key) for key in list(given) if _is_of_edges(data, key, columns)}
    batched, notes = len(given.get("batch", ())) and "ptr" in data, []
    not_per_node = "y" in given and np.shape(given["y"])[:1] != (num_nodes,)
    if not_per_node and (np.size(to_numpy(given["y"])) == 1 or batched or len(given["y"]) == 1):
        notes.append("The PyG graph's y is ignored: it labels graphs, not nodes.")
        del given["y"]
    relation = _relation(origin, ("", "", ""), edges)
    graph = from_arrays(origin, [Group("", num_nodes, given)], [relation], columns)
    return replace(graph, notes=(*graph.notes, *notes))


def from_scipy(matrix: Any, data: DataConfig) -> Graph:
    """Convert a sparse adjacency matrix, which is bipartite unless it is square."""
    origin = Path("the SciPy matrix")
    if not hasattr(matrix, "tocoo") or matrix.ndim != 2:
        raise InputError(f"{origin}: should be a sparse matrix, with a row for each node.")
    return from_matrix(origin, matrix.tocoo(), data, numbered(matrix.shape, 0))


def from_matrices(given: Sequence[Any], data: DataConfig) -> Graph:
    """Convert (A, X) or (A, X, y): an adjacency matrix, features and labels, or None for those."""
    from scipy.sparse import coo_array  # a slow import that most graphs do not need

    origin, adjacency, features = Path("the tuple (A, X, y)"), given[0], given[1]
    labels = given[2] if len(given) > 2 else None
    shape = np.shape(adjacency)
    if len(shape) != 2 or shape[0] != shape[1]:
        raise InputError(f"{origin}: A should be a square adjacency matrix, not of shape {shape}.")
    for name, values in (("X", features), ("y", labels)):
        if values is not None and (rows := _count_rows(values)) != shape[0]:
            raise InputError(f"{origin}: {name} has {rows:,} rows, but A has {shape[0]:,}.")
    arrays, columns = {} if features is None else {"features": features}, data.columns
    if hasattr(features, "columns"):  # a frame, whose columns are later found by name
        arrays = {str(name): features[name].to_numpy() for name in features.columns}
        if not columns.features:
            named = {*columns.text, *columns.categories, columns.id, columns.label, columns.split}
            free = [it for it in arrays if it not in named and it.lower() not in ROLES]
            columns = columns.model_copy(update={"features": tuple(free)})
    if labels is not None:
        if "label" in map(str.lower, arrays) or columns.label:
            raise InputError(f"{origin}: y and a column of X both hold labels. Keep one of them.")
        arrays["label"] = labels
    entries = coo_array(adjacency)
    kept = entries.data != 0
    ends, weights = np.c_[entries.row, entries.col][kept], entries.data[kept]
    edges = Group("", len(ends), {"weight": weights} if (weights != 1).any() else {})
    relation = Relation("", "", ends, edges)
    return from_arrays(origin, [Group("", shape[0], arrays)], [relation], columns)


def _count_rows(values: Any) -> int:
    return len(values) if isinstance(values, list | tuple) else int((*np.shape(values), 0)[0])


def _arrays(store: Any) -> dict[str, Any]:
    return {key: store[key] for key in sorted(set(store.keys()) - {"num_nodes", "ptr"})}


def _typed_nodes(origin: Path, kind: str, store: Any) -> Group:
    if store.num_nodes is None:
        raise InputError(f"{origin}: does not count its {kind!r}. Set data[{kind!r}].num_nodes.")
    return Group(kind, store.num_nodes, _arrays(store))


def _is_of_edges(data: Any, key: str, columns: ColumnsConfig) -> bool:
    """Tell whether an attribute of a `Data`, which keeps nodes and edges together, is of edges."""
    named = columns.edge_label, columns.weight, columns.time, columns.edge_split
    if key in ("weight", "time") and key not in named:
        return getattr(data[key], "shape", None) == (data.num_edges,) != (data.num_nodes,)
    return "edge" in key or key in ("adj", "adj_t", *named)


def _relation(origin: Path, kind: tuple[str, str, str], arrays: dict[str, Any]) -> Relation:
    if "edge_index" not in arrays and {"adj", "adj_t"} & arrays.keys():
        raise InputError(f"{origin}: needs an edge_index. Load it without ToSparseTensor.")
    ends = to_numpy(arrays.pop("edge_index", np.empty((2, 0), np.int64)))
    if ends.ndim != 2 or len(ends) != 2 or (ends.size and ends.dtype.kind not in "iu"):
        raise InputError(f"{origin}: edge_index should be integers of shape [2, edges].")
    if "edge_label_index" in arrays:  # a link split's targets, which are not rows of edge_index
        arrays.pop("edge_label", None)
    src, name, dst = kind
    return Relation(src, dst, ends.T, Group(name, ends.shape[1], arrays))
