"""An orthonormal basis of a few dimensions, in which a wide layer with narrow inputs can compute.

The hyperbolic maps commute with rotations about the origin, and give linear combinations of their
arguments. So a layer's points never leave the span of the columns of its weight and its bias.

Shapes: the layer maps F inputs to width D. The span has R = F + 1 dimensions, padded to P.
"""

from functools import cache
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.kernels import Kernels, cpu, operators
from hgnn_dist.kernels.cpu import subspace as loops
from hgnn_dist.kernels.cpu.lanes import LANES

# Costs in multiply-adds of a large matrix product: of `convolve` for each entry of a source row, of
# the factorisation for each of its R^2 D, and of the extra calls. A GPU's is an estimate.
CONVOLVE_COST, FACTOR_COST, CPU_CALLS_COST, GPU_CALLS_COST = 100, 50, 1.5e7, 1e10


def _padded(rank: int) -> int:
    """Return the width of rows of `rank` coordinates that the kernels take without a copy."""
    return rank + -rank % LANES


def pays(weight: Tensor, sources: int, destinations: int) -> bool:
    """Tell whether a step is faster in the span of a [D, F] weight and a bias."""
    width, in_dim = weight.shape
    rank = in_dim + 1
    saved = sources * (width - _padded(rank)) * (2 * in_dim + CONVOLVE_COST)
    spent = (3 * destinations + FACTOR_COST * rank) * rank * width
    return saved - spent > (CPU_CALLS_COST if weight.is_cpu else GPU_CALLS_COST)


def span(weight: Tensor, bias: Tensor, attention: Tensor, kernels: Kernels) -> tuple[Tensor, ...]:
    """Express a layer in a basis of the span. Any of its vectors may be zero, or dependent.

    The gradient is the true one for any loss that would be the same in another such basis.

    Args:
        weight: [D, F].
        bias: [D].
        attention: [2, D]. What lies outside the span meets no point, and is dropped.

    Returns:
        The [R, D] basis, and in it the [P, F] weight, [P] bias and [2, P] attention.
    """
    function = loops.Span if operators(kernels, weight) is cpu else _Span
    return function.apply(weight, bias, attention)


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
    def forward(ctx: Any, weight: Tensor, bias: Tensor, attention: Tensor) -> tuple[Tensor, ...]:
        vectors = torch.column_stack([weight, bias])
        rank, eps = vectors.shape[1], torch.finfo(vectors.dtype).eps
        mixing = _mixing(rank, vectors.dtype, vectors.device)
        # Without this, a far bias would drown the digits of the weight.
        lengths = torch.linalg.vector_norm(vectors, dim=0).clamp_min_(1)
        basis, triangle = torch.linalg.qr(vectors.div_(lengths) @ mixing.T)
        diagonal = triangle.diagonal()
        diagonal.masked_fill_(diagonal.abs() < eps, eps)  # moves the vectors by a rounding error
        ctx.save_for_backward(basis, triangle, mixing / lengths, attention)
        small = torch.cat([(triangle @ mixing).mul_(lengths).T, attention @ basis])
        small = torch.nn.functional.pad(small, (0, _padded(rank) - rank))
        return basis.T, small[:-3].T, small[-3], small[-2:]

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, *grads: Tensor) -> tuple[Tensor, ...]:
        basis, triangle, unmixing, attention = ctx.saved_tensors
        small = torch.vstack([grads[1].T, *grads[2:]])[:, : len(triangle)]
        within = small @ basis.T
        outward = grads[0].addmm(small[-2:].T, attention)
        outward.addmm_(outward @ basis, basis.T, alpha=-1)
        turned = torch.linalg.solve_triangular(triangle, outward, upper=True)
        within[:-2].addmm_(unmixing.T, turned)
        return within[:-3].T, within[-3], within[-2:]
