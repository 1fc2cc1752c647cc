"""Read the ids, features, labels and splits in a table of nodes, from a file or from memory."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig, DataConfig
from hgnn_dist.datasets.readers.attributes import read_split
from hgnn_dist.datasets.readers.build import graph_from_ids
from hgnn_dist.datasets.readers.columns import named_columns
from hgnn_dist.datasets.readers.features import split_off_features
from hgnn_dist.datasets.readers.names import infer_integers, prefix_ids, read_names
from hgnn_dist.datasets.readers.node_labels import with_node_labels
from hgnn_dist.datasets.readers.node_types import read_types
from hgnn_dist.datasets.readers.node_values import with_node_values
from hgnn_dist.datasets.readers.table import Table, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import MISSING, Graph

NODE_KEYS = (
    "id",
    "label",
    "features",
    "split",
    "graph",
    "label_separator",
    "type",
    "text",
    "categories",
)
MOSTLY = 0.9
CAPTION = "caption"
NO_ROWS = "has no rows, so the graph is empty."


def graph_with_nodes(edges: Table, chunks: Iterable[Table], data: DataConfig) -> Graph:
    """Build a graph from a table of edges and the chunks of a table of nodes, in their order."""
    nodes, features = split_off_features(chunks, data.columns)
    types = read_types(nodes)
    if "graph" in edges.columns and "graph" in nodes.columns:
        edges, nodes = _with_ids_by_graph(edges, nodes)
    graph = graph_from_ids(
        read_ids(nodes, types.get("node_types")), edges, nodes.path.name, data, **types
    )
    graph = with_node_columns(replace(graph, **features), nodes, data.columns)
    if graph.labels is not None:
        labelled = int((graph.labels != MISSING).sum())
        graph = with_captions_marked(graph, nodes, edges, labelled, graph.num_nodes)
    ends = graph.source_arcs.ends.ravel()
    isolated = np.flatnonzero(np.bincount(ends, minlength=graph.num_nodes) == 0)
    if not (len(isolated) and len(ends)):
        return graph
    note = isolated_note(nodes, len(isolated), graph.ids[isolated[-1]].as_py())
    return replace(graph, notes=(*graph.notes, note))


def isolated_note(nodes: Table, count: int, last: int | str) -> str:
    """The example is the last such node, which may be a spreadsheet's "Total" row."""
    return f"Nodes of {nodes.path.name} kept without any edge: {count:,}, such as {quote(last)}."


def with_node_columns(graph: Graph, nodes: Table, columns: ColumnsConfig) -> Graph:
    """Add the labels, types, split and member graphs from a table with a row for each node."""
    split = read_split(nodes)
    graphs = infer_integers(nodes, read_names(nodes, "graph")) if "graph" in nodes.columns else None
    graph = replace(graph, split=split, graphs=graphs, notes=(*nodes.notes, *graph.notes))
    graph = replace(graph, columns=(*graph.columns, *nodes.uses()))
    if graph.node_types is None:
        graph = replace(graph, **read_types(nodes))
    if columns.numeric_label and "label" in nodes.columns:
        return with_node_values(graph, nodes)
    return with_node_labels(graph, nodes, columns.label_separator)


def _with_ids_by_graph(edges: Table, nodes: Table) -> tuple[Table, Table]:
    """Where ids restart in each member graph, make node 17 of graph 3 the node "3:17"."""
    if len(nodes.columns["id"].unique()) < len(nodes):
        edges, nodes = prefixed(edges, "src", "dst"), prefixed(nodes, "id")
    return replace(edges, columns=edges.recast("graph", "").columns), nodes


def prefixed(table: Table, *roles: str) -> Table:
    """Put each row's member graph before the ids in some columns."""
    ids = {it: prefix_ids(read_names(table, "graph"), read_names(table, it)) for it in roles}
    return replace(table, columns=table.columns | ids)


def with_captions_marked(
    graph: Graph, nodes: Table, edges: Table, labelled: int, count: int
) -> Graph:
    """Say so if `label` names each node, as in Gephi's tables, and not its class.

    The labels stay, since a query may name nodes by them. `labelled` of the `count` nodes have one.
    """
    name = nodes.name("label")
    usual = edges.name("src").lower() == "source" or name == "Label" or edges.path == nodes.path
    if "label" in nodes.chosen or not usual or len(graph.classes) <= max(2, MOSTLY * labelled):
        return graph
    every = "Every" if len(graph.classes) == count else "Nearly every"
    note = (
        f"{every} {name} in {nodes.path.name} differs, so it is read as a caption, not a class. "
        "Name the column of classes with data.columns.label=NAME."
    )
    columns = tuple(
        it._replace(use=CAPTION) if it == (nodes.path.name, name, "label") else it
        for it in graph.columns
    )
    return replace(graph, columns=columns, notes=(*graph.notes, note))


def refuse_node_keys(origin: Path, columns: ColumnsConfig, advice: str) -> None:
    """Raise if a `data.columns` key for nodes is set. For sources that have no table of nodes."""
    for key in NODE_KEYS:
        if key in named_columns(columns):
            raise InputError(
                f"{origin}: data.columns.{key} is set, but there is no table of nodes. {advice}."
            )


def read_ids(nodes: Table, types: np.ndarray | None = None) -> pa.Array:
    """Return the "id" column, checking that none is blank or repeats within its [N] type."""
    ids = read_names(nodes, "id")
    if not len(ids):
        raise InputError(f"{nodes.path}: {NO_ROWS}")
    codes = ids.dictionary_encode().indices.to_numpy().astype(np.int64)
    nodes.refuse_repeats("id", pa.array(codes if types is None else codes * len(ids) + types))
    return infer_integers(nodes, ids)
