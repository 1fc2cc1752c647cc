"""`reference.move_points` and `reference.move_numbers`, in place and in one pass each."""

import math

from numpy import ndarray as Array

from hgnn_dist.geometry.adam import BETAS, EPS
from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.jit import compiled

FIRST, SECOND = BETAS


@compiled
def move_numbers(
    state: tuple[Array, ...], given: tuple[Array, ...], lr: float, scale: float
) -> None:
    if math.isnan(scale):
        return
    (values, first, second, steps), (grads, decay, eps) = state, given
    steps[0] += 1
    number = values.dtype.type
    rate, unbias = (
        number(lr / (1 - FIRST ** float(steps[0]))),
        number(1 / (1 - SECOND ** float(steps[0]))),
    )
    for k in range(len(values)):
        gradient = number(scale) * grads[k] + decay[k] * values[k]
        first[k] += number(1 - FIRST) * (gradient - first[k])
        second[k] += number(1 - SECOND) * (gradient * gradient - second[k])
        values[k] -= rate * (first[k] / (math.sqrt(second[k] * unbias) + eps[k]))


@compiled
def move_points(
    state: tuple[Array, ...], given: tuple[Array, ...], lr: float, scale: float
) -> None:
    """The new point and the transported moment lie in the plane of x and the moment m."""
    if math.isnan(scale):
        return
    (points, first, second, steps), (rows, grads) = state, given
    width = points.shape[1]
    for at in range(len(rows)):
        i, xx, xg = rows[at], 0.0, 0.0
        for k in range(width):
            xx += float(points[i, k]) * points[i, k]
            xg += float(points[i, k]) * grads[at, k]
        to_ball = 1 / (1 + math.sqrt(1 + xx))
        gg = mm = xm = 0.0
        for k in range(width):
            gradient = scale * (grads[at, k] + xg * to_ball * points[i, k])
            moment = FIRST * first[i, k] + (1 - FIRST) * gradient
            first[i, k] = moment
            gg += gradient * gradient
            mm += moment * moment
            xm += moment * points[i, k]
        steps[i, 0] += 1
        second[i, 0] = SECOND * second[i, 0] + (1 - SECOND) * gg
        spread = math.sqrt(second[i, 0] / (1 - SECOND ** float(steps[i, 0]))) + EPS
        length = lr / (1 - FIRST ** float(steps[i, 0])) / spread * math.sqrt(mm)
        if not length > 0:
            continue
        grown = math.expm1(min(length, MAX_RADIUS))
        sinh, cosh = grown * (grown + 2) / (2 * grown + 2), 1 + grown * grown / (2 * grown + 2)

        # The step is `of_m` m on the hyperboloid, and b = `in_ball` m in the ball, where x is a.
        of_m = -sinh / math.sqrt(mm)
        of_x, in_ball = of_m * xm * to_ball + cosh, of_m / (1 + cosh)
        reach = math.sqrt(max(of_m * of_m * mm + 2 * of_m * of_x * xm + of_x * of_x * xx, 0.0))
        inside = min(1.0, math.sinh(MAX_RADIUS) / reach)
        aa, am, bm = xx * to_ball * to_ball, xm * to_ball, in_ball * mm
        ab, bb = in_ball * am, in_ball * bm
        turn = 2 / (1 + 2 * ab + aa * bb)
        turn_x, turn_m = (
            turn * (bm - am * bb + 2 * ab * bm) * to_ball,
            1 - turn * (am + bm * aa) * in_ball,
        )
        for k in range(width):
            x, moment = points[i, k], first[i, k]
            points[i, k] = inside * (of_m * moment + of_x * x)
            first[i, k] = turn_m * moment + turn_x * x
