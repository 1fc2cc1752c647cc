"""log and exp as polynomials, which the compiler can vectorise and library calls not."""

import math

import numpy as np
from numpy import float32 as f32

from hgnn_dist.jit import inlined

MANTISSA, BIAS = 23, 127
SQRT_HALF_BITS = int(f32(0.5**0.5).view(np.int32))
MANTISSA64, SQRT_HALF_BITS64 = 52, int(np.float64(0.5**0.5).view(np.int64))
EXPONENT_SHIFT64 = 2.0**MANTISSA64 + 1023  # plus a whole number, its low bits are that exponent's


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


@inlined
def log64(x: float) -> float:
    """The same as `log`, to an error of 1e-15 or so. Infinity and NaN give finite nonsense."""
    bits = np.float64(x).view(np.int64)
    e = (bits - SQRT_HALF_BITS64) >> MANTISSA64
    m = np.int64(bits - (e << MANTISSA64)).view(np.float64)
    u = (m - 1) / (m + 1)
    v = u * u
    tail = 1 / 9 + v * (1 / 11 + v * (1 / 13 + v * (1 / 15 + v * (1 / 17))))
    series = 1 + v * (1 / 3 + v * (1 / 5 + v * (1 / 7 + v * tail)))
    return float(np.int32(e) * math.log(2) + 2 * u * series)


@inlined
def exp64(x: float) -> float:
    """For x <= 0, to a relative error of 1e-13. Below -700 it is 0, and NaN stays NaN."""
    e = np.floor(x * (1 / math.log(2)) + 0.5)
    r = x - e * math.log(2)
    tail = 1 / 5040 + r * (1 / 40320 + r * (1 / 362880 + r * (1 / 3628800 + r * (1 / 39916800))))
    middle = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * tail))
    y = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * middle)))
    power = np.int64(np.float64(e + EXPONENT_SHIFT64).view(np.int64) << MANTISSA64).view(np.float64)
    return 0.0 if x < -700 else float(y * power)
