"""`subspace.span` as one Numba loop each way. In torch, its many small calls take a millisecond.

This is Gram-Schmidt with pivoting, in float64. A vector that depends on the others gets a tiny
coordinate of its own along a basis vector of zeros, and that coordinate carries its gradient.

    vectors: [R + 2, D] the weight's columns, the bias and the attention vectors.
    basis: [R, D].
    small: [R + 2, P] the coordinates of `vectors`.
    order: [R] the vector that each row of `basis` came from.
"""

from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.lanes import LANES

# A vector that is nearer than this to the span of the others depends on them. The square of a
# coordinate of this size is still a normal float32.
DEPENDENT = 1e-12


class Span(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, bias: Tensor, attention: Tensor) -> tuple[Tensor, ...]:
        vectors, rank = _stacked(weight.T, bias, attention), weight.shape[1] + 1
        basis, small = np.zeros((rank, len(bias))), np.zeros((rank + 2, rank + -rank % LANES))
        ctx.state = vectors, basis, small, _forward(vectors, basis, small)
        return torch.from_numpy(basis).to(bias.dtype, copy=True), *_parts(small, bias.dtype)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        grad_basis, grad_small = _stacked(grads[0]), _stacked(grads[1].T, *grads[2:])
        grad_vectors = np.zeros_like(ctx.state[0])
        _backward(ctx.state, grad_basis, grad_small, grad_vectors)
        return _parts(grad_vectors, grads[0].dtype)


def _stacked(*parts: Tensor) -> Array:
    return np.ascontiguousarray(np.vstack([it.numpy(force=True) for it in parts]), np.float64)


def _parts(stacked: Array, dtype: torch.dtype) -> tuple[Tensor, ...]:
    """Split into a weight, a bias and attention vectors."""
    rows = stacked.astype(np.float32 if dtype == torch.float32 else np.float64)
    return tuple(map(torch.from_numpy, (rows[:-3].T, rows[-3], rows[-2:])))


@inlined
def _dot(x: Array, i: int, y: Array, j: int) -> float:
    total = 0.0
    for k in range(x.shape[1]):
        total += x[i, k] * y[j, k]
    return total


@inlined
def _add(x: Array, i: int, factor: float, y: Array, j: int) -> None:
    for k in range(x.shape[1]):
        x[i, k] += factor * y[j, k]


@inlined
def _remove(x: Array, i: int, basis: Array, axis: int) -> float:
    """Subtract from x[i] its part along one basis vector, and return that coordinate."""
    along = _dot(x, i, basis, axis)
    _add(x, i, -along, basis, axis)
    return along


@compiled
def _forward(vectors: Array, basis: Array, small: Array) -> Array:
    """Fill `basis` and `small`, which are zeros. Return `order`."""
    rank, rest = len(basis), vectors.copy()
    order = np.arange(rank + 2)
    for axis in range(rank):
        longest, square = axis, 0.0
        for at in range(axis, rank):
            candidate = _dot(rest, order[at], rest, order[at])
            if candidate > square:
                longest, square = at, candidate
        pivot = order[longest]
        order[longest], order[axis] = order[axis], pivot
        for earlier in range(axis):  # again, since what is left may be mostly rounding error
            small[pivot, earlier] += _remove(rest, pivot, basis, earlier)
        length = np.sqrt(_dot(rest, pivot, rest, pivot))
        small[pivot, axis] = DEPENDENT if length < DEPENDENT else length
        _add(basis, axis, 0.0 if length < DEPENDENT else 1 / length, rest, pivot)
        for at in range(axis + 1, rank + 2):
            small[order[at], axis] = _remove(rest, order[at], basis, axis)
    return order[:rank]


@compiled
def _backward(state: tuple, grad_basis: Array, grad_small: Array, grad_vectors: Array) -> None:
    """Fill `grad_vectors`, which are zeros. `grad_basis` is overwritten."""
    vectors, basis, small, order = state
    rank = len(basis)
    for axis in range(rank - 1, -1, -1):  # the part outside the span, by back substitution
        for side in range(rank, rank + 2):
            _add(grad_basis, axis, grad_small[side, axis], vectors, side)
        for other in range(rank):
            _remove(grad_basis, axis, basis, other)
        for later in range(axis + 1, rank):
            _add(grad_basis, axis, -small[order[later], axis], grad_vectors, order[later])
        _add(grad_vectors, order[axis], 1 / small[order[axis], axis], grad_basis, axis)
    for row in range(rank + 2):
        for axis in range(rank):
            _add(grad_vectors, row, grad_small[row, axis], basis, axis)
