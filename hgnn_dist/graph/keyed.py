"""Random numbers that depend only on a seed and an item's key.

A worker can compute them for its own items alone, and they are the same for any partitioning.
"""

import numpy as np

from hgnn_dist.jit import compiled, inlined

FEISTEL_ROUNDS = 6


@inlined
def scramble(value: int) -> int:
    """Hash an integer to any int64, with SplitMix64's finaliser (Steele, Lea and Flood 2014)."""
    z = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64(z ^ (z >> np.uint64(31)))  # type: ignore[return-value]


@inlined
def mix(value: int) -> int:
    """Hash an integer to 63 bits, so that the result is not negative."""
    return np.int64(np.uint64(scramble(value)) >> np.uint64(1))  # type: ignore[return-value]


@compiled
def shuffle(positions: np.ndarray, total: int, seed: int) -> np.ndarray:
    """Return `permutation[positions]` for a seeded permutation of `range(total)`.

    The permutation is never built. A Feistel network permutes the numbers below a power of 4, and
    is applied again until the result is below `total`.
    """
    bits = 1
    while 4**bits < total:
        bits += 1
    mask, shuffled = (1 << bits) - 1, np.empty(len(positions), np.int64)
    for i, position in enumerate(positions):
        while True:
            left, right = position >> bits, position & mask
            for turn in range(FEISTEL_ROUNDS):
                left, right = right, left ^ (mix(seed ^ (right * FEISTEL_ROUNDS + turn)) & mask)
            position = (left << bits) | right
            if position < total:
                break
        shuffled[i] = position
    return shuffled


@compiled
def uniform_rows(keys: np.ndarray, width: int, seed: int) -> np.ndarray:
    """Return [len(keys), width] float32 numbers, uniform between -1 and 1."""
    rows = np.empty((len(keys), width), np.float32)
    for i in range(len(keys)):
        for k in range(width):
            rows[i, k] = mix(seed ^ (keys[i] * width + k)) / 2.0**62 - 1
    return rows
