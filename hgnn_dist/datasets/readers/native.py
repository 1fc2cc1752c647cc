"""The main format: a table of edges and, optionally, a table of nodes and a feature matrix."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers.attributes import MASKS
from hgnn_dist.datasets.readers.build import graph_from_edges, graph_from_ids, with_sides
from hgnn_dist.datasets.readers.columns import DEFAULTS, Roles, named_columns
from hgnn_dist.datasets.readers.edge_list import open_edges, read_edge_table, read_edges
from hgnn_dist.datasets.readers.ends import find_parent
from hgnn_dist.datasets.readers.format import Files, Format
from hgnn_dist.datasets.readers.header import format_names, position
from hgnn_dist.datasets.readers.hierarchies import levels
from hgnn_dist.datasets.readers.matrices import read_matrix
from hgnn_dist.datasets.readers.molecules import tables as molecules
from hgnn_dist.datasets.readers.nodes import graph_with_nodes, refuse_node_keys
from hgnn_dist.datasets.readers.opened import OpenTable, open_file, open_object
from hgnn_dist.datasets.readers.parent_table import read_parent_table
from hgnn_dist.datasets.readers.parquet import parts_of
from hgnn_dist.datasets.readers.table import Table
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph

ENDING = r"\.(parquet|[ct]sv(\.gz)?)"
NAME_THE_TABLES = (
    "Give a folder with tables named edges and nodes, or in Python the pair (edges, nodes)"
)


def read_native(files: Files, data: DataConfig = DEFAULTS) -> Graph:
    """Read the "edges" file, and the "nodes" and "features" files if they are given."""
    nodes = open_nodes(files, data)
    if "edges" not in files:
        assert nodes
        if not find_parent(nodes.header, data):
            raise InputError(
                f"{nodes.path}: has no column of parents, and is read without an edges file. Give "
                "its folder with edges.csv in it, or name the column with data.columns.parent=NAME."
            )
        graph = _read_tables(nodes, None, data)
    elif nodes is None and "features" in files:
        refuse_node_keys(files["edges"], data.columns, NAME_THE_TABLES)
        return _with_matrix_rows_as_nodes(
            read_edge_table(files["edges"], data), files["features"], data
        )
    else:
        refuse_typed_dgl_folder(files["edges"])
        graph = _read_tables(open_edges(files["edges"], data), nodes, data)
    return _with_feature_matrix(graph, files) if "features" in files else graph


def from_tables(given: Any, data: DataConfig) -> Graph:
    """Convert an Arrow or pandas table of any kind that a file may hold, or (edges, nodes)."""
    edges, nodes = given if isinstance(given, tuple | list) else (given, None)
    opened = None if nodes is None else open_object("the table of nodes", nodes)
    table = open_object("the table of edges", edges)
    if nodes is None and molecules.names_molecules(table.header, data):
        return molecules.read_table(open_object("the table of molecules", edges), data)
    return _read_tables(table, opened, data)


def open_nodes(files: Files, data: DataConfig) -> OpenTable | None:
    if "nodes" not in files:
        return None
    fits = Roles.for_nodes(data.columns).fits
    return open_file(
        files["nodes"],
        fits if "edges" in files else lambda cells: fits(cells) or bool(find_parent(cells, data)),
    )


def graph_of_tables(edges: Table, nodes: OpenTable | None, data: DataConfig) -> Graph:
    """Build the graph of a table of edges and, if there is one, a table of nodes."""
    if nodes is None:
        refuse_node_keys(edges.path, data.columns, NAME_THE_TABLES)
        return with_sides(graph_from_edges(edges, data), edges, data)
    roles, data = node_roles(nodes, data)
    return with_sides(graph_with_nodes(edges, nodes.read(roles), data), edges, data)


def node_roles(nodes: OpenTable, data: DataConfig) -> tuple[Roles, DataConfig]:
    """Return the roles of a table of nodes, and the settings with the columns that DGL names."""
    is_dgl = "node_id" in nodes.header and not ("id" in nodes.header or data.columns.id)
    if is_dgl and "feat" in nodes.header and not data.columns.features:
        data = data.with_columns(features=("feat",))
    if is_dgl and "graph_id" in nodes.header and not data.columns.graph:
        data = data.with_columns(graph="graph_id")
    roles = Roles.for_nodes(data.columns)
    if is_dgl and "split" not in nodes.header:
        roles = replace(roles, given=roles.given | dict.fromkeys(MASKS, ""))
    return roles, data


def _read_tables(table: OpenTable, nodes: OpenTable | None, data: DataConfig) -> Graph:
    """Read a table as a hierarchy if its header says so, and otherwise as edges."""
    columns, found = data.columns, find_parent(table.header, data)
    if nodes is None and not found and levels.names_levels(table.header, data):
        return levels.read_levels(table, data)
    if nodes is None and found and sum(map(bool, table.header)) > 2:
        return read_parent_table(table, found, data)
    if not found and (keys := {"parent", "levels"} & set(named_columns(columns))):
        raise InputError(
            f"{table.path}: has no column for data.columns.{min(keys)}; its columns are "
            f"{format_names(table.header, 30)}. That key is for a source that is one table."
        )
    data = with_split_placed(table, nodes, data)
    edges = read_edges(table, data)
    return graph_of_tables(edges, nodes, data.with_columns(id="") if found and not nodes else data)


def with_split_placed(edges: OpenTable, nodes: OpenTable | None, data: DataConfig) -> DataConfig:
    """Let `data.columns.split` name a column of the edges, if only they have it."""
    columns = data.columns
    has_split = [
        it and position(it.path, it.header, columns.split) is not None for it in (edges, nodes)
    ]
    if columns.split and has_split[0] and not (has_split[1] or columns.edge_split):
        return data.with_columns(split="", edge_split=columns.split)
    return data


def refuse_typed_dgl_folder(edges: Path) -> None:
    """Refuse a file that is only one relation of DGL's CSVDataset, whose ids restart by type."""
    meta = edges.with_name("meta.yaml")
    if meta.is_file() and {"etype", "ntype"} & set(
        re.findall(r"\w+", meta.read_text(errors="replace"))
    ):
        raise InputError(
            f"{meta}: describes a DGL CSVDataset with types. Load it with dgl.data.CSVDataset and "
            "give the graph to the Python functions, or save it as edges.csv with the columns "
            "src_type and dst_type."
        )


def _with_matrix_rows_as_nodes(edges: Table, path: Path, data: DataConfig) -> Graph:
    """Build the graph when there is no table of nodes, so that node i is row i of the matrix."""
    features = read_matrix(path)
    numbering = f"its rows are the nodes 0 to {len(features) - 1}, without a nodes file"
    graph = graph_from_ids(
        pa.array(np.arange(len(features))), edges, f"{path.name} ({numbering})", data
    )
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
NODES_ALONE = replace(
    FORMAT,
    expected="a nodes file alone, with a column of parents",
    required={"nodes": FORMAT.optional["nodes"]},
    optional={"features": FORMAT.optional["features"]},
)
