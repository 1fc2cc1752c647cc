"""Numba's decorators with this project's options, keeping the signatures of what they compile."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba

Function = TypeVar("Function", bound=Callable[..., Any])

# Sums may be reordered into vector lanes, but NaN and infinity must reach the trainer's check.
_OPTIONS = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}}


def compiled(function: Function) -> Function:
    return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """For helpers of inner loops. They cannot allocate, and so count no references to arrays."""
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


def threaded(function: Function) -> Function:
    return cast(Function, numba.njit(parallel=True, nogil=True, **_OPTIONS)(function))
