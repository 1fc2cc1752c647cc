"""Which edges are held out, where the source's own split or its times decide that."""

from collections.abc import Sequence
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
    arcs = graph.source_arcs
    blank = len(arcs.ends) if arcs.split is None else int((arcs.split == MISSING).sum())
    is_used, notes = uses_given_split(data, len(arcs.ends), blank)
    given = arcs.split if is_used else None
    if given is None and data.split_by != "time":
        return None, notes

    rows = edge_rows(graph.edges, arcs.ends, graph.num_nodes)
    if given is None:
        codes = _by_time(graph, rows, data)
    else:
        codes = np.where(given == MISSING, TRAIN, given).astype(np.int8)
    of_edges = _least(codes, rows, len(graph.edges), TEST)
    latest = -_least(-codes, rows, len(graph.edges), TRAIN)
    if shared := np.count_nonzero((of_edges == TRAIN) & (latest > TRAIN)):
        notes.append(f"{NOT_SCORED}: {shared:,}.")
    return Marks(codes, of_edges), notes


def uses_given_split(data: DataConfig, arcs: int, blank: int) -> tuple[bool, list[str]]:
    """Tell whether the source's split counts, if `blank` of its arcs have none, with notes."""
    if blank == arcs:
        return False, []
    if data.reconstruct or data.split_by != "node":
        key = "data.reconstruct=true" if data.reconstruct else f"data.split_by={data.split_by}"
        return False, [f"{key} replaces the source's split of edges."]
    blanks = f", with {blank:,} blank(s) as train" if blank else ""
    return True, [f"Link prediction uses the source's split of edges{blanks}."]


def _least(values: np.ndarray, rows: np.ndarray, count: int, initial: float) -> np.ndarray:
    """Return for each of `count` edges the least of its arcs' values. A self-loop's row is -1."""
    least = np.full(count + 1, initial, values.dtype)
    np.minimum.at(least, rows, values)
    return least[:-1]


def _by_time(graph: Graph, rows: np.ndarray, data: DataConfig) -> np.ndarray:
    """Return each arc's split."""
    if (times := graph.source_arcs.times) is None:
        raise without_times(data)
    if len(unknown := np.flatnonzero(np.isnan(times))):
        ends = graph.ids.take(graph.source_arcs.ends[unknown[0]]).to_pylist()
        raise without_times(data, len(unknown), ends)
    moments, counts = np.unique(_least(times, rows, len(graph.edges), np.inf), return_counts=True)
    return by_moments(
        times, held_out_from(moments, (counts.cumsum() - counts) / len(graph.edges), data)
    )


def without_times(data: DataConfig, count: int = 0, ends: Sequence[int | str] = ()) -> InputError:
    """Refuse a graph that has no times, or `count` arcs without one, of which one has `ends`."""
    if not count:
        return InputError(
            f"data.split_by=time needs a time for each edge, and {data.path} has none. Add a "
            "`time` column to its edges, or name yours with data.columns.time."
        )
    return InputError(
        f"data.split_by=time needs a time for each edge, but {data.path} has {count:,} without, "
        f"such as that from {ends[0]!r} to {ends[1]!r}. Give them one, or remove them."
    )


def held_out_from(moments: np.ndarray, earlier: np.ndarray, data: DataConfig) -> np.ndarray:
    """Return the [2] moments at which validation and test begin, nearest to their shares.

    Args:
        moments: [M] increasing times at which two nodes are first linked.
        earlier: [M] the share of the edges before each.
    """
    if len(moments) < 3:
        raise InputError(
            f"data.split_by=time needs at least 3 distinct times at which two nodes are first "
            f"linked, and {data.path} has {len(moments)}."
        )
    val, test = (int(np.abs(earlier - share).argmin()) for share in np.cumsum(data.edge_split)[:2])
    val = min(max(val, 1), len(moments) - 2)
    return moments[[val, max(test, val + 1)]]


def by_moments(times: np.ndarray, starts: np.ndarray) -> np.ndarray:
    return np.asarray((times >= starts[0]).astype(np.int8) + (times >= starts[1]))
