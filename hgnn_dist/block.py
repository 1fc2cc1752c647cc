"""A model's input as plain tensors: each layer's share of a neighbourhood, and feature rows."""

from typing import NamedTuple

import torch
from torch import Tensor


class Block(NamedTuple):
    """Destination i receives from the source rows `indices[indptr[i]:indptr[i + 1]]`.

    The destinations are also the first source rows, in order. Self-loops are not listed.
    """

    indptr: Tensor
    indices: Tensor

    @property
    def num_dst(self) -> int:
        return len(self.indptr) - 1

    def to(self, device: torch.device) -> "Block":
        return Block(self.indptr.to(device), self.indices.to(device))


class SparseRows(NamedTuple):
    """Row i has `values` at `columns`, from entry `indptr[i]` to `indptr[i + 1]`; the rest is 0."""

    indptr: Tensor
    columns: Tensor
    values: Tensor

    def to(self, device: torch.device) -> "SparseRows":
        return SparseRows(*(tensor.to(device) for tensor in self))


Features = Tensor | SparseRows
