"""The operators of an HGCN layer, each in a fused and a reference form."""

from typing import Literal, Protocol

from torch import Tensor

from hgnn_dist.block import Block, SparseRows
from hgnn_dist.geometry.ball import Points
from hgnn_dist.kernels import fused, reference

Kernels = Literal["auto", "reference"]


class Operators(Protocol):
    def project(self, rows: SparseRows, weight: Tensor) -> Tensor: ...

    def convolve(
        self, rows: Tensor, bias: Tensor, attention: Tensor, curvature: Tensor, block: Block
    ) -> Tensor: ...

    def aggregate(self, points: Points, scores: Tensor, block: Block) -> Tensor: ...


def operators(kernels: Kernels, rows: Tensor) -> Operators:
    """The fastest implementation allowed for the device that `rows` are on."""
    if kernels == "auto" and rows.device.type == "cpu":
        return fused
    return reference
