"""What `relation` computes from the dot products of a chunk of messages, in vectorised loops.

A chunk's `values` are [COLUMNS CHUNK] float64, and message n has `values[column + n]`. With one
array and constant offsets, the compiler can tell that no two columns overlap.
"""

from numpy import ndarray as Array

from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.maps import CHUNK, decay_of, exp_origin_from, log_backward, log_factor

# The relation's scalars, |u|^2, and the exponential in a = SCALE u.
SHIFT_GAP, SQRT_K, RATIO, ROW_SQUARE, DECAY, SCALE = range(0, 6 * CHUNK, CHUNK)
# |shift + a|^2 with its `log_factor`, the exponential in the point, and the point's gap.
SQUARE, FACTOR, OUT_DECAY, OUT_GAP = range(6 * CHUNK, 10 * CHUNK, CHUNK)
# The point is COEF_SUM (shift + a) + COEF_SHIFT shift.
COEF_SUM, COEF_SHIFT, SAVED = range(10 * CHUNK, 13 * CHUNK, CHUNK)
# `backward` also reads the gradient of the gap, that of the point dotted with shift + a, the shift
# and u, and then (shift + a) . u.
GRAD_GAP, WITH_SUM, WITH_SHIFT, WITH_U, SUM_U = range(SAVED, SAVED + 5 * CHUNK, CHUNK)
# It gives what shift + a and u add to their own gradients, and those of the relation's scalars.
ALONG_SUM, ALONG_U, TO_GAP, TO_SQRT_K, TO_RATIO, ALL = range(SUM_U + CHUNK, 23 * CHUNK, CHUNK)


@inlined
def _start(values: Array, n: int) -> tuple[float, float, float, float]:
    """Return `exp_origin` of u / sqrt_k."""
    square = values[ROW_SQUARE + n] / values[SQRT_K + n] ** 2
    return exp_origin_from(square, MAX_RADIUS, values[DECAY + n])


@inlined
def _log_square(square: float, gaps: float, factor: float) -> float:
    """Return the squared length of log0_mobius_add's result."""
    return factor * factor * square * (gaps + square)


@compiled
def lift(values: Array) -> None:
    """Fill DECAY and SCALE, from the columns before them. OUT_GAP holds the gap of a for now."""
    for n in range(CHUNK):
        values[DECAY + n] = decay_of(values[ROW_SQUARE + n] / values[SQRT_K + n] ** 2, MAX_RADIUS)
    for n in range(CHUNK):
        scale, values[OUT_GAP + n], _, _ = _start(values, n)
        values[SCALE + n] = scale / values[SQRT_K + n]


@compiled
def translate(values: Array) -> None:
    """Fill the other saved columns, after `lift` and from SQUARE."""
    for n in range(CHUNK):
        gaps = values[SHIFT_GAP + n] * values[OUT_GAP + n]
        values[FACTOR + n] = log_factor(values[SQUARE + n], gaps)
    for n in range(CHUNK):
        gaps = values[SHIFT_GAP + n] * values[OUT_GAP + n]
        factor = values[RATIO + n] * values[FACTOR + n]
        values[OUT_DECAY + n] = decay_of(_log_square(values[SQUARE + n], gaps, factor), MAX_RADIUS)
    for n in range(CHUNK):
        square, gap_t = values[SQUARE + n], values[SHIFT_GAP + n]
        factor = values[RATIO + n] * values[FACTOR + n]
        length = _log_square(square, gap_t * values[OUT_GAP + n], factor)
        scale, values[OUT_GAP + n], _, _ = exp_origin_from(
            length, MAX_RADIUS, values[OUT_DECAY + n]
        )
        values[COEF_SUM + n], values[COEF_SHIFT + n] = (
            scale * factor * gap_t,
            scale * factor * square,
        )


@compiled
def backward(values: Array) -> None:
    """Fill the columns from ALONG_SUM on."""
    for n in range(CHUNK):
        gap_t, sqrt_k, ratio = values[SHIFT_GAP + n], values[SQRT_K + n], values[RATIO + n]
        square, factor = values[SQUARE + n], values[FACTOR + n]
        with_sum, with_shift = values[WITH_SUM + n], values[WITH_SHIFT + n]
        _, gap_a, scale_slope, gap_slope = _start(values, n)
        length = _log_square(square, gap_t * gap_a, factor)
        out_scale, _, out_scale_slope, out_gap_slope = exp_origin_from(
            ratio * ratio * length, MAX_RADIUS, values[OUT_DECAY + n]
        )

        # Through the point's direction, and then through its tangent's squared length.
        outer = out_scale * ratio
        grad_square, grad_gap_t, grad_gap_a = log_backward(
            square, gap_t, gap_a, factor, outer * with_sum, outer * with_shift
        )
        dot_log = factor * (gap_t * with_sum + square * with_shift)
        grad_length = out_scale_slope * ratio * dot_log + out_gap_slope * values[GRAD_GAP + n]
        via_length = 2 * grad_length * ratio * ratio * factor
        grad_gap_a -= via_length * square / gap_a
        values[ALONG_SUM + n] = along_sum = 2 * (grad_square + via_length)
        values[TO_GAP + n] = grad_gap_t - via_length * square / gap_t
        values[TO_RATIO + n] = out_scale * dot_log + 2 * grad_length * ratio * length

        # Through a = exp_o(u / sqrt_k).
        dot_u = values[COEF_SUM + n] * values[WITH_U + n] + along_sum * values[SUM_U + n]
        radial = 2 * (scale_slope * dot_u / sqrt_k + gap_slope * grad_gap_a) / (sqrt_k * sqrt_k)
        values[ALONG_U + n] = radial
        outward = values[SCALE + n] * dot_u + radial * values[ROW_SQUARE + n]
        values[TO_SQRT_K + n] = -outward / sqrt_k
