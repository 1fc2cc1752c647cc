"""`reference.aggregate` as Numba loops, which store a few scalars per edge and no [E, D] tensor.

    mean_i = sum_j w_ij log0_mobius_add(-h_i, h_j)
    out_i = sqrt_k log0_mobius_add(h_i, exp_o(mean_i))

i is a destination and j a source. `maps` explains a, b, `square` and `factor`. The functions share
these tuples of arrays:

    inputs: coords [S, D], gap [S, 1], scores [S, 2], indptr [N + 1], indices [E], edge_dst [E].
    edge_bias: [E], or empty if there is none.
    saved: means [N, D], nodes [chunks, SAVED], edges [EDGE_SCALARS, E]. Filled by `forward`.
"""

import numba
import numpy as np
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, inlined, prefetch, threaded
from hgnn_dist.kernels.cpu import aggregation_scalars as per
from hgnn_dist.kernels.cpu.buffers import Arrays
from hgnn_dist.kernels.cpu.lanes import LANES, load, store
from hgnn_dist.kernels.cpu.maps import (
    CHUNK,
    add,
    chunk_rows,
    clear,
    dot,
    num_chunks,
    prefetch_row,
    square_of_sum,
)
from hgnn_dist.kernels.reference import NEGATIVE_SLOPE

# The rows of `edges`: |h_j - h_i|^2, its `log_factor`, and the attention weight.
SQUARE, FACTOR, WEIGHT, EDGE_SCALARS = range(4)
LOOKAHEAD = 8  # how many edges ahead a source row is prefetched


@threaded
def forward(inputs: Arrays, edge_bias: Array, sqrt_k: float, saved: Arrays, out: Array) -> None:
    """Fill `out`, [N, D], and `saved`, with chunks of destinations in parallel."""
    for chunk in numba.prange(num_chunks(len(out))):
        _forward_edges(numba.int64(chunk), inputs, edge_bias, saved)
        _forward_output(numba.int64(chunk), inputs, sqrt_k, saved, out)


@inlined
def _logit(scores: Array, i: int, j: int) -> float:
    summed = float(scores[i, 0] + scores[j, 1])
    return max(summed, NEGATIVE_SLOPE * summed)


@inlined
def prefetch_source(coords: Array, gap: Array, scores: Array, indices: Array, edge: int) -> None:
    j = indices[min(edge + LOOKAHEAD, len(indices) - 1)]
    prefetch_row(coords, j)
    prefetch(gap, j)
    prefetch(scores, 2 * j)


@compiled
def _forward_edges(chunk: int, inputs: Arrays, edge_bias: Array, saved: Arrays) -> None:
    """Compute the softmax and mean_i, for one chunk."""
    coords, gap, scores, indptr, indices, edge_dst = inputs
    means, _, edges = saved
    start, stop = chunk_rows(chunk, len(means))
    first, last = indptr[start], indptr[stop]
    squares, factors = edges[SQUARE, first:last], edges[FACTOR, first:last]
    weights, largest, totals = edges[WEIGHT, first:last], np.empty(CHUNK), np.zeros(CHUNK)
    for n in range(stop - start):
        largest[n] = totals[n] = _logit(scores, start + n, start + n)
        clear(means, start + n)
    for e in range(last - first):
        prefetch_source(coords, gap, scores, indices, first + e)
        i, j = edge_dst[first + e], indices[first + e]
        squares[e] = square_of_sum(-1.0, coords, i, coords, j)
        factors[e] = float(gap[i, 0]) * gap[j, 0]
        logit = _logit(scores, i, j) + (edge_bias[first + e] if len(edge_bias) else 0.0)
        weights[e], largest[i - start] = logit, max(largest[i - start], logit)
    for n in range(stop - start):  # the self-loop counts in the softmax, but log_{h_i} h_i is 0
        totals[n] -= largest[n]
    for e in range(last - first):
        weights[e] -= largest[edge_dst[first + e] - start]
    per.exponentiate(totals)
    per.exponentiate(weights)
    per.log_factors(squares, factors)
    for e in range(last - first):
        totals[edge_dst[first + e] - start] += weights[e]
    for e in range(last - first):
        i, j = edge_dst[first + e], indices[first + e]
        weights[e] = weight = weights[e] / totals[i - start]
        coef_diff, coef_a = weight * factors[e] * gap[i, 0], weight * factors[e] * squares[e]
        for k in range(0, coords.shape[1], LANES):
            a = load(coords, i, k)
            add(means, i, k, coef_diff * (load(coords, j, k) - a) - coef_a * a)


@compiled
def _forward_output(chunk: int, inputs: Arrays, sqrt_k: float, saved: Arrays, out: Array) -> None:
    """Compute out_i from mean_i, for one chunk."""
    coords, gap, means, values = inputs[0], inputs[1], saved[0], saved[1][chunk]
    start, stop = chunk_rows(chunk, len(out))
    if stop - start < CHUNK:  # the scalar loops also run over the unused places
        values[:] = 1
    for n in range(stop - start):
        values[per.MEAN_SQUARE + n] = dot(means, start + n, means, start + n)
        values[per.GAP_A + n] = gap[start + n, 0]
    per.map_means(values)
    for n in range(stop - start):
        i, scale = start + n, values[per.SCALE + n]
        values[per.SQUARE + n] = square_of_sum(scale, means, i, coords, i)
    per.output_factors(values)
    for n in range(stop - start):
        i, scale, factor = start + n, values[per.SCALE + n], sqrt_k * values[per.FACTOR + n]
        coef_sum, coef_a = factor * values[per.GAP_A + n], factor * values[per.SQUARE + n]
        for k in range(0, coords.shape[1], LANES):
            a = load(coords, i, k)
            store(out, i, k, coef_sum * (scale * load(means, i, k) + a) + coef_a * a)
