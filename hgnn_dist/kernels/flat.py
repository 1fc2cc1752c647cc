"""Aggregation in Euclidean space without [E, D] tensors: Numba loops on the CPU, else torch."""

from typing import Any

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable
from torch.nn.functional import embedding_bag, leaky_relu

from hgnn_dist.graph.block import Block
from hgnn_dist.kernels import Kernels, is_traced
from hgnn_dist.kernels.cpu import flat as loops
from hgnn_dist.kernels.cpu.buffers import arrays, check_block
from hgnn_dist.kernels.reference import NEGATIVE_SLOPE


def weighted_sum(
    rows: Tensor,
    block: Block,
    self_weight: Tensor,
    dst_norm: Tensor,
    src_norm: Tensor,
    kernels: Kernels,
) -> Tensor:
    """Compute self_weight_i x_i + dst_norm_i sum_j src_norm_j x_j, over the neighbours j of each i.

    This is the aggregation of GCN, SGC and GraphSAGE. It is differentiable in `rows` only.

    Args:
        rows: [S, D] source rows x.
        block: The edges from the S sources to the N destinations.
        self_weight: [N] weight of each destination's own row.
        dst_norm: [N] normalisation of each destination.
        src_norm: [S] normalisation of each source.
        kernels: Which implementation to use.

    Returns:
        [N, D].
    """
    if _use_compiled(rows, block, kernels):
        return _Mix.apply(rows, block.indptr, block.indices, self_weight, dst_norm, src_norm)
    total = _neighbour_sum(rows, block, src_norm[block.indices])
    return self_weight[:, None] * rows[: block.num_dst] + dst_norm[:, None] * total


def relative_weights(block: Block, kernels: Kernels) -> Tensor | None:
    """Return the [E] weights, if any, over the mean of those into the same destination.

    Their unit then does not matter, and a self-loop of weight 1 counts as much as an average edge.
    """
    if block.edge_weight is None:
        return None
    if kernels == "auto" and block.edge_weight.is_cpu:
        return torch.from_numpy(loops.over_means(*arrays(block.indptr, block.edge_weight)))
    weights, dst = block.edge_weight.double(), block.edge_index()[1]
    means = weights.new_zeros(block.num_dst).index_add_(0, dst, weights) / block.indptr.diff()
    return (weights / means.index_select(0, dst)).nan_to_num(0.0).float()


def attend(rows: Tensor, scores: Tensor, block: Block, kernels: Kernels) -> Tensor:
    """Compute sum_j w_ij x_j for each of H heads, as GAT does.

    w_ij is the softmax of leaky_relu(scores[i, 0] + scores[j, 1]) over i's neighbours and i itself.

    Args:
        rows: [S, H, D] source rows x.
        scores: [S, 2, H] each node's score as a destination, then as a source.
        block: The edges from the S sources to the N destinations.
        kernels: Which implementation to use.

    Returns:
        [N, H, D].
    """
    if _use_compiled(rows, block, kernels):
        return _Attend.apply(rows, scores, block.indptr, block.indices)
    count, edges = block.num_dst, block.indices.shape[0]
    dst = torch.repeat_interleave(block.indptr.diff(), output_size=edges)
    self_logits = leaky_relu(scores[:count].sum(1), NEGATIVE_SLOPE)
    pairs = scores[:, 0].index_select(0, dst) + scores[:, 1].index_select(0, block.indices)
    logits = leaky_relu(pairs, NEGATIVE_SLOPE)
    index = dst[:, None].expand_as(logits)
    max_logit = self_logits.detach().scatter_reduce(0, index, logits.detach(), "amax")
    self_weights, weights = (self_logits - max_logit).exp(), (logits - max_logit[dst]).exp()
    sums = [_neighbour_sum(rows[:, head], block, weights[:, head]) for head in range(rows.shape[1])]
    total = torch.stack(sums, dim=1) + self_weights[..., None] * rows[:count]
    return total / self_weights.index_add(0, dst, weights)[..., None]


def _neighbour_sum(rows: Tensor, block: Block, weights: Tensor) -> Tensor:
    """Sum the rows of each destination's neighbours, with [E] edge weights."""
    indptr, indices = block.indptr, block.indices
    return embedding_bag(
        indices, rows, indptr, mode="sum", per_sample_weights=weights, include_last_offset=True
    )


def _use_compiled(rows: Tensor, block: Block, kernels: Kernels) -> bool:
    """Return whether to use the Numba loops. If so, validate the block, because they do not."""
    if kernels != "auto" or rows.device.type != "cpu" or is_traced():
        return False
    indptr, indices = arrays(block.indptr, block.indices)
    check_block(indptr, indices, len(rows))
    return True


class _Mix(torch.autograd.Function):
    """`weighted_sum` on the CPU. `graph` is (indptr, indices, self_weight, dst_norm, src_norm)."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, *graph: Tensor) -> Tensor:
        ctx.graph, ctx.shape = arrays(*graph), rows.shape
        out = rows.new_empty(len(graph[0]) - 1, rows.shape[1])
        loops.weighted_sum(ctx.graph, *arrays(rows, out))
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        grad_rows = grad_out.new_zeros(ctx.shape)
        loops.weighted_sum_backward(ctx.graph, *arrays(grad_out, grad_rows))
        return grad_rows, *[None] * len(ctx.graph)


class _Attend(torch.autograd.Function):
    """`attend` on the CPU. `inputs` is (rows, scores, indptr, indices)."""

    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        rows, _, indptr, indices = inputs
        out = rows.new_zeros(len(indptr) - 1, *rows.shape[1:])
        weights = rows.new_empty(len(indices) + len(out), rows.shape[1])
        loops.attend(arrays(*inputs), arrays(weights, out))
        ctx.save_for_backward(*inputs, weights, out)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        *inputs, weights, out = ctx.saved_tensors
        grads = [tensor.new_zeros(tensor.shape) for tensor in inputs[:2]]
        loops.attend_backward(arrays(*inputs), arrays(weights, out), arrays(grad_out, *grads))
        return *grads, None, None
