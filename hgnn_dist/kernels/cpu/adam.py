"""The Adam operators as in-place Numba loops. `state` holds the arrays of a `AdamState`."""

import math

from hgnn_dist.geometry.adam import BETAS, EPS
from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.jit import compiled
from hgnn_dist.kernels.cpu.buffers import Arrays

BETA1, BETA2 = BETAS


@compiled
def move_euclidean(state: Arrays, inputs: Arrays, lr: float, scale: float) -> None:
    """Run `reference.move_euclidean`. `inputs` is (grads, decay, eps), each [P]."""
    if math.isnan(scale):
        return
    (values, first, second, steps), (grads, decay, eps) = state, inputs
    steps[0] += 1
    as_dtype = values.dtype.type
    rate = as_dtype(lr / (1 - BETA1 ** float(steps[0])))
    unbias = as_dtype(1 / (1 - BETA2 ** float(steps[0])))
    for k in range(len(values)):
        gradient = as_dtype(scale) * grads[k] + decay[k] * values[k]
        first[k] += as_dtype(1 - BETA1) * (gradient - first[k])
        second[k] += as_dtype(1 - BETA2) * (gradient * gradient - second[k])
        values[k] -= rate * (first[k] / (math.sqrt(second[k] * unbias) + eps[k]))


@compiled
def move_points(state: Arrays, inputs: Arrays, lr: float, scale: float, momentum: float) -> None:
    """Run `reference.move_points`. `inputs` is (rows [R], grads [R, D]).

    The new point and the transported moment are both linear combinations of the old point x and the
    first moment m. Their coefficients follow from dot products, which have two-letter names: `xm`
    is x . m, and `gg` is the gradient's squared norm.
    """
    if math.isnan(scale):
        return
    (points, first, second, steps), (rows, grads) = state, inputs
    width = points.shape[1]
    for n in range(len(rows)):
        i, xx, xg = rows[n], 0.0, 0.0
        for k in range(width):
            xx += float(points[i, k]) * points[i, k]
            xg += float(points[i, k]) * grads[n, k]
        to_ball = 1 / (1 + math.sqrt(1 + xx))
        gg = mm = xm = 0.0
        for k in range(width):
            gradient = scale * (grads[n, k] + xg * to_ball * points[i, k])
            moment = momentum * first[i, k] + (1 - momentum) * gradient
            first[i, k] = moment
            gg += gradient * gradient
            mm += moment * moment
            xm += moment * points[i, k]
        steps[i, 0] += 1
        second[i, 0] = BETA2 * second[i, 0] + (1 - BETA2) * gg
        denominator = math.sqrt(second[i, 0] / (1 - BETA2 ** float(steps[i, 0]))) + EPS
        length = lr / (1 - momentum ** float(steps[i, 0])) / denominator * math.sqrt(mm)
        if not length > 0:
            continue
        expm1 = math.expm1(min(length, MAX_RADIUS))
        sinh, cosh = expm1 * (expm1 + 2) / (2 * expm1 + 2), 1 + expm1 * expm1 / (2 * expm1 + 2)

        # exp_o(step) is coef_m m on the hyperboloid. In the ball it is b = in_ball m, and x is a.
        coef_m = -sinh / math.sqrt(mm)
        coef_x, in_ball = coef_m * xm * to_ball + cosh, coef_m / (1 + cosh)
        norm = math.sqrt(
            max(coef_m * coef_m * mm + 2 * coef_m * coef_x * xm + coef_x * coef_x * xx, 0.0)
        )
        clip = min(1.0, math.sinh(MAX_RADIUS) / norm)
        aa, am, bm = xx * to_ball * to_ball, xm * to_ball, in_ball * mm
        ab, bb = in_ball * am, in_ball * bm
        gyr = 2 / (1 + 2 * ab + aa * bb)
        gyr_x = gyr * (bm - am * bb + 2 * ab * bm) * to_ball
        gyr_m = 1 - gyr * (am + bm * aa) * in_ball
        for k in range(width):
            x, moment = points[i, k], first[i, k]
            points[i, k] = clip * (coef_m * moment + coef_x * x)
            first[i, k] = gyr_m * moment + gyr_x * x
