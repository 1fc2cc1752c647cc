"""`reference.relate` as Numba loops, which run on one thread.

    u = rotation row,  a = exp_o(u / sqrt_k),  point = exp_o(ratio log0_mobius_add(shift, a))

The logarithm's length is a function of `square` and the gaps, so the second exponential map reads
no vector. `maps` explains `square` and `factor`. The functions share these arguments:

    inputs: rows [S, D], attention [2, D], then vectors [VECTORS R, D] and scalars [R, SCALARS] from
        `Isometries.tables`, then sources [M] and relations [M].
    saved: [M, SAVED_COLUMNS] float64, filled by `forward`.
    outputs: coords [M, D], gap [M, 1] and scores [M, 2].
"""

from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.geometry.isometries import COS, RATIO, SHIFT, SHIFT_GAP, SIN, SQRT_K, VECTORS
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.buffers import Arrays, aligned, arrays, padded, trimmed
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, swap_pairs, total, zeros
from hgnn_dist.kernels.cpu.maps import (
    CHUNK,
    chunk_rows,
    exp_origin,
    log_backward,
    log_factor,
    num_chunks,
    prefetch_row,
    square_of_sum,
)

# The columns of `saved`: |u|^2, |shift + a|^2 with its `log_factor`, and the results of
# `exp_origin` for a = SCALE u. Then come its scale and slopes for the point.
ROW_SQUARE, SQUARE, FACTOR, SCALE, GAP, SCALE_SLOPE, GAP_SLOPE = range(7)
OUT_SCALE, OUT_SCALE_SLOPE, OUT_GAP_SLOPE, SAVED_COLUMNS = range(7, 11)
LOOKAHEAD = 8  # how many messages ahead a source row is prefetched


class Relate(torch.autograd.Function):
    """From `inputs`, with vectors as [R, VECTORS, D], to `outputs`."""

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        rows, attention, vectors, scalars, sources, relations = tensors
        if vectors.shape[2] != rows.shape[1] or sources.shape != relations.shape:
            raise ValueError("the isometries do not fit the rows, or the relations the sources")
        matrices = map(padded, (rows, attention, vectors.flatten(0, 1)))
        inputs, count = (*matrices, *arrays(scalars, sources, relations)), len(sources)
        for indices, size in zip(inputs[4:], (len(rows), len(scalars)), strict=True):
            if count and not 0 <= indices.min() <= indices.max() < size:
                raise ValueError("the block refers to rows or relations outside those given")
        coords, gap, scores = aligned(inputs[0], count), *(rows.new_empty(count, n) for n in (1, 2))
        ctx.state = inputs, (saved := np.empty((count, SAVED_COLUMNS)))
        forward(inputs, saved, (coords, *arrays(gap, scores)))
        ctx.save_for_backward(rows)  # so that torch detects an in-place change before backward
        return trimmed(coords, rows.shape[1]), gap, scores

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_coords: Tensor, *others: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, saved), (rows,) = ctx.state, ctx.saved_tensors
        grads = tuple(rows.new_zeros(array.shape).numpy() for array in inputs[:4])
        backward(inputs, saved, (padded(grad_coords), *arrays(*others)), grads)
        grad_rows, grad_attention, grad_vectors = (trimmed(it, rows.shape[1]) for it in grads[:3])
        grad_tables = grad_vectors.unflatten(0, (-1, VECTORS)), torch.from_numpy(grads[3])
        return grad_rows, grad_attention, *grad_tables, None, None


@inlined
def _rotated(rows: Array, j: int, vectors: Array, first: int, k: int) -> Any:
    """Return the lanes from k on of u, for the relation whose vectors start at the row `first`."""
    row = load(rows, j, k)
    return load(vectors, first + COS, k) * row + load(vectors, first + SIN, k) * swap_pairs(row)


@inlined
def _add(array: Array, i: int, k: int, lanes: Any) -> None:
    store(array, i, k, load(array, i, k) + lanes)


@inlined
def _log_square(square: float, gaps: float, factor: float) -> float:
    """Return the squared length of log0_mobius_add's result."""
    return factor * factor * square * (gaps + square)


@compiled
def forward(inputs: Arrays, saved: Array, outputs: Arrays) -> None:
    """Fill `saved` and `outputs`. Until the last pass over a chunk, `coords` holds u."""
    (rows, attention, vectors, scalars, sources, relations), (coords, gap, scores) = inputs, outputs
    for chunk in range(num_chunks(len(saved))):
        start, stop = chunk_rows(chunk, len(saved))
        for m in range(start, stop):
            prefetch_row(rows, sources[min(m + LOOKAHEAD, len(saved) - 1)])
            j, first = sources[m], VECTORS * relations[m]
            squares = as_dst = as_src = zeros(rows)
            for k in range(0, rows.shape[1], LANES):
                u = _rotated(rows, j, vectors, first, k)
                store(coords, m, k, u)
                squares += u * u
                as_dst += u * load(attention, 0, k)
                as_src += u * load(attention, 1, k)
            saved[m, ROW_SQUARE] = total(squares)
            scores[m, 0], scores[m, 1] = total(as_dst), total(as_src)
        for m in range(start, stop):
            inverse = 1.0 / scalars[relations[m], SQRT_K]
            scale, saved[m, GAP], saved[m, SCALE_SLOPE], saved[m, GAP_SLOPE] = exp_origin(
                saved[m, ROW_SQUARE] * inverse * inverse, MAX_RADIUS
            )
            saved[m, SCALE] = scale * inverse
        for m in range(start, stop):
            shift = VECTORS * relations[m] + SHIFT
            saved[m, SQUARE] = square_of_sum(saved[m, SCALE], coords, m, vectors, shift)
        for m in range(start, stop):
            gaps = scalars[relations[m], SHIFT_GAP] * saved[m, GAP]
            saved[m, FACTOR] = log_factor(saved[m, SQUARE], gaps)
        for m in range(start, stop):
            gaps = scalars[relations[m], SHIFT_GAP] * saved[m, GAP]
            factor = scalars[relations[m], RATIO] * saved[m, FACTOR]
            saved[m, OUT_SCALE], gap[m, 0], saved[m, OUT_SCALE_SLOPE], saved[m, OUT_GAP_SLOPE] = (
                exp_origin(_log_square(saved[m, SQUARE], gaps, factor), MAX_RADIUS)
            )
        for m in range(start, stop):
            r, scale = relations[m], saved[m, SCALE]
            factor = saved[m, OUT_SCALE] * scalars[r, RATIO] * saved[m, FACTOR]
            coef_sum, coef_shift = factor * scalars[r, SHIFT_GAP], factor * saved[m, SQUARE]
            for k in range(0, rows.shape[1], LANES):
                shift = load(vectors, VECTORS * r + SHIFT, k)
                summed = scale * load(coords, m, k) + shift
                store(coords, m, k, coef_sum * summed + coef_shift * shift)


@compiled
def backward(inputs: Arrays, saved: Array, grad_outputs: Arrays, grads: Arrays) -> None:
    """Add to `grads`, the gradients of the first four inputs, which must start at zero."""
    rows, attention, vectors, scalars, sources, relations = inputs
    grad_coords, grad_gap, grad_scores = grad_outputs
    grad_rows, grad_attention, grad_vectors, grad_scalars = grads
    dots, coefs = np.empty((CHUNK, 4)), np.empty((CHUNK, 5), rows.dtype)
    for chunk in range(num_chunks(len(saved))):
        start, stop = chunk_rows(chunk, len(saved))
        for m in range(start, stop):
            prefetch_row(rows, sources[min(m + LOOKAHEAD, len(saved) - 1)])
            n, j, first, scale = m - start, sources[m], VECTORS * relations[m], saved[m, SCALE]
            with_sum = with_shift = with_u = sum_u = zeros(rows)
            for k in range(0, rows.shape[1], LANES):
                grad, shift = load(grad_coords, m, k), load(vectors, first + SHIFT, k)
                u = _rotated(rows, j, vectors, first, k)
                summed = scale * u + shift
                with_sum += grad * summed
                with_shift += grad * shift
                with_u += grad * u
                sum_u += summed * u
            dots[n, 0], dots[n, 1] = total(with_sum), total(with_shift)
            dots[n, 2], dots[n, 3] = total(with_u), total(sum_u)

        for m in range(start, stop):
            prefetch_row(grad_rows, sources[m])
            n, r = m - start, relations[m]
            sqrt_k, ratio = float(scalars[r, SQRT_K]), float(scalars[r, RATIO])
            gap_t, gap_a = float(scalars[r, SHIFT_GAP]), saved[m, GAP]
            square, factor, scale = saved[m, SQUARE], saved[m, FACTOR], saved[m, SCALE]

            # Through the point's direction, and then through its tangent's squared length.
            outer = saved[m, OUT_SCALE] * ratio
            grad_square, grad_gap_t, grad_gap_a = log_backward(
                square, gap_t, gap_a, factor, outer * dots[n, 0], outer * dots[n, 1]
            )
            dot_log = factor * (gap_t * dots[n, 0] + square * dots[n, 1])
            grad_length = saved[m, OUT_SCALE_SLOPE] * ratio * dot_log
            grad_length += saved[m, OUT_GAP_SLOPE] * grad_gap[m, 0]
            via_length = 2 * grad_length * ratio * ratio * factor
            grad_square += via_length
            grad_gap_a -= via_length * square / gap_a
            grad_scalars[r, SHIFT_GAP] += grad_gap_t - via_length * square / gap_t
            via_ratio = 2 * grad_length * ratio * _log_square(square, gap_t * gap_a, factor)
            grad_scalars[r, RATIO] += saved[m, OUT_SCALE] * dot_log + via_ratio

            # Through a = exp_o(u / sqrt_k).
            coef_grad, coef_sum = outer * factor * gap_t, 2 * grad_square
            dot_u = coef_grad * dots[n, 2] + coef_sum * dots[n, 3]
            radial = saved[m, SCALE_SLOPE] * dot_u / sqrt_k + saved[m, GAP_SLOPE] * grad_gap_a
            radial *= 2 / (sqrt_k * sqrt_k)
            grad_scalars[r, SQRT_K] -= (scale * dot_u + radial * saved[m, ROW_SQUARE]) / sqrt_k
            coefs[n, 0], coefs[n, 1], coefs[n, 2] = scale, coef_grad, coef_sum
            coefs[n, 3], coefs[n, 4] = radial, outer * factor * square

        for k in range(0, rows.shape[1], LANES):
            as_dst, as_src = load(attention, 0, k), load(attention, 1, k)
            grad_as_dst = grad_as_src = zeros(rows)
            for m in range(start, stop):
                n, j, first = m - start, sources[m], VECTORS * relations[m]
                grad, row = load(grad_coords, m, k), load(rows, j, k)
                cos, sin = load(vectors, first + COS, k), load(vectors, first + SIN, k)
                u = _rotated(rows, j, vectors, first, k)
                summed = coefs[n, 0] * u + load(vectors, first + SHIFT, k)
                grad_sum = coefs[n, 1] * grad + coefs[n, 2] * summed
                grad_u = coefs[n, 0] * grad_sum + coefs[n, 3] * u
                grad_u += grad_scores[m, 0] * as_dst + grad_scores[m, 1] * as_src
                grad_as_dst += grad_scores[m, 0] * u
                grad_as_src += grad_scores[m, 1] * u
                _add(grad_vectors, first + SHIFT, k, grad_sum + coefs[n, 4] * grad)
                _add(grad_vectors, first + COS, k, grad_u * row)
                _add(grad_vectors, first + SIN, k, grad_u * swap_pairs(row))
                _add(grad_rows, j, k, cos * grad_u + swap_pairs(sin * grad_u))
            _add(grad_attention, 0, k, grad_as_dst)
            _add(grad_attention, 1, k, grad_as_src)
