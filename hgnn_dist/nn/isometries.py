"""A trained isometry for each of R relations, with which layers move messages and decoders heads.

Each is a rotation of the planes of coordinates 2k and 2k + 1, and then a translation.
"""

import torch
from torch import Tensor, nn

from hgnn_dist.geometry.isometries import Isometries, rotate
from hgnn_dist.geometry.manifolds import HyperboloidParameter
from hgnn_dist.nn.curvature import curvature_from, raw_curvature


class FlatIsometries(nn.Module):
    """Those of Euclidean space, which start at [R, D // 2] `angles` and [R, D] `shifts`."""

    def __init__(self, angles: Tensor, shifts: Tensor) -> None:
        super().__init__()
        self.angles, self.shifts = nn.Parameter(angles), nn.Parameter(shifts)

    def forward(self, rows: Tensor, relations: Tensor) -> Tensor:
        """Move [M, D] rows by [M] relations."""
        angles, shifts = (it.index_select(0, relations) for it in (self.angles, self.shifts))
        return rotate(rows, angles) + shifts


class CurvedIsometries(nn.Module):
    """Each acts on a hyperbolic space with its own K. The operator `relate` applies them.

    Args:
        angles, shifts: As for `FlatIsometries`. The shifts are short tangent vectors.
        curvature: Every relation's K at the start.
        trained: Whether those K are trained.
    """

    def __init__(self, angles: Tensor, shifts: Tensor, curvature: float, trained: bool) -> None:
        super().__init__()
        self.angles = nn.Parameter(angles)
        self.shifts = HyperboloidParameter(shifts / curvature**0.5)
        raw = torch.full([len(angles)], raw_curvature(curvature))
        self.raw_curvatures = nn.Parameter(raw, trained)

    @property
    def curvatures(self) -> Tensor:
        return curvature_from(self.raw_curvatures)

    def forward(self) -> Isometries:
        return Isometries(self.angles, self.shifts, self.curvatures)
