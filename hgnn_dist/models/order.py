"""What the encoders into the order space share: their input, and summing over neighbours."""

from typing import Any, ClassVar, NamedTuple

import torch
from torch import Tensor, nn

from hgnn_dist.block import Block


class Anchored(NamedTuple):
    """Several graphs as one. Graph b has the nodes from `starts[b]` on; the first is its anchor."""

    block: Block  # every node is a destination, and every edge is listed both ways
    relations: Tensor  # for each entry of the block, as bits
    labels: Tensor
    cycles: Tensor  # [nodes, lengths] counts
    starts: Tensor

    def to(self, device: torch.device) -> "Anchored":
        return Anchored(self.block.to(device), *(tensor.to(device) for tensor in self[1:]))


class OrderEncoder(nn.Module):
    """Maps each graph of an `Anchored` to z >= 0."""

    cycle_lengths: ClassVar[int]  # how many it takes counts of, from triangles on
    monotone: ClassVar[bool] = False
    threshold: Tensor  # the largest violation that counts as a match, fitted on validation pairs

    def __init__(self) -> None:
        super().__init__()
        self.register_buffer("threshold", torch.zeros((), dtype=torch.float64))


def _sum(rows: Tensor, block: Block) -> Tensor:
    return nn.functional.embedding_bag(
        block.indices, rows.contiguous(), block.indptr, mode="sum", include_last_offset=True
    )


class _SymmetricSum(torch.autograd.Function):
    """The adjacency is its own transpose, so the gradient is the same sum."""

    @staticmethod
    def forward(ctx: Any, rows: Tensor, block: Block) -> Tensor:
        ctx.block = block
        return _sum(rows.detach(), block)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, None]:
        return _sum(grad.contiguous(), ctx.block), None


def neighbour_sum(rows: Tensor, block: Block, relations: Tensor, gates: Tensor) -> Tensor:
    """Sum each node's neighbours, each scaled by the sum of `gates` over its edge's relations.

    A model with one relation needs no gate. Its gradient is right only for a symmetric block.
    """
    if len(gates) == 1:
        total: Tensor = _SymmetricSum.apply(rows, block)
        return total
    distinct, which = relations.unique(return_inverse=True)
    bits = (distinct[:, None] >> torch.arange(len(gates), device=rows.device)) & 1
    messages = rows.index_select(0, block.indices) * (bits.to(rows) @ gates).index_select(0, which)
    dst = torch.repeat_interleave(block.indptr.diff(), output_size=len(messages))
    return rows.new_zeros(block.num_dst, rows.shape[1]).index_add(0, dst, messages)
