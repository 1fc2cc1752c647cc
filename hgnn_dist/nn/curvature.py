"""How a trained K is stored: as a raw number, any value of which gives a usable curvature."""

import math
from typing import Any

import torch
from torch import Tensor

LOG_CURVATURE_BOUND = math.log(1e4)  # K stays within 1e-4 and 1e4, whatever the optimiser does


def raw_curvature(curvature: float) -> float:
    return LOG_CURVATURE_BOUND * math.atanh(math.log(curvature) / LOG_CURVATURE_BOUND)


def curvature_from(raw: Tensor) -> Tensor:
    return (LOG_CURVATURE_BOUND * (raw / LOG_CURVATURE_BOUND).tanh()).exp()


def curvature_in_one_call(raw: Tensor) -> Tensor:
    """Do `curvature_from` for a scalar on the CPU, in less time and with no second derivative."""
    return _Curvature.apply(raw)


class _Curvature(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, raw: Tensor) -> Tensor:
        bounded = math.tanh(raw.item() / LOG_CURVATURE_BOUND)
        curvature = math.exp(LOG_CURVATURE_BOUND * bounded)
        ctx.slope = curvature * (1 - bounded * bounded)
        return torch.scalar_tensor(curvature, dtype=raw.dtype, device=raw.device)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return grad * ctx.slope
