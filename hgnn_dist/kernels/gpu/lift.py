"""`reference.lift`, with the scaling by sqrt K and the bias's move to the ball."""

import triton
import triton.language as tl

from hgnn_dist.kernels.gpu.columns import AS_DESTINATION, AS_SOURCE, BY_NODES, GAP, UNIT
from hgnn_dist.kernels.gpu.maps import add, add_backward, dot, exp_origin, log_factor, tile

# Each value of these would otherwise compile anew: sizes, and where a parameter lies in a buffer.
VARYING = ["bias", "attention", "curvature", "count"]


@triton.jit(do_not_specialize=VARYING)
def forward(
    rows: tl.tensor, bias: tl.tensor, attention: tl.tensor, curvature: tl.tensor,
    coords: tl.tensor, gap: tl.tensor, scores: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    row, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    at, mask = row * WIDTH + column, live & real
    unit = tl.sqrt_rn(tl.load(curvature))
    tangent = tl.load(rows + at, mask, 0.0) * (1 / unit)
    b, gap_b, _time = _to_ball(bias, WIDTH, COLUMNS)
    scale, gap_a, _scale_slope, _gap_slope = exp_origin(dot(tangent, tangent), True)
    _total, square, top, gaps = add(scale * tangent, gap_a, b, gap_b)
    factor, _square_slope, _gaps_slope = log_factor(square, gaps)

    tl.store(coords + at, tl.div_rn(top, tl.broadcast_to(gaps + square, top.shape)), mask)
    tl.store(gap + row, gaps / (gaps + square), live)
    for side in tl.static_range(2):
        vector = tl.load(attention + side * WIDTH + column, real, 0.0)
        tl.store(scores + 2 * row + side, unit * factor * dot(top, vector), live)


@triton.jit(do_not_specialize=VARYING)
def backward(
    rows: tl.tensor, bias: tl.tensor, attention: tl.tensor, curvature: tl.tensor,
    by_coords: tl.tensor, by_nodes: tl.tensor, by_rows: tl.tensor, by_shared: tl.tensor,
    count: tl.tensor, WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Write `by_rows`, and add to `by_shared`: the bias, the attention and K, end to end."""
    row, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    at, mask = row * WIDTH + column, live & real
    unit = tl.sqrt_rn(tl.load(curvature))
    tangent = tl.load(rows + at, mask, 0.0) * (1 / unit)
    b, gap_b, time = _to_ball(bias, WIDTH, COLUMNS)
    scale, gap_a, scale_slope, gap_slope = exp_origin(dot(tangent, tangent), True)
    a = scale * tangent
    total, square, top, gaps = add(a, gap_a, b, gap_b)
    factor, square_slope, gaps_slope = log_factor(square, gaps)

    # Through the scores. Rows past the end load zero gradients, and so add nothing to the sums.
    by_node = by_nodes + row * BY_NODES
    by_first = unit * tl.load(by_node + AS_DESTINATION, live, 0.0)
    by_second = unit * tl.load(by_node + AS_SOURCE, live, 0.0)
    log = factor * top
    _add_up(by_shared + WIDTH + column, by_first * log, real)
    _add_up(by_shared + 2 * WIDTH + column, by_second * log, real)
    by_log = by_first * tl.load(attention + column, real, 0.0)
    by_log += by_second * tl.load(attention + WIDTH + column, real, 0.0)
    along = dot(by_log, log)

    # Through the point and its gap, which are top and gaps over gaps + square.
    inverse = 1 / (gaps + square)
    by_point = tl.load(by_coords + at, mask, 0.0)
    by_gap = tl.load(by_node + GAP, live, 0.0)
    outward = dot(by_point, top) * inverse
    by_gaps = along * gaps_slope + (by_gap * square - outward * gaps) * inverse
    by_square = along * square_slope - (outward + by_gap) * inverse
    by_top = factor * by_log + inverse * by_point
    by_a, by_b, by_gap_a = add_backward(a, gap_a, total, square, by_top, by_square)

    radial = 2 * (scale_slope * dot(by_a, tangent) + gap_slope * (by_gap_a + by_gaps))
    by_tangent = scale * by_a + radial * tangent
    tl.store(by_rows + at, by_tangent * (1 / unit), mask)
    _add_up(by_shared + column, 0.5 * gap_b * by_b - (dot(by_b, b) + by_gaps) / time * b, real)

    # The output and the attention are multiplied by sqrt K, and the rows are divided by it.
    by_unit = tl.load(by_node + UNIT, live, 0.0) + along - dot(by_tangent, tangent)
    tl.atomic_add(by_shared + 3 * WIDTH, tl.sum(by_unit) / (2 * unit * unit), sem="relaxed")


@triton.jit
def _to_ball(bias: tl.tensor, WIDTH: tl.constexpr, COLUMNS: tl.constexpr) -> tuple:
    """The bias's coordinates in the ball, its gap, and its x0 on the hyperboloid."""
    column = tl.arange(0, COLUMNS)
    point = tl.load(bias + column, column < WIDTH, 0.0)
    time = tl.sqrt_rn(1 + tl.sum(point * point))
    scale = tl.div_rn(1.0, 1 + time)
    return scale * point[None, :], 2 * scale, time


@triton.jit
def _add_up(pointers: tl.tensor, values: tl.tensor, mask: tl.tensor) -> None:
    tl.atomic_add(pointers, tl.sum(values, 0)[None, :], mask, sem="relaxed")
