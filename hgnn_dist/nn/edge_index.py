"""Turning PyTorch Geometric's arguments, `x` and `edge_index`, into a layer's rows and `Block`."""

from typing import NamedTuple

import torch
from torch import Tensor

from hgnn_dist.graph.block import Block
from hgnn_dist.kernels import is_traced


class Edges(NamedTuple):
    """E edges, in the caller's order, into T destinations that are the first of the rows.

    Attributes:
        src, dst: [E] the rows at their ends.
        is_loop: [E] whether an edge leads from a node to itself.
        count: T.
    """

    src: Tensor
    dst: Tensor
    is_loop: Tensor
    count: int  # type: ignore[assignment]

    @classmethod
    def among(cls, edge_index: Tensor, rows: int) -> "Edges":
        """For rows that are all both sources and destinations."""
        src, dst = _ends(edge_index, rows, rows)
        return cls(src, dst, src == dst, rows)

    @classmethod
    def between(cls, edge_index: Tensor, x_src: Tensor, x_dst: Tensor) -> "Edges":
        """For the rows of `x_dst` followed by those of `x_src`.

        Source i is destination i only in a sampled block, where `x_dst` repeats the first sources.
        In a bipartite graph an edge from i to i is an edge like any other.
        """
        count = x_dst.shape[0]
        src, dst = _ends(edge_index, x_src.shape[0], count)
        first = torch.cat([x_src, x_dst + torch.nan]).narrow(0, 0, count)
        return cls(src + count, dst, (src == dst) & (first == x_dst).all(), count)

    def block(self, rows: Tensor) -> tuple[Tensor, Block]:
        """Return rows and a block without the self-loops. Only its first T outputs count.

        While a module is traced, no shape may depend on values. The self-loops then go to a further
        destination, instead of being dropped.
        """
        src, dst, is_loop, count = self
        if is_traced():
            rows = torch.cat([rows[:count], torch.zeros_like(rows[:1]), rows])
            src, dst, count = src + count + 1, torch.where(is_loop, count, dst), count + 1
        else:
            src, dst = src[~is_loop], dst[~is_loop]
        counts = dst.new_zeros(count + 1).index_add(0, dst + 1, torch.ones_like(dst))
        return rows, Block(counts.cumsum(0), src[dst.argsort(stable=True)])


def _ends(edge_index: Tensor, sources: int, destinations: int) -> tuple[Tensor, Tensor]:
    if edge_index.dim() != 2 or edge_index.shape[0] != 2 or edge_index.is_floating_point():
        raise ValueError(f"edge_index must be [2, edges] integers, not {edge_index.shape}")
    src, dst = edge_index.long().unbind()
    for end, rows in () if is_traced() else ((src, sources), (dst, destinations)):
        if ((end < 0) | (end >= rows)).any():
            raise ValueError(f"edge_index refers to rows outside the {rows} given")
    return src, dst
