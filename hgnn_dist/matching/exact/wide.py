"""Counts of any size in compiled code.

A count is an int64 vector: the number of its digits in base 2^31, then those digits, lowest first.
Zero has no digits.
"""

import numpy as np

from hgnn_dist.jit import inlined

DIGIT_BITS = 31
MASK = (1 << DIGIT_BITS) - 1


def length_for(bits: int) -> int:
    """Return the length of a vector that holds counts of so many bits, and their product's work."""
    return bits // DIGIT_BITS + 4


def as_int(count: np.ndarray) -> int:
    digits = count[1 : 1 + count[0]].tolist()
    return sum(digit << (DIGIT_BITS * place) for place, digit in enumerate(digits))


@inlined
def put(count: np.ndarray, digit: int) -> None:
    """count = digit, which is below 2^31."""
    count[0], count[1] = digit > 0, digit


@inlined
def copy(count: np.ndarray, other: np.ndarray) -> None:
    """count = other."""
    for place in range(other[0] + 1):
        count[place] = other[place]


@inlined
def add(count: np.ndarray, other: np.ndarray) -> None:
    """count += other."""
    carry, place = 0, 0
    while place < other[0] or carry:
        place += 1
        carry += count[place] if place <= count[0] else 0
        carry += other[place] if place <= other[0] else 0
        count[place], carry = carry & MASK, carry >> DIGIT_BITS
    count[0] = max(count[0], place)


@inlined
def scale(count: np.ndarray, digit: int) -> None:
    """count *= digit, which is below 2^31."""
    carry = 0
    for place in range(1, count[0] + 1):
        carry += count[place] * digit
        count[place], carry = carry & MASK, carry >> DIGIT_BITS
    count[count[0] + 1] = carry
    count[0] = count[0] + (carry > 0) if digit else 0


@inlined
def multiply(count: np.ndarray, other: np.ndarray) -> None:
    """count *= other. The digits are taken from the highest down, so no second vector is needed."""
    if other[0] <= 1 or not count[0]:
        scale(count, other[1] if other[0] else 0)
        return
    length = count[0] + other[0]
    for place in range(count[0] + 1, length + 1):
        count[place] = 0
    for start in range(count[0], 0, -1):
        digit, carry, place = count[start], 0, 0
        count[start] = 0
        while place < other[0] or carry:
            carry += count[start + place] + (digit * other[place + 1] if place < other[0] else 0)
            count[start + place], carry = carry & MASK, carry >> DIGIT_BITS
            place += 1
    count[0] = length - (count[length] == 0)
