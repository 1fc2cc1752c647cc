"""Find a cycle among the arcs of a hierarchy, and describe it."""

from collections.abc import Callable

import numpy as np
import pyarrow as pa

from hgnn_dist.datasets.readers.table import quote
from hgnn_dist.errors import InputError

NODES_SHOWN = 12


def find_cycle(ends: np.ndarray, num_nodes: int) -> list[int]:
    """Return the positions in [A, 2] `ends` of the arcs of one cycle, in order. [] if none."""
    from scipy.sparse import csgraph, csr_array  # a slow import that most formats do not need

    matrix = csr_array((np.ones(len(ends), bool), tuple(ends.T)), (num_nodes,) * 2)
    component = csgraph.connected_components(matrix, connection="strong")[1][ends]
    on_cycle = np.flatnonzero((component[:, 0] == component[:, 1]) & (ends[:, 0] != ends[:, 1]))
    if not len(on_cycle):
        return np.flatnonzero(ends[:, 0] == ends[:, 1])[:1].tolist()
    next_arc = np.empty(num_nodes, np.int64)
    next_arc[ends[on_cycle[::-1], 0]] = on_cycle[::-1]
    walk: dict[int, None] = {}
    arc = int(on_cycle[0])
    while arc not in walk:
        walk[arc], arc = None, int(next_arc[ends[arc, 1]])
    arcs = list(walk)
    return arcs[arcs.index(arc) :]


def describe_cycle(ids: pa.Array, ends: np.ndarray, cycle: list[int]) -> str:
    """Word a cycle as "'a' is under 'b', under 'a'"."""
    first, *rest = (quote(name) for name in ids.take(ends[cycle[:NODES_SHOWN], 0]).to_pylist())
    if len(cycle) > NODES_SHOWN:
        rest.append(f"{len(cycle) - NODES_SHOWN:,} more")
    return f"{first} is under {', under '.join([*rest, first])}"


def refuse_cycle(ids: pa.Array, ends: np.ndarray, where: Callable[[int], str]) -> None:
    """Raise if the [A, 2] (child, parent) pairs have a cycle. `where(arc)` gives a line."""
    if cycle := find_cycle(ends, len(ids)):
        raise InputError(
            f"{where(cycle[0])}: the hierarchy has a cycle: {describe_cycle(ids, ends, cycle)}. "
            "Correct the parent of one of them."
        )
