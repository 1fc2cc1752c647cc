"""The HGCN layer's Triton kernels as autograd functions. `reference` documents the shapes.

Forward runs `lift.forward`, `edges.prepare`, `edges.forward` and `finalize.forward`. Backward runs
`finalize.backward`, `edges.backward` and `lift.backward`.
"""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.geometry.ball import Points
from hgnn_dist.graph.block import Block
from hgnn_dist.kernels.gpu import edges, finalize, lift
from hgnn_dist.kernels.gpu.columns import AS_DST, AS_SRC, GAP, GRAD_STRIDE, SOFTMAX_STRIDE
from hgnn_dist.kernels.gpu.launch import launch_flat, launch_rows

Tensors = tuple[Tensor, ...]


def convolve(
    rows: Tensor,
    bias: Tensor,
    attention: Tensor,
    curvature: Tensor,
    block: Block,
    edge_bias: Tensor | None = None,
) -> Tensor:
    inputs = rows, bias, attention, curvature, block.indptr, block.indices
    biases = None if edge_bias is None else edge_bias.contiguous()
    return _Convolve.apply(biases, *(tensor.contiguous() for tensor in inputs))


def aggregate(
    points: Points, scores: Tensor, block: Block, edge_bias: Tensor | None = None
) -> Tensor:
    inputs = *points, scores, scores.new_ones(()), block.indptr, block.indices
    biases = None if edge_bias is None else edge_bias.contiguous()
    return _Aggregate.apply(biases, *(tensor.contiguous() for tensor in inputs))


class _Convolve(torch.autograd.Function):
    """`reference.convolve`. `inputs` is (rows, bias, attention, curvature, indptr, indices)."""

    @staticmethod
    def forward(ctx: Any, edge_bias: Tensor | None, *inputs: Tensor) -> Tensor:
        rows, bias, attention, curvature, indptr, indices = inputs
        count, width = rows.shape
        lifted = [rows.new_empty(count, columns) for columns in (width, 1, 2)]
        launch_rows(lift.forward, count, width, rows, bias, attention, curvature, *lifted, count)
        out, saved = _forward(*lifted, curvature, indptr, indices, edge_bias=edge_bias)
        ctx.save_for_backward(rows, bias, attention, curvature, *saved)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        tensors = ctx.saved_tensors
        inputs = rows, _, _, curvature = tensors[:4]
        count, width = rows.shape
        *grad_lifted, grad_edge_bias = _backward(tensors[4:], grad_out, ctx.needs_input_grad[0])
        grad_rows, grad_shared = rows.new_empty(count, width), rows.new_zeros(3 * width + 1)
        grads = *grad_lifted, grad_rows, grad_shared
        launch_rows(lift.backward, count, width, *inputs, *grads, count)
        grad_bias, grad_attention, grad_curvature = grad_shared.split([width, 2 * width, 1])
        shaped = grad_attention.view(2, width), grad_curvature.view(curvature.shape)
        return grad_edge_bias, grad_rows, grad_bias, *shaped, None, None


class _Aggregate(torch.autograd.Function):
    """`reference.aggregate`. `inputs` is (coords, gap, scores, curvature, indptr, indices)."""

    @staticmethod
    def forward(ctx: Any, edge_bias: Tensor | None, *inputs: Tensor) -> Tensor:
        out, saved = _forward(*inputs, edge_bias=edge_bias)
        ctx.save_for_backward(*saved)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        saved = ctx.saved_tensors
        grad_coords, grad_nodes, grad_edge_bias = _backward(
            saved, grad_out, ctx.needs_input_grad[0]
        )
        grad_gap = grad_nodes[:, GAP.value, None] / saved[1]
        grad_scores = grad_nodes[:, AS_DST.value : AS_SRC.value + 1]
        return grad_edge_bias, grad_coords, grad_gap, grad_scores, None, None, None


def _forward(*inputs: Tensor, edge_bias: Tensor | None = None) -> tuple[Tensor, Tensors]:
    """Run the aggregation. Return its [N, D] output, and the tensors that `_backward` needs."""
    coords, gap, scores, curvature, indptr, indices = inputs
    (num_src, width), num_dst, count = coords.shape, len(indptr) - 1, len(indices)
    if num_dst > num_src:
        raise ValueError(f"the block has more destinations than the {num_src} rows given")
    if num_dst < (count > 0):
        raise ValueError("the block's indptr does not describe its indices")

    ends, rel_logits = coords.new_empty(count, 2, dtype=torch.int32), coords.new_empty(count)
    softmax = coords.new_zeros(num_dst, SOFTMAX_STRIDE.value)
    sums, out = coords.new_zeros(num_dst, width), coords.new_empty(num_dst, width)
    prepared, sizes = (ends, rel_logits, softmax), (count, num_dst, num_src)
    launch_flat(edges.prepare, count, 128, scores, indptr, indices, edge_bias, *prepared, *sizes)
    launch_rows(edges.forward, count, width, coords, gap, *prepared, sums, count)
    final_inputs = coords, gap, curvature, softmax, sums
    launch_rows(finalize.forward, num_dst, width, *final_inputs, out, num_dst)
    return out, (coords, gap, scores, curvature, *prepared, sums)


def _backward(
    saved: Tensors, grad_out: Tensor, biased: bool
) -> tuple[Tensor, Tensor, Tensor | None]:
    """Return `grad_coords`, [S, D], `grad_nodes`, [S, GRAD_STRIDE], and any `grad_edge_bias`."""
    coords, gap, scores, curvature, ends, rel_logits, softmax, sums = saved
    (num_src, width), num_dst, count = coords.shape, len(sums), len(rel_logits)
    lifted = coords, gap, scores
    grad_sums, grad_exp_sum = coords.new_empty(num_dst, width), coords.new_empty(num_dst)
    grad_lifted = coords.new_empty(num_src, width), coords.new_empty(num_src, GRAD_STRIDE.value)
    grads = grad_sums, grad_exp_sum, *grad_lifted
    final_inputs = *lifted, curvature, softmax, sums, grad_out.contiguous()
    launch_rows(finalize.backward, num_src, width, *final_inputs, *grads, num_dst, num_src)
    grad_edge_bias = coords.new_empty(count) if biased else None
    edge_inputs = *lifted, ends, rel_logits, softmax
    launch_rows(edges.backward, count, width, *edge_inputs, *grads, grad_edge_bias, count)
    return *grad_lifted, grad_edge_bias
