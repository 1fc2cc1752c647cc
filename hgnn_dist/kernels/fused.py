"""The compiled CPU kernels as differentiable torch operators, with the reference's signatures."""

from typing import Any

import numba
import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.block import Block, SparseRows
from hgnn_dist.geometry import hyperboloid
from hgnn_dist.geometry.ball import Points
from hgnn_dist.kernels import aggregate as aggregate_kernel
from hgnn_dist.kernels import lift as lift_kernel
from hgnn_dist.kernels import project as project_kernel
from hgnn_dist.kernels.rows import CHUNK


def project(rows: SparseRows, weight: Tensor) -> Tensor:
    """Differentiable in `weight` only."""
    _check(rows.indptr, rows.columns, weight.shape[1])
    out: Tensor = _Project.apply(weight, rows)
    return out


def convolve(
    rows: Tensor, bias: Tensor, attention: Tensor, curvature: Tensor, block: Block
) -> Tensor:
    unit = curvature.sqrt()
    points, scores = lift(rows / unit, hyperboloid.to_ball(bias), attention * unit)
    return aggregate(points, scores, block) * unit


def lift(tangent: Tensor, bias: Points, attention: Tensor) -> tuple[Points, Tensor]:
    coords, gap, scores = _Lift.apply(tangent, bias.coords[None], bias.gap[None], attention)
    return Points(coords, gap), scores


def aggregate(points: Points, scores: Tensor, block: Block) -> Tensor:
    _check(*block, len(scores))
    if block.num_dst > len(scores):
        raise ValueError(f"the block has more destinations than the {len(scores)} rows given")
    out: Tensor = _Aggregate.apply(*points, scores, *block)
    return out


def _check(offsets: Tensor, positions: Tensor, size: int) -> None:
    """Compiled loops do not check bounds, so a block that does not fit is stopped here."""
    indptr, indices = _arrays(offsets, positions)
    if indptr[0] != 0 or indptr[-1] != len(indices) or (indptr[1:] < indptr[:-1]).any():
        raise ValueError("the block's indptr does not describe its indices")
    if indices.min(initial=0) < 0 or indices.max(initial=-1) >= size:
        raise ValueError(f"the block refers to rows outside the {size} given")


def _arrays(*tensors: Tensor) -> tuple[np.ndarray, ...]:
    return tuple(tensor.detach().contiguous().numpy() for tensor in tensors)


def _follow_torch_threads() -> None:
    threads = torch.get_num_threads()
    numba.set_num_threads(min(threads, numba.config.NUMBA_NUM_THREADS))
    # Starting Numba's pool resets the OpenMP thread count, which torch shares.
    if torch.get_num_threads() != threads:
        torch.set_num_threads(threads)


class _Project(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, weight: Tensor, rows: SparseRows) -> Tensor:
        _follow_torch_threads()
        ctx.rows, ctx.width = _arrays(*rows), weight.shape[1]
        out = weight.new_empty(len(rows.indptr) - 1, len(weight))
        project_kernel.forward(ctx.rows, _arrays(weight.T)[0], out.numpy())
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_out: Tensor) -> tuple[Tensor, None]:
        by_weight = by_out.new_zeros(ctx.width, by_out.shape[1])
        threads = numba.get_num_threads()
        project_kernel.backward(ctx.rows, _arrays(by_out)[0], by_weight.numpy(), threads)
        return by_weight.T, None


class _Lift(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> tuple[Tensor, ...]:
        _follow_torch_threads()
        tangent = inputs[0]
        rows, width = tangent.shape
        outputs = tuple(tangent.new_empty(rows, columns) for columns in (width, 1, 2))
        factors = torch.empty(rows, dtype=torch.float64)
        lift_kernel.forward(_arrays(*inputs), _arrays(*outputs, factors))
        ctx.save_for_backward(*inputs, factors)
        return outputs

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        tangent, *shared, factors = ctx.saved_tensors
        chunks = -(-len(tangent) // CHUNK)
        by_tangent = tangent.new_empty(tangent.shape)
        partials = [tangent.new_zeros(chunks, *tensor.shape) for tensor in shared]
        results = _arrays(by_tangent, *(partial.flatten(0, 1) for partial in partials))
        lift_kernel.backward(_arrays(tangent, *shared), factors.numpy(), _arrays(*grads), results)
        return by_tangent, *(partial.sum(0) for partial in partials)


class _Aggregate(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        _follow_torch_threads()
        coords, _, _, indptr, indices = inputs
        out = coords.new_empty(len(indptr) - 1, coords.shape[1])
        saved = torch.empty_like(out), torch.empty(len(indices), 2, dtype=torch.float64)
        aggregate_kernel.forward(_arrays(*inputs), _arrays(*saved), out.numpy())
        ctx.save_for_backward(*inputs, *saved)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_out: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, means, edges = ctx.saved_tensors
        arrays = _arrays(*inputs)
        coords, _, _, indptr, indices = arrays
        grads = [tensor.new_empty(tensor.shape) for tensor in inputs[:3]]
        results = _arrays(*grads)
        messages = _arrays(torch.empty_like(means), edges.new_empty(len(edges), 4))
        aggregate_kernel.backward_destinations(
            arrays, _arrays(means, edges), _arrays(by_out)[0], messages, results
        )
        outgoing = aggregate_kernel.group_by_source(indptr, indices, len(coords))
        aggregate_kernel.backward_sources(coords, outgoing, messages, results)
        return *grads, None, None
