"""Convert a networkx graph, whose attributes are read like the columns of tables."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import partial
from numbers import Integral
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers import properties
from hgnn_dist.datasets.readers.build import build_graph
from hgnn_dist.datasets.readers.columns import Roles
from hgnn_dist.datasets.readers.feature_roles import is_feature
from hgnn_dist.datasets.readers.features import split_off_features
from hgnn_dist.datasets.readers.names import as_integers
from hgnn_dist.datasets.readers.nodes import read_ids, with_node_columns
from hgnn_dist.datasets.readers.properties import Aliases
from hgnn_dist.datasets.readers.python_values import (
    holds_several,
    label_column,
    name_column,
    to_python,
    value_column,
)
from hgnn_dist.datasets.readers.table import Table, first_true, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Arcs, Graph
from hgnn_dist.graph.spool import rows_per_chunk


def from_networkx(
    graph: Any,
    data: DataConfig,
    origin: Path = Path("the networkx graph"),
    aliases: Aliases | None = None,
) -> Graph:
    """Convert a networkx graph of any kind.

    Args:
        graph: The graph, which is left unchanged.
        data: The `data.*` settings.
        origin: The graph's name in messages.
        aliases: A file format's own names for a node's "type" and an edge's "weight" or "time".
    """
    if not hasattr(graph, "is_multigraph"):
        raise InputError(f"{origin}: should be a graph, not {type(graph).__name__}.")
    if not len(graph):
        raise InputError(f"{origin}: the graph is empty: it has no nodes.")
    columns, aliases = data.columns, aliases or {}
    arcs, edges = _read_edges(graph, origin, columns, aliases)
    ids, values = _id_column(origin, list(graph)), _by_attribute(graph.nodes.values())
    sides = values.get("bipartite", [None])
    two_sided = not holds_several(sides) and set(map(to_python, sides)) == {0, 1}
    if two_sided := two_sided and data.bipartite is not False:
        aliases = {"type": (*aliases.get("type", ()), "node_type", "bipartite")}
    nodes, names = properties.select(origin, Roles.for_nodes(columns), values, aliases)
    nodes, fields = split_off_features(_chunks(nodes, names, values, ids, columns), columns)
    nodes = replace(nodes, ids=ids)
    if "graph" in nodes.columns and nodes.columns["graph"].null_count == len(ids):
        nodes = nodes.recast("graph", "")
    if "graph" in nodes.columns and (i := first_true(nodes.columns["graph"].is_null())) is not None:
        raise InputError(f"{nodes.where(i)} has no 'graph' attribute, but others have one.")
    ids = read_ids(nodes) if "id" in nodes.columns else ids
    converted = build_graph(ids, arcs, notes=edges.notes, columns=edges.uses())
    converted = with_node_columns(replace(converted, **fields), nodes, columns)
    return _with_sides(converted, np.array(sides, np.int32)) if two_sided else converted


def _by_attribute(attributes: Iterable[dict[Any, Any]]) -> dict[str, list[Any]]:
    """Turn the dicts of R nodes or edges into name -> [R] values, with None for absent ones."""
    rows = list(attributes)
    keys = dict.fromkeys(key for row in rows for key in row)
    return {str(key): [row.get(key) for row in rows] for key in keys}


def _read_edges(
    graph: Any, origin: Path, columns: ColumnsConfig, aliases: Aliases
) -> tuple[Arcs, Table]:
    position = {key: i for i, key in enumerate(graph)}
    edges, directed = list(graph.edges(data=True)), graph.is_directed()
    ends = np.array([(position[u], position[v]) for u, v, _ in edges], np.int64).reshape(-1, 2)
    values = _by_attribute(row for *_, row in edges)

    def cells(role: str, name: str) -> pa.Array:
        if role == "label" and (columns.edge_label or name.lower() == role):
            return name_column(values[name])
        column = value_column(values[name])
        return name_column(values[name]) if role in ("label", "direction") else column

    named = columns if edges else ColumnsConfig()  # a one-node query has no attribute to name
    where = Path(f"{origin}'s edges")
    arcs, table = properties.arcs_from_attributes(where, ends, values, cells, named, aliases)
    return arcs._replace(directed=directed, oriented=directed), table


def _chunks(
    nodes: Table,
    names: dict[str, str],
    values: dict[str, list[Any]],
    ids: pa.Array,
    columns: ColumnsConfig,
) -> Iterator[Table]:
    """Yield the nodes' attributes. Lists of features are converted only a chunk at a time."""
    lists = {}
    for role, name in names.items():
        given = values[name]
        if properties.is_guess(role, name, columns):
            nodes = properties.with_column(nodes, role, partial(value_column, given), needed=False)
            if role not in nodes.columns:
                continue
        if not is_feature(role):
            nodes.columns[role] = label_column(given) if role == "label" else name_column(given)
        elif holds_several(given):
            lists[role] = given
        else:
            nodes.columns[role] = value_column(given)
    step = rows_per_chunk(len(names) + sum(np.size(to_python(it[0])) for it in lists.values()))
    for start in range(0, len(ids), step):
        rows, cells = slice(start, start + step), {}
        for role in names:
            if role in lists:
                cells[role] = _list_column(nodes.path, role, lists[role][rows])
            elif role in nodes.columns:
                cells[role] = nodes.columns[role][rows]
        yield replace(nodes, columns=cells, ids=ids[rows])


def _list_column(origin: Path, role: str, values: list[Any]) -> pa.Array:
    try:
        return pa.array(map(to_python, values))
    except (pa.ArrowException, OverflowError):
        raise InputError(
            f"{origin}: {role} should be a number for every node, or a list of numbers."
        ) from None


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


def _with_sides(graph: Graph, side: np.ndarray) -> Graph:
    """Make the graph bipartite, if its types and edges agree with each node's [N] side, 0 or 1."""
    arcs, types = graph.source_arcs, graph.node_types
    if types is None:
        return graph
    ends = arcs.ends
    if not arcs.directed:
        ends = np.where(side[ends[:, :1]] == 0, ends, ends[:, ::-1])
    kinds = np.unique(types[ends], axis=0)
    if len(graph.type_names) == 2 and len(kinds) == 1 and kinds[0, 0] != kinds[0, 1]:
        return replace(graph, arcs=arcs._replace(ends=ends), sides=tuple(kinds[0].tolist()))
    note = "The graph is not read as bipartite: not every edge leads from one type to the other."
    return replace(graph, notes=(*graph.notes, note))
