"""The Numba kernels, wrapped as torch operators. `reference` documents their arguments and shapes.

This module holds the autograd functions. They pad rows to a multiple of LANES, allocate all
outputs, and call the compiled loops of the other modules. They have no second derivatives.
"""

import math
from typing import Any

import numpy as np
import torch
from numpy import ndarray as Array
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.geometry.adam import BETAS
from hgnn_dist.geometry.ball import Points
from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.graph.block import Block, SparseRows
from hgnn_dist.kernels.cpu import (
    adam,
    aggregation,
    aggregation_grads,
    aggregation_scalars,
    buffers,
    distance,
    lift,
    lift_scalars,
    projection,
    relation,
)
from hgnn_dist.kernels.cpu.buffers import Arrays, aligned, arrays, padded, sync_threads, trimmed
from hgnn_dist.kernels.cpu.maps import CHUNK
from hgnn_dist.kernels.moments import AdamState


def project(rows: SparseRows, weight: Tensor) -> Tensor:
    """Compute `reference.project`, differentiable in `weight` only."""
    return _Project.apply(weight, rows)


def convolve(
    rows: Tensor,
    bias: Tensor,
    attention: Tensor,
    curvature: Tensor,
    block: Block,
    edge_bias: Tensor | None = None,
) -> Tensor:
    return _Convolve.apply(rows, bias, attention, curvature, edge_bias, block)


def relate(
    rows: Tensor,
    isometries: Isometries,
    attention: Tensor,
    curvature: Tensor,
    sources: Tensor,
    relations: Tensor,
) -> tuple[Points, Tensor]:
    arguments = rows, *isometries, attention, curvature, sources, relations
    coords, gap, scores = relation.Relate.apply(*arguments)
    return Points(coords, gap), scores


def aggregate(
    points: Points, scores: Tensor, block: Block, edge_bias: Tensor | None = None
) -> Tensor:
    return _Aggregate.apply(*points, scores, edge_bias, block)


def squared_distance(a: Tensor, b: Tensor, curvature: Tensor) -> Tensor:
    a, b = torch.broadcast_tensors(a, b)
    out: Tensor = _Distance.apply(*(end.reshape(-1, a.shape[-1]) for end in (a, b)), curvature)
    return out.view(a.shape[:-1])


def move_points(
    state: AdamState,
    rows: Tensor,
    grads: Tensor,
    lr: float,
    scale: Tensor,
    momentum: float = BETAS[0],
) -> None:
    adam.move_points(arrays(*state), arrays(rows, grads), float(lr), scale.item(), float(momentum))


def move_euclidean(
    state: AdamState, grads: Tensor, decay: Tensor, eps: Tensor, lr: float, scale: Tensor
) -> None:
    adam.move_euclidean(arrays(*state), arrays(grads, decay, eps), float(lr), scale.item())


def _aggregate_forward(
    points: Arrays, block: Block, sqrt_k: float, edge_bias: Tensor | None = None
) -> tuple[Array, tuple]:
    """Aggregate (coords, gap, scores). Return the result times `sqrt_k`, and state for backward."""
    coords, count = points[0], block.num_dst
    indptr, indices = arrays(block.indptr, block.indices)
    buffers.check_block(indptr, indices, len(coords))
    inputs = *points, indptr, indices, buffers.edge_destinations(indptr)
    if edge_bias is not None and edge_bias.shape != indices.shape:
        raise ValueError(f"edge_bias does not fit the block's {len(indices)} edges")
    biases = np.empty(0, coords.dtype) if edge_bias is None else arrays(edge_bias)[0]
    means, out = (aligned(coords, count) for _ in range(2))
    nodes = np.empty((-(-count // CHUNK), aggregation_scalars.SAVED))
    saved = means, nodes, np.empty((aggregation.EDGE_SCALARS, len(indices)))
    aggregation.forward(inputs, biases, sqrt_k, saved, out)
    return out, (inputs, biases, sqrt_k, saved)


def _aggregate_backward(state: tuple, grad_out: Tensor) -> tuple[Arrays, float]:
    """Return the gradients of (coords, gap, scores, edge_bias), and that of log(sqrt_k)."""
    inputs, edge_bias, sqrt_k, saved = state
    means, _, edges = saved
    grads = aligned(means, len(inputs[0])), *map(np.empty_like, (*inputs[1:3], edge_bias))
    edge_grads = np.empty((edges.shape[1], aggregation_grads.GRAD_COLUMNS), means.dtype)
    scratch = aligned(means, len(means)), edge_grads
    grad_log_sqrt_k = np.empty(-(-len(means) // CHUNK))
    results, threads = (*grads, grad_log_sqrt_k), sync_threads()
    aggregation_grads.backward(inputs, sqrt_k, saved, padded(grad_out), scratch, results, threads)
    return grads, float(grad_log_sqrt_k.sum())


class _Project(torch.autograd.Function):
    """rows @ weight.T, from S sparse rows and a [D, F] weight to [S, D]."""

    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: SparseRows) -> Tensor:
        sync_threads()
        ctx.rows, ctx.shape = arrays(*rows), weight.shape
        buffers.check_csr(ctx.rows[0], ctx.rows[1], weight.shape[1])
        if len(weight) <= projection.NARROW:
            narrow = weight.new_zeros(len(rows.indptr) - 1, len(weight))
            projection.narrow(ctx.rows, arrays(weight.T)[0], narrow.numpy(), False)
            return narrow
        dense = padded(weight.T.contiguous())
        out = aligned(dense, len(rows.indptr) - 1)
        projection.forward(ctx.rows, dense, out)
        return trimmed(out, len(weight))

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor, None]:
        if ctx.shape[0] <= projection.NARROW:
            narrow = grad_out.new_zeros(ctx.shape[::-1])
            projection.narrow(ctx.rows, narrow.numpy(), arrays(grad_out)[0], True)
            return narrow.T, None
        grads = padded(grad_out)
        grad_weight = grad_out.new_zeros(ctx.shape[1], grads.shape[1])
        projection.backward(ctx.rows, grads, grad_weight.numpy(), sync_threads())
        return grad_weight.T[: ctx.shape[0]], None


class _Convolve(torch.autograd.Function):
    """`reference.convolve`, from [S, D] to [N, D]: the loops of `lift`, then `aggregation`."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        rows, bias, attention, curvature, edge_bias, block = arguments
        sync_threads()
        sqrt_k, matrix, count = math.sqrt(curvature.item()), padded(rows), len(rows)
        inputs = matrix, *lift.prepare(padded(bias), padded(attention), sqrt_k), sqrt_k
        saved = np.empty((-(-count // CHUNK), lift_scalars.SAVED))
        scalars = (np.empty((count, columns), matrix.dtype) for columns in (1, 2))
        points = aligned(matrix, count), *scalars
        lift.forward(inputs, saved, points)
        out, aggregated = _aggregate_forward(points, block, sqrt_k, edge_bias)
        ctx.save_for_backward(rows)  # so that torch detects an in-place change before backward
        ctx.state = inputs, saved, aggregated
        return trimmed(out, rows.shape[1])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        (inputs, saved, aggregated), (rows,) = ctx.state, ctx.saved_tensors
        matrix, shared, gap, sqrt_k = inputs
        width, chunks = rows.shape[1], -(-len(rows) // CHUNK)
        grads, grad_log_sqrt_k = _aggregate_backward(aggregated, grad_out)
        row_sums = np.empty((3 * chunks, matrix.shape[1]), matrix.dtype)
        sums = row_sums, np.empty((chunks, lift.SUM_COLUMNS))
        lift.backward(inputs, saved, grads[:3], sums)
        grad_shared, from_lift = lift.finish(shared, gap, sqrt_k, sums)
        grad_curvature = np.array((grad_log_sqrt_k + from_lift) / (2 * sqrt_k**2), matrix.dtype)
        grad_bias, grad_attention = trimmed(grad_shared[0], width), trimmed(grad_shared[1:], width)
        grad_parameters = grad_bias, grad_attention, torch.from_numpy(grad_curvature)
        grad_edge_bias = torch.from_numpy(grads[3]) if ctx.needs_input_grad[4] else None
        return trimmed(grads[0], width), *grad_parameters, grad_edge_bias, None


class _Aggregate(torch.autograd.Function):
    """`reference.aggregate`, from coords [S, D], gap [S, 1] and scores [S, 2] to [N, D]."""

    @staticmethod
    def forward(ctx: Any, *arguments: Any) -> Tensor:
        coords, gap, scores, edge_bias, block = arguments
        sync_threads()
        points = padded(coords), *arrays(gap, scores)
        out, ctx.state = _aggregate_forward(points, block, 1.0, edge_bias)
        return trimmed(out, coords.shape[1])

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        (grad_coords, *others), _ = _aggregate_backward(ctx.state, grad_out)
        grad_gap, grad_scores, grad_edge_bias = map(torch.from_numpy, others)
        grads = trimmed(grad_coords, grad_out.shape[1]), grad_gap, grad_scores
        return *grads, grad_edge_bias if ctx.needs_input_grad[3] else None, None


class _Distance(torch.autograd.Function):
    """`reference.squared_distance`, from two [B, D] matrices to [B]."""

    @staticmethod
    def forward(ctx: Any, a: Tensor, b: Tensor, curvature: Tensor) -> Tensor:
        ends, sqrt_k = (padded(a), padded(b)), math.sqrt(curvature.item())
        out, *saved = distance.forward(ends, sqrt_k)
        ctx.state, ctx.width = (ends, sqrt_k, *saved), a.shape[1]
        return torch.from_numpy(out)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor, ...]:
        grad_a, grad_b, grad_log_sqrt_k = distance.backward(*ctx.state, *arrays(grad_out))
        grad_curvature = np.array(grad_log_sqrt_k / (2 * ctx.state[1] ** 2), grad_a.dtype)
        grads = trimmed(grad_a, ctx.width), trimmed(grad_b, ctx.width)
        return *grads, torch.from_numpy(grad_curvature)
