"""The operators of an HGCN layer and of Adam, in three interchangeable implementations.

`reference` is plain torch and defines what each operator computes, so read it first. `cpu` fuses
the same operators with Numba, and `gpu` with Triton. `operators` picks one of the three. `flat` has
the aggregations of the Euclidean layers.

Shapes throughout: S source rows, N destinations (the first N of the sources), E edges, and width D.
`grad_x` is the gradient of the loss with respect to x.
"""

from typing import Literal, Protocol

import torch
from torch import Tensor

from hgnn_dist.geometry.ball import Points
from hgnn_dist.geometry.isometries import Isometries
from hgnn_dist.graph.block import Block, SparseRows
from hgnn_dist.kernels import cpu, reference
from hgnn_dist.kernels.gpu.choice import verified_operators
from hgnn_dist.kernels.moments import AdamState

Kernels = Literal["auto", "reference"]


class Operators(Protocol):
    """The functions that every implementation has. They are documented in `reference`."""

    def project(self, rows: SparseRows, weight: Tensor) -> Tensor: ...

    def convolve(
        self,
        rows: Tensor,
        bias: Tensor,
        attention: Tensor,
        curvature: Tensor,
        block: Block,
        edge_bias: Tensor | None = None,
    ) -> Tensor: ...

    def relate(
        self,
        rows: Tensor,
        isometries: Isometries,
        attention: Tensor,
        curvature: Tensor,
        sources: Tensor,
        relations: Tensor,
    ) -> tuple[Points, Tensor]: ...

    def aggregate(
        self, points: Points, scores: Tensor, block: Block, edge_bias: Tensor | None = None
    ) -> Tensor: ...

    def squared_distance(self, a: Tensor, b: Tensor, curvature: Tensor) -> Tensor: ...

    def move_points(
        self,
        state: AdamState,
        rows: Tensor,
        grads: Tensor,
        lr: float,
        scale: Tensor,
        momentum: float = ...,
    ) -> None: ...

    def move_euclidean(
        self, state: AdamState, grads: Tensor, decay: Tensor, eps: Tensor, lr: float, scale: Tensor
    ) -> None: ...


def is_traced() -> bool:
    """Tell whether torch is recording calls, to export or compile. It cannot see into kernels."""
    return torch.compiler.is_compiling() or torch.jit.is_tracing()


def operators(kernels: Kernels, rows: Tensor) -> Operators:
    """Return the fastest implementation that `kernels` allows on the device of `rows`.

    Args:
        kernels: "auto" for fused kernels where the device has them, or "reference" for plain torch.
        rows: Any tensor on the device in question.
    """
    if is_traced():
        return reference
    if kernels == "auto" and rows.is_cpu:
        return cpu
    if kernels == "auto" and rows.is_cuda:
        return verified_operators(rows.device)
    return reference
