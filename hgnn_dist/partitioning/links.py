"""Writing a store's edges: its arcs, its lists, and what link prediction trains and scores on."""

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.graph.adjacency import Adjacency
from hgnn_dist.graph.graph import MISSING, TRAIN, Graph
from hgnn_dist.graph.rows import Ragged, inverse
from hgnn_dist.partitioning.attribute_lists import has_attributes, write_attribute_lists
from hgnn_dist.partitioning.edge_splits import split_arcs, split_edges
from hgnn_dist.partitioning.marks import Marks
from hgnn_dist.partitioning.probes import draw_probes
from hgnn_dist.partitioning.splits import Members
from hgnn_dist.partitioning.writer import StoreWriter
from hgnn_dist.store import fields


def write_neighbours(writer: StoreWriter, edge_set: str, edges: np.ndarray) -> None:
    lists = Adjacency.of(writer.renumbered[edges], len(writer.renumbered))
    writer.write(fields.NEIGHBOURS[edge_set], Ragged(*lists))
    writer.write(fields.DEGREES[edge_set], np.diff(lists.indptr))


def write_links(
    writer: StoreWriter,
    graph: Graph,
    adjacency: Adjacency,
    member: np.ndarray,
    data: DataConfig,
    marks: Marks | None,
) -> tuple[np.ndarray | None, tuple[str, ...]]:
    """Draw and write the splits of link prediction. The arguments are as in `split_edges`.

    Returns:
        The [A] split of each arc, or None for a plain graph, and notes for the user.
    """
    splits, renumbered = split_edges(graph, adjacency, member, data, marks), writer.renumbered
    pair_fields = *fields.EDGES.values(), *fields.NON_EDGES.values()
    for field, pairs in zip(pair_fields, [*splits.edges, *splits.non_edges], strict=True):
        writer.write(field, renumbered[pairs])
    write_neighbours(writer, "train", splits.messages)
    _write_keys(writer, graph, member, splits.train_members if data.split_by == "graph" else None)
    if data.reconstruct and len(graph.edges):
        for field, array in draw_probes(adjacency, renumbered, data.split_seed):
            writer.write(field, array)
    plain = not (marks or has_attributes(graph.source_arcs))
    return None if plain else split_arcs(graph, splits, data, marks), splits.notes


def write_arcs(
    writer: StoreWriter, graph: Graph, split: np.ndarray | None, codes: np.ndarray | None
) -> None:
    """Write the arcs as the source lists them and, if they have attributes, as lists.

    Args:
        split: [A] the split of each arc, as `write_links` returns it.
        codes: With `data.split_by=graph`, the [N] split of each node's member graph.
    """
    arcs = graph.source_arcs._replace(split=split)
    rows = np.empty((len(arcs.ends), 3), np.int64)
    rows[:, :2] = writer.renumbered[arcs.ends]
    rows[:, 2] = MISSING if arcs.labels is None else arcs.labels
    values = {field: getattr(arcs, name) for name, field in fields.ARC_VALUES.items()}
    writer.write_items(fields.ARCS, rows, {f: it for f, it in values.items() if it is not None})
    del rows
    if split is not None and has_attributes(arcs):
        kept = np.ones(len(split), bool) if codes is None else np.equal(*codes[arcs.ends].T)
        write_attribute_lists(writer, arcs, kept, split <= TRAIN)


def _write_keys(
    writer: StoreWriter, graph: Graph, member: np.ndarray, train_members: np.ndarray | None
) -> None:
    """Write the orders of nodes from which negatives are drawn, which no partitioning changes."""
    members = Members.of(member)  # a node's key is its position in this order
    by_key = writer.renumbered[members.nodes]
    writer.write(fields.KEYS, inverse(by_key))
    writer.write(fields.BY_KEY, by_key)
    writer.write(fields.MEMBER_BOUNDS, members.bounds)
    if train_members is not None:
        sizes = np.diff(members.bounds)[train_members]
        writer.write(fields.TRAIN_MEMBERS, train_members)
        writer.write(fields.TRAIN_MEMBER_BOUNDS, np.r_[0, sizes.cumsum()])
    if graph.sides and graph.node_types is not None:
        types = len(graph.type_names)
        groups = member.astype(np.int64) * types + graph.node_types
        sizes = np.bincount(groups, minlength=(len(members.bounds) - 1) * types)
        writer.write(fields.BY_TYPE, writer.renumbered[np.argsort(groups, kind="stable")])
        writer.write(fields.TYPE_BOUNDS, np.r_[0, sizes.cumsum()])
