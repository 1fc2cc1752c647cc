"""The compiled loops of `CellIndex`.

They compare points p and q of the Poincaré ball by the separation |p - q|^2 / (gap_p gap_q), which
is sinh^2(d / 2) at K = 1. Unlike an inner product on the hyperboloid, it holds in float32 at any
radius. In flat space, written as K = 0, each gap is 1 and the separation is d^2.
"""

import math
from typing import NamedTuple

import numpy as np

from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.graph.adjacency import find
from hgnn_dist.graph.rows import Ragged
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.lanes import LANES, load, total, zeros

TINY = 1e-30


class Points(NamedTuple):
    """Embeddings at one curvature. Only `factors` depend on it, so curvatures can share `rows`.

    Attributes:
        rows: [N, a multiple of LANES] float32 tangent vectors, padded with zeros.
        factors: [N, 2] float32: what scales a row to its point in the ball, and 1 / gap.
    """

    rows: np.ndarray
    factors: np.ndarray


class Cells(NamedTuple):
    """N nodes in C cells, at one curvature.

    Attributes:
        members: Each cell's nodes.
        points: [N], in the order of `members.values`.
        centres: [C].
        spreads: [C] root mean square distances of the members from their centre.
    """

    members: Ragged
    points: Points
    centres: Points
    spreads: np.ndarray
    curvature: float


@inlined
def _factors(row: np.ndarray, curvature: float) -> tuple[float, float]:
    if curvature == 0:
        return 1.0, 1.0
    square = TINY
    for i in range(len(row)):
        square += np.float64(row[i]) ** 2
    half = min(math.sqrt(square / curvature), MAX_RADIUS) / 2
    return math.tanh(half) / math.sqrt(square), math.cosh(half) ** 2


@compiled
def factors_of(rows: np.ndarray, curvature: float) -> np.ndarray:
    factors = np.empty((len(rows), 2), np.float32)
    for i in range(len(rows)):
        factors[i, 0], factors[i, 1] = _factors(rows[i], curvature)
    return factors


@inlined
def _separation(a: Points, i: int, b: Points, j: int) -> float:
    squares = zeros(a.rows)
    for column in range(0, a.rows.shape[1], LANES):
        p = a.factors[i, 0] * load(a.rows, i, column)
        step = p - b.factors[j, 0] * load(b.rows, j, column)
        squares += step * step
    return total(squares) * a.factors[i, 1] * b.factors[j, 1]


@inlined
def distance(separation: float, curvature: float) -> float:
    """Return the distance, or in hyperbolic space a fixed multiple of it."""
    root = math.sqrt(separation)
    return math.log(root + math.sqrt(1 + separation)) if curvature else root


@compiled
def spreads_of(indptr: np.ndarray, points: Points, centres: Points, curvature: float) -> np.ndarray:
    spreads = np.zeros(len(indptr) - 1)
    for cell in range(len(spreads)):
        for i in range(indptr[cell], indptr[cell + 1]):
            spreads[cell] += distance(_separation(centres, cell, points, i), curvature) ** 2
    return np.sqrt(spreads / np.diff(indptr))


@compiled
def remoteness(cells: Cells, queries: Points) -> np.ndarray:
    """Return [Q, C] lengths that say how unlikely each cell is to hold a query's nearest nodes.

    With a for the distance to its centre and b for that to the nearest centre, a cell has
    (a^2 - b^2) / spread. So wide cells are scanned from further away than tight ones.
    """
    lengths = np.empty((len(queries.rows), len(cells.spreads)), np.float32)
    # Cells of one point, or of equal points, would otherwise be infinitely remote.
    weights = 1 / np.maximum(cells.spreads, cells.spreads.mean() / 8 + 1e-12)
    for query, row in enumerate(lengths):
        for cell in range(len(row)):
            row[cell] = _separation(queries, query, cells.centres, cell)
        for cell in range(len(row)):
            row[cell] = distance(row[cell], cells.curvature) ** 2
        least = row.min()
        for cell in range(len(row)):
            row[cell] = (row[cell] - least) * weights[cell]
    return lengths


@compiled
def search(
    cells: Cells, queries: Points, own: np.ndarray, excluded: Ragged, top: int, reaches: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """Scan each cell whose remoteness is within a reach times the distance of the `top`th node.

    Args:
        own, excluded: For each of Q queries, a node and a sorted list of nodes to leave out.
        reaches: [Q].

    Returns:
        [Q, top] float64 separations, in no order, and the positions in `cells.points` that they
        belong to. Missing ones are infinite.
    """
    count, lengths = len(own), remoteness(cells, queries)
    values, positions = np.full((count, top), np.inf), np.zeros((count, top), np.int64)
    bounds = np.full(count, np.inf)
    for query in range(count):  # the likeliest cells, until they have given enough nodes
        for turn in range(lengths.shape[1]):
            if turn >= 2 and bounds[query] < np.inf:
                break
            cell = lengths[query].argmin()
            bounds[query] = _scan(cells, cell, queries, query, own, excluded, values, positions)
            lengths[query, cell] = np.inf
    # A narrow pass first tightens the bounds. Cell by cell, so that queries share the CPU's cache.
    for share in (0.25, 1.0):
        for cell in range(lengths.shape[1]):
            for query in range(count):
                if lengths[query, cell] < share * reaches[query] * (bounds[query] + TINY):
                    bounds[query] = _scan(
                        cells, cell, queries, query, own, excluded, values, positions
                    )
                    lengths[query, cell] = np.inf
    for query in range(count):
        _score_again(cells, queries.rows[query], values[query], positions[query])
    return values, positions


@inlined
def _scan(
    cells: Cells,
    cell: int,
    queries: Points,
    query: int,
    own: np.ndarray,
    excluded: Ragged,
    values: np.ndarray,
    positions: np.ndarray,
) -> float:
    """Offer a cell's nodes to the query's heap, and return the distance of the furthest in it."""
    start, stop = excluded.indptr[query], excluded.indptr[query + 1]
    for i in range(cells.members.indptr[cell], cells.members.indptr[cell + 1]):
        value = _separation(queries, query, cells.points, i)
        if value < values[query, 0]:
            node = cells.members.values[i]
            if node != own[query] and find(excluded.values, start, stop, node) < 0:
                _replace_largest(values[query], positions[query], value, i)
    return distance(values[query, 0], cells.curvature)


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
    query_scale, query_weight = _factors(query, cells.curvature)
    for i in range(len(values)):
        if values[i] < np.inf:
            row, square = cells.points.rows[at[i]], 0.0
            scale, weight = _factors(row, cells.curvature)
            for column in range(len(row)):
                square += (query_scale * query[column] - scale * row[column]) ** 2
            values[i] = square * query_weight * weight
