"""Read the ids, features, labels and splits in a table of nodes, from a file or from memory."""

from collections.abc import Iterable
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import ColumnsConfig
from hgnn_dist.datasets.readers.attributes import read_split
from hgnn_dist.datasets.readers.build import graph_from_ids
from hgnn_dist.datasets.readers.features import split_off_features
from hgnn_dist.datasets.readers.names import encode_labels, infer_integers, read_names
from hgnn_dist.datasets.readers.node_labels import with_node_labels
from hgnn_dist.datasets.readers.table import Table, is_text, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

NODE_KEYS = ("id", "label", "features", "split", "graph", "label_separator")


def graph_with_nodes(edges: Table, chunks: Iterable[Table], columns: ColumnsConfig) -> Graph:
    """Build a graph from a table of edges and the chunks of a table of nodes, in their order."""
    nodes, features = split_off_features(chunks, columns)
    graph = graph_from_ids(read_ids(nodes), edges, nodes.path.name)
    graph = with_node_columns(replace(graph, **features), nodes, columns)
    ends = graph.source_arcs.ends.ravel()
    isolated = np.flatnonzero(np.bincount(ends, minlength=graph.num_nodes) == 0)
    if not (len(isolated) and len(ends)):
        return graph
    last = quote(graph.ids[isolated[-1]].as_py())  # the last may be a spreadsheet's "Total" row
    note = f"Nodes of {nodes.path.name} kept without any edge: {len(isolated):,}, such as {last}."
    return replace(graph, notes=(*graph.notes, note))


def with_node_columns(graph: Graph, nodes: Table, columns: ColumnsConfig) -> Graph:
    """Add the labels, types, split and member graphs from a table with a row for each node."""
    split = read_split(nodes) if "split" in nodes.columns else None
    graphs = infer_integers(nodes, read_names(nodes, "graph")) if "graph" in nodes.columns else None
    graph = replace(graph, split=split, graphs=graphs, notes=(*nodes.notes, *graph.notes))
    graph = replace(graph, columns=(*graph.columns, *nodes.uses()))
    if "type" in nodes.columns and graph.node_types is None:
        graph = replace(graph, **read_types(nodes))
    return with_node_labels(graph, nodes, columns.label_separator)


def read_types(nodes: Table) -> dict[str, Any]:
    """Return the fields of `Graph` that the "type" column fills. A blank is the type ""."""
    cells = nodes.columns["type"]
    if "type" not in nodes.chosen and not (is_text(cells) or pa.types.is_integer(cells.type)):
        return {}
    types = read_names(nodes, "type", blanks=True).cast(pa.string()).fill_null("")
    codes, names = encode_labels(types)
    if codes is None or names == ("",):
        return {}
    return {"node_types": codes.astype(np.int32), "type_names": names}


def refuse_node_keys(origin: Path, columns: ColumnsConfig, advice: str) -> None:
    """Raise if a `data.columns` key for nodes is set. For sources that have no table of nodes."""
    for key in NODE_KEYS:
        if getattr(columns, key):
            raise InputError(
                f"{origin}: data.columns.{key} is set, but there is no table of nodes. {advice}."
            )


def read_ids(nodes: Table) -> pa.Array:
    """Return the "id" column, checking that it has rows and no blanks or duplicates."""
    ids = read_names(nodes, "id")
    if not len(ids):
        raise InputError(f"{nodes.path}: has no rows, so the graph is empty.")
    nodes.refuse_repeats("id", ids)
    return infer_integers(nodes, ids)
