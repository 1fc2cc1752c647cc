"""The hash of the search's tables."""

import numpy as np

from hgnn_dist.jit import inlined


@inlined
def scramble(value: int) -> int:
    """Return an int64 of which each bit depends on every bit of `value` (Vigna's SplitMix64)."""
    bits = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(bits ^ (bits >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def hash_pair(a: int, b: int) -> int:
    """Hash two integers from -1 to 2^31. A sum of such hashes stands for a set of pairs."""
    return scramble((a << 32) + b)
