"""Isometries of hyperbolic space: a rotation about the origin, and then a translation."""

from typing import NamedTuple

import torch
from torch import Tensor
from torch.nn.functional import pad

from hgnn_dist.geometry import hyperboloid

COS, SIN, SHIFT, VECTORS = range(4)
SHIFT_GAP, SQRT_K, RATIO, SCALARS = range(4)


def rotate(vectors: Tensor, angles: Tensor) -> Tensor:
    """Apply Givens rotations: turn the plane of coordinates 2k and 2k + 1 by the angle k.

    Args:
        vectors: [..., D]. If D is odd, the last coordinate stays as it is.
        angles: [..., D // 2] in radians.
    """
    paired = 2 * angles.shape[-1]
    x, y, cos, sin = vectors[..., 0:paired:2], vectors[..., 1:paired:2], angles.cos(), angles.sin()
    planes = cos * x - sin * y, sin * x + cos * y
    return torch.cat([torch.stack(planes, dim=-1).flatten(-2), vectors[..., paired:]], dim=-1)


class Isometries(NamedTuple):
    """R isometries, each of a space with its own curvature (Chami et al., ACL 2020).

    Attributes:
        angles: [R, D // 2] of the rotation.
        shifts: [R, D] where the translation takes the origin, on the hyperboloid at K = 1.
        curvatures: [R] values of K.
    """

    angles: Tensor
    shifts: Tensor
    curvatures: Tensor

    def tables(self, curvature: Tensor) -> tuple[Tensor, Tensor]:
        """Return the [R, VECTORS, D] vectors and [R, SCALARS] scalars that fused kernels read.

        A rotation is COS v + SIN v', where v' is v with the coordinates of each plane exchanged.
        SHIFT is in the ball. RATIO is the isometry's sqrt K over the square root of `curvature`.
        """
        signed = torch.stack([-self.angles, self.angles], dim=2).flatten(1)
        signed = pad(signed, (0, self.shifts.shape[1] % 2))
        coords, gap = hyperboloid.to_ball(self.shifts)
        vectors = torch.stack([signed.cos(), signed.sin(), coords], dim=1)
        sqrt_k = self.curvatures.sqrt()[:, None]
        return vectors, torch.cat([gap, sqrt_k, sqrt_k * curvature.rsqrt()], dim=1)
