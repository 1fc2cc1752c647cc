"""The hyperboloid <x,x> = -1, of which only the spatial coordinates are kept.

x0 = sqrt(1 + |x|^2) follows from them, so any finite vector is exactly on the manifold.
"""

from torch import Tensor

from hgnn_dist.geometry.ball import Points, dot
from hgnn_dist.geometry.series import asinh_ratio, sinh_ratio


def time(point: Tensor) -> Tensor:
    return (1 + dot(point, point)).sqrt()


def exp_origin(tangent: Tensor) -> Tensor:
    """sinh(|v|) v / |v|."""
    return sinh_ratio(dot(tangent, tangent)) * tangent


def log_origin(point: Tensor) -> Tensor:
    """asinh(|x|) x / |x|."""
    return asinh_ratio(dot(point, point)) * point


def transport(point: Tensor, tangent: Tensor) -> Tensor:
    """Parallel transport from the origin to `point`: v + (x.v) / (1 + x0) x."""
    return tangent + dot(point, tangent) / (1 + time(point)) * point


def translate(point: Tensor, other: Tensor) -> Tensor:
    """Move `other` by the Lorentz boost that takes the origin to `point`."""
    return transport(point, other) + time(other) * point


def to_ball(point: Tensor) -> Points:
    """p = x / (1 + x0), whose gap is 2 / (1 + x0)."""
    scale = 1 / (1 + time(point))
    return Points(scale * point, 2 * scale)
