"""The cross entropy of picking each query's tail out of a pool of negatives that all share.

One matrix product gives all Q x M distances. What follows is one Numba loop on a CPU, and plain
torch elsewhere.
"""

from typing import Any, NamedTuple

import torch
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.geometry import ball
from hgnn_dist.kernels import Kernels
from hgnn_dist.kernels.cpu import softmax as loops
from hgnn_dist.kernels.cpu.buffers import arrays
from hgnn_dist.kernels.cpu.softmax import NEAREST


class Labels(NamedTuple):
    """[Q] `relations`, and numbers for the edges' [Q, 2] `ends` and the `pool`'s [M] nodes."""

    relations: Tensor
    ends: Tensor
    pool: Tensor


class Terms(NamedTuple):
    """For query i of relation r and node j, z = own[i] cosh[r, j] - products[i, j] sinh[r, j].

    This is cosh d at K = 1 by the law of cosines, or in Euclidean space d^2. The pair's logit is
    -rates[i] d, and that of the tail -rates[i] right[i].
    """

    products: Tensor
    own: Tensor
    cosh: Tensor
    sinh: Tensor
    rates: Tensor
    right: Tensor


def shared_softmax(
    points: Tensor,
    pool: Tensor,
    right: Tensor,
    labels: Labels,
    curvatures: Tensor | None,
    rates: Tensor,
    kernels: Kernels,
) -> Tensor:
    """Return the sum over queries of -log softmax(-rate d)[tail], over the tail and the pool.

    A query's own head and tail do not count where they are in the pool.

    Args:
        points, pool: [Q, D] and [M, D] embeddings.
        right: [Q] the squared distance from each point to its tail.
        curvatures: [R] the K of each relation, or None in Euclidean space.
        rates: [R] positive inverse temperatures.
    """
    rates, right = rates.index_select(0, labels.relations), right.clamp_min(NEAREST).sqrt()
    own, theirs = (ball.dot(it, it).clamp_min(NEAREST**2) for it in (points, pool))
    if curvatures is None:
        left, across = torch.cat([points, own], 1), torch.cat([2 * pool, -(theirs**0)], 1)
        labels = labels._replace(relations=torch.zeros_like(labels.relations))
        terms = Terms(
            left @ across.T,
            torch.ones_like(right),
            theirs.T,
            torch.ones_like(theirs.T),
            rates,
            right,
        )
    else:
        scales, own, theirs = curvatures.sqrt(), own.sqrt()[:, 0], theirs.sqrt()
        scale = scales.index_select(0, labels.relations)
        r, s = (it.clamp_max(ball.MAX_RADIUS) for it in (own / scale, theirs.T / scales[:, None]))
        products = (points * (r.sinh() / own)[:, None]) @ (pool / theirs).T
        terms = Terms(products, r.cosh(), s.cosh(), s.sinh(), rates * scale, right / scale)
    if kernels == "auto" and points.is_cpu and points.dtype == torch.float32:
        return _Fused.apply(labels, curvatures is not None, *terms)
    return _in_torch(labels, curvatures is not None, terms)


def _in_torch(labels: Labels, hyperbolic: bool, terms: Terms) -> Tensor:
    cosh, sinh = (it.index_select(0, labels.relations) for it in (terms.cosh, terms.sinh))
    z = (terms.own[:, None] * cosh - terms.products * sinh).clamp_min(hyperbolic + NEAREST)
    distances = torch.cat([terms.right[:, None], z.acosh() if hyperbolic else z.sqrt()], dim=1)
    logits = -terms.rates[:, None] * distances
    left_out = (labels.ends[..., None] == labels.pool).any(1)
    wrong = logits[:, 1:].masked_fill(left_out, -torch.inf)
    return -torch.cat([logits[:, :1], wrong], dim=1).log_softmax(1)[:, 0].sum()


class _Fused(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, labels: Labels, hyperbolic: bool, *terms: Tensor) -> Tensor:
        # The products are overwritten, which is safe since a product's backward does not read it.
        ctx.grads = terms[0].detach(), *(it.new_zeros(it.shape) for it in terms[1:])
        numbers = arrays(*(it.int() for it in labels))
        loss = loops.loss(arrays(*terms), numbers, hyperbolic, arrays(*ctx.grads[1:]))
        return terms[0].new_tensor(loss)

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, grad_out: Tensor) -> tuple[Tensor | None, ...]:
        return None, None, *(it.mul_(grad_out) for it in ctx.grads)
