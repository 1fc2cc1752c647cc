"""Bit sets in int64 words."""

from typing import Any

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros as lowest_bit
from numba.extending import intrinsic

__all__ = ["lowest_bit", "popcount", "signed", "unsigned"]

signed: Any = np.int64
unsigned: Any = np.uint64  # an index of this type skips the test for a negative one


@intrinsic
def popcount(typing: Any, word: Any) -> Any:
    return word(word), lambda context, builder, signature, arguments: builder.ctpop(arguments[0])
