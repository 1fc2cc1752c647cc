"""Numba's decorators with this project's options, and two instructions that Numba lacks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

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


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Start to load the entry at `offset` of a contiguous array. Any offset is safe."""

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, arguments[1:]), ir.IntType(8).as_pointer())
        options = [ir.IntType(32)(option) for option in (0, 3, 1)]  # read, keep near, data
        kind = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *options)])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch.p0", (), kind), [address, *options]
        )
        return context.get_dummy_value()

    return numba.none(array, numba.intp), code


@intrinsic
def copy_run(typing: Any, out: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """out[to : to + count] = source[start : start + count] by memcpy, for contiguous vectors."""
    assert (out.dtype, out.layout, source.layout) == (source.dtype, "C", "C")

    def code(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        ends = [
            builder.gep(
                context.make_array(kind)(context, builder, arguments[at]).data, [arguments[at + 1]]
            )
            for kind, at in ((out, 0), (source, 2))
        ]
        cgutils.raw_memcpy(builder, *ends, arguments[4], out.dtype.bitwidth // 8)
        return context.get_dummy_value()

    return numba.none(out, numba.intp, source, numba.intp, numba.intp), code
