"""Numba's decorators with this project's options, and two intrinsics that Numba lacks."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# These fastmath flags let sums be vectorised, but keep NaN and infinity, which the trainer detects.
_OPTIONS = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}}


def compiled(function: Function) -> Function:
    """Compile `function` on first use, and cache it on disk. It releases the GIL while it runs."""
    return cast(Function, numba.njit(nogil=True, **_OPTIONS)(function))


def inlined(function: Function) -> Function:
    """Compile a helper of inner loops, to be inlined into its callers.

    It is built without reference counting of arrays, which is faster, so it cannot allocate any.
    """
    return cast(Function, numba.njit(forceinline=True, _nrt=False, **_OPTIONS)(function))


def lean(function: Function) -> Function:
    """Compile like `compiled`, but without reference counting, as `inlined` does."""
    return cast(Function, numba.njit(nogil=True, _nrt=False, **_OPTIONS)(function))


def threaded(function: Function) -> Function:
    """Compile like `compiled`, and run the function's `numba.prange` loops on several threads."""
    return cast(Function, numba.njit(parallel=True, nogil=True, **_OPTIONS)(function))


@intrinsic
def prefetch(typing: Any, array: Any, offset: Any) -> Any:
    """Ask the CPU to cache the entry at `offset` of a contiguous array. Any offset is safe."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        address = builder.bitcast(builder.gep(data, arguments[1:]), ir.IntType(8).as_pointer())
        options = [ir.IntType(32)(option) for option in (0, 3, 1)]  # read, high locality, data
        llvm_type = ir.FunctionType(ir.VoidType(), [each.type for each in (address, *options)])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", (), llvm_type)
        builder.call(function, [address, *options])
        return context.get_dummy_value()

    return numba.none(array, numba.intp), codegen


@intrinsic
def copy_run(typing: Any, out: Any, to: Any, source: Any, start: Any, count: Any) -> Any:
    """Do out[to : to + count] = source[start : start + count] by memcpy, on contiguous vectors."""
    assert (out.dtype, out.layout, source.layout) == (source.dtype, "C", "C")

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        dst = context.make_array(out)(context, builder, arguments[0]).data
        src = context.make_array(source)(context, builder, arguments[2]).data
        dst, src = builder.gep(dst, [arguments[1]]), builder.gep(src, [arguments[3]])
        size = context.get_abi_sizeof(context.get_data_type(out.dtype))
        cgutils.raw_memcpy(builder, dst, src, arguments[4], size)
        return context.get_dummy_value()

    return numba.none(out, numba.intp, source, numba.intp, numba.intp), codegen
