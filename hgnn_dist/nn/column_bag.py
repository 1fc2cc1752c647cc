"""An input layer for sparse features with too many columns for a full row of weights each."""

import torch
from torch import Tensor, nn

from hgnn_dist.graph.block import Features, SparseRows
from hgnn_dist.kernels import Kernels, operators

WIDE_ABOVE = 1 << 16  # columns
# Checkpoints have the shapes that these give.
HEAD_ROWS, TAIL_ROWS, TAIL_WIDTH = 1 << 14, 1 << 20, 8


class ColumnBag(nn.Module):
    """y = H x + M T x, an adaptive input embedding (Baevski and Auli 2019) of a bag of columns.

    H has a full row of weights for each of the columns that occur most. T has a short row for
    every column, since one that few nodes have cannot teach more. T starts at zero, so a column
    that training never met adds nothing. Beyond TAIL_ROWS, columns share the rows of T.

    Args:
        column_rms: [F] root mean square of each column, by which those of H are chosen.
        dim: The width of y.
        kernels: "auto" for fused operators, or "reference" for plain torch.
    """

    slots: Tensor

    def __init__(self, column_rms: Tensor, dim: int, kernels: Kernels) -> None:
        super().__init__()
        self.kernels = kernels
        chosen = column_rms.argsort(descending=True, stable=True)[:HEAD_ROWS]
        chosen = chosen[column_rms[chosen] > 0]
        slots = torch.full(column_rms.shape, -1, dtype=torch.int32)
        slots[chosen] = torch.arange(len(chosen), dtype=torch.int32)
        self.register_buffer("slots", slots)
        self.head = nn.Parameter(nn.init.xavier_uniform_(torch.empty(HEAD_ROWS, dim)))
        self.tail = nn.Parameter(torch.zeros(min(len(slots), TAIL_ROWS), TAIL_WIDTH))
        self.mix = nn.Parameter(torch.randn(TAIL_WIDTH, dim) / TAIL_WIDTH**0.5)

    def forward(self, x: Features, column_scale: Tensor) -> Tensor:
        """Map [S, F] rows, whose columns are first multiplied by [F] factors, to [S, dim]."""
        if not isinstance(x, SparseRows):
            at = x.nonzero(as_tuple=True)
            x = SparseRows(nn.functional.pad(x.count_nonzero(1).cumsum(0), (1, 0)), at[1], x[at])
        slots = self.slots.index_select(0, x.columns)
        values = x.values * column_scale.index_select(0, x.columns)
        # An entry of 0 costs less than removing it, which would also make a GPU wait for the host.
        head = SparseRows(x.indptr, slots.clamp_min(0).long(), values * (slots >= 0))
        tail = SparseRows(x.indptr, x.columns & (TAIL_ROWS - 1), values)
        project = operators(self.kernels, self.head).project
        return project(head, self.head.T).addmm(project(tail, self.tail.T), self.mix)
