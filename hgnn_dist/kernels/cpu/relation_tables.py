"""`Isometries.tables` and its gradient as Numba loops.

In torch these are dozens of calls on tiny tensors, which a short step would notice. `isometries`
holds the arrays of an `Isometries`, `vectors` is [VECTORS R, padded D], and `scalars` [R, SCALARS].
"""

import math

import numpy as np
from numpy import ndarray as Array

from hgnn_dist.geometry.isometries import COS, RATIO, SHIFT, SHIFT_GAP, SIN, SQRT_K, VECTORS
from hgnn_dist.jit import compiled
from hgnn_dist.kernels.cpu.buffers import Arrays

# A rotation's gradient takes one row of `vectors`: that of u, times u with each plane exchanged.
TURN = COS


@compiled
def forward(isometries: Arrays, curvature: float, vectors: Array, scalars: Array) -> None:
    """Fill the tables, of which `vectors` must start at zero."""
    angles, shifts, curvatures = isometries
    for r in range(len(shifts)):
        first, square = VECTORS * r, 0.0
        for k in range(shifts.shape[1]):
            square += float(shifts[r, k]) * shifts[r, k]
        to_ball = 1 / (1 + math.sqrt(1 + square))
        for k in range(shifts.shape[1]):
            vectors[first + COS, k], vectors[first + SHIFT, k] = 1, to_ball * shifts[r, k]
        for k in range(angles.shape[1]):
            cos, sin = math.cos(angles[r, k]), math.sin(angles[r, k])
            vectors[first + COS, 2 * k] = vectors[first + COS, 2 * k + 1] = cos
            vectors[first + SIN, 2 * k], vectors[first + SIN, 2 * k + 1] = -sin, sin
        scalars[r, SHIFT_GAP], scalars[r, SQRT_K] = 2 * to_ball, math.sqrt(curvatures[r])
        scalars[r, RATIO] = math.sqrt(curvatures[r] / curvature)


@compiled
def backward(isometries: Arrays, scalars: Array, grad_vectors: Array, grad_scalars: Array) -> tuple:
    """Return the gradients of the three arrays of `isometries`, and that of log(curvature)."""
    angles, shifts, curvatures = isometries
    grad_angles, grad_shifts = np.empty_like(angles), np.empty_like(shifts)
    grad_curvatures, grad_log_curvature = np.empty_like(curvatures), 0.0
    for r in range(len(shifts)):
        turn, shift = grad_vectors[VECTORS * r + TURN], grad_vectors[VECTORS * r + SHIFT]
        for k in range(angles.shape[1]):
            grad_angles[r, k] = turn[2 * k + 1] - turn[2 * k]
        to_ball, grad_to_ball = scalars[r, SHIFT_GAP] / 2, 2 * grad_scalars[r, SHIFT_GAP]
        for k in range(shifts.shape[1]):
            grad_to_ball += float(shift[k]) * shifts[r, k]
        radial = -grad_to_ball * to_ball**3 / (1 - to_ball)
        for k in range(shifts.shape[1]):
            grad_shifts[r, k] = to_ball * shift[k] + radial * shifts[r, k]
        via_ratio = grad_scalars[r, RATIO] * scalars[r, RATIO] / 2
        via_root = grad_scalars[r, SQRT_K] * scalars[r, SQRT_K] / 2
        grad_curvatures[r] = (via_ratio + via_root) / curvatures[r]
        grad_log_curvature -= via_ratio
    return grad_angles, grad_shifts, grad_curvatures, grad_log_curvature
