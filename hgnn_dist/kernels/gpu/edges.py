"""The aggregation's kernels over edges. Each program takes equally many edges, at any degrees.

    sums_i = sum_j exp(rel_logit_ij - max_logit_i) log0_mobius_add(-h_i, h_j)

`count` is E. Besides the arrays that `lift` writes and `columns` describes, the kernels share:

    ends: [E, 2] int32, the destination and the source of each edge.
    rel_logits: [E], each edge's logit minus that of its destination's self-loop.
    sums: [N, D], as above.
    edge_bias, grad_edge_bias: [E], or None, for which Triton compiles a kernel without them.
"""

import triton
import triton.language as tl

from hgnn_dist.kernels import reference
from hgnn_dist.kernels.gpu.columns import (
    AS_DST,
    AS_SRC,
    EXP_SUM,
    GAP,
    GRAD_STRIDE,
    MAX_LOGIT,
    SOFTMAX_STRIDE,
)
from hgnn_dist.kernels.gpu.maps import dot, log_factor, mobius, mobius_backward, tile

NEGATIVE_SLOPE = tl.constexpr(reference.NEGATIVE_SLOPE)


@triton.jit
def logit(scores: tl.tensor, dst: tl.tensor, src: tl.tensor, row_ok: tl.tensor) -> tuple:
    """Return the leaky ReLU of the sum of the two scores, and its derivative."""
    summed = tl.load(scores + 2 * dst, row_ok, 0.0) + tl.load(scores + 2 * src + 1, row_ok, 0.0)
    slope = tl.where(summed > 0, 1.0, NEGATIVE_SLOPE)
    return slope * summed, slope


@triton.jit(do_not_specialize=["indptr", "indices", "count", "num_dst", "num_src"])
def prepare(
    scores: tl.tensor, indptr: tl.tensor, indices: tl.tensor, edge_bias: tl.tensor,
    ends: tl.tensor, rel_logits: tl.tensor, softmax: tl.tensor,
    count: tl.tensor, num_dst: tl.tensor, num_src: tl.tensor, SIZE: tl.constexpr,
) -> None:  # fmt: skip
    """Write `ends` and `rel_logits`, and raise each destination's MAX_LOGIT, which starts at 0."""
    edge = tl.program_id(0).to(tl.int64) * SIZE + tl.arange(0, SIZE)
    row_ok = edge < count
    dst = tl.full((SIZE,), 0, tl.int64)
    span = num_dst
    while span > 1:  # bisect for the last destination that starts at or before the edge
        half = span // 2
        dst = tl.where(tl.load(indptr + dst + half) <= edge, dst + half, dst)
        span -= half

    # Raising an error would mean waiting for the device. So an invalid edge is redirected to a row
    # that exists, and makes its destination NaN.
    src = tl.load(indices + edge, row_ok, 0).to(tl.int64)
    valid = (src >= 0) & (src < num_src)
    valid &= (tl.load(indptr + dst) <= edge) & (edge < tl.load(indptr + dst + 1))
    src = tl.where(valid, src, dst)
    edge_logit, _slope = logit(scores, dst, src, row_ok)
    if edge_bias is not None:
        edge_logit += tl.load(edge_bias + edge, row_ok, 0.0)
    self_logit, _self_slope = logit(scores, dst, dst, row_ok)
    rel_logit = tl.where(valid, edge_logit - self_logit, float("nan"))

    tl.store(ends + 2 * edge, dst.to(tl.int32), row_ok)
    tl.store(ends + 2 * edge + 1, src.to(tl.int32), row_ok)
    tl.store(rel_logits + edge, rel_logit, row_ok)
    tl.atomic_max(
        softmax + dst * SOFTMAX_STRIDE + MAX_LOGIT,
        rel_logit,
        row_ok & (rel_logit > 0),
        sem="relaxed",
    )


@triton.jit(do_not_specialize=["count"])
def forward(
    coords: tl.tensor, gap: tl.tensor, ends: tl.tensor, rel_logits: tl.tensor,
    softmax: tl.tensor, sums: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Add each edge's term to `sums` and its weight to EXP_SUM. Both must start at zero."""
    edge, column, row_ok, col_ok = tile(count, WIDTH, COLUMNS, ROWS)
    dst, src, tile_dst = _ends(ends, edge, row_ok, count, ROWS)
    a = -tl.load(coords + dst * WIDTH + column, row_ok & col_ok, 0.0)
    b = tl.load(coords + src * WIDTH + column, row_ok & col_ok, 0.0)
    gap_a, gap_b = tl.load(gap + dst, row_ok, 1.0), tl.load(gap + src, row_ok, 1.0)
    _total, square, numer, gaps = mobius(a, gap_a, b, gap_b)
    factor, _square_slope, _gaps_slope = log_factor(square, gaps)
    max_logit = tl.load(softmax + dst * SOFTMAX_STRIDE + MAX_LOGIT, row_ok, 0.0)
    weight = tl.where(row_ok, tl.exp(tl.load(rel_logits + edge, row_ok, 0.0) - max_logit), 0.0)

    _scatter_add_rows(sums, WIDTH, column, dst, tile_dst, row_ok, weight * factor * numer)
    _scatter_add(softmax + EXP_SUM, SOFTMAX_STRIDE, dst, tile_dst, row_ok, weight)


@triton.jit(do_not_specialize=["count"])
def backward(
    coords: tl.tensor, gap: tl.tensor, scores: tl.tensor, ends: tl.tensor, rel_logits: tl.tensor,
    softmax: tl.tensor, grad_sums: tl.tensor, grad_exp_sum: tl.tensor,
    grad_coords: tl.tensor, grad_nodes: tl.tensor, grad_edge_bias: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Backpropagate from `grad_sums` and `grad_exp_sum`, adding to both endpoints of each edge."""
    edge, column, row_ok, col_ok = tile(count, WIDTH, COLUMNS, ROWS)
    dst, src, tile_dst = _ends(ends, edge, row_ok, count, ROWS)
    mask = row_ok & col_ok
    a = -tl.load(coords + dst * WIDTH + column, mask, 0.0)
    b = tl.load(coords + src * WIDTH + column, mask, 0.0)
    gap_a, gap_b = tl.load(gap + dst, row_ok, 1.0), tl.load(gap + src, row_ok, 1.0)
    total, square, numer, gaps = mobius(a, gap_a, b, gap_b)
    factor, square_slope, gaps_slope = log_factor(square, gaps)
    max_logit = tl.load(softmax + dst * SOFTMAX_STRIDE + MAX_LOGIT, row_ok, 0.0)
    weight = tl.exp(tl.load(rel_logits + edge, row_ok, 0.0) - max_logit)

    # Edges past the end load zero gradients, and so add nothing to a tile's sum.
    grad_numer = weight * factor * tl.load(grad_sums + dst * WIDTH + column, mask, 0.0)
    dot_out = dot(grad_numer, numer)
    grad_a, grad_b, grad_gap_a = mobius_backward(
        a, gap_a, total, square, grad_numer, dot_out * square_slope
    )
    grad_gaps = dot_out * gaps_slope
    _logit, slope = logit(scores, dst, src, row_ok)
    grad_logit = dot_out + weight * tl.load(grad_exp_sum + dst, row_ok, 0.0)
    grad_score = slope * grad_logit
    if grad_edge_bias is not None:
        tl.store(grad_edge_bias + edge, grad_logit, row_ok)

    tl.atomic_add(grad_coords + src * WIDTH + column, grad_b, mask, sem="relaxed")
    tl.atomic_add(grad_nodes + src * GRAD_STRIDE + GAP, grad_gaps, row_ok, sem="relaxed")
    tl.atomic_add(grad_nodes + src * GRAD_STRIDE + AS_SRC, grad_score, row_ok, sem="relaxed")
    _scatter_add_rows(grad_coords, WIDTH, column, dst, tile_dst, row_ok, -grad_a)
    _scatter_add(grad_nodes + GAP, GRAD_STRIDE, dst, tile_dst, row_ok, grad_gap_a + grad_gaps)
    _scatter_add(grad_nodes + AS_DST, GRAD_STRIDE, dst, tile_dst, row_ok, grad_score)


@triton.jit
def _ends(
    ends: tl.tensor, edge: tl.tensor, row_ok: tl.tensor, count: tl.tensor, ROWS: tl.constexpr
) -> tuple:
    """Return the tile's destinations, its sources, and its sole destination or -1 if several."""
    start = tl.program_id(0).to(tl.int64) * ROWS
    first = tl.load(ends + 2 * start)
    last = tl.load(ends + 2 * (tl.minimum(start + ROWS, count) - 1))
    dst, src = tl.load(ends + 2 * edge, row_ok, 0), tl.load(ends + 2 * edge + 1, row_ok, 0)
    return dst.to(tl.int64), src.to(tl.int64), tl.where(first == last, first, -1).to(tl.int64)


@triton.jit
def _scatter_add(
    array: tl.tensor, STRIDE: tl.constexpr,
    dst: tl.tensor, tile_dst: tl.tensor, row_ok: tl.tensor, values: tl.tensor,
) -> None:  # fmt: skip
    """Do array[dst] += values. A tile with one destination adds once, which limits contention."""
    if tile_dst >= 0:
        tl.atomic_add(array + tile_dst * STRIDE, tl.sum(values), sem="relaxed")
    else:
        tl.atomic_add(array + dst * STRIDE, values, row_ok, sem="relaxed")


@triton.jit
def _scatter_add_rows(
    out: tl.tensor, WIDTH: tl.constexpr, column: tl.tensor,
    dst: tl.tensor, tile_dst: tl.tensor, row_ok: tl.tensor, values: tl.tensor,
) -> None:  # fmt: skip
    """Do the same as `_scatter_add`, for rows of WIDTH entries."""
    col_ok = column < WIDTH
    if tile_dst >= 0:
        tl.atomic_add(
            out + tile_dst * WIDTH + column, tl.sum(values, 0)[None, :], col_ok, "relaxed"
        )
    else:
        tl.atomic_add(out + dst * WIDTH + column, values, row_ok & col_ok, "relaxed")
