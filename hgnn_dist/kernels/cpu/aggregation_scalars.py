"""What `aggregation` computes from dot products, in vectorised loops.

`values` are laid out as in `relation_scalars`, for a chunk of destinations or of edges. In each,
log0_mobius_add(a, b) has a = h_i or -h_i. Its b is exp_o(mean_i) for a destination, and h_j for an
edge.
"""

import math

from numpy import ndarray as Array

from hgnn_dist.jit import compiled
from hgnn_dist.kernels.cpu.elementary import exp64
from hgnn_dist.kernels.cpu.maps import CHUNK, decay_of, exp_origin_from, log_backward, log_factor

# |a + b|^2 with its `log_factor`, and the gap of a.
SQUARE, FACTOR, GAP_A = range(0, 3 * CHUNK, CHUNK)
# Of a destination: |mean|^2, and the exponential in b = SCALE mean.
MEAN_SQUARE, DECAY, SCALE, GAP_B, SAVED = range(3 * CHUNK, 8 * CHUNK, CHUNK)
# The result's gradient dotted with a + b, with a and with the mean. Then a destination's
# (a + b) . mean, and an edge's attention weight.
WITH_SUM, WITH_A, WITH_MEAN, SUM_MEAN, WEIGHT = range(SAVED, SAVED + 5 * CHUNK, CHUNK)
# What a + b and the mean add to their own gradients, and those of the gaps and an edge's logit.
ALONG_SUM, ALONG_MEAN, TO_GAP_A, TO_GAP_B, TO_LOGIT, ALL = range(WEIGHT + CHUNK, 18 * CHUNK, CHUNK)


@compiled
def exponentiate(logits: Array) -> None:
    for n in range(len(logits)):
        logits[n] = exp64(logits[n])


@compiled
def log_factors(squares: Array, gaps: Array) -> None:
    """Overwrite the products of two gaps with their `log_factor`."""
    for n in range(len(gaps)):
        gaps[n] = log_factor(squares[n], gaps[n])


@compiled
def map_means(values: Array) -> None:
    """Fill DECAY, SCALE and GAP_B, from MEAN_SQUARE."""
    for n in range(CHUNK):
        values[DECAY + n] = decay_of(values[MEAN_SQUARE + n], math.inf)
    for n in range(CHUNK):
        values[SCALE + n], values[GAP_B + n], _, _ = exp_origin_from(
            values[MEAN_SQUARE + n], math.inf, values[DECAY + n]
        )


@compiled
def output_factors(values: Array) -> None:
    for n in range(CHUNK):
        values[FACTOR + n] = log_factor(values[SQUARE + n], values[GAP_A + n] * values[GAP_B + n])


@compiled
def output_backward(values: Array) -> float:
    """Fill ALONG_SUM, ALONG_MEAN and TO_GAP_A. Return the gradient of log(sqrt_k)."""
    grad_log_sqrt_k = 0.0
    for n in range(CHUNK):
        square, factor, gap_a = values[SQUARE + n], values[FACTOR + n], values[GAP_A + n]
        with_sum, with_a = values[WITH_SUM + n], values[WITH_A + n]
        _, gap_b, scale_slope, gap_slope = exp_origin_from(
            values[MEAN_SQUARE + n], math.inf, values[DECAY + n]
        )
        grad_log_sqrt_k += factor * (gap_a * with_sum + square * with_a)
        grad_square, values[TO_GAP_A + n], grad_gap_b = log_backward(
            square, gap_a, gap_b, factor, with_sum, with_a
        )
        dot_mean = factor * gap_a * values[WITH_MEAN + n] + 2 * grad_square * values[SUM_MEAN + n]
        values[ALONG_SUM + n] = 2 * grad_square
        values[ALONG_MEAN + n] = 2 * (scale_slope * dot_mean + gap_slope * grad_gap_b)
    return grad_log_sqrt_k


@compiled
def edges_backward(values: Array) -> None:
    """Fill ALONG_SUM and the columns from TO_GAP_A on."""
    for n in range(CHUNK):
        square, factor, gap_a = values[SQUARE + n], values[FACTOR + n], values[GAP_A + n]
        with_sum, with_a, weight = values[WITH_SUM + n], values[WITH_A + n], values[WEIGHT + n]
        grad_square, grad_gap_a, grad_gap_b = log_backward(
            square, gap_a, values[GAP_B + n], factor, with_sum, with_a
        )
        with_log = factor * (gap_a * with_sum + square * with_a)
        values[ALONG_SUM + n] = 2 * weight * grad_square
        values[TO_GAP_A + n], values[TO_GAP_B + n] = weight * grad_gap_a, weight * grad_gap_b
        values[TO_LOGIT + n] = weight * (with_log - values[WITH_MEAN + n])
