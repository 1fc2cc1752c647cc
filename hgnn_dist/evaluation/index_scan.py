"""The compiled loops of `CellIndex`."""

from typing import NamedTuple

import numpy as np

from hgnn_dist.evaluation.index_points import (
    TINY,
    Points,
    any_positive,
    distance,
    factors,
    in_ball,
    separations,
)
from hgnn_dist.graph.adjacency import find
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.lanes import LANES, store


class Cells(NamedTuple):
    """Some nodes in C cells, at one curvature. A cell takes whole blocks, B in all.

    Attributes:
        starts: [C + 1] each cell's first block.
        nodes: [B x LANES] the node at each position of `points`, or -1.
        centres: The C centres, in blocks too.
        spreads: [C] root mean square distances of the members from their centre.
    """

    starts: np.ndarray
    nodes: np.ndarray
    points: Points
    centres: Points
    spreads: np.ndarray
    curvature: float


@compiled
def spreads_of(
    starts: np.ndarray, points: Points, centres: np.ndarray, curvature: float
) -> np.ndarray:
    """Return `Cells.spreads`, given the [C, width] tangent vectors of the centres."""
    queries, found = in_ball(centres, curvature), np.empty((1, LANES), np.float32)
    sums, counts = np.zeros(len(centres)), np.zeros(len(centres))
    for cell in range(len(centres)):
        for block in range(starts[cell], starts[cell + 1]):
            store(found, 0, 0, separations(queries[cell], points, block))
            for value in found[0]:
                if value < np.inf:
                    sums[cell] += distance(value, curvature) ** 2
                    counts[cell] += 1
    return np.sqrt(sums / counts)


@compiled
def remoteness(cells: Cells, rows: np.ndarray) -> np.ndarray:
    """Return [Q, C] lengths that say how unlikely each cell is to hold a query's nearest nodes.

    With a for the distance to its centre and b for that to the nearest centre, a cell has
    (a^2 - b^2) / spread. So wide cells are scanned from further away than tight ones.
    """
    queries, count = in_ball(rows, cells.curvature), len(cells.spreads)
    lengths = np.empty((len(rows), count), np.float32)
    squares = np.empty((1, cells.centres.scales.size), np.float32)
    # Cells of one point, or of equal points, would otherwise be infinitely remote.
    weights = 1 / np.maximum(cells.spreads, cells.spreads.mean() / 8 + 1e-12)
    for query, row in enumerate(lengths):
        for block in range(len(cells.centres.blocks)):
            store(squares, 0, block * LANES, separations(queries[query], cells.centres, block))
        for cell in range(count if cells.curvature else 0):
            squares[0, cell] = distance(squares[0, cell], cells.curvature) ** 2
        least = squares[0, _lowest(squares[0, :count])]
        for cell in range(count):
            row[cell] = (squares[0, cell] - least) * weights[cell]
    return lengths


class _Search(NamedTuple):
    """Q queries as `in_ball` gives them, with a heap of the best nodes so far for each."""

    queries: np.ndarray
    own: np.ndarray
    excluded: Ragged
    values: np.ndarray
    positions: np.ndarray
    lanes: np.ndarray


@compiled
def search(
    cells: Cells, rows: np.ndarray, own: np.ndarray, excluded: Ragged, top: int, reaches: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Scan each cell whose remoteness is within a reach times the distance of the `top`th node.

    Args:
        rows: [Q, width] tangent vectors.
        own, excluded: For each query, a node and a sorted list of nodes to leave out.
        reaches: [Q].

    Returns:
        [Q, top] float64 separations, in no order, and the positions in `cells.nodes` that they
        belong to. Missing ones are infinite.
    """
    count, lengths = len(own), remoteness(cells, rows)
    values, positions = np.full((count, top), np.inf), np.zeros((count, top), np.int64)
    lanes, asking = np.empty((1, LANES), np.float32), np.empty(count, np.int64)
    state = _Search(in_ball(rows, cells.curvature), own, excluded, values, positions, lanes)
    limits = np.empty(count)
    for query in range(count):  # the likeliest cells, until they have given enough nodes
        asking[0] = query
        for turn in range(lengths.shape[1]):
            if turn >= 2 and values[query, 0] < np.inf:
                break
            cell = _lowest(lengths[query])
            _scan(cells, cell, state, asking[:1])
            lengths[query, cell] = np.inf
        limits[query] = reaches[query] * (distance(values[query, 0], cells.curvature) + TINY)
    # A narrow pass first tightens the limits. Cell by cell, so that queries share the CPU's cache.
    for share in (0.25, 1.0):
        askers = _below(lengths, share * limits)
        for cell in range(lengths.shape[1]):
            size = 0
            for query in askers.values[askers.indptr[cell] : askers.indptr[cell + 1]]:
                asking[size] = query
                size += lengths[query, cell] < share * limits[query]
            _scan(cells, cell, state, asking[:size])
            for query in asking[:size]:
                bound = distance(values[query, 0], cells.curvature)
                limits[query], lengths[query, cell] = reaches[query] * (bound + TINY), np.inf
    for query in range(count):
        _score_again(cells, rows[query], values[query], positions[query])
    return values, positions


@inlined
def _lowest(values: np.ndarray) -> int:
    """Do `argmin` for float32 values of at least 0, whose bits can be compared in vectors."""
    bits = values.view(np.int32)
    least, at = bits[0], 0
    for i in range(len(bits)):
        least = min(least, bits[i])
    while bits[at] != least:
        at += 1
    return at


@compiled
def _below(lengths: np.ndarray, limits: np.ndarray) -> Ragged:
    """List for each column of [Q, C] `lengths` the rows in which it is below the row's limit."""
    counts = np.zeros(lengths.shape[1] + 2, np.int64)
    for row in range(len(lengths)):
        for column in range(lengths.shape[1]):
            counts[column + 2] += lengths[row, column] < limits[row]
    indptr = counts.cumsum()
    rows = np.empty(indptr[-1], np.int64)
    for row in range(len(lengths)):
        for column in range(lengths.shape[1]):
            if lengths[row, column] < limits[row]:
                rows[indptr[column + 1]] = row
                indptr[column + 1] += 1
    return Ragged(indptr[:-1], rows)


@inlined
def _scan(cells: Cells, cell: int, state: _Search, asking: np.ndarray) -> None:
    """Offer a cell's nodes to some queries. A block is read from memory once for them all."""
    for block in range(cells.starts[cell], cells.starts[cell + 1] if len(asking) else 0):
        for query in asking:
            found = separations(state.queries[query], cells.points, block)
            if any_positive(state.values[query, 0] - found):
                store(state.lanes, 0, 0, found)
                _offer(cells.nodes, block, state, query)


@inlined
def _offer(nodes: np.ndarray, block: int, state: _Search, query: int) -> None:
    """Put those of `state.lanes` into the query's heap that are low enough, and allowed."""
    heap, excluded = state.values[query], state.excluded
    start, stop = excluded.indptr[query], excluded.indptr[query + 1]
    for lane in range(LANES):
        value, position = state.lanes[0, lane], block * LANES + lane
        if value < heap[0]:
            node = nodes[position]
            if node != state.own[query] and find(excluded.values, start, stop, node) < 0:
                _replace_largest(heap, state.positions[query], value, position)


@inlined
def _replace_largest(heap: np.ndarray, positions: np.ndarray, value: float, position: int) -> None:
    at = 0
    while 2 * at + 1 < len(heap):
        child = 2 * at + 1
        if child + 1 < len(heap) and heap[child + 1] > heap[child]:
            child += 1
        if heap[child] <= value:
            break
        heap[at], positions[at], at = heap[child], positions[child], child
    heap[at], positions[at] = value, position


@inlined
def _score_again(cells: Cells, query: np.ndarray, values: np.ndarray, at: np.ndarray) -> None:
    query_scale, query_weight = factors(query, cells.curvature)
    for i in range(len(values)):
        if values[i] < np.inf:
            row, square = cells.points.blocks[at[i] // LANES, at[i] % LANES :: LANES], 0.0
            scale, weight = factors(row, cells.curvature)
            for column in range(len(row)):
                square += (query_scale * query[column] - scale * row[column]) ** 2
            values[i] = square * query_weight * weight
