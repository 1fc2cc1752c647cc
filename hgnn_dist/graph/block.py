"""A model's input as plain tensors: the edges that each layer uses, and rows of features."""

from typing import NamedTuple

import torch
from torch import Tensor


class Block(NamedTuple):
    """The E edges over which one layer sends messages from S source rows to T destination rows.

    This is DGL's block, or message flow graph. Destination i receives from the source rows
    `indices[indptr[i]:indptr[i + 1]]`. The destinations are also the first T source rows, in the
    same order. Self-loops are not listed.

    The optional attributes are None unless the encoder `needs_attributes` and the graph has them.
    Every distinct arc is then an edge each way, so a source may be listed more than once.

    Attributes:
        indptr: [T + 1] int64 offsets into `indices`.
        indices: [E] int64 source row of each edge.
        edge_type: [E] int32 position among the graph's sorted edge labels, or -1.
        edge_weight: [E] float32.
        node_type: [S] int32 position among the graph's types of node.
        edge_time: [E] float64, NaN where unknown.
        edge_reversed: [E] bool, in a directed graph: whether the message runs against the arc.
    """

    indptr: Tensor
    indices: Tensor
    edge_type: Tensor | None = None
    edge_weight: Tensor | None = None
    node_type: Tensor | None = None
    edge_time: Tensor | None = None
    edge_reversed: Tensor | None = None

    @classmethod
    def of(cls, edge_index: Tensor, rows: int) -> "Block":
        """Build a block in which every row is both a source and a destination.

        Args:
            edge_index: [2, E] source and destination rows, as in PyG. Self-loops are dropped.
            rows: The number of rows.

        Raises:
            ValueError: If `edge_index` has another shape or type, or names a row out of range.
        """
        if edge_index.dim() != 2 or len(edge_index) != 2 or edge_index.is_floating_point():
            raise ValueError(f"edge_index must be [2, edges] integers, not {edge_index.shape}")
        if ((edge_index < 0) | (edge_index >= rows)).any():
            raise ValueError(f"edge_index refers to rows outside the {rows} given")
        src, dst = edge_index.long()[:, edge_index[0] != edge_index[1]]
        counts = torch.bincount(dst + 1, minlength=rows + 1)
        return cls(counts.cumsum(0), src[dst.argsort(stable=True)])

    @property
    def num_dst(self) -> int:
        return self.indptr.shape[0] - 1  # `len` would fix the size of an exported layer

    def edge_index(self) -> Tensor:
        """Return the [2, E] source and destination rows, as in PyG, in the order of `indices`."""
        # With the size given, a GPU need not report it to the host.
        dst = torch.repeat_interleave(self.indptr.diff(), output_size=len(self.indices))
        return torch.stack([self.indices, dst])

    def to(self, device: torch.device) -> "Block":
        return Block._make(None if tensor is None else tensor.to(device) for tensor in self)


class SparseRows(NamedTuple):
    """N rows of mostly zero features, in compressed sparse row (CSR) form.

    Attributes:
        indptr: [N + 1] int64. Row i has the entries from `indptr[i]` up to `indptr[i + 1]`.
        columns: [nnz] int64 column of each entry.
        values: [nnz] float32 value of each entry.
    """

    indptr: Tensor
    columns: Tensor
    values: Tensor

    def to(self, device: torch.device) -> "SparseRows":
        return SparseRows(*(tensor.to(device) for tensor in self))


Features = Tensor | SparseRows
