"""The Numba loops of `kernels.flat`, which documents the shapes. Each runs on one thread.

Attention weights are stored as [E + N, H]. Destination i has the slots that start at
`indptr[i] + i`: one for each of its edges, and then one for its self-loop.
"""

import math

import numpy as np
from numpy import ndarray as Array

from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.buffers import Arrays
from hgnn_dist.kernels.reference import NEGATIVE_SLOPE


@compiled
def weighted_sum(graph: Arrays, rows: Array, out: Array) -> None:
    """Write out_i = self_weight_i rows_i + dst_norm_i sum_j src_norm_j rows_j."""
    indptr, indices, self_weight, dst_norm, src_norm = graph
    for i in range(len(out)):
        weight = self_weight[i]
        for k in range(out.shape[1]):
            out[i, k] = weight * rows[i, k]
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            weight = dst_norm[i] * src_norm[j]
            for k in range(out.shape[1]):
                out[i, k] += weight * rows[j, k]


@compiled
def weighted_sum_backward(graph: Arrays, grad_out: Array, grad_rows: Array) -> None:
    """Add the gradient of `weighted_sum` to `grad_rows`, [S, D], which must start at zero."""
    indptr, indices, self_weight, dst_norm, src_norm = graph
    for i in range(len(grad_out)):
        weight = self_weight[i]
        for k in range(grad_out.shape[1]):
            grad_rows[i, k] += weight * grad_out[i, k]
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            weight = dst_norm[i] * src_norm[j]
            for k in range(grad_out.shape[1]):
                grad_rows[j, k] += weight * grad_out[i, k]


@inlined
def _source(indptr: Array, indices: Array, i: int, slot: int) -> int:
    """Return the source node of one of destination i's slots."""
    return indices[slot - i] if slot - i < indptr[i + 1] else i


@compiled
def attend(inputs: Arrays, results: Arrays) -> None:
    """Write the attention weights, and add sum_j w_ij rows_j to `out`, which must start at zero."""
    rows, scores, indptr, indices = inputs
    weights, out = results
    for i in range(len(out)):
        start, stop = indptr[i] + i, indptr[i + 1] + i + 1
        for head in range(rows.shape[1]):
            max_logit, denominator = -math.inf, 0.0
            for slot in range(start, stop):
                logit = scores[i, 0, head] + scores[_source(indptr, indices, i, slot), 1, head]
                weights[slot, head] = logit if logit > 0 else NEGATIVE_SLOPE * logit
                max_logit = max(max_logit, weights[slot, head])
            for slot in range(start, stop):
                weights[slot, head] -= max_logit
                weights[slot, head] = math.exp(weights[slot, head])
                denominator += weights[slot, head]
            for slot in range(start, stop):
                weights[slot, head] /= denominator
                j, weight = _source(indptr, indices, i, slot), weights[slot, head]
                for k in range(rows.shape[2]):
                    out[i, head, k] += weight * rows[j, head, k]


@compiled
def attend_backward(inputs: Arrays, results: Arrays, grads: Arrays) -> None:
    """Add the gradients of `attend` to `grad_rows` and `grad_scores`, which must start at zero."""
    rows, scores, indptr, indices = inputs
    weights, out = results
    grad_out, grad_rows, grad_scores = grads
    for i in range(len(out)):
        for head in range(rows.shape[1]):
            for slot in range(indptr[i] + i, indptr[i + 1] + i + 1):
                j, weight = _source(indptr, indices, i, slot), weights[slot, head]
                grad_weight = rows.dtype.type(0)
                for k in range(rows.shape[2]):
                    grad_weight += grad_out[i, head, k] * (rows[j, head, k] - out[i, head, k])
                    grad_rows[j, head, k] += weight * grad_out[i, head, k]
                positive = scores[i, 0, head] + scores[j, 1, head] > 0
                grad_logit = weight * grad_weight * (1.0 if positive else NEGATIVE_SLOPE)
                grad_scores[i, 0, head] += grad_logit
                grad_scores[j, 1, head] += grad_logit


@compiled
def over_means(indptr: Array, weights: Array) -> Array:
    """Run `flat.relative_weights`. Slices cannot overrun, so the block needs no check."""
    out = np.zeros(len(weights), np.float32)
    for i in range(len(indptr) - 1):
        own, into, summed = weights[indptr[i] : indptr[i + 1]], out[indptr[i] : indptr[i + 1]], 0.0
        for edge in range(len(own)):
            summed += own[edge]
        for edge in range(len(own) if summed else 0):
            into[edge] = own[edge] * (len(own) / summed)
    return out
