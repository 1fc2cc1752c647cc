"""The per-node maps of `reference.lift` in one pass over the rows, and one pass back."""

import numba
import numpy as np
from numpy import ndarray as Array

from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.jit import compiled, threaded
from hgnn_dist.kernels.rows import (
    accumulate,
    chunk_rows,
    combine,
    dot,
    exp_origin,
    log_backward,
    log_factor,
    num_chunks,
)


@threaded
def forward(inputs: tuple[Array, ...], outputs: tuple[Array, ...]) -> None:
    """From (tangent, bias, bias gap, attention), fill (coords, gap, scores, factors)."""
    for chunk in numba.prange(num_chunks(len(inputs[0]))):
        _forward(numba.int64(chunk), inputs, outputs)


@threaded
def backward(
    inputs: tuple[Array, ...], factors: Array, grads: tuple[Array, ...], results: tuple[Array, ...]
) -> None:
    """From the gradients of (coords, gap, scores), fill those of the inputs.

    The bias, its gap and the attention get one partial sum a chunk, and must start at zero.
    """
    for chunk in numba.prange(num_chunks(len(factors))):
        _backward(numba.int64(chunk), inputs, factors, grads, results)


@compiled
def _forward(chunk: int, inputs: tuple[Array, ...], outputs: tuple[Array, ...]) -> None:
    tangent, bias, bias_gap, attention = inputs
    coords, gap, scores, factors = outputs
    total = np.empty_like(bias)
    gap_b = float(bias_gap[0, 0])
    for i in range(*chunk_rows(chunk, len(tangent))):
        scale, gap_a, _, _ = exp_origin(dot(tangent, i, tangent, i), MAX_RADIUS)
        combine(total, 0, scale, tangent, i, 1.0, bias, 0)
        square, gaps = dot(total, 0, total, 0), gap_a * gap_b
        divisor = gaps + square
        combine(coords, i, gap_a / divisor, total, 0, square * scale / divisor, tangent, i)
        gap[i, 0] = gaps / divisor
        factors[i] = log_factor(square, gaps)
        for side in range(2):
            scores[i, side] = factors[i] * divisor * dot(coords, i, attention, side)


@compiled
def _backward(
    chunk: int,
    inputs: tuple[Array, ...],
    factors: Array,
    grads: tuple[Array, ...],
    results: tuple[Array, ...],
) -> None:
    tangent, bias, bias_gap, attention = inputs
    by_coords, by_gap, by_scores = grads
    by_tangent, by_bias, by_bias_gap, by_attention = results
    total, by_log, by_top = np.empty_like(bias), np.empty_like(bias), np.empty_like(bias)
    gap_b = float(bias_gap[0, 0])
    for i in range(*chunk_rows(chunk, len(tangent))):
        norm_square = dot(tangent, i, tangent, i)
        scale, gap_a, scale_slope, gap_slope = exp_origin(norm_square, MAX_RADIUS)
        combine(total, 0, scale, tangent, i, 1.0, bias, 0)
        square, gaps, factor = dot(total, 0, total, 0), gap_a * gap_b, factors[i]
        divisor = gaps + square

        # Through the scores, which are attention . log_translate(a, bias).
        for side in range(2):
            weight = by_scores[i, side] * factor
            row = 2 * chunk + side
            accumulate(
                by_attention, row, weight * gap_a, total, 0, weight * square * scale, tangent, i
            )
        combine(by_log, 0, by_scores[i, 0], attention, 0, by_scores[i, 1], attention, 1)
        log_sum, log_a = dot(by_log, 0, total, 0), scale * dot(by_log, 0, tangent, i)
        by_square, by_gap_a, by_gap_b = log_backward(square, gap_a, gap_b, factor, log_sum, log_a)

        # Through the point, top / divisor with top = gap_a s + square a, and through its gap.
        top_sum = dot(by_coords, i, total, 0) / divisor
        top_a = scale * dot(by_coords, i, tangent, i) / divisor
        by_divisor = -(gap_a * top_sum + square * top_a) / divisor
        by_gaps = by_divisor + by_gap[i, 0] * square / (divisor * divisor)
        by_square += top_a + by_divisor - by_gap[i, 0] * gaps / (divisor * divisor)
        by_gap_a += top_sum + by_gaps * gap_b
        by_bias_gap[chunk, 0] += by_gap_b + by_gaps * gap_a
        combine(by_top, 0, factor, by_log, 0, 1 / divisor, by_coords, i)
        accumulate(by_bias, chunk, gap_a, by_top, 0, 2 * by_square, total, 0)

        # Through a = exp_o(tangent).
        by_a = by_log
        combine(by_a, 0, gap_a + square, by_top, 0, 2 * by_square, total, 0)
        radial = 2 * (scale_slope * dot(by_a, 0, tangent, i) + gap_slope * by_gap_a)
        combine(by_tangent, i, scale, by_a, 0, radial, tangent, i)
