"""How a trained K is stored: as a raw number, any value of which gives a usable curvature."""

import math

from torch import Tensor

LOG_CURVATURE_BOUND = math.log(1e4)  # K stays within 1e-4 and 1e4, whatever the optimiser does


def raw_curvature(curvature: float) -> float:
    return LOG_CURVATURE_BOUND * math.atanh(math.log(curvature) / LOG_CURVATURE_BOUND)


def curvature_from(raw: Tensor) -> Tensor:
    return (LOG_CURVATURE_BOUND * (raw / LOG_CURVATURE_BOUND).tanh()).exp()
