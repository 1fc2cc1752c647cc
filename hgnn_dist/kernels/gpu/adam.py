"""`reference.move_points` and `move_numbers`. They use no atomics, so replicas stay identical."""

import math

import triton
import triton.language as tl
from torch import Tensor

from hgnn_dist.geometry import adam, ball
from hgnn_dist.kernels.gpu.launch import TILE, over_numbers, over_rows, start
from hgnn_dist.kernels.gpu.maps import dot, exp_origin, tile
from hgnn_dist.kernels.moments import Moments

FIRST_RATE, SECOND_RATE = (tl.constexpr(1 - beta) for beta in adam.BETAS)
FIRST_LOG, SECOND_LOG = (tl.constexpr(math.log(beta)) for beta in adam.BETAS)
EPS = tl.constexpr(adam.EPS)
MAX_NORM = tl.constexpr(math.sinh(ball.MAX_RADIUS))


def move_points(state: Moments, rows: Tensor, grads: Tensor, lr: float, scale: Tensor) -> None:
    (size, width), count = state.values.shape, len(rows)
    inputs = rows.contiguous(), grads.contiguous(), scale, float(lr)
    over_rows(_move_points, count, width, *state, *inputs, count, size)


def move_numbers(
    state: Moments, grads: Tensor, decay: Tensor, eps: Tensor, lr: float, scale: Tensor
) -> None:
    count = len(state.values)
    inputs = grads.contiguous(), decay.contiguous(), eps.contiguous(), scale, float(lr)
    over_numbers(_move_numbers, count, TILE, *state, *inputs, count)
    start(_count_step, 1, state.steps, scale)  # apart, since every program above reads the count


@triton.jit(do_not_specialize=["rows", "scale", "count", "size"])
def _move_points(
    values: tl.tensor, exp_avg: tl.tensor, exp_avg_sq: tl.tensor, steps: tl.tensor,
    rows: tl.tensor, grads: tl.tensor, scale: tl.tensor, lr: tl.tensor,
    count: tl.tensor, size: tl.tensor,
    WIDTH: tl.constexpr, COLUMNS: tl.constexpr, ROWS: tl.constexpr,
) -> None:  # fmt: skip
    factor = tl.load(scale)
    if factor != factor:
        return
    place, column, live, real = tile(count, WIDTH, COLUMNS, ROWS)
    row = tl.load(rows + place, live, 0).to(tl.int64)
    live &= (row >= 0) & (row < size)
    at, mask = row * WIDTH + column, live & real
    point = tl.load(values + at, mask, 0.0)
    a = point * (1 / (1 + tl.sqrt_rn(1 + dot(point, point))))  # the point in the ball
    grad = factor * tl.load(grads + place * WIDTH + column, mask, 0.0)
    gradient = grad + dot(a, grad) * point

    first, second = tl.load(exp_avg + at, mask, 0.0), tl.load(exp_avg_sq + row, live, 0.0)
    taken = tl.load(steps + row, live, 0.0) + 1
    first += (gradient - first) * FIRST_RATE
    second += (dot(gradient, gradient) - second) * SECOND_RATE
    step = first * _rate(second, taken, lr, EPS)

    # exp_o(step) is b in the ball, and 2 b / gap on the hyperboloid, with x0 = 2 / gap - 1.
    shrink, gap, _scale_slope, _gap_slope = exp_origin(dot(step, step), True)
    b = shrink * step
    aa, bb, ab = dot(a, a), dot(b, b), dot(a, b)
    end = point + 2 / gap * (b + (ab + bb) * point)
    excess = tl.sqrt(dot(end, end)) / MAX_NORM
    end /= tl.where(excess > 1, excess, 1.0)
    av, bv = dot(a, first), dot(b, first)
    turn = (bv - av * bb + 2 * ab * bv) * a - (av + bv * aa) * b
    first += 2 / (1 + 2 * ab + aa * bb) * turn

    tl.debug_barrier()  # several threads read each row's scalars, and one of them writes
    tl.store(values + at, end, mask)
    tl.store(exp_avg + at, first, mask)
    tl.store(exp_avg_sq + row, second, live)
    tl.store(steps + row, taken, live)


@triton.jit(do_not_specialize=["steps", "scale", "count"])
def _move_numbers(
    values: tl.tensor, exp_avg: tl.tensor, exp_avg_sq: tl.tensor, steps: tl.tensor,
    grads: tl.tensor, decay: tl.tensor, eps: tl.tensor, scale: tl.tensor, lr: tl.tensor,
    count: tl.tensor, SIZE: tl.constexpr,
) -> None:  # fmt: skip
    factor = tl.load(scale)
    if factor != factor:
        return
    at = tl.program_id(0).to(tl.int64) * SIZE + tl.arange(0, SIZE)
    live = at < count
    value = tl.load(values + at, live, 0.0)
    gradient = factor * tl.load(grads + at, live, 0.0) + tl.load(decay + at, live, 0.0) * value
    first, second = tl.load(exp_avg + at, live, 0.0), tl.load(exp_avg_sq + at, live, 0.0)
    first += (gradient - first) * FIRST_RATE
    second += (gradient * gradient - second) * SECOND_RATE
    rate = _rate(second, tl.load(steps) + 1, lr, tl.load(eps + at, live, 1.0))
    tl.store(values + at, value + rate * first, live)
    tl.store(exp_avg + at, first, live)
    tl.store(exp_avg_sq + at, second, live)


@triton.jit(do_not_specialize=["steps", "scale"])
def _count_step(steps: tl.tensor, scale: tl.tensor) -> None:
    factor = tl.load(scale)
    tl.store(steps, tl.load(steps) + 1, factor == factor)


@triton.jit
def _rate(second: tl.tensor, steps: tl.tensor, lr: tl.tensor, eps: tl.tensor) -> tl.tensor:
    """What the first moment is multiplied by to give the step."""
    spread = tl.sqrt(second / _one_less_exp(steps * SECOND_LOG)) + eps
    return -lr / (_one_less_exp(steps * FIRST_LOG) * spread)


@triton.jit
def _one_less_exp(x: tl.tensor) -> tl.tensor:
    """1 - e^x for x < 0. At the first step the plain difference would lose three digits."""
    series = -x * (1 + x * (1 / 2 + x * (1 / 6 + x * (1 / 24 + x * (1 / 120)))))
    return tl.where(x > -0.125, series, 1 - tl.exp(x))
