"""The main format: a table of edges and, optionally, a table of nodes and a feature matrix."""

from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.build import graph_from_edges, graph_from_ids
from hgnn_dist.datasets.readers.columns import DEFAULTS, Roles
from hgnn_dist.datasets.readers.edge_list import read_edge_table
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.matrices import read_matrix
from hgnn_dist.datasets.readers.nodes import graph_with_nodes, refuse_node_keys
from hgnn_dist.datasets.readers.opened import open_file, open_object
from hgnn_dist.datasets.readers.parquet import parts_of
from hgnn_dist.datasets.readers.table import Table, concat_chunks
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

ENDING = r"\.(parquet|[ct]sv(\.gz)?)"


def read_native(files: Files, data: DataConfig = DEFAULTS) -> Graph:
    """Read the "edges" file, and the "nodes" and "features" files if they are given."""
    edges, columns = read_edge_table(files["edges"], data), data.columns
    if "nodes" in files:
        roles = Roles.for_nodes(columns)
        nodes = open_file(files["nodes"], roles.fits).read(roles)
        graph = graph_with_nodes(edges, nodes, columns)
        return _with_feature_matrix(graph, files) if "features" in files else graph
    advice = "Give a folder in which the tables are named edges and nodes, as in nodes.csv"
    refuse_node_keys(edges.path, columns, advice)
    if "features" in files:
        return _with_matrix_rows_as_nodes(edges, files["features"])
    return graph_from_edges(edges)


def from_tables(given: Any, data: DataConfig) -> Graph:
    """Convert an Arrow or pandas table of edges, or a pair (edges, nodes)."""
    edges, nodes = given if isinstance(given, tuple | list) else (given, None)
    columns = data.columns
    ends = concat_chunks(open_object("the table of edges", edges).read(Roles.for_edges(columns)))
    if nodes is None:
        refuse_node_keys(ends.path, columns, "Give the pair (edges, nodes)")
        return graph_from_edges(ends)
    chunks = open_object("the table of nodes", nodes).read(Roles.for_nodes(columns))
    return graph_with_nodes(ends, chunks, columns)


def _with_matrix_rows_as_nodes(edges: Table, path: Path) -> Graph:
    """Build the graph when there is no table of nodes, so that node i is row i of the matrix."""
    features = read_matrix(path)
    numbering = f"its rows are the nodes 0 to {len(features) - 1}, without a nodes file"
    graph = graph_from_ids(pa.array(np.arange(len(features))), edges, f"{path.name} ({numbering})")
    note = f"Row i of {path.name}, from 0, read as the features of node i."
    return replace(graph, features=features, notes=(*graph.notes, note))


def _with_feature_matrix(graph: Graph, files: Files) -> Graph:
    """Add a matrix whose rows follow the table of nodes. Refuse it if their order is ambiguous."""
    path, nodes, count = files["features"], files["nodes"], graph.num_nodes
    if graph.features is not None:
        raise InputError(f"{path}: {nodes.name} has columns of features too. Keep one of the two.")
    ids = graph.ids.to_numpy(zero_copy_only=False)
    consecutive = ids.dtype.kind == "i" and ids.min() in (0, 1) and np.ptp(ids) == count - 1
    if consecutive and (np.diff(ids) != 1).any():
        raise InputError(
            f"{path}: its rows may be in the order of the ids or in that of {nodes.name}, "
            "which differ. Sort both by id, or make the features a column."
        )
    if not consecutive and len(parts_of(nodes)) > 1:
        raise InputError(
            f"{path}: its rows cannot follow {nodes.name}, whose parts have no certain order. "
            "Save the nodes as one file, or make the features a column."
        )
    features = read_matrix(path)
    if len(features) != count:
        raise InputError(
            f"{path}: has {len(features):,} rows, but {nodes.name} has {count:,}. "
            "They must match row for row."
        )
    note = f"Rows of {path.name} read as features in the order of {nodes.name}."
    return replace(graph, features=features, notes=(*graph.notes, note))


FORMAT = Format(
    name="a graph in tables",
    expected="edges.parquet, edges.csv or edges.tsv, with an optional nodes file named likewise",
    read=read_native,
    required={"edges": "edges" + ENDING},
    optional={"nodes": "nodes" + ENDING, "features": r"features\.np[yz]"},
    has_columns=True,
)
