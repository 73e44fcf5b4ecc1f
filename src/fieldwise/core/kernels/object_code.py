"""Compile a function with Numba into object code that needs nothing of Numba's or Python's to run."""

import ctypes
from typing import Any

import numba
import numpy as np
from llvmlite import binding, ir
from numba.core import cgutils

from fieldwise.core.kernels.compiled import OPTIONS

_BARE: dict[str, Any] = {"_nrt": False, "no_cpython_wrapper": True, "no_cfunc_wrapper": True}  # no memory management
_WORD = ctypes.sizeof(ctypes.c_void_p)
_DATA, _SHAPE, _STRIDES = 0, 2, 3  # words after the object's header, in NumPy's PyArrayObject


def object_code(function: Any, kinds: list[tuple[np.dtype, int] | None], name: str, machine: Any) -> bytes:
    """A C function of this `name`, which takes an ndarray for each type and number of axes, and an integer for None."""
    types = tuple(numba.types.Array(numba.from_dtype(kind[0]), kind[1], "C") if kind else numba.intp for kind in kinds)
    compiled = numba.njit(function, **OPTIONS, **_BARE)
    compiled.compile(types)
    module = binding.parse_assembly(compiled.inspect_llvm(types))
    module.link_in(binding.parse_assembly(str(_entry(compiled.overloads[types], name))))
    if foreign := [each.name for each in module.functions if each.is_declaration and not each.name.startswith("llvm.")]:
        raise TypeError(f"{function.__name__} cannot stand alone, as it calls {', '.join(foreign)}.")
    return machine.emit_object(module)


def _entry(compiled: Any, name: str) -> ir.Module:
    """The C function. It calls the compiled one, and returns its status: zero unless that raised an exception."""
    context, signature = compiled.target_context, compiled.signature
    module, word = context.create_module(name), context.get_value_type(numba.intp)
    entry = ir.Function(module, ir.FunctionType(ir.IntType(32), [word] * len(signature.args)), name)
    builder = ir.IRBuilder(entry.append_basic_block())
    arguments = [
        given if kind == numba.intp else _array(context, builder, kind, given)
        for kind, given in zip(signature.args, entry.args, strict=True)
    ]
    callee = context.declare_function(module, compiled.fndesc)
    status, _ = context.call_conv.call_function(builder, callee, signature.return_type, signature.args, arguments)
    builder.ret(builder.zext(status.is_error, ir.IntType(32)))
    return module


def _array(context: Any, builder: ir.IRBuilder, kind: Any, address: Any) -> Any:
    """The ndarray at this address, as Numba passes arrays."""

    def word(start: Any, number: int) -> Any:
        return builder.load(cgutils.gep(builder, builder.inttoptr(start, address.type.as_pointer()), number))

    header, array = object.__basicsize__ // _WORD, context.make_array(kind)(context, builder)
    data = builder.inttoptr(word(address, header + _DATA), array.data.type)
    shape, strides = (
        [word(word(address, header + at), axis) for axis in range(kind.ndim)] for at in (_SHAPE, _STRIDES)
    )
    context.populate_array(
        array, data=data, shape=shape, strides=strides, itemsize=kind.dtype.bitwidth // 8, meminfo=None
    )
    return array._getvalue()
