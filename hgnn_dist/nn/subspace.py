"""An orthonormal basis for a few vectors, in which a wide layer with narrow inputs can compute.

The hyperbolic maps commute with rotations about the origin, and give linear combinations of their
arguments. So a layer's points never leave the span of the columns of its weight and its bias.

Shapes: R vectors of width D, with R < D.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.kernels.cpu.lanes import LANES

# Costs in multiply-adds of a large matrix product: of `convolve` for each entry of a source row, of
# the factorisation for each of its R^2 D, and of the extra calls. A GPU's is an estimate.
CONVOLVE_COST, FACTOR_COST, CPU_CALLS_COST, GPU_CALLS_COST = 100, 20, 2e7, 1e10


def padded_width(rank: int) -> int:
    """Return the width of rows of `rank` coordinates that the kernels take without a copy."""
    return rank + -rank % LANES


def pays(weight: Tensor, sources: int, destinations: int) -> bool:
    """Tell whether a step is faster in the span of a [D, in_dim] weight and a bias."""
    width, in_dim = weight.shape
    rank = in_dim + 1
    saved = sources * (width - padded_width(rank)) * (2 * in_dim + CONVOLVE_COST)
    spent = (3 * destinations + FACTOR_COST * rank) * rank * width
    return saved - spent > (CPU_CALLS_COST if weight.is_cpu else GPU_CALLS_COST)


def span(vectors: Tensor) -> tuple[Tensor, Tensor]:
    """Factor vectors, which may be zero or depend on each other, as `basis @ coordinates`.

    The gradient is the true one for any loss that would be the same in another basis of the span.

    Args:
        vectors: [D, R], one in each column.

    Returns:
        The [D, R] orthonormal basis, and the [R, R] coordinates of the vectors in it.
    """
    return _Span.apply(vectors)


@cache
def _mixing(rank: int, dtype: torch.dtype, device: torch.device) -> Tensor:
    """Return a random orthogonal matrix, which is always the same."""
    matrix = np.linalg.qr(np.random.default_rng(0).normal(size=(rank, rank)))[0]
    return torch.from_numpy(matrix).to(device, dtype)


class _Span(torch.autograd.Function):
    """A QR factorisation whose gradient is accurate at any rank, which torch's own is not.

    A step out of the span turns the basis, so that part of the gradient is divided by the triangle.
    A tiny row of the triangle does no harm: the coordinates along it, and so their gradient, are
    just as tiny, with all their digits. A tiny diagonal entry in a large row would. Pivoting
    prevents that, and so does mixing the vectors at random first, which a GPU can do by itself.
    """

    @staticmethod
    def forward(ctx: Any, vectors: Tensor) -> tuple[Tensor, Tensor]:
        mixing = _mixing(vectors.shape[1], vectors.dtype, vectors.device)
        lengths = vectors.norm(dim=0).clamp_min(1)  # or a far bias would drown the weight's digits
        basis, triangle = torch.linalg.qr(vectors / lengths @ mixing)
        diagonal, eps = triangle.diagonal(), torch.finfo(vectors.dtype).eps
        # This moves the vectors by a rounding error, after which they are independent.
        diagonal += (eps * diagonal.abs().max().clamp_min(eps)).copysign(diagonal)
        ctx.save_for_backward(basis, triangle, mixing.T / lengths)
        return basis, triangle @ mixing.T * lengths

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_basis: Tensor, grad_coordinates: Tensor) -> Tensor:
        basis, triangle, unmixing = ctx.saved_tensors
        outward = grad_basis.addmm(basis, basis.T @ grad_basis, alpha=-1)
        turned = torch.linalg.solve_triangular(triangle.T, outward, upper=False, left=False)
        return (basis @ grad_coordinates).addmm_(turned, unmixing)
