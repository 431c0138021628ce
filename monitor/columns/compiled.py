"""How loops are compiled, and the names of the arrays that they take."""

from collections.abc import Callable
from typing import Any, TypeVar, cast

import numba
import numpy as np
from llvmlite import ir
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numpy.typing import NDArray

Array = NDArray[Any]
Bytes = NDArray[np.uint8]
Flags = NDArray[np.bool_]
Floats = NDArray[np.float64]
Ints = NDArray[np.int64]
Keys = NDArray[np.uint64]

_Loop = TypeVar("_Loop", bound=Callable[..., Any])

# Callers allocate, so loops run without reference counts: they compile and run faster.
_OPTIONS = {"nogil": True, "error_model": "numpy", "_nrt": False}


class _Cache(FunctionCache):  # type: ignore[misc]
    """Numba readies its whole compiler, and imports SciPy, even to load code that is compiled.

    That is a quarter of a short command's time. The compiler readies itself if it is needed.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)  # what the code may call
        context.refresh = lambda: None  # Numba holds its compiler's lock meanwhile
        try:
            return super().load_overload(signature, context)
        finally:
            del context.refresh


def compiled(loop: _Loop) -> _Loop:
    """Compile on first use, and keep the machine code on disk for later runs."""
    dispatcher = numba.njit(**_OPTIONS)(loop)
    dispatcher._cache = _Cache(loop)
    return cast(_Loop, dispatcher)


def inlined(step: _Loop) -> _Loop:
    """A step of a compiled loop. Keep it in the loop's file: the cache watches only that one."""
    return cast(_Loop, numba.njit(forceinline=True, no_cpython_wrapper=True, **_OPTIONS)(step))


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def prefetch(_: Any, array: Any, index: Any) -> Any:
    """In a compiled loop, start loading `array.flat[index]` into the cache. It cannot fault."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        at = context.cast(builder, arguments[1], index, numba.intp)
        address = builder.bitcast(builder.gep(data, [at]), ir.IntType(8).as_pointer())
        for_reading, keep_close, as_data = (ir.IntType(32)(option) for option in (0, 3, 1))
        options = [address, for_reading, keep_close, as_data]
        kind = ir.FunctionType(ir.VoidType(), [option.type for option in options])
        builder.call(
            builder.module.declare_intrinsic("llvm.prefetch", [address.type], kind), options
        )

    return numba.void(array, index), emit


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def add_at(_: Any, array: Any, start: Any, addends: Any) -> Any:
    """In a compiled loop, add a tuple of floats to `array.flat[start:]`, as one vector."""

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        data = context.make_array(array)(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.DoubleType(), addends.count)(None)
        for number in range(addends.count):
            addend = builder.extract_value(arguments[2], number)
            vector = builder.insert_element(vector, addend, ir.IntType(32)(number))
        at = context.cast(builder, arguments[1], start, numba.intp)
        address = builder.bitcast(builder.gep(data, [at]), vector.type.as_pointer())
        builder.store(builder.fadd(builder.load(address, align=8), vector), address, align=8)

    return numba.void(array, start, addends), emit


@numba.extending.intrinsic  # type: ignore[untyped-decorator]
def byte_mask(_: Any, array: Any, start: Any, wanted: Any) -> Any:
    """In a compiled loop, bit i says whether `array[start + i]` is in the tuple `wanted`.

    It reads 64 bytes, which must all be there.
    """

    def emit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        data = context.make_array(array)(context, builder, arguments[0]).data
        vector = ir.VectorType(ir.IntType(8), 64)
        at = context.cast(builder, arguments[1], start, numba.intp)
        block = builder.load(builder.bitcast(builder.gep(data, [at]), vector.as_pointer()), align=1)
        found = ir.Constant(ir.VectorType(ir.IntType(1), 64), None)
        for number in range(wanted.count):
            byte = builder.trunc(builder.extract_value(arguments[2], number), ir.IntType(8))
            first = builder.insert_element(vector(None), byte, ir.IntType(32)(0))
            copies = builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), 64)(None))
            found = builder.or_(found, builder.icmp_unsigned("==", block, copies))
        return builder.bitcast(found, ir.IntType(64))

    return numba.int64(array, start, wanted), emit
