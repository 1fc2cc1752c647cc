"""Numba's decorators with this project's options, and two intrinsics that Numba lacks."""

from collections.abc import Callable
from inspect import ismodule
from typing import Any, TypeVar, cast

import numba
from llvmlite import ir
from numba.core import cgutils
from numba.extending import intrinsic

Function = TypeVar("Function", bound=Callable[..., Any])

# These fastmath flags let sums be vectorised, but keep NaN and infinity, which the trainer detects.
_OPTIONS = {"cache": True, "error_model": "numpy", "fastmath": {"reassoc", "contract", "arcp"}}
# For each module with compiled code, the stamps of its source and of such modules that it uses.
_STAMPS: dict[str, dict[str, Any]] = {}


def _jit(function: Function, **options: bool) -> Function:
    """Compile on first use, with a cache that is dropped when a helper's file changes too.

    Numba looks only at the function's own file, and would keep the old code of what it calls.
    """
    dispatcher = numba.njit(**options, **_OPTIONS)(function)
    if numba.config.DISABLE_JIT:
        return function
    index, name = dispatcher._cache._cache_file, function.__module__
    if name not in _STAMPS:
        stamps = {name: index._source_stamp}
        for value in list(function.__globals__.values()):
            used = value.__name__ if ismodule(value) else getattr(value, "__module__", "")
            stamps |= _STAMPS.get(used, {})
        _STAMPS[name] = stamps
    index._source_stamp = sorted(_STAMPS[name].items())
    return cast(Function, dispatcher)


def compiled(function: Function) -> Function:
    """Compile `function` on first use, and cache it on disk. It releases the GIL while it runs."""
    return _jit(function, nogil=True)


def inlined(function: Function) -> Function:
    """Compile a helper of inner loops, to be inlined into its callers.

    It is built without reference counting of arrays, which is faster, so it cannot allocate any.
    """
    return _jit(function, forceinline=True, _nrt=False)


def lean(function: Function) -> Function:
    """Compile like `compiled`, but without reference counting, as `inlined` does."""
    return _jit(function, nogil=True, _nrt=False)


def threaded(function: Function) -> Function:
    """Compile like `compiled`, and run the function's `numba.prange` loops on several threads."""
    return _jit(function, parallel=True, nogil=True)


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
