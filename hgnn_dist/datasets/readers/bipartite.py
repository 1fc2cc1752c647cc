"""Make the sources and the destinations of a graph's edges two types of node."""

from dataclasses import replace
from pathlib import Path

import numpy as np

from hgnn_dist.datasets.readers.table import first_true, quote
from hgnn_dist.errors import InputError
from hgnn_dist.graph.graph import Graph, simple_edges


def on_both_sides(name: int | str, sides: tuple[str, str], origin: Path | str) -> InputError:
    return InputError(
        f"{origin}: {quote(name)} is both {sides[0]} and {sides[1]}, but has one row of node "
        "data. Give it a row for each `type`, or set data.bipartite=false."
    )


def as_bipartite(graph: Graph, names: tuple[str, str], origin: Path | str) -> Graph:
    """Give each side its own ids. An id that occurs on both sides becomes two nodes.

    Args:
        graph: A graph that was read with one set of ids. Its nodes keep their numbers, and those
            without an edge count as sources.
        names: The types of the sources and of the destinations.
        origin: The file, for messages.

    Raises:
        InputError: If an id on both sides has a label, features or the like.
    """
    arcs, count = graph.source_arcs, graph.num_nodes
    is_src, is_dst = (np.bincount(end, minlength=count) > 0 for end in arcs.ends.T)
    if graph.node_types is not None:
        src, dst = (np.unique(graph.node_types[end]).tolist() for end in (is_src, is_dst))
        if len(src) == len(dst) == 1 and src != dst:
            return replace(graph, sides=(src[0], dst[0]))
        if not (is_src & is_dst).any():  # the user's own types are finer than the two sides
            return graph
    types = (is_dst & ~is_src).astype(np.int32)
    if (first := first_true(is_src & is_dst)) is None:
        return replace(graph, node_types=types, type_names=names, sides=(0, 1))
    node_data = graph.features, graph.labels, graph.memberships, graph.split, graph.graphs
    if any(
        it is not None for it in (*node_data, graph.text, graph.feature_table, graph.node_types)
    ):
        raise on_both_sides(graph.ids[first].as_py(), names, origin)
    both, number = np.flatnonzero(is_src & is_dst), np.arange(count)
    number[both] = count + np.arange(len(both))
    ends = np.stack([arcs.ends[:, 0], number[arcs.ends[:, 1]]], axis=1)
    edges, simplified = simple_edges(ends[:, 0], ends[:, 1], count + len(both))
    return replace(
        graph,
        ids=graph.ids.take(np.r_[np.arange(count), both]),
        edges=edges,
        simplified=simplified,
        arcs=arcs._replace(ends=ends),
        node_types=np.r_[types, np.ones(len(both), np.int32)],
        type_names=names,
        sides=(0, 1),
    )
