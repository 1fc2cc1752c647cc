"""Convert a networkx graph, whose attributes are read like the columns of tables."""

from collections.abc import Iterable, Iterator
from numbers import Integral, Real
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.feature_roles import is_feature
from hgnn_dist.datasets.readers.features import split_off_features
from hgnn_dist.datasets.readers.names import as_integers, encode_labels
from hgnn_dist.datasets.readers.nodes import read_ids, with_node_columns
from hgnn_dist.datasets.readers.table import Table, first_true, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, Graph
from hgnn_dist.graph.spool import rows_per_chunk

LABEL_SETS = list | set | frozenset  # not tuple: networkx users treat a tuple as a single name


def from_networkx(graph: Any, data: DataConfig, origin: Path = Path("the networkx graph")) -> Graph:
    """Convert a networkx graph of any kind. `origin` is its name in messages."""
    if not hasattr(graph, "is_multigraph"):
        raise InputError(f"{origin}: should be a graph, not {type(graph).__name__}.")
    if not len(graph):
        raise InputError(f"{origin}: the graph is empty: it has no nodes.")
    columns = data.columns
    position = {key: i for i, key in enumerate(graph)}
    edges, directed = list(graph.edges(data=True)), graph.is_directed()
    ends = np.array([(position[u], position[v]) for u, v, _ in edges], np.int64).reshape(-1, 2)
    attributes = [row for *_, row in edges]
    cells, edge_notes = _select(Path(f"{origin}'s edges"), Roles.for_edges(columns), attributes)
    arcs = Arcs(ends, *encode_labels(_name_column(cells.get("label", ()))), directed, directed)

    ids = _id_column(origin, list(position))
    cells, notes = _select(origin, Roles.for_nodes(columns), list(graph.nodes.values()))
    features = {role: cells.pop(role) for role in list(cells) if is_feature(role)}
    by_role = {role: _name_column(cells[role]) for role in cells if role != "label"}
    if "label" in cells:
        by_role["label"] = _label_column(cells["label"])
    nodes = Table(origin, by_role, notes=notes, ids=ids)
    if "graph" in by_role and by_role["graph"].null_count == len(ids):
        del by_role["graph"]
    if "graph" in by_role and (i := first_true(by_role["graph"].is_null())) is not None:
        raise InputError(f"{nodes.where(i)} has no 'graph' attribute, but others have one.")
    node_ids = read_ids(nodes) if "id" in by_role else ids
    fields = (
        split_off_features(_feature_chunks(origin, features, ids), columns)[1] if features else {}
    )
    converted = build_graph(node_ids, arcs, notes=edge_notes, **fields)
    return with_node_columns(converted, nodes, columns)


def _select(
    origin: Path, roles: Roles, rows: list[dict[Any, Any]]
) -> tuple[dict[str, list[Any]], tuple[str, ...]]:
    """Turn the attribute dicts of nodes or edges into role -> values, and return notes too."""
    if not rows:
        return {}, ()
    keys = list(dict.fromkeys(key for row in rows for key in row))
    selected, notes = roles.for_attributes().select(origin, list(map(str, keys)))
    return {role: [row.get(keys[i]) for row in rows] for role, i in selected.items()}, notes


def _feature_chunks(origin: Path, cells: dict[str, list[Any]], ids: pa.Array) -> Iterator[Table]:
    step = rows_per_chunk(sum(np.size(_to_python(values[0])) for values in cells.values()))
    for start in range(0, len(ids), step):
        columns = {}
        for role, values in cells.items():
            try:
                columns[role] = pa.array(map(_to_python, values[start : start + step]))
            except (pa.ArrowException, OverflowError):
                raise InputError(
                    f"{origin}: {role} should be a number for every node, or a list of numbers."
                ) from None
        yield Table(origin, columns, ids=ids[start : start + step])


def _to_python(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else value


def _id_column(origin: Path, keys: list[Any]) -> pa.Array:
    seen: dict[str, Any] = {}
    for key in keys:
        if (other := seen.setdefault(str(key), key)) is not key:
            raise InputError(
                f"{origin}: the nodes {quote(other)} and {quote(key)} are the same as text. "
                "Use only integers or only strings as keys."
            )
    ids = pa.array(list(seen), pa.string())
    return as_integers(ids) if all(isinstance(key, Integral) for key in keys) else ids


def _label_column(values: list[Any]) -> pa.Array:
    values = list(map(_to_python, values))
    if not any(isinstance(value, LABEL_SETS) for value in values):
        return _name_column(values)
    rows = [_as_label_set(value) for value in values]
    labels = _name_column(label for row in rows for label in row)
    return pa.LargeListArray.from_arrays(np.cumsum([0, *map(len, rows)]), labels)


def _as_label_set(value: Any) -> Any:
    if isinstance(value, LABEL_SETS):
        return value
    return [] if _to_name(value) is None else [value]


def _name_column(values: Iterable[Any]) -> pa.Array:
    """Convert as for Parquet: booleans and floats such as 2.0 are integers, and NaN is missing."""
    names = [_to_name(_to_python(value)) for value in values]
    column = pa.array([None if name is None else str(name) for name in names], pa.string())
    return column if any(isinstance(value, str) for value in names) else as_integers(column)


def _to_name(value: Any) -> int | str | None:
    if isinstance(value, Integral):
        return int(value)
    if isinstance(value, Real) and float(value).is_integer():
        return int(float(value))
    missing = value is None or (isinstance(value, Real) and np.isnan(float(value)))
    return None if missing or not str(value).strip() else str(value)
