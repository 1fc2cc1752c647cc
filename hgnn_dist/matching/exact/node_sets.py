"""Sets of query nodes for compiled code, held as the bits of one integer of 64 or 256 bits.

In compiled code they read like Python's frozen sets: `a & b`, `a | b`, `a - b`, `a == b`, `u in a`,
`len(a)`, `if a` and `for u in a`, in rising order. `a + u` and `a - u` add and remove one node.
A function is compiled once for each width, so a query of up to 64 nodes pays for one word only.
"""

import operator
from collections.abc import Callable
from typing import Any, TypeAlias

import numpy as np
from llvmlite import ir
from numba.core import cgutils, types
from numba.core.imputils import RefType, iternext_impl
from numba.core.types.common import SimpleIteratorType
from numba.extending import (
    intrinsic,
    lower_builtin,
    models,
    register_model,
    type_callable,
    typeof_impl,
)

NodeSet: TypeAlias = Any  # exists in compiled code only
NARROW, WIDE = np.dtype("V8"), np.dtype("V32")


class NodeSets(np.ndarray):
    """An array whose entries compiled code sees as sets."""

    @classmethod
    def empty_sets(cls, shape: int | tuple[int, ...], dtype: np.dtype) -> "NodeSets":
        """Return an array of empty sets. `dtype` is NARROW or WIDE."""
        return np.zeros(shape, dtype).view(cls)

    def members(self) -> np.ndarray:
        """Return [..., 64 or 256] whether each set holds each node."""
        octets = np.asarray(self)[..., None].view(np.uint8)
        return np.unpackbits(octets, axis=-1, bitorder="little").view(bool)


def dtype_for(nodes: int) -> np.dtype:
    """Return the narrowest dtype whose sets can hold so many nodes."""
    return NARROW if nodes <= 8 * NARROW.itemsize else WIDE


class _Set(types.IterableType):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"NodeSet{bits}")

    @property
    def iterator_type(self) -> Any:
        return _Iterator(self.bits)


class _Iterator(SimpleIteratorType):
    def __init__(self, bits: int) -> None:
        self.bits = bits
        super().__init__(f"NodeSetIterator{bits}", types.intp)


register_model(_Set)(lambda dmm, it: models.PrimitiveModel(dmm, it, ir.IntType(it.bits)))
register_model(_Iterator)(
    lambda dmm, it: models.PrimitiveModel(dmm, it, ir.IntType(it.bits).as_pointer())
)


@typeof_impl.register(NodeSets)
def _type_of(array: NodeSets, context: Any) -> Any:
    return types.Array(_Set(8 * array.itemsize), array.ndim, "C", aligned=False)


def _resized(builder: Any, value: Any, width: int) -> Any:
    resize = builder.zext if value.type.width < width else builder.trunc
    return resize(value, ir.IntType(width))


def _lowest(builder: Any, bits: Any) -> Any:
    return _resized(builder, builder.cttz(bits, cgutils.false_bit), 64)


def _binary(functions: tuple, emit: Callable[..., Any], result: Any = None) -> None:
    """Define operators on a set and a second set, or a node that stands for a set of one."""

    def typer(a: Any, b: Any) -> Any:
        if isinstance(a, _Set) and (a == b or isinstance(b, types.Integer)):
            return result or a
        return None

    def lower(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        a, b = arguments
        if isinstance(signature.args[1], types.Integer):
            b = builder.shl(a.type(1), _resized(builder, b, a.type.width))
        return emit(builder, a, b)

    for function in functions:
        type_callable(function)(lambda context: typer)
        lower_builtin(function, _Set, _Set)(lower)
        lower_builtin(function, _Set, types.Integer)(lower)


def _unary(function: Callable[..., Any], emit: Callable[..., Any], result: Any) -> None:
    type_callable(function)(lambda context: lambda a: result if isinstance(a, _Set) else None)
    lower_builtin(function, _Set)(lambda context, builder, _, given: emit(builder, *given))


def _is_filled(builder: Any, bits: Any) -> Any:
    return builder.icmp_unsigned("!=", bits, bits.type(0))


_binary((operator.and_, operator.iand), lambda it, a, b: it.and_(a, b))
_binary((operator.or_, operator.ior, operator.add, operator.iadd), lambda it, a, b: it.or_(a, b))
_binary((operator.sub, operator.isub), lambda it, a, b: it.and_(a, it.not_(b)))
_binary((operator.eq,), lambda it, a, b: it.icmp_unsigned("==", a, b), types.boolean)
_binary((operator.ne,), lambda it, a, b: it.icmp_unsigned("!=", a, b), types.boolean)
_binary((operator.contains,), lambda it, a, b: _is_filled(it, it.and_(a, b)), types.boolean)
_unary(bool, _is_filled, types.boolean)
_unary(operator.not_, lambda it, a: it.not_(_is_filled(it, a)), types.boolean)
_unary(len, lambda it, a: _resized(it, it.ctpop(a), 64), types.intp)


@lower_builtin("getiter", _Set)
def _iterate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return cgutils.alloca_once_value(builder, arguments[0])


@lower_builtin("iternext", _Iterator)
@iternext_impl(RefType.UNTRACKED)
def _advance(context: Any, builder: Any, signature: Any, arguments: Any, result: Any) -> None:
    bits = builder.load(arguments[0])
    result.set_valid(_is_filled(builder, bits))
    result.yield_(_lowest(builder, bits))
    builder.store(builder.and_(bits, builder.sub(bits, bits.type(1))), arguments[0])


@intrinsic
def first(typing: Any, nodes: Any) -> Any:
    """Return the lowest node of a set that is not empty."""
    return types.intp(nodes), lambda context, builder, _, given: _lowest(builder, given[0])


@intrinsic
def nothing(typing: Any, sets: Any) -> Any:
    """Return the empty set of the width of this `NodeSets` array."""
    return sets.dtype(sets), lambda *_: ir.IntType(sets.dtype.bits)(0)
