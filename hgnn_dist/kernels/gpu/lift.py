"""`reference.lift` in Triton, including the scaling by sqrt K and the bias's map to the ball.

a = exp_o(row / sqrt_k),  h = mobius_add(a, bias),  scores = sqrt_k attention @ log_o h
"""

import triton
import triton.language as tl

from hgnn_dist.kernels.gpu.columns import AS_DST, AS_SRC, GAP, GRAD_STRIDE, SQRT_K
from hgnn_dist.kernels.gpu.maps import dot, exp_origin, log_factor, mobius, mobius_backward, tile

# Triton would otherwise recompile for different sizes, and for different alignments of a parameter.
VARYING = ["bias", "attention", "curvature", "count"]


@triton.jit(do_not_specialize=VARYING)
def forward(
    rows: tl.tensor, bias: tl.tensor, attention: tl.tensor, curvature: tl.tensor,
    coords: tl.tensor, gap: tl.tensor, scores: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Write coords [S, D], gap [S, 1] and scores [S, 2], from rows [S, D]. `count` is S."""
    row, column, row_ok, col_ok = tile(count, WIDTH, COLUMNS, ROWS)
    offs, mask = row * WIDTH + column, row_ok & col_ok
    sqrt_k = tl.sqrt_rn(tl.load(curvature))
    tangent = tl.load(rows + offs, mask, 0.0) * (1 / sqrt_k)
    b, gap_b, _time = _to_ball(bias, WIDTH, COLUMNS)
    scale, gap_a, _scale_slope, _gap_slope = exp_origin(dot(tangent, tangent), True)
    _total, square, numer, gaps = mobius(scale * tangent, gap_a, b, gap_b)
    factor, _square_slope, _gaps_slope = log_factor(square, gaps)

    tl.store(coords + offs, tl.div_rn(numer, tl.broadcast_to(gaps + square, numer.shape)), mask)
    tl.store(gap + row, gaps / (gaps + square), row_ok)
    for side in tl.static_range(2):
        vector = tl.load(attention + side * WIDTH + column, col_ok, 0.0)
        tl.store(scores + 2 * row + side, sqrt_k * factor * dot(numer, vector), row_ok)


@triton.jit(do_not_specialize=VARYING)
def backward(
    rows: tl.tensor, bias: tl.tensor, attention: tl.tensor, curvature: tl.tensor,
    grad_coords: tl.tensor, grad_nodes: tl.tensor, grad_rows: tl.tensor, grad_shared: tl.tensor,
    count: tl.tensor, WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Write `grad_rows`, [S, D], and add to `grad_shared`, which must start at zero.

    `grad_shared` is [3 D + 1]: the gradients of the bias, the attention vectors and K, in order.
    """
    row, column, row_ok, col_ok = tile(count, WIDTH, COLUMNS, ROWS)
    offs, mask = row * WIDTH + column, row_ok & col_ok
    sqrt_k = tl.sqrt_rn(tl.load(curvature))
    tangent = tl.load(rows + offs, mask, 0.0) * (1 / sqrt_k)
    b, gap_b, time = _to_ball(bias, WIDTH, COLUMNS)
    scale, gap_a, scale_slope, gap_slope = exp_origin(dot(tangent, tangent), True)
    a = scale * tangent
    total, square, numer, gaps = mobius(a, gap_a, b, gap_b)
    factor, square_slope, gaps_slope = log_factor(square, gaps)

    # Through the scores. Rows past the end load zero gradients, and so add nothing to the sums.
    grad_node = grad_nodes + row * GRAD_STRIDE
    grad_dst = sqrt_k * tl.load(grad_node + AS_DST, row_ok, 0.0)
    grad_src = sqrt_k * tl.load(grad_node + AS_SRC, row_ok, 0.0)
    log = factor * numer
    atomic_sum(grad_shared + WIDTH + column, grad_dst * log, col_ok)
    atomic_sum(grad_shared + 2 * WIDTH + column, grad_src * log, col_ok)
    grad_log = grad_dst * tl.load(attention + column, col_ok, 0.0)
    grad_log += grad_src * tl.load(attention + WIDTH + column, col_ok, 0.0)
    dot_out = dot(grad_log, log)

    # Through the point and its gap, which are numer and gaps, divided by gaps + square.
    inverse = 1 / (gaps + square)
    grad_point = tl.load(grad_coords + offs, mask, 0.0)
    grad_gap = tl.load(grad_node + GAP, row_ok, 0.0)
    dot_point = dot(grad_point, numer) * inverse
    grad_gaps = dot_out * gaps_slope + (grad_gap * square - dot_point * gaps) * inverse
    grad_square = dot_out * square_slope - (dot_point + grad_gap) * inverse
    grad_numer = factor * grad_log + inverse * grad_point
    grad_a, grad_b, grad_gap_a = mobius_backward(a, gap_a, total, square, grad_numer, grad_square)

    radial = 2 * (scale_slope * dot(grad_a, tangent) + gap_slope * (grad_gap_a + grad_gaps))
    grad_tangent = scale * grad_a + radial * tangent
    tl.store(grad_rows + offs, grad_tangent * (1 / sqrt_k), mask)
    atomic_sum(
        grad_shared + column, 0.5 * gap_b * grad_b - (dot(grad_b, b) + grad_gaps) / time * b, col_ok
    )

    # The output and the attention are multiplied by sqrt K, and the rows are divided by it.
    grad_log_sqrt_k = (
        tl.load(grad_node + SQRT_K, row_ok, 0.0) + dot_out - dot(grad_tangent, tangent)
    )
    tl.atomic_add(
        grad_shared + 3 * WIDTH, tl.sum(grad_log_sqrt_k) / (2 * sqrt_k * sqrt_k), sem="relaxed"
    )


@triton.jit
def _to_ball(bias: tl.tensor, WIDTH: tl.constexpr, COLUMNS: tl.constexpr) -> tuple:
    """Return the bias's coordinates in the ball, its gap, and its x0 on the hyperboloid."""
    column = tl.arange(0, COLUMNS)
    point = tl.load(bias + column, column < WIDTH, 0.0)
    time = tl.sqrt_rn(1 + tl.sum(point * point))
    scale = tl.div_rn(1.0, 1 + time)
    return scale * point[None, :], 2 * scale, time


@triton.jit
def atomic_sum(pointers: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    tl.atomic_add(pointers, tl.sum(values, 0)[None, :], mask, sem="relaxed")
