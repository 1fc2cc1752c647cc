"""What an optimiser needs to know of the space that a parameter lives in.

Tangent vectors are held in an orthonormal frame (on the hyperboloid, the origin's axes transported
to the point), so that their length is the Euclidean one however far out the point is.
"""

from typing import Protocol, SupportsIndex

import torch
from torch import Tensor, nn

from hgnn_dist.geometry import ball, hyperboloid


class Manifold(Protocol):
    def gradient(self, point: Tensor, grad: Tensor) -> Tensor:
        """The Riemannian gradient, from the derivative by the stored coordinates."""

    def outward(self, point: Tensor) -> Tensor:
        """The gradient of half the squared distance from the origin."""

    def square(self, tangent: Tensor) -> Tensor:
        """The squared length of each independent component, broadcastable to `tangent`."""

    def move(self, point: Tensor, step: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        """Follow the geodesic `step`. Return its end, and `carried` transported there."""


class Euclidean:
    """A product of lines, on which Riemannian Adam is Adam."""

    def gradient(self, point: Tensor, grad: Tensor) -> Tensor:
        return grad

    def outward(self, point: Tensor) -> Tensor:
        return point

    def square(self, tangent: Tensor) -> Tensor:
        return tangent.square()

    def move(self, point: Tensor, step: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        return point + step, carried


class Hyperboloid:
    """One point per row, kept within MAX_RADIUS of the origin."""

    def gradient(self, point: Tensor, grad: Tensor) -> Tensor:
        # Transport from the origin is a symmetric matrix, so it is its own chain rule.
        return hyperboloid.transport(point, grad)

    def outward(self, point: Tensor) -> Tensor:
        return hyperboloid.log_origin(point)

    def square(self, tangent: Tensor) -> Tensor:
        return ball.dot(tangent, tangent)

    def move(self, point: Tensor, step: Tensor, carried: Tensor) -> tuple[Tensor, Tensor]:
        step = ball.shorten(step)
        end = hyperboloid.translate(point, hyperboloid.exp_origin(step))
        outward = hyperboloid.log_origin(end)
        inside = ball.dot(outward, outward) <= ball.MAX_RADIUS**2
        end = torch.where(inside, end, hyperboloid.exp_origin(ball.shorten(outward)))
        start = hyperboloid.to_ball(point).coords
        return end, ball.gyrate(start, ball.exp_origin(step).coords, carried)


class HyperboloidParameter(nn.Parameter):
    """Trainable points, one a row, which RiemannianAdam moves along geodesics.

    The tensor holds x1..xD at K = 1, so that neither rounding nor a change of curvature can push a
    point off the manifold. Zeros are the origin.
    """

    def tangents(self) -> Tensor:
        """log_o of the points, which is what HGCNConv and `exp_origin` take."""
        return hyperboloid.log_origin(self)

    def __reduce_ex__(self, protocol: SupportsIndex) -> tuple:
        return type(self), (self.data, self.requires_grad)  # torch's gives a plain Parameter


def manifold_of(parameter: Tensor) -> Manifold:
    return Hyperboloid() if isinstance(parameter, HyperboloidParameter) else Euclidean()
