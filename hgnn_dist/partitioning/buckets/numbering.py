"""Giving the nodes the numbers that one process would give them."""

from typing import Any

import numpy as np
import pyarrow as pa

from hgnn_dist.config.schema import NO_COLUMN, DataConfig
from hgnn_dist.datasets.readers import EMPTY, NO_EDGES
from hgnn_dist.datasets.readers.bipartite import on_both_sides
from hgnn_dist.datasets.readers.build import not_a_node, with_sides
from hgnn_dist.datasets.readers.names import ENDS
from hgnn_dist.datasets.readers.node_types import (
    NO_SUCH_ID,
    OTHER_TYPE,
    has_end_types,
    side_names,
    types_of_sides,
)
from hgnn_dist.datasets.readers.nodes import isolated_note
from hgnn_dist.errors import InputError
from hgnn_dist.partitioning.buckets import ids
from hgnn_dist.partitioning.buckets.chunks import Chunks
from hgnn_dist.partitioning.buckets.columns import ROWS_SHARE, make_columns
from hgnn_dist.partitioning.buckets.edge_rows import EdgePlan, Edges
from hgnn_dist.partitioning.buckets.labels import bare_graph
from hgnn_dist.partitioning.buckets.lists import codes_of, sampled
from hgnn_dist.partitioning.buckets.node_rows import NodePlan
from hgnn_dist.partitioning.buckets.reading import (
    Numbered,
    bucket_nodes,
    check_node_count,
    read_tables,
)
from hgnn_dist.partitioning.buckets.scratch import Files, Scratch
from hgnn_dist.partitioning.buckets.sums import scatter
from hgnn_dist.partitioning.buckets.tables import NeedsOneProcess


def number(
    scratch: Scratch, of_edges: EdgePlan, of_nodes: NodePlan | None, data: DataConfig
) -> Numbered:
    """Read the source, and replace the ids of the edges' ends with node numbers.

    Raises:
        InputError: As `read_graph` would.
    """
    if not of_edges.table.rows:
        raise InputError(f"{data.path}: {NO_EDGES if of_nodes else EMPTY}")
    graph, by, known, shared = read_tables(scratch, of_edges, of_nodes, data)
    edges, table, head = graph.edges, graph.table, graph.edges.head
    sides, typed = side_names(head, data), has_end_types(head)
    if table and typed and not graph.types:
        raise NeedsOneProcess(
            f"{head.path} has the types of its ends, but {table.head.path.name} has none",
            "Give the nodes a column `type`, or set data.columns.src_type=none",
        )
    scratch.step("numbering the nodes")
    requests, replies = scratch.files(edges.chunks.total), scratch.files(by.buckets)
    tagged, lone = bool(sides or typed or shared), not (table or typed)
    types = table.types if table else edges.types
    block = scratch.size // ROWS_SHARE
    scratch.run(
        ids.send_requests, edges.chunks.total, edges, types, tagged, lone, by, requests, block
    )
    kinds = np.arange(3 * len(types.names)) // 3 if typed else None
    if not known:
        graph = _discovered(scratch, graph, requests, by, sides)
        known, (_, shared) = bucket_nodes(scratch, graph, by, check=typed)
        kinds = np.array([0, 1, 0]) if sides and not typed else kinds
    elif shared and not typed:
        fits = scratch.run(ids.fitting_types, by.buckets, known, requests, len(types.names))
        fitting = [np.flatnonzero(it).tolist() for it in np.all(fits, 0)]
        kinds = np.array(types_of_sides(head, graph.type_names, fitting, data))
    uses = scratch.run(ids.resolve, by.buckets, known, requests, kinds, replies)
    fault = NO_SUCH_ID
    if table and kinds is None:
        fault = not_a_node(head, table.head.path.name, _id_of(graph, 0), data)
    samples = scratch.run(_ends, edges.chunks.total, edges, replies, fault, scratch.size)
    graph = graph._replace(samples=tuple(samples))
    if table and (isolated := sum(it["isolated"] for it in uses)):
        last = _id_of(graph, max(row for it in uses for row in it["last"]))
        graph = graph._replace(notes=(isolated_note(table.head, isolated, last),))
    if sides and not graph.sides:
        graph = _with_sides(scratch, graph, sides, uses, replies)
    for used in (requests, replies, known, *map(edges.chunks.files.named, ("ids", "slots"))):
        used.remove()
    sample = bare_graph(pa.nulls(0, graph.id_type), node_types=graph.types and graph.types.empty)
    graph = graph._replace(
        notes=(*graph.notes, *with_sides(sample, head, data).notes),
        separate_ids=bool(graph.types and (graph.sides or shared)),
    )
    if data.columns.type == NO_COLUMN and not graph.separate_ids:
        return graph._replace(types=None, type_names=())
    return graph


def _id_of(graph: Numbered, node: int) -> Any:
    return graph.nodes.cell(node, "ids", "id")[0].as_py()


def _discovered(
    scratch: Scratch,
    graph: Numbered,
    requests: Files,
    by: ids.Hashing,
    sides: tuple[str, str] | None,
) -> Numbered:
    """Add the nodes of a source that has only edges, in the order in which they appear."""
    edges, replies, files = graph.edges, scratch.files(by.buckets), scratch.files(0)
    typed = has_end_types(edges.head)
    scratch.run(ids.discover, by.buckets, requests, bool(sides) and not typed, replies)
    count = edges.chunks.total * (2 if sides and not typed else 1)
    made, _ = make_columns(scratch, ids.list_nodes, count, replies, edges.chunks.total, files)
    types = made["type"]
    replies.remove()
    check_node_count(len(types), edges.head.path)
    graph = graph._replace(nodes=Chunks(files, np.arange(count), types.bounds))
    if typed:
        return graph._replace(types=types, type_names=tuple(map(str, edges.types.names)))
    return graph._replace(types=types, type_names=sides, sides=(0, 1)) if sides else graph


def _ends(i: int, edges: Edges, replies: Files, fault: str, size: int) -> np.ndarray:
    """Write the [R, 2] nodes of a chunk's rows, and return a sample of their entries."""
    answers, slots = replies.gather(i), edges.chunks.read(i, "slots")
    nodes = np.zeros(len(answers["slot"]) + 1, np.int32)
    nodes[answers["slot"]] = answers["node"]
    found = {end: nodes[slots[end]] * slots["whole"] for end in ENDS}
    for code, why in ((ids.NO_ID, fault), (ids.NO_TYPE, OTHER_TYPE)):
        for end in ENDS:
            if (unknown := found[end] == code).any():
                edges.table(i, edges.chunks.read(i, "ids")).refuse(unknown, end, why)
    ends = np.stack([found[end][slots["whole"]] for end in ENDS], axis=1)
    edges.chunks.write(i, "ends", {"ends": ends})
    at = sampled(ends.size, size, i)
    return codes_of(ends.ravel()[at], ends.ravel()[at ^ 1])


def _with_sides(
    scratch: Scratch, graph: Numbered, names: tuple[str, str], uses: list[Any], replies: Files
) -> Numbered:
    """Do what `as_bipartite` does, given how each bucket's nodes are used."""
    src, dst = (sorted(set().union(*(it["types"][side] for it in uses))) for side in (0, 1))
    if graph.types and len(src) == len(dst) == 1 and src != dst:
        return graph._replace(sides=(src[0], dst[0]))
    if both := [row for it in uses for row in it["both"]]:
        name, path = _id_of(graph, min(both)), graph.edges.head.path
        if graph.table and list(graph.table.head.columns) == ["id"]:
            fault = f"{path}: {name!r} is both {names[0]} and {names[1]}, and listed once as a node"
            raise NeedsOneProcess(fault, "Give the edges alone")
        raise on_both_sides(name, names, path)
    if graph.types:
        return graph
    types = scatter(
        scratch, graph.nodes.rows, np.int32(0), ids.destinations, replies.senders, replies
    )
    return graph._replace(types=types, type_names=names, sides=(0, 1))
