"""Member graphs, and the orders of nodes from which negatives are drawn."""

from typing import NamedTuple

import numpy as np
import pyarrow as pa

from hgnn_dist.errors import InputError
from hgnn_dist.partitioning.buckets.chunks import Chunks
from hgnn_dist.partitioning.buckets.columns import Column, make_column, mapped, zeros
from hgnn_dist.partitioning.buckets.ids import Hashing, cut_up, distinct, gather_requests, is_first
from hgnn_dist.partitioning.buckets.lists import MOST_NODES
from hgnn_dist.partitioning.buckets.reading import Numbered
from hgnn_dist.partitioning.buckets.scratch import Files, Scratch
from hgnn_dist.partitioning.buckets.sums import inverted, offsets, ranks


class Order(NamedTuple):
    """The N nodes, listed by group and then in the source's order.

    Attributes:
        groups, places: [N] each node's group, and its place in the list.
        nodes: [N] the list.
        bounds: [G + 1] of the groups in it.
    """

    groups: Column
    places: Column
    nodes: Column
    bounds: Column

    @classmethod
    def of(cls, scratch: Scratch, groups: Column, count: int) -> "Order":
        places, bounds = ranks(scratch, groups, count)
        return cls(groups, places, inverted(scratch, places), bounds)

    @property
    def total(self) -> int:
        return len(self.bounds) - 1


def graph_type(graph: Numbered) -> pa.DataType | None:
    """Return the type of the member graphs' names, or None if there are none."""
    if not (graph.table and "graph" in graph.table.head.columns):
        return None
    return pa.string() if graph.table.graphs_have_text else pa.int64()


def by_member(scratch: Scratch, graph: Numbered) -> Order:
    """Order the nodes by member graph. Those are numbered as they first appear."""
    nodes = graph.nodes
    if (kind := graph_type(graph)) is None:
        return Order.of(scratch, zeros(scratch, nodes.rows), 1)
    by = Hashing(kind, min(nodes.total, 1 + 2 * nodes.rows // scratch.size))
    requests, replies = scratch.files(nodes.total), scratch.files(by.buckets)
    scratch.run(_send_names, nodes.total, nodes, by, requests)
    scratch.run(_find_first, by.buckets, requests, replies)
    first = make_column(scratch, _first_nodes, nodes.total, nodes, replies)
    earlier = offsets(scratch, mapped(scratch, _is_first, nodes.rows, first))
    members = mapped(scratch, looked_up, nodes.rows, earlier, first)
    return Order.of(scratch, members, int(earlier[nodes.rows :][0]))


def by_type(scratch: Scratch, graph: Numbered, members: Order) -> Order:
    """Order the nodes by member graph and then by type."""
    types = len(graph.type_names)
    if members.total * types > MOST_NODES:
        raise InputError(
            f"{members.total:,} member graphs of {types:,} types of node are too many."
        )
    groups = mapped(scratch, _typed, graph.nodes.rows, members.groups, graph.types, types)
    return Order.of(scratch, groups, members.total * types)


def looked_up(at: slice, values: Column, rows: Column) -> np.ndarray:
    return values[rows[at]]


def _send_names(i: int, nodes: Chunks, by: Hashing, requests: Files) -> None:
    codes, names = distinct(nodes.read(i, "ids")["graph"])
    first = nodes.at(i).start + np.flatnonzero(is_first(codes))
    by.send(requests, i, {"id": names, "slot": np.arange(len(names)), "first": first})


def _find_first(b: int, requests: Files, replies: Files) -> None:
    rows, bounds = gather_requests(b, requests)
    codes = distinct(rows["id"])[0]
    first = rows["first"][is_first(codes)][codes]
    replies.write_each(b, cut_up({"slot": rows["slot"], "first": first}, bounds))


def _first_nodes(i: int, nodes: Chunks, replies: Files) -> np.ndarray:
    answers = replies.gather(i)
    first = answers["first"][answers["slot"].argsort()]
    return np.asarray(first[distinct(nodes.read(i, "ids")["graph"])[0]])


def _is_first(at: slice, first: Column) -> np.ndarray:
    return np.asarray(first[at] == np.arange(at.start, at.stop))


def _typed(at: slice, members: Column, types: Column, count: int) -> np.ndarray:
    return np.asarray(members[at].astype(np.int32) * count + types[at])
