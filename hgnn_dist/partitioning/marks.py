"""Which edges are held out, where the source's own split or its times decide that."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.config.schema import DataConfig
from hgnn_dist.errors import InputError
from hgnn_dist.graph.adjacency import edge_rows
from hgnn_dist.graph.graph import MISSING, TEST, TRAIN, Graph

NOT_SCORED = "Pairs with both a training and a held-out edge, not scored"  # the start of a note


class Marks(NamedTuple):
    """TRAIN, VAL or TEST as int8, for each of the [A] `arcs` and [E] `edges` of a graph.

    An edge is a pair of nodes, and has the earliest split of its arcs. So a pair that training
    sees is never scored.
    """

    arcs: np.ndarray
    edges: np.ndarray


def mark_edges(graph: Graph, data: DataConfig) -> tuple[Marks | None, list[str]]:
    """Return the marks, or None if the edges are to be split at random, and notes for the user.

    Raises:
        InputError: If `data.split_by=time` and the times cannot give three parts.
    """
    arcs, notes = graph.source_arcs, []
    given = None if arcs.split is None or (arcs.split == MISSING).all() else arcs.split
    key = "data.reconstruct=true" if data.reconstruct else f"data.split_by={data.split_by}"
    if given is not None and (data.reconstruct or data.split_by != "node"):
        given, notes = None, [f"{key} replaces the source's split of edges."]
    if given is None and data.split_by != "time":
        return None, notes

    rows = edge_rows(graph.edges, arcs.ends, graph.num_nodes)
    if given is None:
        codes = _by_time(graph, rows, data)
    else:
        codes = np.where(given == MISSING, TRAIN, given).astype(np.int8)
        blank = int((given == MISSING).sum())
        blanks = f", with {blank:,} blank(s) as train" if blank else ""
        notes.append(f"Link prediction uses the source's split of edges{blanks}.")
    of_edges = _least(codes, rows, len(graph.edges), TEST)
    latest = -_least(-codes, rows, len(graph.edges), TRAIN)
    if shared := np.count_nonzero((of_edges == TRAIN) & (latest > TRAIN)):
        notes.append(f"{NOT_SCORED}: {shared:,}.")
    return Marks(codes, of_edges), notes


def _least(values: np.ndarray, rows: np.ndarray, count: int, initial: float) -> np.ndarray:
    """Return for each of `count` edges the least of its arcs' values. A self-loop's row is -1."""
    least = np.full(count + 1, initial, values.dtype)
    np.minimum.at(least, rows, values)
    return least[:-1]


def _by_time(graph: Graph, rows: np.ndarray, data: DataConfig) -> np.ndarray:
    """Return each arc's split. The two cuts lie between moments, nearest to the shares."""
    if (times := graph.source_arcs.times) is None:
        raise InputError(
            f"data.split_by=time needs a time for each edge, and {data.path} has none. Add a "
            "`time` column to its edges, or name yours with data.columns.time."
        )
    if len(unknown := np.flatnonzero(np.isnan(times))):
        src, dst = graph.ids.take(graph.source_arcs.ends[unknown[0]]).to_pylist()
        raise InputError(
            f"data.split_by=time needs a time for each edge, but {data.path} has {len(unknown):,} "
            f"without, such as that from {src!r} to {dst!r}. Give them one, or remove them."
        )
    moments, counts = np.unique(_least(times, rows, len(graph.edges), np.inf), return_counts=True)
    if len(moments) < 3:
        raise InputError(
            f"data.split_by=time needs at least 3 distinct times at which two nodes are first "
            f"linked, and {data.path} has {len(moments)}."
        )
    earlier = (counts.cumsum() - counts) / len(graph.edges)  # the share of edges before each moment
    val, test = (int(np.abs(earlier - share).argmin()) for share in np.cumsum(data.edge_split)[:2])
    val = min(max(val, 1), len(moments) - 2)
    return (times >= moments[val]).astype(np.int8) + (times >= moments[max(test, val + 1)])
