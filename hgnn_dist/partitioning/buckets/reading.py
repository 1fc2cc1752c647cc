"""Reading both tables, and sending the nodes of a table to the buckets of their ids."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.datasets.readers import EMPTY
from hgnn_dist.datasets.readers.table import DUPLICATE
from hgnn_dist.errors import InputError
from hgnn_dist.partitioning.buckets import ids
from hgnn_dist.partitioning.buckets.chunks import Chunks
from hgnn_dist.partitioning.buckets.columns import Column, make_column, ranges
from hgnn_dist.partitioning.buckets.edge_rows import EdgePlan, Edges, read_edges
from hgnn_dist.partitioning.buckets.lists import MOST_NODES
from hgnn_dist.partitioning.buckets.node_rows import NodePlan, Nodes, read_nodes
from hgnn_dist.partitioning.buckets.scratch import Files, Scratch


class Numbered(NamedTuple):
    """A graph whose N nodes have been numbered in the source's order.

    Attributes:
        edges: Each chunk now has the "ends" of its rows.
        table: The table of nodes, if there is one.
        nodes: Each chunk has the "ids" of some.
        id_type: The type in which they are stored.
        types, type_names, sides, separate_ids, notes: As in `Graph`.
        samples: For `Buckets.balanced`.
    """

    edges: Edges
    table: Nodes | None
    nodes: Chunks
    id_type: pa.DataType
    types: Column | None = None
    type_names: tuple[str, ...] = ()
    sides: tuple[int, int] | None = None
    separate_ids: bool = False
    notes: tuple[str, ...] = ()
    samples: tuple[np.ndarray, ...] = ()


def read_tables(
    scratch: Scratch, of_edges: EdgePlan, of_nodes: NodePlan | None, data: DataConfig
) -> tuple[Numbered, ids.Hashing, Files | None, bool]:
    """Return the graph so far, the ids' buckets, any nodes in them, and whether ids are shared."""
    in_graphs = bool(
        of_nodes and "graph" in of_nodes.head.columns and "graph" in of_edges.head.columns
    )
    for by_graph in (False, True):
        scratch.step(f"reading {of_edges.table.rows:,} edges")
        edges, table = read_edges(scratch, of_edges, data, in_graphs, by_graph), None
        if of_nodes:
            check_node_count(of_nodes.table.rows, data.path)
            scratch.step(f"reading {of_nodes.table.rows:,} nodes")
            table = read_nodes(scratch, of_nodes, by_graph)
        kind = pa.string() if edges.has_text or (table and table.has_text) else pa.int64()
        if not table:
            graph = Numbered(edges, None, edges.chunks, kind)
            return graph, ids.Hashing(kind, edges.chunks.total), None, False
        by = ids.Hashing(kind, edges.chunks.total + len(ranges(scratch, table.chunks.rows)) // 2)
        graph = Numbered(edges, table, table.chunks, pa.string() if table.has_text else pa.int64())
        if table.types.names:
            types = make_column(scratch, _types, table.chunks.total, table)
            graph = graph._replace(types=types, type_names=tuple(map(str, table.types.names)))
        known, (again, shared) = bucket_nodes(scratch, graph, by, check=True)
        if not (in_graphs and shared and not by_graph):
            break
        for used in (edges.chunks.files, table.chunks.files, known):  # both are read again
            used.remove()
    assert table
    if again is not None:
        cell = {"id": table.chunks.cell(again, "ids", "id")}
        replace(table.head, columns=cell, start=again).refuse(np.ones(1, bool), "id", DUPLICATE)
    return graph, by, known, shared


def check_node_count(count: int, source: object) -> None:
    if not count:
        raise InputError(f"{source}: {EMPTY}")
    if count > MOST_NODES:
        raise InputError(
            f"{source}: has {count:,} nodes, and at most {MOST_NODES:,} are supported."
        )


def _types(i: int, table: Nodes) -> np.ndarray:
    return table.types.encode(table.chunks.read(i, "ids")["type"])


def bucket_nodes(
    scratch: Scratch, graph: Numbered, by: ids.Hashing, check: bool
) -> tuple[Files, tuple[int | None, bool]]:
    """Send the nodes to their ids' buckets. Also returns what `ids.repeats` finds in them all."""
    known = scratch.files(graph.nodes.total)
    scratch.run(ids.send_nodes, graph.nodes.total, graph.nodes, graph.types, by, known)
    found = scratch.run(ids.repeats, by.buckets, known) if check else []
    return known, (
        min((row for it, _ in found for row in it), default=None),
        any(it for _, it in found),
    )
