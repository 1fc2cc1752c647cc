"""`reference.aggregate` as Numba loops, which store a few scalars per edge and no [E, D] tensor.

    mean_i = sum_j w_ij log0_mobius_add(-h_i, h_j)
    out_i = sqrt_k log0_mobius_add(h_i, exp_o(mean_i))

i is a destination and j a source. `maps` explains a, b, `square` and `factor`. The functions share
these tuples of arrays:

    inputs: coords [S, D], gap [S, 1], scores [S, 2], indptr [N + 1], indices [E], edge_dst [E].
    edge_bias: [E], or empty if there is none.
    saved: means [N, D], nodes [N, NODE_COLUMNS], edges [E, EDGE_COLUMNS]. Filled by `forward`.
    scratch: grad_means [N, D], edge_grads [E, GRAD_COLUMNS]. Used only within `backward`.
    results: The gradients of coords, gap, scores and edge_bias, and each chunk's of log(sqrt_k).
"""

import math

import numba
import numpy as np
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, inlined, prefetch, threaded
from hgnn_dist.kernels.cpu.buffers import Arrays
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, total, zeros
from hgnn_dist.kernels.cpu.maps import (
    chunk_rows,
    clear,
    dot,
    exp_origin,
    log_backward,
    log_factor,
    num_chunks,
    prefetch_row,
    square_of_sum,
    thread_rows,
)
from hgnn_dist.kernels.reference import NEGATIVE_SLOPE

# The columns of `edges`: |h_j - h_i|^2, its `log_factor`, and the attention weight.
SQUARE, FACTOR, WEIGHT, EDGE_COLUMNS = range(4)
# `nodes` has the same three for the output, with the softmax's denominator as WEIGHT. Then come the
# largest logit, and the four results of `exp_origin` for the mean.
MAX_LOGIT, SCALE, GAP, SCALE_SLOPE, GAP_SLOPE, NODE_COLUMNS = range(3, 9)
# The columns of `edge_grads`. An edge adds COEF_MEAN grad_means[i] + COEF_DIFF (h_j - h_i) to the
# gradient of its source's coordinates, and the other two to those of the source's gap and score.
COEF_MEAN, COEF_DIFF, GRAD_GAP, GRAD_SCORE, GRAD_COLUMNS = range(5)
LOOKAHEAD = 8  # how many edges ahead a source row is prefetched


@threaded
def forward(inputs: Arrays, edge_bias: Array, sqrt_k: float, saved: Arrays, out: Array) -> None:
    """Fill `out`, [N, D], and `saved`, with chunks of destinations in parallel."""
    for chunk in numba.prange(num_chunks(len(out))):
        _forward(numba.int64(chunk), inputs, edge_bias, sqrt_k, saved, out)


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


@inlined
def _logit(scores: Array, i: int, j: int) -> float:
    summed = float(scores[i, 0] + scores[j, 1])
    return max(summed, NEGATIVE_SLOPE * summed)


@inlined
def _prefetch_source(coords: Array, gap: Array, scores: Array, indices: Array, edge: int) -> None:
    j = indices[min(edge + LOOKAHEAD, len(indices) - 1)]
    prefetch_row(coords, j)
    prefetch(gap, j)
    prefetch(scores, 2 * j)


@compiled
def _forward(
    chunk: int, inputs: Arrays, edge_bias: Array, sqrt_k: float, saved: Arrays, out: Array
) -> None:
    coords, gap, scores, indptr, indices, edge_dst = inputs
    means, nodes, edges = saved
    start, stop = chunk_rows(chunk, len(out))
    for i in range(start, stop):
        nodes[i, MAX_LOGIT] = _logit(scores, i, i)
        clear(means, i)
    for edge in range(indptr[start], indptr[stop]):
        _prefetch_source(coords, gap, scores, indices, edge)
        i, j = edge_dst[edge], indices[edge]
        edges[edge, SQUARE] = square_of_sum(-1.0, coords, i, coords, j)
        logit = _logit(scores, i, j) + edge_bias[edge] if len(edge_bias) else _logit(scores, i, j)
        edges[edge, WEIGHT], nodes[i, MAX_LOGIT] = logit, max(nodes[i, MAX_LOGIT], logit)
    for i in range(start, stop):  # the self-loop counts in the softmax, but log_{h_i} h_i is 0
        nodes[i, WEIGHT] = math.exp(_logit(scores, i, i) - nodes[i, MAX_LOGIT])
    for edge in range(indptr[start], indptr[stop]):
        i = edge_dst[edge]
        edges[edge, WEIGHT] = math.exp(edges[edge, WEIGHT] - nodes[i, MAX_LOGIT])
        nodes[i, WEIGHT] += edges[edge, WEIGHT]
    for edge in range(indptr[start], indptr[stop]):
        i, j = edge_dst[edge], indices[edge]
        edges[edge, FACTOR] = log_factor(edges[edge, SQUARE], float(gap[i, 0]) * gap[j, 0])
        edges[edge, WEIGHT] /= nodes[i, WEIGHT]
    for edge in range(indptr[start], indptr[stop]):
        i, j, weight = edge_dst[edge], indices[edge], edges[edge, WEIGHT] * edges[edge, FACTOR]
        coef_diff, coef_a = weight * gap[i, 0], weight * edges[edge, SQUARE]
        for k in range(0, coords.shape[1], LANES):
            a = load(coords, i, k)
            log = coef_diff * (load(coords, j, k) - a) - coef_a * a
            store(means, i, k, load(means, i, k) + log)

    for i in range(start, stop):
        nodes[i, SQUARE] = dot(means, i, means, i)
    for i in range(start, stop):
        nodes[i, SCALE], nodes[i, GAP], nodes[i, SCALE_SLOPE], nodes[i, GAP_SLOPE] = exp_origin(
            nodes[i, SQUARE], math.inf
        )
    for i in range(start, stop):
        nodes[i, SQUARE] = square_of_sum(nodes[i, SCALE], means, i, coords, i)
    for i in range(start, stop):
        nodes[i, FACTOR] = log_factor(nodes[i, SQUARE], gap[i, 0] * nodes[i, GAP])
    for i in range(start, stop):
        scale, factor = nodes[i, SCALE], sqrt_k * nodes[i, FACTOR]
        coef_sum, coef_a = factor * gap[i, 0], factor * nodes[i, SQUARE]
        for k in range(0, coords.shape[1], LANES):
            a = load(coords, i, k)
            store(out, i, k, coef_sum * (scale * load(means, i, k) + a) + coef_a * a)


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
    coords, gap, means, nodes = inputs[0], inputs[1], saved[0], saved[1]
    grad_coords, grad_gap, _, _, grad_log_sqrt_k = results
    grad_log_sqrt_k[chunk] = 0
    for i in range(*chunk_rows(chunk, len(grad_out))):
        gap_a, scale = float(gap[i, 0]), nodes[i, SCALE]
        square, factor = nodes[i, SQUARE], nodes[i, FACTOR]
        lanes_sum = lanes_a = lanes_mean = sum_mean = zeros(coords)
        for k in range(0, coords.shape[1], LANES):
            grad, a, mean = load(grad_out, i, k), load(coords, i, k), load(means, i, k)
            summed = scale * mean + a
            lanes_sum += grad * summed
            lanes_a += grad * a
            lanes_mean += grad * mean
            sum_mean += summed * mean
        dot_sum, dot_a = sqrt_k * total(lanes_sum), sqrt_k * total(lanes_a)
        grad_log_sqrt_k[chunk] += factor * (gap_a * dot_sum + square * dot_a)
        grad_square, grad_gap[i, 0], grad_gap_b = log_backward(
            square, gap_a, nodes[i, GAP], factor, dot_sum, dot_a
        )
        coef_grad, coef_sum = sqrt_k * factor * gap_a, 2 * grad_square
        direct = sqrt_k * factor * square
        dot_mean = coef_grad * total(lanes_mean) + coef_sum * total(sum_mean)
        radial = 2 * (nodes[i, SCALE_SLOPE] * dot_mean + nodes[i, GAP_SLOPE] * grad_gap_b)
        for k in range(0, coords.shape[1], LANES):
            grad, mean = load(grad_out, i, k), load(means, i, k)
            grad_sum = coef_grad * grad + coef_sum * (scale * mean + load(coords, i, k))
            store(grad_coords, i, k, direct * grad + grad_sum)
            store(grad_means, i, k, scale * grad_sum + radial * mean)


@compiled
def _backward_edges(
    chunk: int, inputs: Arrays, saved: Arrays, scratch: Arrays, results: Arrays
) -> None:
    """Backpropagate through mean_i and the softmax to a chunk's destinations; fill `edge_grads`."""
    coords, gap, scores, indptr, indices, edge_dst = inputs
    (means, _, edges), (grad_means, edge_grads) = saved, scratch
    grad_coords, grad_gap, grad_scores, grad_edge_bias, _ = results
    start, stop = chunk_rows(chunk, len(means))
    dots, sums = np.empty((stop - start, 2)), np.zeros((stop - start, 4))
    for i in range(start, stop):
        dots[i - start, 0] = -dot(grad_means, i, coords, i)
        dots[i - start, 1] = dot(grad_means, i, means, i)
    for edge in range(indptr[start], indptr[stop]):
        _prefetch_source(coords, gap, scores, indices, edge)
        i, j, products = edge_dst[edge], indices[edge], zeros(coords)
        for k in range(0, coords.shape[1], LANES):
            products += load(grad_means, i, k) * (load(coords, j, k) - load(coords, i, k))
        edge_grads[edge, COEF_DIFF] = total(products)
    for edge in range(indptr[start], indptr[stop]):
        i, j, local = edge_dst[edge], indices[edge], edge_dst[edge] - start
        square, factor, weight = edges[edge, SQUARE], edges[edge, FACTOR], edges[edge, WEIGHT]
        gap_a, dot_sum, dot_a = float(gap[i, 0]), float(edge_grads[edge, COEF_DIFF]), dots[local, 0]
        grad_square, grad_dst_gap, grad_src_gap = log_backward(
            square, gap_a, float(gap[j, 0]), factor, dot_sum, dot_a
        )
        grad_logit = weight * (factor * (gap_a * dot_sum + square * dot_a) - dots[local, 1])
        if len(grad_edge_bias):
            grad_edge_bias[edge] = grad_logit
        edge_grads[edge, COEF_MEAN] = weight * factor * gap_a
        edge_grads[edge, COEF_DIFF] = 2 * weight * grad_square
        edge_grads[edge, GRAD_GAP] = weight * grad_src_gap
        edge_grads[edge, GRAD_SCORE] = grad_score = grad_logit * _slope(scores, i, j)
        sums[local, COEF_MEAN] += weight * factor * (gap_a + square)
        sums[local, COEF_DIFF] += grad_logit  # in `sums`, this column is the logits' gradient
        sums[local, GRAD_GAP] += weight * grad_dst_gap
        sums[local, GRAD_SCORE] += grad_score
    for edge in range(indptr[start], indptr[stop]):
        i, j, coef_diff = edge_dst[edge], indices[edge], edge_grads[edge, COEF_DIFF]
        for k in range(0, coords.shape[1], LANES):
            diff = load(coords, j, k) - load(coords, i, k)
            store(grad_coords, i, k, load(grad_coords, i, k) - coef_diff * diff)
    for i in range(start, stop):
        local = i - start
        for k in range(0, coords.shape[1], LANES):
            grad = load(grad_coords, i, k) - sums[local, COEF_MEAN] * load(grad_means, i, k)
            store(grad_coords, i, k, grad)
        # A softmax's gradients sum to zero, so the self-loop's is minus the sum of the edges'.
        grad_self = -sums[local, COEF_DIFF] * _slope(scores, i, i)
        grad_scores[i, 0], grad_scores[i, 1] = sums[local, GRAD_SCORE] + grad_self, grad_self
        grad_gap[i, 0] += sums[local, GRAD_GAP]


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
            _prefetch_source(grad_coords, grad_gap, grad_scores, indices, edge)
        i, j = edge_dst[edge], indices[edge]
        coef_mean, coef_diff = edge_grads[edge, COEF_MEAN], edge_grads[edge, COEF_DIFF]
        if start <= j < stop:
            for k in range(0, coords.shape[1], LANES):
                diff = load(coords, j, k) - load(coords, i, k)
                grad = load(grad_coords, j, k) + coef_mean * load(grad_means, i, k)
                store(grad_coords, j, k, grad + coef_diff * diff)
            grad_gap[j, 0] += edge_grads[edge, GRAD_GAP]
            grad_scores[j, 1] += edge_grads[edge, GRAD_SCORE]
