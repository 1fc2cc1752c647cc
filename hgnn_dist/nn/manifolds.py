"""The spaces that encoders' embeddings lie in, and the distances between embeddings."""

from typing import NamedTuple

import torch
from torch import Tensor

from hgnn_dist.geometry import ball
from hgnn_dist.kernels import Kernels, operators


class FlatManifold:
    """Euclidean space."""

    curvature = None

    def squared_distance(self, a: Tensor, b: Tensor) -> Tensor:
        """Return [...] squared distances between [..., dim] embeddings, which broadcast."""
        return (a - b).square().sum(-1)

    def separations(self, a: Tensor, b: Tensor, rounding: int = 0) -> Tensor:
        """Return d^2 for all pairs. The arguments are those of `HyperbolicManifold.separations`."""
        x, y, margin = a.double(), b.double(), _margin(a, rounding)
        left = [-2 * x, ball.dot(x, x) * margin, torch.ones_like(x[:, :1])]
        right = [y, torch.ones_like(y[:, :1]), ball.dot(y, y) * margin]
        return torch.cat(left, dim=1) @ torch.cat(right, dim=1).T


class HyperbolicManifold(NamedTuple):
    """The hyperboloid <x,x> = -K. Embeddings are tangent vectors at its origin."""

    curvature: Tensor
    kernels: Kernels

    def squared_distance(self, a: Tensor, b: Tensor) -> Tensor:
        """Return [...] squared distances between [..., dim] embeddings, which broadcast."""
        return operators(self.kernels, a).squared_distance(a, b, self.curvature)

    def separations(self, a: Tensor, b: Tensor, rounding: int = 0) -> Tensor:
        """Return numbers that rise with distance, for all pairs, from one matrix product.

        They are cosh d - 1 at K = 1, which is x0 y0 - x . y - 1. Their rounding error grows with
        x0 y0, to about 1e-6 at the largest radius.

        Args:
            a, b: [A, dim] and [B, dim] embeddings.
            rounding: 1 adds a bound on that error to each result, and -1 subtracts it.

        Returns:
            [A, B] float64 numbers.
        """
        scale = self.curvature.double().rsqrt()
        (x, x0), (y, y0) = (_on_hyperboloid(end, scale) for end in (a, b))
        left = [-x, x0 * _margin(a, rounding), torch.ones_like(x0)]
        return torch.cat(left, dim=1) @ torch.cat([y, y0, -torch.ones_like(y0)], dim=1).T


Manifold = FlatManifold | HyperbolicManifold


def _on_hyperboloid(rows: Tensor, scale: Tensor) -> tuple[Tensor, Tensor]:
    """Return the float64 spatial and time coordinates of exp_o(scale rows), in few passes."""
    rows = rows.double()
    norms = torch.linalg.vector_norm(rows, dim=1, keepdim=True).clamp_min(1e-100)
    radii = (norms * scale).clamp_max(ball.MAX_RADIUS)
    return rows * (radii.sinh() / norms), radii.cosh()


def _margin(rows: Tensor, rounding: int) -> float:
    """Return 1 plus or minus the relative rounding error of a float64 dot product of such rows."""
    return 1 + rounding * (2 + rows.shape[1] ** 0.5) * torch.finfo(torch.float64).eps
