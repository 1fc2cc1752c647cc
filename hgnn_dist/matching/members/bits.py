"""Bit sets in int64 words."""

from typing import Any

from numba.cpython.unsafe.numbers import trailing_zeros as lowest_bit
from numba.extending import intrinsic

__all__ = ["lowest_bit", "popcount"]


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])
