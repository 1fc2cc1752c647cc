"""Random numbers that follow from an item's key alone, and so not from who holds the item."""

import numpy as np

from hgnn_dist.jit import compiled, inlined

ROUNDS = 6


@inlined
def mix(value: int) -> int:
    """A hash to 63 bits, by the finaliser of SplitMix64 (Steele, Lea and Flood 2014)."""
    z = np.uint64(value) + np.uint64(0x9E3779B97F4A7C15)
    z = (z ^ (z >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    z = (z ^ (z >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return np.int64((z ^ (z >> np.uint64(31))) >> np.uint64(1))  # type: ignore[return-value]


@compiled
def shuffle(places: np.ndarray, total: int, seed: int) -> np.ndarray:
    """Where a random permutation of range(total) takes each of `places`.

    A Feistel network permutes a range of 4^k; it is applied until the result is below `total`.
    """
    bits = 1
    while 1 << 2 * bits < total:
        bits += 1
    mask, shuffled = (1 << bits) - 1, np.empty(len(places), np.int64)
    for at in range(len(places)):
        place = places[at]
        while True:
            left, right = place >> bits, place & mask
            for turn in range(ROUNDS):
                left, right = right, left ^ (mix(seed ^ (right * ROUNDS + turn)) & mask)
            place = left << bits | right
            if place < total:
                break
        shuffled[at] = place
    return shuffled


@compiled
def uniform_rows(keys: np.ndarray, width: int, seed: int) -> np.ndarray:
    """A row of numbers between -1 and 1 for each key."""
    rows = np.empty((len(keys), width), np.float32)
    for at in range(len(keys)):
        for k in range(width):
            rows[at, k] = mix(seed ^ (keys[at] * width + k)) / 2.0**62 - 1
    return rows
