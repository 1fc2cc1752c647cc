"""`reference.lift` as Numba loops, including the scaling by sqrt K and the bias's map to the ball.

    a = exp_o(row / sqrt_k),  h = mobius_add(a, bias),  scores = sqrt_k attention @ log_o h

A point and its gradient are linear combinations of the row, the bias and the attention vectors.
Their dot products give `lift_scalars` the coefficients, so each direction reads a row only twice.
The functions share these arguments:

    inputs: rows [S, D], then `shared` [3, D] and the bias's gap from `prepare`, then sqrt_k.
    saved: [chunks, SAVED] float64, filled by `forward`.
    sums: Each chunk's part of the gradients of `shared`, as [3 chunks, D] vectors and
        [chunks, SUM_COLUMNS] scalars. Filled by `backward`.
"""

import math

import numba
import numpy as np
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, inlined, threaded
from hgnn_dist.kernels.cpu import lift_scalars as per
from hgnn_dist.kernels.cpu.buffers import Arrays
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, total, zeros
from hgnn_dist.kernels.cpu.maps import add, chunk_rows, clear, dot, square_of_sum

# The rows of `shared`: the bias in the ball, and the attention vectors times sqrt K.
BIAS, AS_DST, AS_SRC = range(3)
# The scalars that a chunk sums. The first three are coefficients of rows of `shared`, which
# `finish` adds to the gradients. The last two are gradients themselves.
GRAD_BIAS_GAP, GRAD_LOG_SQRT_K, SUM_COLUMNS = range(3, 6)


@compiled
def prepare(bias: Array, attention: Array, sqrt_k: float) -> tuple[Array, float]:
    """Return `shared` and the bias's gap, from the [1, D] bias and the [2, D] attention vectors."""
    shared = np.empty((3, bias.shape[1]), bias.dtype)
    gap = 2 / (1 + math.sqrt(1 + dot(bias, 0, bias, 0)))
    for k in range(0, bias.shape[1], LANES):
        store(shared, BIAS, k, gap / 2 * load(bias, 0, k))
        store(shared, AS_DST, k, sqrt_k * load(attention, 0, k))
        store(shared, AS_SRC, k, sqrt_k * load(attention, 1, k))
    return shared, gap


@threaded
def forward(inputs: tuple, saved: Array, outputs: Arrays) -> None:
    """Fill `saved`, and `outputs`, which is (coords [S, D], gap [S, 1], scores [S, 2])."""
    for chunk in numba.prange(len(saved)):
        _forward(numba.int64(chunk), inputs, saved, outputs)


@threaded
def backward(inputs: tuple, saved: Array, grads: Arrays, sums: Arrays) -> None:
    """Backpropagate `grads`, the gradients of (coords, gap, scores), and fill `sums` for `finish`.

    The gradient of coords is overwritten with the gradient of the rows.
    """
    for chunk in numba.prange(len(saved)):
        _backward(numba.int64(chunk), inputs, saved, grads, sums)


@compiled
def finish(shared: Array, gap: float, sqrt_k: float, sums: Arrays) -> tuple[Array, float]:
    """Reduce `sums` to the [3, D] gradients of the bias and attention, and that of log(sqrt_k)."""
    grad_shared, scalars = np.zeros(shared.shape, shared.dtype), np.zeros(SUM_COLUMNS)
    for chunk in range(len(sums[1])):
        for column in range(SUM_COLUMNS):
            scalars[column] += sums[1][chunk, column]
        for row in range(3):
            for k in range(0, shared.shape[1], LANES):
                grad = load(grad_shared, row, k) + load(sums[0], 3 * chunk + row, k)
                store(grad_shared, row, k, grad)
    for k in range(0, shared.shape[1], LANES):
        grad_bias = load(grad_shared, BIAS, k) + scalars[BIAS] * load(shared, BIAS, k)
        for side in range(AS_DST, AS_SRC + 1):
            grad_bias += scalars[side] * load(shared, side, k)
            grad = load(grad_shared, side, k) + scalars[side] * load(shared, BIAS, k)
            store(grad_shared, side, k, grad)
        store(grad_shared, BIAS, k, grad_bias)
    via_scores = dot(grad_shared, AS_DST, shared, AS_DST) + dot(grad_shared, AS_SRC, shared, AS_SRC)
    grad_log_sqrt_k = scalars[GRAD_LOG_SQRT_K] + via_scores
    # Through p = x / (1 + x0) and gap = 2 / (1 + x0).
    radial = -(dot(grad_shared, BIAS, shared, BIAS) + gap * scalars[GRAD_BIAS_GAP]) / (2 / gap - 1)
    for k in range(0, shared.shape[1], LANES):
        grad = gap / 2 * load(grad_shared, BIAS, k) + radial * load(shared, BIAS, k)
        store(grad_shared, BIAS, k, grad)
        for side in range(AS_DST, AS_SRC + 1):
            store(grad_shared, side, k, sqrt_k * load(grad_shared, side, k))
    return grad_shared, grad_log_sqrt_k


@inlined
def _constants(inputs: tuple) -> per.Constants:
    _, shared, gap, sqrt_k = inputs
    bias_dst, bias_src = dot(shared, BIAS, shared, AS_DST), dot(shared, BIAS, shared, AS_SRC)
    return sqrt_k, gap, dot(shared, BIAS, shared, BIAS), bias_dst, bias_src


@compiled
def _forward(chunk: int, inputs: tuple, saved: Array, outputs: Arrays) -> None:
    (rows, shared, _, sqrt_k), (coords, gap, scores) = inputs, outputs
    start, stop = chunk_rows(chunk, len(rows))
    constants, values = _constants(inputs), np.zeros(per.WITH_ROW)
    for n in range(stop - start):
        with_row = with_bias = as_dst = as_src = zeros(rows)
        for k in range(0, rows.shape[1], LANES):
            row = load(rows, start + n, k)
            with_row += row * row
            with_bias += row * load(shared, BIAS, k)
            as_dst += row * load(shared, AS_DST, k)
            as_src += row * load(shared, AS_SRC, k)
        values[per.ROW_SQUARE + n], values[per.ROW_BIAS + n] = total(with_row), total(with_bias)
        values[per.ROW_DST + n], values[per.ROW_SRC + n] = total(as_dst), total(as_src)
    per.start(values, sqrt_k)
    for n in range(stop - start):
        scale = values[per.SCALE + n]
        lengths = scale * scale * values[per.ROW_SQUARE + n] + constants[2]
        square = lengths + 2 * scale * values[per.ROW_BIAS + n]
        if square < lengths / 8:  # nearly opposite vectors: the sum above has lost digits
            square = square_of_sum(scale, rows, start + n, shared, BIAS)
        values[per.SQUARE + n] = square
    per.add_bias(values, constants)
    for n in range(stop - start):
        i, coef_row, coef_bias = start + n, values[per.COEF_ROW + n], values[per.COEF_BIAS + n]
        gap[i, 0] = values[per.GAP + n]
        scores[i, 0], scores[i, 1] = values[per.SCORE_DST + n], values[per.SCORE_SRC + n]
        for k in range(0, rows.shape[1], LANES):
            store(coords, i, k, coef_row * load(rows, i, k) + coef_bias * load(shared, BIAS, k))
    for at in range(per.SAVED):
        saved[chunk, at] = values[at]


@compiled
def _backward(chunk: int, inputs: tuple, saved: Array, grads: Arrays, sums: Arrays) -> None:
    rows, shared = inputs[:2]
    (grad_coords, grad_gap, grad_scores), (grad_shared, scalars) = grads, sums
    (start, stop), values = chunk_rows(chunk, len(rows)), np.zeros(per.ALL)
    for at in range(per.SAVED):
        values[at] = saved[chunk, at]
    for n in range(stop - start):
        i, with_row, with_bias = start + n, zeros(rows), zeros(rows)
        for k in range(0, rows.shape[1], LANES):
            with_row += load(grad_coords, i, k) * load(rows, i, k)
            with_bias += load(grad_coords, i, k) * load(shared, BIAS, k)
        values[per.WITH_ROW + n], values[per.WITH_BIAS + n] = total(with_row), total(with_bias)
        values[per.GAP + n] = grad_gap[i, 0]
        values[per.SCORE_DST + n], values[per.SCORE_SRC + n] = grad_scores[i, 0], grad_scores[i, 1]
    for column, summed in enumerate(per.backward(values, _constants(inputs))):
        scalars[chunk, column] = summed

    for side in range(3):
        clear(grad_shared, 3 * chunk + side)
    for n in range(stop - start):
        i, coef_row, coef_bias = start + n, values[per.COEF_ROW + n], values[per.COEF_BIAS + n]
        along_row, along_bias = values[per.ALONG_ROW + n], values[per.ALONG_BIAS + n]
        along_dst, along_src = values[per.ALONG_DST + n], values[per.ALONG_SRC + n]
        for k in range(0, rows.shape[1], LANES):
            row, grad = load(rows, i, k), load(grad_coords, i, k)
            grad_row = along_row * row + coef_row * grad + along_bias * load(shared, BIAS, k)
            grad_row += along_src * load(shared, AS_SRC, k)
            if along_dst != 0:  # which is so only for a destination
                grad_row += along_dst * load(shared, AS_DST, k)
                add(grad_shared, 3 * chunk + AS_DST, k, along_dst * row)
            store(grad_coords, i, k, grad_row)
            add(grad_shared, 3 * chunk + BIAS, k, along_bias * row + coef_bias * grad)
            add(grad_shared, 3 * chunk + AS_SRC, k, along_src * row)
