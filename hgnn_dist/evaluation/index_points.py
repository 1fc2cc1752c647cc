"""The points of `CellIndex`, laid out so that a query is compared with LANES of them at once.

Points p and q of the Poincaré ball are compared by the separation |p - q|^2 / (gap_p gap_q), which
is sinh^2(d / 2) at K = 1. Unlike an inner product on the hyperboloid, it holds in float32 at any
radius. In flat space, written as K = 0, each gap is 1 and the separation is d^2.
"""

import math
from typing import Any, NamedTuple

import numpy as np
from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.lanes import LANES, load, zeros

TINY = 1e-30
STRIDE = 4  # coordinates that one turn of the innermost loop takes


class Points(NamedTuple):
    """Embeddings at one curvature, in B blocks. Every curvature has the same `blocks`.

    Attributes:
        blocks: [B, width x LANES] float32 tangent vectors: LANES first coordinates, and so on.
        scales: [B, LANES] what scales a vector to its point in the ball.
        weights: [B, LANES] 1 / gap, or infinity where a block has no point.
    """

    blocks: np.ndarray
    scales: np.ndarray
    weights: np.ndarray

    @classmethod
    def of(cls, blocks: np.ndarray, present: np.ndarray, curvature: float) -> "Points":
        """Place the vectors that the [B x LANES] mask `present` marks."""
        scales, weights = _block_factors(blocks, curvature)
        weights.ravel()[~present] = np.inf
        return cls(blocks, scales, weights)


def padded(rows: np.ndarray) -> np.ndarray:
    """Return float32 rows whose width is a multiple of STRIDE."""
    wider = np.zeros((len(rows), -(-rows.shape[1] // STRIDE) * STRIDE), np.float32)
    wider[:, : rows.shape[1]] = rows
    return wider


def in_blocks(rows: np.ndarray) -> np.ndarray:
    """Turn a multiple of LANES rows into `Points.blocks`."""
    groups = padded(rows).reshape(len(rows) // LANES, LANES, -1)
    return np.ascontiguousarray(groups.swapaxes(1, 2)).reshape(len(groups), -1)


@inlined
def factors(row: np.ndarray, curvature: float) -> tuple[float, float]:
    """Return a tangent vector's scale and weight, in float64."""
    if curvature == 0:
        return 1.0, 1.0
    square = TINY
    for i in range(len(row)):
        square += np.float64(row[i]) ** 2
    half = min(math.sqrt(square / curvature), MAX_RADIUS) / 2
    return math.tanh(half) / math.sqrt(square), math.cosh(half) ** 2


@compiled
def _block_factors(blocks: np.ndarray, curvature: float) -> tuple[np.ndarray, np.ndarray]:
    both = np.empty((2, len(blocks) * LANES), np.float32)
    for i in range(both.shape[1]):
        both[0, i], both[1, i] = factors(blocks[i // LANES, i % LANES :: LANES], curvature)
    return both[0].reshape(-1, LANES), both[1].reshape(-1, LANES)


@compiled
def in_ball(rows: np.ndarray, curvature: float) -> np.ndarray:
    """Return [Q, width + 1] the point of each tangent vector, and then its weight."""
    queries = np.empty((len(rows), rows.shape[1] + 1), np.float32)
    for i in range(len(rows)):
        scale, queries[i, -1] = factors(rows[i], curvature)
        for column in range(rows.shape[1]):
            queries[i, column] = np.float32(scale) * rows[i, column]
    return queries


@inlined
def separations(query: np.ndarray, points: Points, block: int) -> Any:
    """Return the LANES separations of a block's points from a row of `in_ball`."""
    blocks, scales = points.blocks, load(points.scales, block, 0)
    even = odd = zeros(blocks)  # two sums, since each addition must wait for the one before
    for turn in range(len(query) // STRIDE):
        at = STRIDE * turn
        a = query[at] - scales * load(blocks, block, at * LANES)
        b = query[at + 1] - scales * load(blocks, block, (at + 1) * LANES)
        c = query[at + 2] - scales * load(blocks, block, (at + 2) * LANES)
        d = query[at + 3] - scales * load(blocks, block, (at + 3) * LANES)
        even, odd = even + a * a + c * c, odd + b * b + d * d
    return query[-1] * (even + odd) * load(points.weights, block, 0)


@inlined
def distance(separation: float, curvature: float) -> float:
    """Return the distance, or in hyperbolic space a fixed multiple of it."""
    root = math.sqrt(separation)
    return math.log(root + math.sqrt(1 + separation)) if curvature else root


@intrinsic
def any_positive(typing: Any, value: Any) -> Any:
    """Tell whether any of LANES numbers is above 0."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        above = builder.fcmp_ordered(">", arguments[0], ir.Constant(arguments[0].type, None))
        bits = ir.IntType(LANES)
        return builder.icmp_unsigned("!=", builder.bitcast(above, bits), bits(0))

    return types.boolean(value), codegen
