"""`reference.aggregate` with a few scalars an edge in place of edges x width tensors.

Throughout, `inputs` is (coords, gap, scores, indptr, indices), and `saved` is what the forward
pass leaves for the backward: each destination's tangent mean, and each edge's weight and factor.
"""

import math

import numba
import numpy as np
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, inlined, threaded
from hgnn_dist.kernels.reference import NEGATIVE_SLOPE
from hgnn_dist.kernels.rows import (
    accumulate,
    chunk_rows,
    combine,
    dot,
    exp_origin,
    log_backward,
    log_factor,
    num_chunks,
)

WEIGHT, FACTOR = range(2)  # the columns saved for an edge
# What an edge sends back to its source: multiples of the gradient of the destination's mean and
# of the two points' difference, then the gradients of the source's gap and score.
MEAN, APART, GAP, SCORE = range(4)


@threaded
def forward(inputs: tuple[Array, ...], saved: tuple[Array, ...], out: Array) -> None:
    for chunk in numba.prange(num_chunks(len(out))):
        _forward(numba.int64(chunk), inputs, saved, out)


@threaded
def backward_destinations(
    inputs: tuple[Array, ...],
    saved: tuple[Array, ...],
    by_out: Array,
    messages: tuple[Array, ...],
    results: tuple[Array, ...],
) -> None:
    """Write the destinations' share of the gradients of (coords, gap, scores), and `messages`."""
    for chunk in numba.prange(num_chunks(len(by_out))):
        _backward_destinations(numba.int64(chunk), inputs, saved, by_out, messages, results)


@threaded
def backward_sources(
    coords: Array,
    outgoing: tuple[Array, ...],
    messages: tuple[Array, ...],
    results: tuple[Array, ...],
) -> None:
    """Add the sources' share. Each source collects its own edges, so threads never collide."""
    for chunk in numba.prange(num_chunks(len(coords))):
        _backward_sources(numba.int64(chunk), coords, outgoing, messages, results)


@compiled
def group_by_source(indptr: Array, indices: Array, num_src: int) -> tuple[Array, Array, Array]:
    """Sort edges by source: where each source's run starts, the edges, and their destinations."""
    starts = np.zeros(num_src + 2, np.int64)
    for source in indices:
        starts[source + 2] += 1
    for source in range(num_src):
        starts[source + 2] += starts[source + 1]
    edges, destinations = np.empty_like(indices), np.empty_like(indices)
    for i in range(len(indptr) - 1):
        for edge in range(indptr[i], indptr[i + 1]):
            slot = starts[indices[edge] + 1]
            starts[indices[edge] + 1] += 1
            edges[slot], destinations[slot] = edge, i
    return starts[:-1], edges, destinations


@inlined
def _slope(scores: Array, i: int, j: int) -> float:
    return 1.0 if scores[i, 0] + scores[j, 1] > 0 else NEGATIVE_SLOPE


@inlined
def _logit(scores: Array, i: int, j: int) -> float:
    return _slope(scores, i, j) * (scores[i, 0] + scores[j, 1])


@compiled
def _forward(chunk: int, inputs: tuple[Array, ...], saved: tuple[Array, ...], out: Array) -> None:
    coords, gap, scores, indptr, indices = inputs
    means, edges = saved
    total = np.empty((1, coords.shape[1]), coords.dtype)
    for i in range(*chunk_rows(chunk, len(out))):
        top = _logit(scores, i, i)
        for edge in range(indptr[i], indptr[i + 1]):
            top = max(top, _logit(scores, i, indices[edge]))
        # The self-loop takes its share of the softmax, and its logarithm is zero.
        mass = math.exp(_logit(scores, i, i) - top)
        for edge in range(indptr[i], indptr[i + 1]):
            edges[edge, WEIGHT] = math.exp(_logit(scores, i, indices[edge]) - top)
            mass += edges[edge, WEIGHT]

        gap_a = float(gap[i, 0])
        for k in range(means.shape[1]):
            means[i, k] = 0
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            combine(total, 0, 1.0, coords, j, -1.0, coords, i)
            square = dot(total, 0, total, 0)
            edges[edge, WEIGHT] /= mass
            edges[edge, FACTOR] = log_factor(square, gap_a * gap[j, 0])
            weight = edges[edge, WEIGHT] * edges[edge, FACTOR]
            accumulate(means, i, weight * gap_a, total, 0, -weight * square, coords, i)

        scale, gap_b, _, _ = exp_origin(dot(means, i, means, i), math.inf)
        combine(total, 0, scale, means, i, 1.0, coords, i)
        square = dot(total, 0, total, 0)
        factor = log_factor(square, gap_a * gap_b)
        combine(out, i, factor * gap_a, total, 0, factor * square, coords, i)


@compiled
def _backward_destinations(
    chunk: int,
    inputs: tuple[Array, ...],
    saved: tuple[Array, ...],
    by_out: Array,
    messages: tuple[Array, ...],
    results: tuple[Array, ...],
) -> None:
    coords, gap, scores, indptr, indices = inputs
    means, edges = saved
    by_means, sent = messages
    by_coords, by_gap, by_scores = results
    total = np.empty((1, coords.shape[1]), coords.dtype)
    by_total = np.empty_like(total)
    for i in range(*chunk_rows(chunk, len(by_out))):
        # Through out = log_translate(a, exp_o(mean)).
        gap_a = float(gap[i, 0])
        scale, gap_b, scale_slope, gap_slope = exp_origin(dot(means, i, means, i), math.inf)
        combine(total, 0, scale, means, i, 1.0, coords, i)
        square = dot(total, 0, total, 0)
        factor = log_factor(square, gap_a * gap_b)
        by_square, by_gap_a, by_gap_b = log_backward(
            square, gap_a, gap_b, factor, dot(by_out, i, total, 0), dot(by_out, i, coords, i)
        )
        combine(by_total, 0, factor * gap_a, by_out, i, 2 * by_square, total, 0)
        combine(by_coords, i, factor * square, by_out, i, 1.0, by_total, 0)
        radial = 2 * (scale_slope * dot(by_total, 0, means, i) + gap_slope * by_gap_b)
        combine(by_means, i, scale, by_total, 0, radial, means, i)

        # Through mean = sum of weight * log_translate(-a, b), and the softmax.
        along_a, expected = -dot(by_means, i, coords, i), dot(by_means, i, means, i)
        by_score, left = 0.0, 0.0
        for edge in range(indptr[i], indptr[i + 1]):
            j, weight, factor = indices[edge], edges[edge, WEIGHT], edges[edge, FACTOR]
            combine(total, 0, 1.0, coords, j, -1.0, coords, i)
            square, along_sum = dot(total, 0, total, 0), dot(by_means, i, total, 0)
            by_square, by_own_gap, by_source_gap = log_backward(
                square, gap_a, float(gap[j, 0]), factor, along_sum, along_a
            )
            by_logit = weight * (factor * (gap_a * along_sum + square * along_a) - expected)
            sent[edge, MEAN] = weight * factor * gap_a
            sent[edge, APART] = 2 * weight * by_square
            sent[edge, GAP] = weight * by_source_gap
            sent[edge, SCORE] = by_logit * _slope(scores, i, j)
            own = weight * factor * (gap_a + square)
            accumulate(by_coords, i, -own, by_means, i, -sent[edge, APART], total, 0)
            by_gap_a += weight * by_own_gap
            by_score += sent[edge, SCORE]
            left -= by_logit
        # A softmax's gradients sum to zero, so the self-loop has what the edges left.
        by_scores[i, 1] = left * _slope(scores, i, i)
        by_scores[i, 0] = by_score + by_scores[i, 1]
        by_gap[i, 0] = by_gap_a


@compiled
def _backward_sources(
    chunk: int,
    coords: Array,
    outgoing: tuple[Array, ...],
    messages: tuple[Array, ...],
    results: tuple[Array, ...],
) -> None:
    starts, edges, destinations = outgoing
    by_means, sent = messages
    by_coords, by_gap, by_scores = results
    apart = np.empty((1, coords.shape[1]), coords.dtype)
    for j in range(*chunk_rows(chunk, len(coords))):
        if j >= len(by_means):
            for k in range(coords.shape[1]):
                by_coords[j, k] = 0
            by_gap[j, 0] = by_scores[j, 0] = by_scores[j, 1] = 0
        for slot in range(starts[j], starts[j + 1]):
            edge, i = edges[slot], destinations[slot]
            combine(apart, 0, 1.0, coords, j, -1.0, coords, i)
            accumulate(by_coords, j, sent[edge, MEAN], by_means, i, sent[edge, APART], apart, 0)
            by_gap[j, 0] += sent[edge, GAP]
            by_scores[j, 1] += sent[edge, SCORE]
