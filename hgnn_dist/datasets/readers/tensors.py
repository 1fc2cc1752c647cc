"""Convert DGL graphs, PyG graphs and SciPy sparse matrices, whose nodes are rows of arrays."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.feature_roles import is_feature
from hgnn_dist.datasets.readers.matrices import load_chunked
from hgnn_dist.datasets.readers.names import read_labels
from hgnn_dist.datasets.readers.nodes import read_ids, with_node_columns
from hgnn_dist.datasets.readers.table import Table, first_true
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, SPLITS, Arcs, Graph

ALIASES = {"features": ("feat", "x"), "label": ("labels", "y"), "graph": ("batch",)}
MASKS = tuple(f"{split}_mask" for split in SPLITS)


def from_dgl(graph: Any, data: DataConfig) -> Graph:
    """Convert a homogeneous DGL graph. The graphs of a batch become member graphs."""
    origin = Path("the DGL graph")
    if not graph.is_homogeneous:
        raise InputError(f"{origin}: has several types. Convert it with dgl.to_homogeneous.")
    nodes = dict(graph.ndata)
    if graph.batch_size > 1:
        nodes["batch"] = np.repeat(np.arange(graph.batch_size), _to_numpy(graph.batch_num_nodes()))
    ends = np.stack([_to_numpy(end) for end in graph.edges(order="eid")], axis=1)
    return _from_arrays(origin, graph.num_nodes(), ends, nodes, dict(graph.edata), data.columns)


def from_pyg(data: Any, settings: DataConfig) -> Graph:
    """Convert a PyG `Data` or `Batch`. The graphs of a batch become member graphs."""
    origin, columns = Path("the PyG graph"), settings.columns
    if hasattr(data, "edge_types"):
        raise InputError(f"{origin}: has several types. Convert it with to_homogeneous().")
    if not hasattr(data, "stores"):
        raise InputError(
            f"{origin}: should be a Data or a Batch, not {type(data).__name__}. "
            "Give dataset[0], or Batch.from_data_list(dataset)."
        )
    given = {key: data[key] for key in sorted(set(data.keys()) - {"num_nodes", "ptr"})}
    if "edge_index" not in given and {"adj", "adj_t"} & given.keys():
        raise InputError(f"{origin}: needs an edge_index. Load it without ToSparseTensor.")
    ends = _to_numpy(given.pop("edge_index", np.empty((2, 0), np.int64)))
    if ends.ndim != 2 or len(ends) != 2 or (ends.size and ends.dtype.kind not in "iu"):
        raise InputError(f"{origin}: edge_index should be integers of shape [2, edges].")
    num_nodes = data.num_nodes or 0
    edge_keys = [key for key in given if "edge" in key or key == columns.edge_label]
    edges = {key: given.pop(key) for key in edge_keys}
    batched, notes = len(given.get("batch", ())) and "ptr" in data, []
    not_per_node = "y" in given and np.shape(given["y"])[:1] != (num_nodes,)
    if not_per_node and (np.size(_to_numpy(given["y"])) == 1 or batched or len(given["y"]) == 1):
        notes.append("The PyG graph's y is ignored: it labels graphs, not nodes.")
        del given["y"]
    graph = _from_arrays(origin, num_nodes, ends.T, given, edges, columns)
    return replace(graph, notes=(*graph.notes, *notes))


def from_scipy(matrix: Any, data: DataConfig) -> Graph:
    """Convert an [N, N] sparse adjacency matrix. Each nonzero entry is an edge."""
    origin = Path("the SciPy matrix")
    if not hasattr(matrix, "tocoo") or matrix.shape != (matrix.shape[0],) * 2:
        raise InputError(f"{origin}: should be sparse and square, with a row for each node.")
    entries = matrix.tocoo()
    ends = np.stack([entries.row, entries.col], axis=1)[entries.data != 0]
    graph = _from_arrays(origin, matrix.shape[0], ends, {}, {}, data.columns)
    weighted = not np.isin(entries.data, (0, 1)).all()
    note = "Values of the SciPy matrix ignored: any but zero is an edge."
    return replace(graph, notes=(note,) if weighted else ())


def _to_numpy(values: Any) -> np.ndarray:
    """Convert to NumPy. A tensor is copied only if it is sparse, bfloat16 or not on the CPU."""
    if hasattr(values, "detach"):
        values = values.detach().cpu().to_dense()
        values = (values.float() if str(values.dtype) == "torch.bfloat16" else values).numpy()
    return np.asarray(values)


def _from_arrays(
    origin: Path,
    num_nodes: int,
    ends: np.ndarray,
    nodes: dict[str, Any],
    edges: Mapping[str, Any],
    columns: ColumnsConfig,
) -> Graph:
    """Build a graph from the attributes of a DGL or PyG object.

    Args:
        origin: The object's name in messages.
        num_nodes: N.
        ends: [E, 2] (source, destination) node numbers.
        nodes: Attribute name -> [N, ...] array. The split masks are removed from it.
        edges: Attribute name -> [E, ...] array.
        columns: The user's names for the attributes.
    """
    if (i := first_true(((ends < 0) | (ends >= num_nodes)).any(axis=1))) is not None:
        edge = ends[i].tolist()
        raise InputError(f"{origin}: edge {edge} leaves the nodes 0 to {num_nodes - 1}.")
    if not num_nodes:
        raise InputError(f"{origin}: the graph is empty: it has no nodes.")
    for role, names in ALIASES.items():
        found = [name for name in names if name in nodes]
        if found and role not in nodes and not getattr(columns, role):
            name = (found[0],) if role == "features" else found[0]
            columns = columns.model_copy(update={role: name})
    masks = {} if columns.split else {name: nodes.pop(name) for name in MASKS if name in nodes}
    node_arrays, notes = _select(origin, Roles.for_nodes(columns), nodes, num_nodes)
    edge_origin = Path(f"{origin}'s edges")
    edge_arrays, edge_notes = _select(edge_origin, Roles.for_edges(columns), edges, len(ends))

    features = None
    if roles := [role for role in node_arrays if is_feature(role)]:
        parts = [node_arrays.pop(role).reshape(num_nodes, -1) for role in roles]
        shape = num_nodes, sum(part.shape[1] for part in parts)
        features = load_chunked(origin, shape, lambda rows: np.hstack([p[rows] for p in parts]))
    labels = node_arrays.get("label")
    if labels is not None and labels.dtype.kind in "if" and {-1, 0} <= set(np.unique(labels)):
        node_arrays["label"] = np.ma.masked_equal(labels, -1)
        notes += (f"Labels of -1 in {origin} read as no label.",)
    table, edge_table = _to_table(origin, node_arrays, notes), _to_table(origin, edge_arrays)
    ids = read_ids(table) if "id" in table.columns else pa.array(np.arange(num_nodes))
    arcs = Arcs(ends.astype(np.int64), *read_labels(edge_table))
    graph = Graph.from_arcs(ids, arcs, features=features, notes=edge_notes)
    graph = with_node_columns(graph, table, columns)
    return replace(graph, split=_split_from_masks(origin, masks, num_nodes)) if masks else graph


def _select(
    origin: Path, roles: Roles, given: Mapping[str, Any], num_rows: int
) -> tuple[dict[str, np.ndarray], tuple[str, ...]]:
    names = list(given)
    selected, notes = roles.for_attributes().select(origin, names)
    arrays = {role: _to_numpy(given[names[i]]) for role, i in selected.items()}
    for role, values in arrays.items():
        if values.shape[:1] != (num_rows,):
            name = names[selected[role]]
            raise InputError(f"{origin}: {name!r} has shape {values.shape}, not {num_rows:,} rows.")
    return arrays, notes


def _to_table(origin: Path, arrays: dict[str, np.ndarray], notes: tuple[str, ...] = ()) -> Table:
    columns = {}
    for role, values in arrays.items():
        flat, width = pa.array(values.ravel()), values.size // max(len(values), 1)
        columns[role] = pa.FixedSizeListArray.from_arrays(flat, width) if width > 1 else flat
    return Table(origin, columns, notes=notes)


def _split_from_masks(origin: Path, masks: dict[str, Any], num_nodes: int) -> np.ndarray:
    """Combine the [N] train, val and test masks into [N] int8 split codes."""
    split = np.full(num_nodes, MISSING, np.int8)
    for name, given in masks.items():
        mask = _to_numpy(given)
        if mask.shape not in ((num_nodes,), (num_nodes, 1)) or not np.isin(mask, (0, 1)).all():
            raise InputError(
                f"{origin}: {name} should be one boolean for each node, not {mask.dtype} of shape "
                f"{mask.shape}. Of several splits choose one, as with {name}[:, 0]."
            )
        mask = mask.ravel().astype(bool)
        if (i := first_true(mask & (split != MISSING))) is not None:
            raise InputError(f"{origin}: node {i} is in both {MASKS[split[i]]} and {name}.")
        split[mask] = MASKS.index(name)
    return split
