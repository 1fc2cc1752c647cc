"""One layer's share of a sampled neighbourhood, as plain tensors."""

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
