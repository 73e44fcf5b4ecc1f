"""Eight doubles as one value inside a kernel.

A compiler vectorises a simple loop by itself, but it will not keep a tile of a matrix product in registers.
These few operations let a kernel say so. LLVM maps them to whichever vector instructions the processor has.
With plain loops in their place, fitting a mixture and predicting with it takes 25 to 75% longer.
Arrays must be contiguous, positions are flat, and nothing checks their bounds.

Numba's cache watches only a kernel's own file: after editing this one, delete the `__pycache__` beside it.
"""

import operator
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils
from numba.extending import models, overload, register_model

WIDTH = 8
intrinsic: Any = extending.intrinsic  # its annotation would make callers pass the typing context
_VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)


class _Lanes(types.Type):
    def __init__(self) -> None:
        super().__init__(name="fieldwise.lanes")


@register_model(_Lanes)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: Any) -> None:
        super().__init__(manager, kind, _VECTOR)


_LANES = _Lanes()


def _address(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    array = context.make_array(signature.args[0])(context, builder, arguments[0])
    return builder.gep(array.data, [arguments[1]])


def _fill(builder: Any, number: Any) -> Any:
    first = builder.insert_element(_VECTOR(None), number, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), WIDTH)(None))


@intrinsic
def fill(_: Any, number: Any) -> Any:
    """One number in every lane."""
    return _LANES(types.float64), lambda context, builder, signature, arguments: _fill(builder, arguments[0])


@intrinsic
def spread(_: Any, array: Any, position: Any) -> Any:
    """The array's element at `position`, in every lane."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        return _fill(builder, builder.load(_address(context, builder, signature, arguments)))

    return _LANES(array, types.intp), emit


@intrinsic
def load(_: Any, array: Any, position: Any) -> Any:
    """The array's elements from `position` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        return builder.load(address, align=8)

    return _LANES(array, types.intp), emit


@intrinsic
def store(_: Any, array: Any, position: Any, lanes: Any) -> Any:
    """Write the lanes into the array from `position` on."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        address = builder.bitcast(_address(context, builder, signature, arguments), _VECTOR.as_pointer())
        builder.store(arguments[2], address, align=8)

    return types.void(array, types.intp, _LANES), emit


@intrinsic
def multiply_add(_: Any, left: Any, right: Any, addend: Any) -> Any:
    """left * right + addend, as one instruction where there is one."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * 3)
        return builder.call(
            cgutils.get_or_insert_function(builder.module, kind, f"llvm.fmuladd.v{WIDTH}f64"), arguments
        )

    return _LANES(_LANES, _LANES, _LANES), emit


def _define(operation: Any, instruction: str) -> None:
    @intrinsic
    def apply(_: Any, left: Any, right: Any) -> Any:
        return _LANES(_LANES, _LANES), lambda context, builder, signature, pair: getattr(builder, instruction)(*pair)

    @overload(operation)
    def choose(left, right):  # type: ignore[no-untyped-def]  # Numba wants this signature to equal the lambda's
        return (lambda left, right: apply(left, right)) if left == right == _LANES else None


_define(operator.add, "fadd")
_define(operator.sub, "fsub")
_define(operator.mul, "fmul")
