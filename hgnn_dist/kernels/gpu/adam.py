"""The Adam operators as Triton kernels. They use no atomics, so replicas stay identical."""

import math

import triton
import triton.language as tl
from torch import Tensor

from hgnn_dist.geometry import adam, ball
from hgnn_dist.kernels.gpu.launch import TILE, launch, launch_flat, launch_rows
from hgnn_dist.kernels.gpu.maps import dot, exp_origin, tile
from hgnn_dist.kernels.moments import AdamState

FIRST_RATE, SECOND_RATE = (tl.constexpr(1 - beta) for beta in adam.BETAS)
FIRST_LOG, SECOND_LOG = (tl.constexpr(math.log(beta)) for beta in adam.BETAS)
EPS = tl.constexpr(adam.EPS)
MAX_NORM = tl.constexpr(math.sinh(ball.MAX_RADIUS))


def move_points(
    state: AdamState,
    rows: Tensor,
    grads: Tensor,
    lr: float,
    scale: Tensor,
    momentum: float = adam.BETAS[0],
) -> None:
    (size, width), count = state.values.shape, len(rows)
    decay = 1.0 - momentum, math.log(max(momentum, 1e-30))
    inputs = rows.contiguous(), grads.contiguous(), scale, float(lr), *decay
    launch_rows(_move_points, count, width, *state, *inputs, count, size)


def move_euclidean(
    state: AdamState, grads: Tensor, decay: Tensor, eps: Tensor, lr: float, scale: Tensor
) -> None:
    count = len(state.values)
    inputs = grads.contiguous(), decay.contiguous(), eps.contiguous(), scale, float(lr)
    launch_flat(_move_euclidean, count, TILE, *state, *inputs, count)
    launch(_count_step, 1, state.steps, scale)  # a later launch, as the first reads the count


@triton.jit(do_not_specialize=["rows", "scale", "count", "size"])
def _move_points(
    values: tl.tensor, exp_avg: tl.tensor, exp_avg_sq: tl.tensor, steps: tl.tensor,
    rows: tl.tensor, grads: tl.tensor, scale: tl.tensor, lr: tl.tensor,
    first_rate: tl.tensor, first_log: tl.tensor, count: tl.tensor, size: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    """Run `reference.move_points` on a tile of the `count` rows. The table has `size` rows."""
    factor = tl.load(scale)
    if factor != factor:
        return
    position, column, row_ok, col_ok = tile(count, WIDTH, COLUMNS, ROWS)
    row = tl.load(rows + position, row_ok, 0).to(tl.int64)
    row_ok &= (row >= 0) & (row < size)
    offs, mask = row * WIDTH + column, row_ok & col_ok
    point = tl.load(values + offs, mask, 0.0)
    a = point * (1 / (1 + tl.sqrt_rn(1 + dot(point, point))))  # the point in the ball
    grad = factor * tl.load(grads + position * WIDTH + column, mask, 0.0)
    gradient = grad + dot(a, grad) * point

    first, second = tl.load(exp_avg + offs, mask, 0.0), tl.load(exp_avg_sq + row, row_ok, 0.0)
    step_count = tl.load(steps + row, row_ok, 0.0) + 1
    first += (gradient - first) * first_rate
    second += (dot(gradient, gradient) - second) * SECOND_RATE
    step = first * _rate(second, step_count, lr, EPS, first_log)

    # exp_o(step) is b in the ball, and 2 b / gap on the hyperboloid, with x0 = 2 / gap - 1.
    shrink, gap, _scale_slope, _gap_slope = exp_origin(dot(step, step), True)
    b = shrink * step
    aa, bb, ab = dot(a, a), dot(b, b), dot(a, b)
    end = point + 2 / gap * (b + (ab + bb) * point)
    excess = tl.sqrt(dot(end, end)) / MAX_NORM
    end /= tl.where(excess > 1, excess, 1.0)
    av, bv = dot(a, first), dot(b, first)
    correction = (bv - av * bb + 2 * ab * bv) * a - (av + bv * aa) * b
    first += 2 / (1 + 2 * ab + aa * bb) * correction

    tl.debug_barrier()  # several threads read each row's scalars, and one of them writes
    tl.store(values + offs, end, mask)
    tl.store(exp_avg + offs, first, mask)
    tl.store(exp_avg_sq + row, second, row_ok)
    tl.store(steps + row, step_count, row_ok)


@triton.jit(do_not_specialize=["steps", "scale", "count"])
def _move_euclidean(
    values: tl.tensor, exp_avg: tl.tensor, exp_avg_sq: tl.tensor, steps: tl.tensor,
    grads: tl.tensor, decay: tl.tensor, eps: tl.tensor, scale: tl.tensor, lr: tl.tensor,
    count: tl.tensor, SIZE: tl.constexpr,
) -> None:  # fmt: skip
    """Run `reference.move_euclidean` on SIZE of the `count` entries, leaving `steps` as is."""
    factor = tl.load(scale)
    if factor != factor:
        return
    offs = tl.program_id(0).to(tl.int64) * SIZE + tl.arange(0, SIZE)
    mask = offs < count
    value = tl.load(values + offs, mask, 0.0)
    gradient = factor * tl.load(grads + offs, mask, 0.0) + tl.load(decay + offs, mask, 0.0) * value
    first, second = tl.load(exp_avg + offs, mask, 0.0), tl.load(exp_avg_sq + offs, mask, 0.0)
    first += (gradient - first) * FIRST_RATE
    second += (gradient * gradient - second) * SECOND_RATE
    rate = _rate(second, tl.load(steps) + 1, lr, tl.load(eps + offs, mask, 1.0), FIRST_LOG)
    tl.store(values + offs, value + rate * first, mask)
    tl.store(exp_avg + offs, first, mask)
    tl.store(exp_avg_sq + offs, second, mask)


@triton.jit(do_not_specialize=["steps", "scale"])
def _count_step(steps: tl.tensor, scale: tl.tensor) -> None:
    """Add one to `steps`, unless `scale` is NaN."""
    factor = tl.load(scale)
    tl.store(steps, tl.load(steps) + 1, factor == factor)


@triton.jit
def _rate(
    second: tl.tensor, steps: tl.tensor, lr: tl.tensor, eps: tl.tensor, first_log: tl.tensor
) -> tl.tensor:
    """Return the factor that turns the first moment into the step, with both bias corrections."""
    denominator = tl.sqrt(second / _one_minus_exp(steps * SECOND_LOG)) + eps
    return -lr / (_one_minus_exp(steps * first_log) * denominator)


@triton.jit
def _one_minus_exp(x: tl.tensor) -> tl.tensor:
    """Return 1 - e^x for x < 0. At the first step a plain subtraction would lose three digits."""
    series = -x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    return tl.where(x > -0.125, series, 1 - tl.exp(x))
