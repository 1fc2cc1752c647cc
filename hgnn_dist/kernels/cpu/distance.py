"""`reference.squared_distance` in one pass over the pairs, and one pass back."""

from typing import Any

import numpy as np
from numpy import ndarray as Array

from hgnn_dist.geometry.ball import MAX_RADIUS
from hgnn_dist.jit import compiled, inlined
from hgnn_dist.kernels.cpu.lanes import LANES, load, store, total, zeros
from hgnn_dist.kernels.cpu.maps import dot, exp_origin, log_factor

# What is saved for each end. ALONG is its product with the difference of the two points.
OWN, SCALE, GAP, SCALE_SLOPE, GAP_SLOPE, ALONG, SAVED = range(7)


@inlined
def _difference(scale_a: float, a: Any, scale_b: float, b: Any) -> Any:
    """scale_a a - scale_b b, in a form that is exactly zero for equal ends."""
    return scale_a * (a - b) + (scale_a - scale_b) * b


@compiled
def forward(ends: tuple[Array, Array], unit: float) -> tuple[Array, Array, Array]:
    """The squared distances; what is saved for the ends; and for a pair, z and its factor."""
    (a, b), count = ends, len(ends[0])
    out, saved, pairs = np.empty(count, a.dtype), np.empty((count, 2, SAVED)), np.empty((count, 2))
    for end in range(2):
        rows = ends[end]
        for i in range(count):
            saved[i, end, OWN] = dot(rows, i, rows, i)
        for i in range(count):
            scale, saved[i, end, GAP], saved[i, end, SCALE_SLOPE], saved[i, end, GAP_SLOPE] = (
                exp_origin(saved[i, end, OWN] / (unit * unit), MAX_RADIUS)
            )
            saved[i, end, SCALE] = scale / unit
    for i in range(count):
        square = along_a = along_b = zeros(a)
        for k in range(0, a.shape[1], LANES):
            apart = _difference(
                saved[i, 0, SCALE], load(a, i, k), saved[i, 1, SCALE], load(b, i, k)
            )
            square += apart * apart
            along_a += apart * load(a, i, k)
            along_b += apart * load(b, i, k)
        saved[i, 0, ALONG], saved[i, 1, ALONG] = total(along_a), -total(along_b)
        pairs[i, 0] = total(square) / (saved[i, 0, GAP] * saved[i, 1, GAP])
    for i in range(count):
        z = pairs[i, 0]  # sinh^2 of half the distance
        pairs[i, 1] = factor = log_factor(z, 1.0)
        out[i] = unit * unit * factor * factor * z * (1 + z)
    return out, saved, pairs


@compiled
def backward(
    ends: tuple[Array, Array], unit: float, saved: Array, pairs: Array, by_out: Array
) -> tuple[Array, Array, float]:
    """The gradients of both ends, and that of log unit."""
    (a, b), radial, by_log_unit = ends, np.empty(2), 0.0
    by_a, by_b = np.empty_like(a), np.empty_like(b)
    for i in range(len(a)):
        z, factor = pairs[i, 0], pairs[i, 1]
        by_z = 2 * unit * unit * factor * by_out[i]
        by_apart = 2 * by_z / (saved[i, 0, GAP] * saved[i, 1, GAP])
        by_log_unit += by_z * factor * z * (1 + z)
        for end in range(2):
            along, by_gap = by_apart * saved[i, end, ALONG], -by_z * z / saved[i, end, GAP]
            slope = saved[i, end, SCALE_SLOPE] * along / unit + saved[i, end, GAP_SLOPE] * by_gap
            radial[end] = 2 * slope / (unit * unit)
            by_log_unit -= saved[i, end, SCALE] * along + radial[end] * saved[i, end, OWN]
        scale_a, scale_b = saved[i, 0, SCALE], saved[i, 1, SCALE]
        for k in range(0, a.shape[1], LANES):
            apart = _difference(scale_a, load(a, i, k), scale_b, load(b, i, k))
            store(by_a, i, k, radial[0] * load(a, i, k) + scale_a * by_apart * apart)
            store(by_b, i, k, radial[1] * load(b, i, k) - scale_b * by_apart * apart)
    return by_a, by_b, by_log_unit
