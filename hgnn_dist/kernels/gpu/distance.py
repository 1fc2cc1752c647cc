"""The squared distance between exp_o(a) and exp_o(b), in one launch each way."""

from typing import Any

import torch
import triton
import triton.language as tl
from torch import Tensor
from torch.autograd.function import once_differentiable

from hgnn_dist.kernels.gpu.launch import over_rows
from hgnn_dist.kernels.gpu.maps import dot, exp_origin, log_factor, tile


def squared_distance(a: Tensor, b: Tensor, curvature: Tensor) -> Tensor:
    a, b = torch.broadcast_tensors(a, b)
    ends = (end.reshape(-1, a.shape[-1]).contiguous() for end in (a, b))
    out: Tensor = _Distance.apply(*ends, curvature)
    return out.view(a.shape[:-1])


class _Distance(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, *inputs: Tensor) -> Tensor:
        count, width = inputs[0].shape
        out = inputs[0].new_empty(count)
        over_rows(forward, count, width, *inputs, out, count)
        ctx.save_for_backward(*inputs)
        return out

    @staticmethod
    @once_differentiable
    def backward(ctx: Any, by_out: Tensor) -> tuple[Tensor, ...]:
        inputs = a, b, curvature = ctx.saved_tensors
        count, width = a.shape
        grads = by_a, by_b, shares = torch.empty_like(a), torch.empty_like(b), a.new_empty(count)
        over_rows(backward, count, width, *inputs, by_out.contiguous(), *grads, count)
        return by_a, by_b, shares.sum().view(curvature.shape)


@triton.jit
def _measure(
    a: tl.tensor, scale_a: tl.tensor, b: tl.tensor, scale_b: tl.tensor, gaps: tl.tensor
) -> tuple:
    """The points' difference, z = sinh^2(d/2), and 2 d / sinh d."""
    apart = scale_a * (a - b) + (scale_a - scale_b) * b  # exactly zero for equal ends
    square = dot(apart, apart)
    factor, _square_slope, _gaps_slope = log_factor(square, gaps)
    return apart, square / gaps, factor * gaps


@triton.jit(do_not_specialize=["curvature", "count"])
def forward(
    left: tl.tensor, right: tl.tensor, curvature: tl.tensor, out: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    row, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    at, mask, k = row * WIDTH + column, live & real, tl.load(curvature)
    over_unit = 1 / tl.sqrt_rn(k)
    a, b = over_unit * tl.load(left + at, mask, 0.0), over_unit * tl.load(right + at, mask, 0.0)
    scale_a, gap_a, _slope_a, _gap_slope_a = exp_origin(dot(a, a), True)
    scale_b, gap_b, _slope_b, _gap_slope_b = exp_origin(dot(b, b), True)
    _apart, z, ratio = _measure(a, scale_a, b, scale_b, gap_a * gap_b)
    tl.store(out + row, k * (ratio * z) * (ratio * (1 + z)), live)


@triton.jit(do_not_specialize=["curvature", "count"])
def backward(
    left: tl.tensor, right: tl.tensor, curvature: tl.tensor, by_out: tl.tensor,
    by_left: tl.tensor, by_right: tl.tensor, by_curvature: tl.tensor, count: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    row, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    at, mask, k = row * WIDTH + column, live & real, tl.load(curvature)
    over_unit = 1 / tl.sqrt_rn(k)
    a, b = over_unit * tl.load(left + at, mask, 0.0), over_unit * tl.load(right + at, mask, 0.0)
    scale_a, gap_a, slope_a, gap_slope_a = exp_origin(dot(a, a), True)
    scale_b, gap_b, slope_b, gap_slope_b = exp_origin(dot(b, b), True)
    apart, z, ratio = _measure(a, scale_a, b, scale_b, gap_a * gap_b)

    by_z = 2 * k * ratio * tl.load(by_out + row, live, 0.0)
    by_point, by_log_gap = 2 * by_z / (gap_a * gap_b) * apart, -by_z * z
    by_a = scale_a * by_point + 2 * (slope_a * dot(by_point, a) + gap_slope_a * by_log_gap) * a
    by_b = -scale_b * by_point + 2 * (gap_slope_b * by_log_gap - slope_b * dot(by_point, b)) * b
    tl.store(by_left + at, over_unit * by_a, mask)
    tl.store(by_right + at, over_unit * by_b, mask)
    by_log_unit = by_z * z * (ratio * (1 + z)) - dot(by_a, a) - dot(by_b, b)
    tl.store(by_curvature + row, by_log_unit / (2 * k), live)
