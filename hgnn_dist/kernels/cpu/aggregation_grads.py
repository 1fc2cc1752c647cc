"""The backward pass of `aggregation`, which describes `inputs` and `saved`.

scratch: grad_means [N, D], edge_grads [E, GRAD_COLUMNS]. Used only within `backward`.
results: The gradients of coords, gap, scores and edge_bias, and each chunk's of log(sqrt_k).
"""

import numba
import numpy as np
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, inlined, threaded
from hgnn_dist.kernels.cpu import aggregation_scalars as per
from hgnn_dist.kernels.cpu.aggregation import FACTOR, LOOKAHEAD, SQUARE, WEIGHT, prefetch_source
from hgnn_dist.kernels.cpu.buffers import Arrays
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, total, zeros
from hgnn_dist.kernels.cpu.maps import (
    CHUNK,
    add,
    chunk_rows,
    clear,
    dot,
    num_chunks,
    prefetch_row,
    thread_rows,
)
from hgnn_dist.kernels.reference import NEGATIVE_SLOPE

# The columns of `edge_grads`. An edge adds COEF_MEAN grad_means[i] + COEF_DIFF (h_j - h_i) to the
# gradient of its source's coordinates, and the other two to those of the source's gap and score.
COEF_MEAN, COEF_DIFF, GRAD_GAP, GRAD_SCORE, GRAD_COLUMNS = range(5)


@threaded
def backward(
    inputs: Arrays,
    sqrt_k: float,
    saved: Arrays,
    grad_out: Array,
    scratch: Arrays,
    results: Arrays,
    threads: int,
) -> None:
    """Fill `results` from `grad_out`, [N, D].

    The first loop gives each chunk of destinations its gradients, and leaves in `scratch` what each
    edge contributes to its source. The second loop adds those contributions to the sources.
    """
    for chunk in numba.prange(num_chunks(len(grad_out))):
        _backward_output(numba.int64(chunk), inputs, sqrt_k, saved, grad_out, scratch[0], results)
        _backward_edges(numba.int64(chunk), inputs, saved, scratch, results)
    for thread in numba.prange(threads):
        _backward_sources(numba.int64(thread), threads, inputs, scratch, results)


@inlined
def _slope(scores: Array, i: int, j: int) -> float:
    return 1.0 if scores[i, 0] + scores[j, 1] > 0 else NEGATIVE_SLOPE


@compiled
def _backward_output(
    chunk: int,
    inputs: Arrays,
    sqrt_k: float,
    saved: Arrays,
    grad_out: Array,
    grad_means: Array,
    results: Arrays,
) -> None:
    """Backpropagate through out_i = sqrt_k log0_mobius_add(h_i, exp_o(mean_i)), for one chunk."""
    coords, means, nodes = inputs[0], saved[0], saved[1]
    grad_coords, grad_gap, _, _, grad_log_sqrt_k = results
    (start, stop), values = chunk_rows(chunk, len(grad_out)), np.zeros(per.ALL)
    for at in range(per.SAVED):
        values[at] = nodes[chunk, at]
    for n in range(stop - start):
        i, scale = start + n, values[per.SCALE + n]
        with_sum = with_a = with_mean = sum_mean = zeros(coords)
        for k in range(0, coords.shape[1], LANES):
            grad, a, mean = load(grad_out, i, k), load(coords, i, k), load(means, i, k)
            summed = scale * mean + a
            with_sum += grad * summed
            with_a += grad * a
            with_mean += grad * mean
            sum_mean += summed * mean
        values[per.WITH_SUM + n] = sqrt_k * total(with_sum)
        values[per.WITH_A + n] = sqrt_k * total(with_a)
        values[per.WITH_MEAN + n] = sqrt_k * total(with_mean)
        values[per.SUM_MEAN + n] = total(sum_mean)
    grad_log_sqrt_k[chunk] = per.output_backward(values)
    for n in range(stop - start):
        i, scale, factor = start + n, values[per.SCALE + n], sqrt_k * values[per.FACTOR + n]
        coef_grad, direct = factor * values[per.GAP_A + n], factor * values[per.SQUARE + n]
        along_sum, along_mean = values[per.ALONG_SUM + n], values[per.ALONG_MEAN + n]
        grad_gap[i, 0] = values[per.TO_GAP_A + n]
        for k in range(0, coords.shape[1], LANES):
            grad, mean = load(grad_out, i, k), load(means, i, k)
            grad_sum = coef_grad * grad + along_sum * (scale * mean + load(coords, i, k))
            store(grad_coords, i, k, direct * grad + grad_sum)
            store(grad_means, i, k, scale * grad_sum + along_mean * mean)


@compiled
def _backward_edges(
    chunk: int, inputs: Arrays, saved: Arrays, scratch: Arrays, results: Arrays
) -> None:
    """Backpropagate through mean_i and the softmax to a chunk's destinations; fill `edge_grads`."""
    coords, gap, scores, indptr, indices, edge_dst = inputs
    (means, _, edges), (grad_means, edge_grads) = saved, scratch
    grad_coords, grad_gap, grad_scores, grad_edge_bias, _ = results
    (start, stop), values = chunk_rows(chunk, len(means)), np.zeros(per.ALL)
    dots, sums = np.empty((stop - start, 2)), np.zeros((stop - start, 4))
    for n in range(stop - start):
        dots[n, 0] = -dot(grad_means, start + n, coords, start + n)
        dots[n, 1] = dot(grad_means, start + n, means, start + n)
    for first in range(indptr[start], indptr[stop], CHUNK):
        count = min(CHUNK, indptr[stop] - first)
        for e in range(count):
            prefetch_source(coords, gap, scores, indices, first + e)
            i, j, products = edge_dst[first + e], indices[first + e], zeros(coords)
            for k in range(0, coords.shape[1], LANES):
                products += load(grad_means, i, k) * (load(coords, j, k) - load(coords, i, k))
            values[per.WITH_SUM + e], values[per.WITH_A + e] = total(products), dots[i - start, 0]
            values[per.WITH_MEAN + e] = dots[i - start, 1]
            values[per.GAP_A + e], values[per.GAP_B + e] = gap[i, 0], gap[j, 0]
            values[per.SQUARE + e] = edges[SQUARE, first + e]
            values[per.FACTOR + e] = edges[FACTOR, first + e]
            values[per.WEIGHT + e] = edges[WEIGHT, first + e]
        per.edges_backward(values)
        for e in range(count):
            edge, grad_logit = first + e, values[per.TO_LOGIT + e]
            i, j, coef_diff = edge_dst[edge], indices[edge], values[per.ALONG_SUM + e]
            weight, gap_a = values[per.WEIGHT + e] * values[per.FACTOR + e], values[per.GAP_A + e]
            if len(grad_edge_bias):
                grad_edge_bias[edge] = grad_logit
            edge_grads[edge, COEF_MEAN], edge_grads[edge, COEF_DIFF] = weight * gap_a, coef_diff
            edge_grads[edge, GRAD_GAP] = values[per.TO_GAP_B + e]
            edge_grads[edge, GRAD_SCORE] = grad_score = grad_logit * _slope(scores, i, j)
            sums[i - start, COEF_MEAN] += weight * (gap_a + values[per.SQUARE + e])
            sums[i - start, COEF_DIFF] += grad_logit  # here this column is the logits' gradient
            sums[i - start, GRAD_GAP] += values[per.TO_GAP_A + e]
            sums[i - start, GRAD_SCORE] += grad_score
            for k in range(0, coords.shape[1], LANES):
                add(grad_coords, i, k, coef_diff * (load(coords, i, k) - load(coords, j, k)))
    for n in range(stop - start):
        i, coef_mean = start + n, -sums[n, COEF_MEAN]
        for k in range(0, coords.shape[1], LANES):
            add(grad_coords, i, k, coef_mean * load(grad_means, i, k))
        # A softmax's gradients sum to zero, so the self-loop's is minus the sum of the edges'.
        grad_self = -sums[n, COEF_DIFF] * _slope(scores, i, i)
        grad_scores[i, 0], grad_scores[i, 1] = sums[n, GRAD_SCORE] + grad_self, grad_self
        grad_gap[i, 0] += sums[n, GRAD_GAP]


@compiled
def _backward_sources(
    thread: int, threads: int, inputs: Arrays, scratch: Arrays, results: Arrays
) -> None:
    """Add each edge's gradients to its source, for the range of sources that this thread owns."""
    coords, indices, edge_dst = inputs[0], inputs[4], inputs[5]
    (grad_means, edge_grads), (grad_coords, grad_gap, grad_scores, _, _) = scratch, results
    start, stop = thread_rows(thread, threads, len(coords))
    for j in range(max(start, len(grad_means)), stop):
        clear(grad_coords, j)
        grad_gap[j, 0] = grad_scores[j, 0] = grad_scores[j, 1] = 0
    for edge in range(len(indices)):
        next_src = indices[min(edge + LOOKAHEAD, len(indices) - 1)]
        if start <= next_src < stop:
            prefetch_row(coords, next_src)
            prefetch_source(grad_coords, grad_gap, grad_scores, indices, edge)
        i, j = edge_dst[edge], indices[edge]
        coef_mean, coef_diff = edge_grads[edge, COEF_MEAN], edge_grads[edge, COEF_DIFF]
        if start <= j < stop:
            for k in range(0, coords.shape[1], LANES):
                diff = load(coords, j, k) - load(coords, i, k)
                grad = load(grad_coords, j, k) + coef_mean * load(grad_means, i, k)
                store(grad_coords, j, k, grad + coef_diff * diff)
            grad_gap[j, 0] += edge_grads[edge, GRAD_GAP]
            grad_scores[j, 1] += edge_grads[edge, GRAD_SCORE]
