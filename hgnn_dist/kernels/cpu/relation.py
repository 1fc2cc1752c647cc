"""`reference.relate` as Numba loops, which run on one thread.

    u = rotation row,  a = exp_o(u / sqrt_k),  point = exp_o(ratio log0_mobius_add(shift, a))

The point is a combination of u and the shift, whose coefficients `relation_scalars` computes. The
loops here do the work on vectors. They share these arguments:

    inputs: rows [S, D], attention [2, D], then the vectors and scalars of `relation_tables`, then
        sources [M] and relations [M].
    saved: [chunks, SAVED] float64, filled by `forward`.
    outputs: coords [M, D], gap [M, 1] and scores [M, 2].
"""

from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.geometry.isometries import (
    COS,
    RATIO,
    SCALARS,
    SHIFT,
    SHIFT_GAP,
    SIN,
    SQRT_K,
    VECTORS,
)
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu import relation_scalars as per
from hgnn_dist.kernels.cpu import relation_tables as tables
from hgnn_dist.kernels.cpu.buffers import Arrays, aligned, arrays, padded, trimmed
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, swap_pairs, total, zeros
from hgnn_dist.kernels.cpu.maps import CHUNK, add, chunk_rows, prefetch_row, square_of_sum

LOOKAHEAD = 8  # how many messages ahead a source row is prefetched


class Relate(torch.autograd.Function):
    """From the arguments of `reference.relate`, with the isometries unpacked, to `outputs`."""

    @staticmethod
    def forward(ctx: Any, *tensors: Tensor) -> tuple[Tensor, ...]:
        rows, *moves, attention, curvature, sources, relations = tensors
        width, kinds, count = rows.shape[1], len(moves[0]), len(sources)
        shapes = [(kinds, width // 2), (kinds, width), (kinds,), (count,)]
        if [it.shape for it in (*moves, relations)] != shapes:
            raise ValueError("the isometries do not fit the rows, or the relations the sources")
        matrix, isometries, indices = padded(rows), arrays(*moves), arrays(sources, relations)
        for values, size in zip(indices, (len(rows), kinds), strict=True):
            if count and not 0 <= values.min() <= values.max() < size:
                raise ValueError("the block refers to rows or relations outside those given")
        vectors, scalars = _zeros(matrix, VECTORS * kinds), np.empty((kinds, SCALARS))
        tables.forward(isometries, curvature.item(), vectors, scalars)
        inputs = matrix, padded(attention), vectors, scalars, *indices
        coords, gap, scores = aligned(matrix, count), *(rows.new_empty(count, n) for n in (1, 2))
        saved = np.empty((-(-count // CHUNK), per.SAVED))
        forward(inputs, saved, (coords, *arrays(gap, scores)))
        ctx.state = inputs, saved, isometries
        ctx.save_for_backward(rows, curvature)  # so that torch detects an in-place change
        return trimmed(coords, width), gap, scores

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_coords: Tensor, *others: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, saved, isometries), (rows, curvature) = ctx.state, ctx.saved_tensors
        grads = *(_zeros(it, len(it)) for it in inputs[:3]), np.zeros_like(inputs[3])
        scratch = aligned(inputs[0], CHUNK)
        backward(inputs, saved, (padded(grad_coords), *arrays(*others)), scratch, grads)
        *grad_moves, grad_log_curvature = tables.backward(isometries, inputs[3], *grads[2:])
        grad_rows, grad_attention = (trimmed(it, rows.shape[1]) for it in grads[:2])
        grad_curvature = torch.full_like(curvature, grad_log_curvature / curvature.item())
        moved = map(torch.from_numpy, grad_moves)
        return grad_rows, *moved, grad_attention, grad_curvature, None, None


def _zeros(like: Array, rows: int) -> Array:
    array = aligned(like, rows)
    array.fill(0)
    return array


@inlined
def _rotated(rows: Array, j: int, vectors: Array, first: int, k: int) -> Any:
    """Return the lanes from k on of u, for the relation whose vectors start at the row `first`."""
    row = load(rows, j, k)
    return load(vectors, first + COS, k) * row + load(vectors, first + SIN, k) * swap_pairs(row)


@compiled
def forward(inputs: Arrays, saved: Array, outputs: Arrays) -> None:
    """Fill `saved` and `outputs`. Until the last pass over a chunk, `coords` holds u."""
    (rows, attention, vectors, scalars, sources, relations), (coords, gap, scores) = inputs, outputs
    for chunk in range(len(saved)):
        values, (start, stop) = saved[chunk], chunk_rows(chunk, len(sources))
        if stop - start < CHUNK:  # the scalar loops also run over the unused places
            values[:] = 1
        for n in range(stop - start):
            prefetch_row(rows, sources[min(start + n + LOOKAHEAD, len(sources) - 1)])
            m, j, r = start + n, sources[start + n], relations[start + n]
            squares = as_dst = as_src = zeros(rows)
            for k in range(0, rows.shape[1], LANES):
                u = _rotated(rows, j, vectors, VECTORS * r, k)
                store(coords, m, k, u)
                squares += u * u
                as_dst += u * load(attention, 0, k)
                as_src += u * load(attention, 1, k)
            scores[m, 0], scores[m, 1] = total(as_dst), total(as_src)
            values[per.ROW_SQUARE + n], values[per.RATIO + n] = total(squares), scalars[r, RATIO]
            values[per.SHIFT_GAP + n] = scalars[r, SHIFT_GAP]
            values[per.SQRT_K + n] = scalars[r, SQRT_K]
        per.lift(values)
        for n in range(stop - start):
            m, shift = start + n, VECTORS * relations[start + n] + SHIFT
            values[per.SQUARE + n] = square_of_sum(values[per.SCALE + n], coords, m, vectors, shift)
        per.translate(values)
        for n in range(stop - start):
            m, scale = start + n, values[per.SCALE + n]
            first, gap[m, 0] = VECTORS * relations[m], values[per.OUT_GAP + n]
            coef_sum, coef_shift = values[per.COEF_SUM + n], values[per.COEF_SHIFT + n]
            for k in range(0, rows.shape[1], LANES):
                shift = load(vectors, first + SHIFT, k)
                summed = scale * load(coords, m, k) + shift
                store(coords, m, k, coef_sum * summed + coef_shift * shift)


@compiled
def backward(inputs: Arrays, saved: Array, grad_outputs: Arrays, us: Array, grads: Arrays) -> None:
    """Add to `grads`, which are zeros like the first four inputs. `us` is [CHUNK, D] of scratch."""
    rows, attention, vectors, _, sources, relations = inputs
    grad_coords, grad_gap, grad_scores = grad_outputs
    grad_rows, grad_attention, grad_vectors, grad_scalars = grads
    values = np.zeros(per.ALL)
    for chunk in range(len(saved)):
        start, stop = chunk_rows(chunk, len(sources))
        for i in range(per.SAVED):
            values[i] = saved[chunk, i]
        for n in range(stop - start):
            m, ahead = start + n, min(start + n + LOOKAHEAD, len(sources) - 1)
            prefetch_row(rows, sources[ahead])
            prefetch_row(grad_coords, ahead)
            j, first, scale = sources[m], VECTORS * relations[m], values[per.SCALE + n]
            with_sum = with_shift = with_u = sum_u = zeros(rows)
            for k in range(0, rows.shape[1], LANES):
                grad, shift = load(grad_coords, m, k), load(vectors, first + SHIFT, k)
                u = _rotated(rows, j, vectors, first, k)
                store(us, n, k, u)
                summed = scale * u + shift
                with_sum += grad * summed
                with_shift += grad * shift
                with_u += grad * u
                sum_u += summed * u
            values[per.WITH_SUM + n], values[per.WITH_SHIFT + n] = (
                total(with_sum),
                total(with_shift),
            )
            values[per.WITH_U + n], values[per.SUM_U + n] = total(with_u), total(sum_u)
            values[per.GRAD_GAP + n] = grad_gap[m, 0]
        per.backward(values)
        for n in range(stop - start):
            prefetch_row(grad_rows, sources[min(start + n + LOOKAHEAD, len(sources) - 1)])
            m, j, r = start + n, sources[start + n], relations[start + n]
            grad_scalars[r, SHIFT_GAP] += values[per.TO_GAP + n]
            grad_scalars[r, SQRT_K] += values[per.TO_SQRT_K + n]
            grad_scalars[r, RATIO] += values[per.TO_RATIO + n]
            first, scale = VECTORS * r, values[per.SCALE + n]
            coef_sum, coef_shift = values[per.COEF_SUM + n], values[per.COEF_SHIFT + n]
            along_sum, along_u = values[per.ALONG_SUM + n], values[per.ALONG_U + n]
            as_dst, as_src = grad_scores[m, 0], grad_scores[m, 1]
            for k in range(0, rows.shape[1], LANES):
                grad, u = load(grad_coords, m, k), load(us, n, k)
                summed = scale * u + load(vectors, first + SHIFT, k)
                grad_sum = coef_sum * grad + along_sum * summed
                grad_u = scale * grad_sum + along_u * u + as_src * load(attention, 1, k)
                if as_dst != 0:  # which is so only for a destination's own message
                    grad_u += as_dst * load(attention, 0, k)
                    add(grad_attention, 0, k, as_dst * u)
                cos, sin = load(vectors, first + COS, k), load(vectors, first + SIN, k)
                add(grad_attention, 1, k, as_src * u)
                add(grad_vectors, first + SHIFT, k, grad_sum + coef_shift * grad)
                add(grad_vectors, first + tables.TURN, k, grad_u * swap_pairs(u))
                add(grad_rows, j, k, cos * grad_u + swap_pairs(sin * grad_u))
