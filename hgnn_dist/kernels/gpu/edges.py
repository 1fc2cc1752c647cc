"""The aggregation's passes over edges. Every program takes equally many, whatever the degrees.

`ends` holds each edge's destination and source, and `sums` each destination's sum of logarithms,
weighted by exp(rise - peak).
"""

import triton
import triton.language as tl

from hgnn_dist.kernels import reference
from hgnn_dist.kernels.gpu.columns import (
    AS_DESTINATION,
    AS_SOURCE,
    BY_NODES,
    GAP,
    MASS,
    PEAK,
    SOFTMAX,
)
from hgnn_dist.kernels.gpu.maps import add, add_backward, dot, log_factor, tile

NEGATIVE_SLOPE = tl.constexpr(reference.NEGATIVE_SLOPE)


@triton.jit
def logit(scores: tl.tensor, dst: tl.tensor, src: tl.tensor, live: tl.tensor) -> tuple:
    """The leaky ReLU of the two scores' sum, and its slope."""
    both = tl.load(scores + 2 * dst, live, 0.0) + tl.load(scores + 2 * src + 1, live, 0.0)
    slope = tl.where(both > 0, 1.0, NEGATIVE_SLOPE)
    return slope * both, slope


@triton.jit(do_not_specialize=["indptr", "indices", "count", "num_dst", "num_src"])
def rank(
    scores: tl.tensor, indptr: tl.tensor, indices: tl.tensor,
    ends: tl.tensor, rises: tl.tensor, softmax: tl.tensor,
    count: tl.tensor, num_dst: tl.tensor, num_src: tl.tensor, SIZE: tl.constexpr,
) -> None:  # fmt: skip
    """Write `ends` and `rises`, and raise each destination's peak, which starts at zero."""
    edge = tl.program_id(0).to(tl.int64) * SIZE + tl.arange(0, SIZE)
    live = edge < count
    dst = tl.full((SIZE,), 0, tl.int64)
    span = num_dst
    while span > 1:  # bisect for the last destination that starts at or before the edge
        half = span // 2
        dst = tl.where(tl.load(indptr + dst + half) <= edge, dst + half, dst)
        span -= half

    # Raising an error would mean waiting for the device. So an edge that does not fit is kept in
    # bounds, and turns its destination to NaN.
    src = tl.load(indices + edge, live, 0).to(tl.int64)
    fits = (src >= 0) & (src < num_src)
    fits &= (tl.load(indptr + dst) <= edge) & (edge < tl.load(indptr + dst + 1))
    src = tl.where(fits, src, dst)
    theirs, _slope = logit(scores, dst, src, live)
    own, _own_slope = logit(scores, dst, dst, live)
    rise = tl.where(fits, theirs - own, float("nan"))

    tl.store(ends + 2 * edge, dst.to(tl.int32), live)
    tl.store(ends + 2 * edge + 1, src.to(tl.int32), live)
    tl.store(rises + edge, rise, live)
    tl.atomic_max(softmax + dst * SOFTMAX + PEAK, rise, live & (rise > 0), sem="relaxed")


@triton.jit(do_not_specialize=["count"])
def forward(
    coords: tl.tensor, gap: tl.tensor, ends: tl.tensor, rises: tl.tensor,
    softmax: tl.tensor, sums: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Add to `sums` and to the masses, which start at zero."""
    edge, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    dst, src, only = _ends(ends, edge, live, count, ROWS)
    a = -tl.load(coords + dst * WIDTH + column, live & real, 0.0)
    b = tl.load(coords + src * WIDTH + column, live & real, 0.0)
    gap_a, gap_b = tl.load(gap + dst, live, 1.0), tl.load(gap + src, live, 1.0)
    _total, square, top, gaps = add(a, gap_a, b, gap_b)
    factor, _square_slope, _gaps_slope = log_factor(square, gaps)
    peak = tl.load(softmax + dst * SOFTMAX + PEAK, live, 0.0)
    weight = tl.where(live, tl.exp(tl.load(rises + edge, live, 0.0) - peak), 0.0)

    _collect_rows(sums, WIDTH, column, dst, only, live, weight * factor * top)
    _collect(softmax + MASS, SOFTMAX, dst, only, live, weight)


@triton.jit(do_not_specialize=["count"])
def backward(
    coords: tl.tensor, gap: tl.tensor, scores: tl.tensor, ends: tl.tensor, rises: tl.tensor,
    softmax: tl.tensor, by_sums: tl.tensor, by_mass: tl.tensor,
    by_coords: tl.tensor, by_nodes: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """From the gradients of the sums and masses, add to those of both ends of each edge."""
    edge, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    dst, src, only = _ends(ends, edge, live, count, ROWS)
    mask = live & real
    a = -tl.load(coords + dst * WIDTH + column, mask, 0.0)
    b = tl.load(coords + src * WIDTH + column, mask, 0.0)
    gap_a, gap_b = tl.load(gap + dst, live, 1.0), tl.load(gap + src, live, 1.0)
    total, square, top, gaps = add(a, gap_a, b, gap_b)
    factor, square_slope, gaps_slope = log_factor(square, gaps)
    peak = tl.load(softmax + dst * SOFTMAX + PEAK, live, 0.0)
    weight = tl.exp(tl.load(rises + edge, live, 0.0) - peak)

    # Edges past the end load zero gradients, and so add nothing to a tile's sum.
    by_top = weight * factor * tl.load(by_sums + dst * WIDTH + column, mask, 0.0)
    along = dot(by_top, top)
    by_a, by_b, by_gap_a = add_backward(a, gap_a, total, square, by_top, along * square_slope)
    by_gaps = along * gaps_slope
    _logit, slope = logit(scores, dst, src, live)
    by_score = slope * (along + weight * tl.load(by_mass + dst, live, 0.0))

    tl.atomic_add(by_coords + src * WIDTH + column, by_b, mask, sem="relaxed")
    tl.atomic_add(by_nodes + src * BY_NODES + GAP, by_gaps, live, sem="relaxed")
    tl.atomic_add(by_nodes + src * BY_NODES + AS_SOURCE, by_score, live, sem="relaxed")
    _collect_rows(by_coords, WIDTH, column, dst, only, live, -by_a)
    _collect(by_nodes + GAP, BY_NODES, dst, only, live, by_gap_a + by_gaps)
    _collect(by_nodes + AS_DESTINATION, BY_NODES, dst, only, live, by_score)


@triton.jit
def _ends(
    ends: tl.tensor, edge: tl.tensor, live: tl.tensor, count: tl.tensor, ROWS: tl.constexpr
) -> tuple:
    """The tile's destinations and sources, and its only destination, or -1 if it has several."""
    start = tl.program_id(0).to(tl.int64) * ROWS
    first = tl.load(ends + 2 * start)
    last = tl.load(ends + 2 * (tl.minimum(start + ROWS, count) - 1))
    dst, src = tl.load(ends + 2 * edge, live, 0), tl.load(ends + 2 * edge + 1, live, 0)
    return dst.to(tl.int64), src.to(tl.int64), tl.where(first == last, first, -1).to(tl.int64)


@triton.jit
def _collect(
    array: tl.tensor, STRIDE: tl.constexpr,
    dst: tl.tensor, only: tl.tensor, live: tl.tensor, values: tl.tensor,
) -> None:  # fmt: skip
    """array[dst] += values. A tile within a hub adds once, so that few additions queue there."""
    if only >= 0:
        tl.atomic_add(array + only * STRIDE, tl.sum(values), sem="relaxed")
    else:
        tl.atomic_add(array + dst * STRIDE, values, live, sem="relaxed")


@triton.jit
def _collect_rows(
    array: tl.tensor, WIDTH: tl.constexpr, column: tl.tensor,
    dst: tl.tensor, only: tl.tensor, live: tl.tensor, values: tl.tensor,
) -> None:  # fmt: skip
    real = column < WIDTH
    if only >= 0:
        tl.atomic_add(array + only * WIDTH + column, tl.sum(values, 0)[None, :], real, "relaxed")
    else:
        tl.atomic_add(array + dst * WIDTH + column, values, live & real, "relaxed")
