"""The end of the aggregation: from a destination's sum of logarithms to log_o of its new point."""

import triton
import triton.language as tl

from hgnn_dist.kernels.gpu.columns import (
    AS_DESTINATION,
    AS_SOURCE,
    BY_NODES,
    GAP,
    MASS,
    PEAK,
    SOFTMAX,
    UNIT,
)
from hgnn_dist.kernels.gpu.edges import logit
from hgnn_dist.kernels.gpu.maps import add, add_backward, dot, exp_origin, log_factor, tile


@triton.jit(do_not_specialize=["curvature", "count"])
def forward(
    coords: tl.tensor, gap: tl.tensor, curvature: tl.tensor, softmax: tl.tensor, sums: tl.tensor,
    out: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    row, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    at, mask = row * WIDTH + column, live & real
    _own, share = _weights(softmax, row, live)
    mean = share * tl.load(sums + at, mask, 0.0)
    scale, gap_b, _scale_slope, _gap_slope = exp_origin(dot(mean, mean), False)
    a, gap_a = tl.load(coords + at, mask, 0.0), tl.load(gap + row, live, 1.0)
    _total, square, top, gaps = add(a, gap_a, scale * mean, gap_b)
    factor, _square_slope, _gaps_slope = log_factor(square, gaps)
    tl.store(out + at, tl.sqrt_rn(tl.load(curvature)) * factor * top, mask)


@triton.jit(do_not_specialize=["curvature", "count", "num_src"])
def backward(
    coords: tl.tensor, gap: tl.tensor, scores: tl.tensor, curvature: tl.tensor,
    softmax: tl.tensor, sums: tl.tensor, by_out: tl.tensor,
    by_sums: tl.tensor, by_mass: tl.tensor, by_coords: tl.tensor, by_nodes: tl.tensor,
    count: tl.tensor, num_src: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Runs over all sources: those past the `count` destinations get zeros for edges to add to."""
    row, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    at, mask = row * WIDTH + column, live & real
    own, share = _weights(softmax, row, live)
    mean = share * tl.load(sums + at, mask, 0.0)
    scale, gap_b, scale_slope, gap_slope = exp_origin(dot(mean, mean), False)
    a, gap_a = tl.load(coords + at, mask, 0.0), tl.load(gap + row, live, 1.0)
    total, square, top, gaps = add(a, gap_a, scale * mean, gap_b)
    factor, square_slope, gaps_slope = log_factor(square, gaps)

    by_top = tl.sqrt_rn(tl.load(curvature)) * factor * tl.load(by_out + at, mask, 0.0)
    along = dot(by_top, top)
    by_a, by_b, by_gap_a = add_backward(a, gap_a, total, square, by_top, along * square_slope)
    by_gaps = along * gaps_slope
    by_mean = scale * by_b + 2 * (scale_slope * dot(by_b, mean) + gap_slope * by_gaps) * mean
    by_weights = -share * dot(by_mean, mean)
    tl.store(by_sums + at, share * by_mean, mask)
    tl.store(by_mass + row, by_weights, live)

    # The self-loop's logarithm is zero, so its logit acts through the mass alone.
    _logit, slope = logit(scores, row, row, live)
    source, by_node = row < num_src, by_nodes + row * BY_NODES
    tl.store(by_coords + at, by_a, source & real)
    tl.store(by_node + GAP, by_gap_a + by_gaps, source)
    tl.store(by_node + AS_DESTINATION, slope * own * by_weights, source)
    tl.store(by_node + AS_SOURCE, slope * own * by_weights, source)
    tl.store(by_node + UNIT, along, source)


@triton.jit
def _weights(softmax: tl.tensor, row: tl.tensor, live: tl.tensor) -> tuple:
    """The self-loop's weight, and one over the sum of all weights."""
    own = tl.exp(-tl.load(softmax + row * SOFTMAX + PEAK, live, 0.0))
    return own, 1 / (own + tl.load(softmax + row * SOFTMAX + MASS, live, 0.0))
