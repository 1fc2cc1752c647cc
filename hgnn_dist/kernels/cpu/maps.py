"""The building blocks of the Numba kernels: the maps of `geometry.ball`, one row at a time.

Rows keep their own dtype, and the scalars that multiply them are float64. The kernels share these
names. For two points a and b with s = a + b:

    square = |s|^2
    log0_mobius_add(a, b) = factor (gap_a s + square a)

A `slope` is a derivative with respect to a squared norm, `coef_x` is the coefficient of the vector
x in a linear combination, and `dot_x` is a dot product with x.

The kernels pass over a chunk several times, with vector work and scalar work in separate loops. The
CPU overlaps short iterations, but in one long loop it would wait for a row's sum, its logarithm and
the next sum in turn. The scalar loops also take several rows at a time.
"""

import math
from typing import Any

import numpy as np

from hgnn_dist.geometry.ball import MIN_GAPS
from hgnn_dist.geometry.series import SMALL
from hgnn_dist.jit import inlined, prefetch
from hgnn_dist.kernels.cpu.elementary import exp64, log64
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, total, zeros

# Threads take rows in chunks of this fixed size, and sums over rows are kept per chunk, so results
# do not depend on the number of threads.
CHUNK = 64


@inlined
def num_chunks(rows: int) -> int:
    return (rows + CHUNK - 1) // CHUNK


@inlined
def chunk_rows(chunk: int, rows: int) -> tuple[int, int]:
    return chunk * CHUNK, min(chunk * CHUNK + CHUNK, rows)


@inlined
def thread_rows(thread: int, threads: int, rows: int) -> tuple[int, int]:
    """Return the range of output rows that a thread owns.

    In a scatter, every thread reads all the input but writes only its own rows, so none collide.
    """
    return thread * rows // threads, (thread + 1) * rows // threads


@inlined
def dot(x: np.ndarray, i: int, y: np.ndarray, j: int) -> float:
    """Return x[i] . y[j]."""
    sums = zeros(x)
    for k in range(0, x.shape[1], LANES):
        sums += load(x, i, k) * load(y, j, k)
    return float(total(sums))


@inlined
def square_of_sum(a: float, x: np.ndarray, i: int, y: np.ndarray, j: int) -> float:
    """Return |a x[i] + y[j]|^2."""
    sums = zeros(x)
    for k in range(0, x.shape[1], LANES):
        summed = a * load(x, i, k) + load(y, j, k)
        sums += summed * summed
    return float(total(sums))


@inlined
def add(x: np.ndarray, i: int, k: int, lanes: Any) -> None:
    store(x, i, k, load(x, i, k) + lanes)


@inlined
def clear(x: np.ndarray, i: int) -> None:
    for k in range(0, x.shape[1], LANES):
        store(x, i, k, zeros(x))


@inlined
def prefetch_row(x: np.ndarray, i: int) -> None:
    for k in range(0, x.shape[1], LANES):
        prefetch(x, i * x.shape[1] + k)


@inlined
def exp_origin(square: float, limit: float) -> tuple[float, float, float, float]:
    """Compute the scalars of exp_o(v) = scale v, with the norm of v clipped to `limit`.

    Args:
        square: |v|^2.
        limit: The largest norm.

    Returns:
        The scale, the point's gap, and the derivative of each with respect to `square`.
    """
    return exp_origin_from(square, limit, decay_of(square, limit))


@inlined
def decay_of(square: float, limit: float) -> float:
    """Return e to the power of minus a norm, which is clipped to `limit`."""
    norm = math.sqrt(square)
    return exp64(-limit if norm > limit else -norm)


@inlined
def exp_origin_from(square: float, limit: float, decay: float) -> tuple[float, float, float, float]:
    """Do `exp_origin`, given its `decay_of`."""
    if square < SMALL:
        scale = 1 / 2 + square * (-1 / 24 + square * (1 / 240 - square * 17 / 40320))
        gap = 1 - square * scale * scale
        return scale, gap, -1 / 24 + square * (1 / 120 - square * 17 / 13440), -gap * scale / 2
    norm = math.sqrt(square)
    scale = (1 - decay) / ((1 + decay) * norm)
    gap = 4 * decay / ((1 + decay) * (1 + decay))
    if norm > limit:
        return scale, gap, -scale / (2 * square), 0.0
    return scale, gap, (gap / 2 - scale) / (2 * square), -gap * scale / 2


@inlined
def log_factor(square: float, gaps: float) -> float:
    """Return log0_mobius_add's factor, 2 d / (gaps sinh d), where sinh^2(d/2) = square / gaps."""
    gaps = max(gaps, MIN_GAPS)
    z = square / gaps
    half_sinh = math.sqrt(z * (1 + z))
    if z < SMALL:
        return (2 + z * (-4 / 3 + z * (16 / 15 - z * 32 / 35))) / gaps
    return log64(1 + 2 * (z + half_sinh)) / (half_sinh * gaps)


@inlined
def log_backward(
    square: float, gap_a: float, gap_b: float, factor: float, dot_sum: float, dot_a: float
) -> tuple[float, float, float]:
    """Backpropagate through log0_mobius_add(a, b) to its scalars.

    Args:
        square: |s|^2, for s = a + b.
        gap_a: The gap of a.
        gap_b: The gap of b.
        factor: The result of `log_factor` in the forward pass.
        dot_sum: The dot product of the output's gradient with s.
        dot_a: The dot product of the output's gradient with a.

    Returns:
        The gradients of `square`, `gap_a` and `gap_b`.
    """
    gaps = max(gap_a * gap_b, MIN_GAPS)
    z, ratio = square / gaps, factor * gaps
    if z < SMALL:
        slope = -4 / 3 + z * (32 / 15 + z * (-96 / 35 + z * 1024 / 315))
    else:
        slope = (1 - ratio * (0.5 + z)) / (z * (1 + z))
    grad_factor = (gap_a * dot_sum + square * dot_a) / (gaps * gaps)
    grad_gaps = -grad_factor * (ratio + z * slope) if gaps > MIN_GAPS else 0.0
    grad_square = factor * dot_a + grad_factor * slope
    return grad_square, factor * dot_sum + grad_gaps * gap_b, grad_gaps * gap_a
