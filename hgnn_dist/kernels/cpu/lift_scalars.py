"""What `lift` computes from the dot products of a chunk of rows, in vectorised loops.

`values` are laid out as in `relation_scalars`. The functions also take `constants`: sqrt_k, the
bias's gap, and the bias's dot products with itself and with the two attention vectors.
"""

from numpy import ndarray as Array

from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.maps import CHUNK, decay_of, exp_origin_from, log_backward, log_factor

# A row's dot products with itself, the bias and the attention vectors.
ROW_SQUARE, ROW_BIAS, ROW_DST, ROW_SRC = range(0, 4 * CHUNK, CHUNK)
# The exponential in a = SCALE row, and |a + bias|^2 with its `log_factor`.
DECAY, SQUARE, FACTOR, SAVED = range(4 * CHUNK, 8 * CHUNK, CHUNK)
# The point is COEF_ROW row + COEF_BIAS bias. In `backward`, the last three hold their gradients.
SCALE, COEF_ROW, COEF_BIAS, GAP, SCORE_DST, SCORE_SRC = range(SAVED, SAVED + 6 * CHUNK, CHUNK)
# `backward` reads the point's gradient dotted with the row and the bias. It gives the gradients of
# the first four columns, of which ALONG_ROW is twice the first.
WITH_ROW, WITH_BIAS = range(SCORE_SRC + CHUNK, SCORE_SRC + 3 * CHUNK, CHUNK)
ALONG_ROW, ALONG_BIAS, ALONG_DST, ALONG_SRC, ALL = range(WITH_BIAS + CHUNK, 20 * CHUNK, CHUNK)

Constants = tuple[float, float, float, float, float]


@inlined
def _start(values: Array, n: int, sqrt_k: float) -> tuple[float, float, float, float]:
    """Return `exp_origin` of row / sqrt_k."""
    square = values[ROW_SQUARE + n] / (sqrt_k * sqrt_k)
    return exp_origin_from(square, MAX_RADIUS, values[DECAY + n])


@compiled
def start(values: Array, sqrt_k: float) -> None:
    """Fill DECAY and SCALE, from ROW_SQUARE. GAP holds the gap of a for now."""
    for n in range(CHUNK):
        values[DECAY + n] = decay_of(values[ROW_SQUARE + n] / (sqrt_k * sqrt_k), MAX_RADIUS)
    for n in range(CHUNK):
        scale, values[GAP + n], _, _ = _start(values, n, sqrt_k)
        values[SCALE + n] = scale / sqrt_k


@compiled
def add_bias(values: Array, constants: Constants) -> None:
    """Fill FACTOR and the columns from COEF_ROW to SCORE_SRC, after `start` and from SQUARE."""
    _, gap_b, _, bias_dst, bias_src = constants
    for n in range(CHUNK):
        values[FACTOR + n] = log_factor(values[SQUARE + n], values[GAP + n] * gap_b)
    for n in range(CHUNK):
        gap_a, square, factor = values[GAP + n], values[SQUARE + n], values[FACTOR + n]
        coef_row, inverse = (gap_a + square) * values[SCALE + n], 1 / (gap_a * gap_b + square)
        values[COEF_ROW + n], values[COEF_BIAS + n] = coef_row * inverse, gap_a * inverse
        values[GAP + n] = gap_a * gap_b * inverse
        values[SCORE_DST + n] = factor * (coef_row * values[ROW_DST + n] + gap_a * bias_dst)
        values[SCORE_SRC + n] = factor * (coef_row * values[ROW_SRC + n] + gap_a * bias_src)


@compiled
def backward(values: Array, constants: Constants) -> tuple[float, float, float, float, float]:
    """Fill COEF_ROW, COEF_BIAS and the columns from ALONG_ROW on. Return `lift`'s scalar sums."""
    sqrt_k, gap_b, _, bias_dst, bias_src = constants
    sum_bias = sum_dst = sum_src = grad_bias_gap = grad_log_sqrt_k = 0.0
    for n in range(CHUNK):
        scale, gap_a, scale_slope, gap_slope = _start(values, n, sqrt_k)
        scale, square, factor = scale / sqrt_k, values[SQUARE + n], values[FACTOR + n]
        grad_gap, grad_dst, grad_src = values[GAP + n], values[SCORE_DST + n], values[SCORE_SRC + n]
        gaps, row_square, with_row = gap_a * gap_b, values[ROW_SQUARE + n], values[WITH_ROW + n]
        inverse = 1 / (gaps + square)

        # Through the scores, which are attention . log0_mobius_add(a, bias) with a = scale row.
        log_row = grad_dst * values[ROW_DST + n] + grad_src * values[ROW_SRC + n]
        log_sum = scale * log_row + grad_dst * bias_dst + grad_src * bias_src
        grad_square, grad_gap_a, grad_gap_b = log_backward(
            square, gap_a, gap_b, factor, log_sum, scale * log_row
        )

        # Through the point, which is inverse * (gap_a s + square a), and through its gap.
        numer_a = scale * with_row * inverse
        numer_sum = numer_a + values[WITH_BIAS + n] * inverse
        grad_divisor = -(gap_a * numer_sum + square * numer_a) * inverse
        grad_gaps = grad_divisor + grad_gap * square * inverse * inverse
        grad_square += numer_a + grad_divisor - grad_gap * gaps * inverse * inverse
        grad_gap_a += numer_sum + grad_gaps * gap_b
        grad_bias_gap += grad_gap_b + grad_gaps * gap_a

        # Through a = exp_o(row / sqrt_k). `grad_a_row` is a's gradient dotted with the row.
        grad_a_row = (gap_a + square) * (factor * log_row + inverse * with_row)
        grad_a_row += 2 * grad_square * (scale * row_square + values[ROW_BIAS + n])
        radial = (
            2 * (scale_slope * grad_a_row / sqrt_k + gap_slope * grad_gap_a) / (sqrt_k * sqrt_k)
        )
        grad_log_sqrt_k -= scale * grad_a_row + radial * row_square
        coef_numer = scale * (gap_a + square)
        values[COEF_ROW + n], values[COEF_BIAS + n] = coef_numer * inverse, gap_a * inverse
        values[ALONG_ROW + n] = 2 * scale * scale * grad_square + radial
        values[ALONG_BIAS + n] = 2 * scale * grad_square
        values[ALONG_DST + n] = coef_numer * factor * grad_dst
        values[ALONG_SRC + n] = coef_numer * factor * grad_src
        sum_bias += 2 * grad_square
        sum_dst += gap_a * factor * grad_dst
        sum_src += gap_a * factor * grad_src
    return sum_bias, sum_dst, sum_src, grad_bias_gap, grad_log_sqrt_k
