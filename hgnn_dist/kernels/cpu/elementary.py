"""log and exp in float32 as polynomials, which the compiler can vectorise and library calls not."""

import math

import numpy as np
from numpy import float32 as f32

from hgnn_dist.jit import inlined

MANTISSA, BIAS = 23, 127
SQRT_HALF_BITS = int(f32(0.5**0.5).view(np.int32))


@inlined
def log(x: f32) -> f32:
    """For a positive normal x = 2^e m, with m between sqrt 1/2 and sqrt 2, by a series of atanh."""
    bits = f32(x).view(np.int32)
    e = np.int32(np.int32(bits - SQRT_HALF_BITS) >> MANTISSA)
    m = np.int32(bits - (e << MANTISSA)).view(f32)
    u = (m - f32(1)) / (m + f32(1))
    v = u * u
    return f32(e) * f32(math.log(2)) + u * (
        f32(2) + v * (f32(2 / 3) + v * (f32(0.4) + v * f32(2 / 7)))
    )


@inlined
def exp(x: f32) -> f32:
    """For x <= 0, to a relative error of 3e-6. Below -60 it stays there, clear of subnormals."""
    x = max(x, f32(-60))
    e = np.int32(x * f32(1 / math.log(2)) - f32(0.5))
    r = x - f32(e) * f32(math.log(2))
    tail = f32(1 / 6) + r * (f32(1 / 24) + r * f32(1 / 120))
    return (f32(1) + r * (f32(1) + r * (f32(0.5) + r * tail))) * np.int32(
        (e + BIAS) << MANTISSA
    ).view(f32)
