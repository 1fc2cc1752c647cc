"""The operators for CUDA: each runs its Triton kernel if that supports the arguments.

Kernels see only raw pointers, so dtypes, devices and shapes are checked here. Anything unsupported
goes to `reference`, which also documents the arguments.
"""

import torch
from torch import Tensor

from hgnn_dist.geometry.adam import BETAS
from hgnn_dist.geometry.ball import Points
from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.graph.block import Block, SparseRows
from hgnn_dist.kernels import reference
from hgnn_dist.kernels.gpu import adam, distance, layer, relation, sparse
from hgnn_dist.kernels.gpu.launch import MAX_WIDTH
from hgnn_dist.kernels.moments import AdamState


def project(rows: SparseRows, weight: Tensor) -> Tensor:
    supported = (
        _may_use_atomics()
        and _is_matrix(weight.T)
        and _are_indices(weight, rows.indptr, rows.columns)
        and _are_floats(weight, (rows.values, rows.columns.shape))
        and not rows.values.requires_grad
    )
    return (sparse.project if supported else reference.project)(rows, weight)


def convolve(
    rows: Tensor,
    bias: Tensor,
    attention: Tensor,
    curvature: Tensor,
    block: Block,
    edge_bias: Tensor | None = None,
) -> Tensor:
    row = rows.shape[1:]
    supported = (
        _may_use_atomics()
        and _is_matrix(rows)
        and _are_indices(rows, block.indptr, block.indices)
        and _are_floats(rows, (bias, row), (attention, (2, *row)), (curvature, None))
        and (edge_bias is None or _are_floats(rows, (edge_bias, block.indices.shape)))
    )
    operator = layer.convolve if supported else reference.convolve
    return operator(rows, bias, attention, curvature, block, edge_bias)


def relate(
    rows: Tensor,
    isometries: Isometries,
    attention: Tensor,
    curvature: Tensor,
    sources: Tensor,
    relations: Tensor,
) -> tuple[Points, Tensor]:
    count, width = len(isometries.curvatures), rows.shape[-1]
    shapes = (count, width // 2), (count, width), (count,)
    supported = (
        _may_use_atomics()
        and _is_matrix(rows)
        and _are_indices(rows, sources, relations)
        and len(sources) == len(relations) < 2**31
        and _are_floats(rows, *zip(isometries, shapes, strict=True))
        and _are_floats(rows, (attention, (2, width)), (curvature, None))
    )
    operator = relation.relate if supported else reference.relate
    return operator(rows, isometries, attention, curvature, sources, relations)


def aggregate(
    points: Points, scores: Tensor, block: Block, edge_bias: Tensor | None = None
) -> Tensor:
    coords, gap = points
    supported = (
        _may_use_atomics()
        and _is_matrix(coords)
        and _are_indices(coords, block.indptr, block.indices)
        and _are_floats(coords, (gap, (len(coords), 1)), (scores, (len(coords), 2)))
        and (edge_bias is None or _are_floats(coords, (edge_bias, block.indices.shape)))
    )
    return (layer.aggregate if supported else reference.aggregate)(points, scores, block, edge_bias)


def squared_distance(a: Tensor, b: Tensor, curvature: Tensor) -> Tensor:
    supported = (
        0 < a.shape[-1] == b.shape[-1] <= MAX_WIDTH
        and max(a.numel(), b.numel()) < 2**31
        and _are_floats(a, (a, a.shape), (b, b.shape), (curvature, None))
    )
    return (distance.squared_distance if supported else reference.squared_distance)(a, b, curvature)


def move_points(
    state: AdamState,
    rows: Tensor,
    grads: Tensor,
    lr: float,
    scale: Tensor,
    momentum: float = BETAS[0],
) -> None:
    values, first, second, steps = state
    column = len(values), 1
    supported = (
        _is_matrix(values)
        and all(array.is_contiguous() for array in state)
        and _are_indices(values, rows)
        and _are_floats(values, (first, values.shape), (second, column), (steps, column))
        and _are_floats(values, (grads, (len(rows), values.shape[1])), (scale, None))
    )
    (adam.move_points if supported else reference.move_points)(
        state, rows, grads, lr, scale, momentum
    )


def move_euclidean(
    state: AdamState, grads: Tensor, decay: Tensor, eps: Tensor, lr: float, scale: Tensor
) -> None:
    vectors = ((array, (len(state.values),)) for array in (*state[:3], grads, decay, eps))
    floats = _are_floats(state.values, *vectors, (state.steps, None), (scale, None))
    supported = floats and all(array.is_contiguous() for array in state)
    operator = adam.move_euclidean if supported else reference.move_euclidean
    operator(state, grads, decay, eps, lr, scale)


def _may_use_atomics() -> bool:
    """Return False in deterministic mode, because the order of atomic additions varies."""
    return not torch.are_deterministic_algorithms_enabled()


def _is_matrix(tensor: Tensor) -> bool:
    shape = tensor.shape
    shape_ok = len(shape) == 2 and shape[0] < 2**31 and 0 < shape[1] <= MAX_WIDTH
    return shape_ok and tensor.dtype == torch.float32


def _are_indices(like: Tensor, *tensors: Tensor) -> bool:
    dtypes = torch.int32, torch.int64
    return all(t.dtype in dtypes and t.dim() == 1 and t.device == like.device for t in tensors)


def _are_floats(like: Tensor, *shaped: tuple[Tensor, tuple[int, ...] | None]) -> bool:
    """Return whether each tensor is float32, on `like`'s device, and of the shape paired with it.

    A shape of None stands for a single element.
    """
    return all(
        tensor.dtype == torch.float32
        and tensor.device == like.device
        and (tensor.numel() == 1 if shape is None else tensor.shape == shape)
        for tensor, shape in shaped
    )
