"""The compiled loops of `kernels.flat`, each on one thread.

In attention, destination i has the slots from `indptr[i] + i` on: its edges, then its self-loop.
"""

import math

from numpy import ndarray as Array

from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.reference import NEGATIVE_SLOPE


@compiled
def mix(graph: tuple[Array, ...], rows: Array, out: Array) -> None:
    indptr, indices, own, heard, sent = graph
    for i in range(len(out)):
        weight = own[i]
        for k in range(out.shape[1]):
            out[i, k] = weight * rows[i, k]
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            weight = heard[i] * sent[j]
            for k in range(out.shape[1]):
                out[i, k] += weight * rows[j, k]


@compiled
def mix_backward(graph: tuple[Array, ...], by_out: Array, by_rows: Array) -> None:
    indptr, indices, own, heard, sent = graph
    for i in range(len(by_out)):
        weight = own[i]
        for k in range(by_out.shape[1]):
            by_rows[i, k] += weight * by_out[i, k]
        for edge in range(indptr[i], indptr[i + 1]):
            j = indices[edge]
            weight = heard[i] * sent[j]
            for k in range(by_out.shape[1]):
                by_rows[j, k] += weight * by_out[i, k]


@inlined
def _source(indptr: Array, indices: Array, i: int, slot: int) -> int:
    return indices[slot - i] if slot - i < indptr[i + 1] else i


@compiled
def attend(inputs: tuple[Array, ...], results: tuple[Array, ...]) -> None:
    rows, scores, indptr, indices = inputs
    weights, out = results
    for i in range(len(out)):
        start, stop = indptr[i] + i, indptr[i + 1] + i + 1
        for head in range(rows.shape[1]):
            top, mass = -math.inf, 0.0
            for slot in range(start, stop):
                logit = scores[i, 0, head] + scores[_source(indptr, indices, i, slot), 1, head]
                weights[slot, head] = logit if logit > 0 else NEGATIVE_SLOPE * logit
                top = max(top, weights[slot, head])
            for slot in range(start, stop):
                weights[slot, head] -= top
                weights[slot, head] = math.exp(weights[slot, head])
                mass += weights[slot, head]
            for slot in range(start, stop):
                weights[slot, head] /= mass
                j, weight = _source(indptr, indices, i, slot), weights[slot, head]
                for k in range(rows.shape[2]):
                    out[i, head, k] += weight * rows[j, head, k]


@compiled
def attend_backward(
    inputs: tuple[Array, ...], results: tuple[Array, ...], grads: tuple[Array, ...]
) -> None:
    rows, scores, indptr, indices = inputs
    weights, out = results
    by_out, by_rows, by_scores = grads
    for i in range(len(out)):
        for head in range(rows.shape[1]):
            for slot in range(indptr[i] + i, indptr[i + 1] + i + 1):
                j, weight = _source(indptr, indices, i, slot), weights[slot, head]
                along = rows.dtype.type(0)
                for k in range(rows.shape[2]):
                    along += by_out[i, head, k] * (rows[j, head, k] - out[i, head, k])
                    by_rows[j, head, k] += weight * by_out[i, head, k]
                rising = scores[i, 0, head] + scores[j, 1, head] > 0
                by_logit = weight * along * (1.0 if rising else NEGATIVE_SLOPE)
                by_scores[i, 0, head] += by_logit
                by_scores[j, 1, head] += by_logit
