"""A SIMD vector type for Numba: 16 consecutive entries of a row as one value, with +, - and *.

Without it, the compiler guards every loop over a row with checks for aliasing and for a remainder,
which at widths of 16 to 64 cost more than the loop. Kernels that use these vectors need contiguous
matrices whose width is a multiple of LANES.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic, models, overload, register_model

LANES = 16
_INDEX = ir.IntType(32)


class Lanes(types.Type):
    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(f"Lanes({dtype})")


@register_model(Lanes)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, lanes_type: Lanes) -> None:
        number = manager.lookup(lanes_type.dtype).get_value_type()
        super().__init__(manager, lanes_type, ir.VectorType(number, LANES))


def _pointer(context: Any, builder: Any, matrix: Any, arguments: Any) -> Any:
    assert (matrix.ndim, matrix.layout) == (2, "C")
    array, (_, row, column) = context.make_array(matrix)(context, builder, arguments[0]), arguments
    offset = builder.add(builder.mul(row, builder.extract_value(array.shape, 1)), column)
    vector = context.get_value_type(Lanes(matrix.dtype))
    return builder.bitcast(builder.gep(array.data, [offset]), vector.as_pointer())


def _shuffle_mask(lanes: Any) -> Any:
    return ir.Constant(ir.VectorType(_INDEX, len(lanes)), list(lanes))


@intrinsic
def load(typing: Any, matrix: Any, row: Any, column: Any) -> Any:
    """Return matrix[row, column : column + LANES]."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return builder.load(_pointer(context, builder, matrix, arguments), align=4)

    return Lanes(matrix.dtype)(matrix, types.intp, types.intp), codegen


@intrinsic
def store(typing: Any, matrix: Any, row: Any, column: Any, value: Any) -> Any:
    """Write `value` to matrix[row, column : column + LANES]."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        builder.store(arguments[3], _pointer(context, builder, matrix, arguments[:3]), align=4)
        return context.get_dummy_value()

    return types.none(matrix, types.intp, types.intp, Lanes(matrix.dtype)), codegen


@intrinsic
def zeros(typing: Any, matrix: Any) -> Any:
    """Return a vector of zeros with the dtype of `matrix`."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return ir.Constant(context.get_value_type(signature.return_type), None)

    return Lanes(matrix.dtype)(matrix), codegen


@intrinsic
def swap_pairs(typing: Any, value: Any) -> Any:
    """Return the vector with entries 0 and 1 exchanged, 2 and 3, and so on."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        mask = _shuffle_mask([lane ^ 1 for lane in range(LANES)])
        return builder.shuffle_vector(arguments[0], arguments[0], mask)

    return value(value), codegen


@intrinsic
def total(typing: Any, value: Any) -> Any:
    """Return the sum of the vector's entries, as a float64."""

    def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        vector = arguments[0]
        while (count := vector.type.count) > 1:
            halves = range(count // 2), range(count // 2, count)
            vector = builder.fadd(
                *(builder.shuffle_vector(vector, vector, _shuffle_mask(half)) for half in halves)
            )
        number = builder.extract_element(vector, _INDEX(0))
        return context.cast(builder, number, value.dtype, types.float64)

    return types.float64(value), codegen


def _define(instruction: str, *operators: Callable[[Any, Any], Any]) -> None:
    """Overload `operators` with an LLVM instruction. A scalar on the left is cast and broadcast."""

    @intrinsic
    def apply(typing: Any, left: Any, right: Any) -> Any:
        def codegen(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
            first, second = arguments
            if left != right:
                number = context.cast(builder, first, left, right.dtype)
                first = builder.insert_element(second, number, _INDEX(0))
                first = builder.shuffle_vector(first, first, _shuffle_mask([0] * LANES))
            return getattr(builder, instruction)(first, second, flags=["contract"])

        return right(left, right), codegen

    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba compares the two signatures
        return (lambda left, right: apply(left, right)) if isinstance(right, Lanes) else None

    for each in operators:
        overload(each, jit_options={"forceinline": True})(choose)


_define("fadd", operator.add, operator.iadd)
_define("fsub", operator.sub)
_define("fmul", operator.mul)
