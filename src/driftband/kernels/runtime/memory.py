"""What Numba cannot say about memory and branches. The Python bodies run with compilation off."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array

LOCAL_SLOTS = 96
_ARRAY = types.float64[::1]


def local() -> np.ndarray:
    """Scratch space on the calling kernel's stack.

    Nothing else can point into it, so slots at fixed places become registers.
    """
    return np.zeros(LOCAL_SLOTS)


def copy(source: np.ndarray, into: np.ndarray, slots: int) -> None:
    """``into[:slots] = source[:slots]``, for arrays that do not overlap."""
    into[:slots] = source[:slots]


def tail(array: np.ndarray, start: int) -> np.ndarray:
    """``array[start:]`` for a start that is known to be in range, so without a slice's tests."""
    return array[start:]


def choose(condition: bool, if_so: float, if_not: float) -> float:
    """A choice between two numbers without a branch, which the processor could mispredict."""
    return if_so if condition else if_not


def prefetch(array: np.ndarray, at: int) -> None:
    """Start loading ``array[at]`` into the processor's cache."""


type_callable(local)(lambda context: lambda: _ARRAY)
type_callable(copy)(lambda context: lambda source, into, slots: types.none)
type_callable(tail)(lambda context: lambda array, start: _ARRAY)
type_callable(choose)(lambda context: lambda condition, if_so, if_not: types.float64)
type_callable(prefetch)(lambda context: lambda array, at: types.none)


def address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """For a call whose first arguments are an array and an index, a pointer to that element."""
    array = context.make_array(signature.args[0])(context, builder, values[0])
    return builder.gep(
        array.data, [context.cast(builder, values[1], signature.args[1], types.intp)]
    )


def _array(context: Any, builder: Any, data: Any, slots: Any) -> Any:
    array, width = context.make_array(_ARRAY)(context, builder), context.get_constant(types.intp, 8)
    populate_array(array, data=data, shape=[slots], strides=[width], itemsize=width, meminfo=None)
    return array._getvalue()


@lower_builtin(local)
def _lower_local(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = cgutils.alloca_once(builder, ir.DoubleType(), LOCAL_SLOTS)
    return _array(context, builder, data, context.get_constant(types.intp, LOCAL_SLOTS))


@lower_builtin(tail, types.Array, types.Integer)
def _lower_tail(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    whole = context.make_array(signature.args[0])(context, builder, values[0]).nitems
    data = address(context, builder, signature, values)
    return _array(context, builder, data, builder.sub(whole, values[1]))


@lower_builtin(choose, types.boolean, types.float64, types.float64)
def _lower_choose(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    chosen = builder.select(*values)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@lower_builtin(copy, types.Array, types.Array, types.Integer)
def _lower_copy(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    source, into = (
        context.make_array(signature.args[i])(context, builder, values[i]) for i in (0, 1)
    )
    cgutils.raw_memcpy(builder, into.data, source.data, values[2], 8)
    return context.get_dummy_value()


@lower_builtin(prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = builder.bitcast(address(context, builder, signature, values), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, *map(cgutils.int32_t, (0, 3, 1))])  # data, to read and keep
    return context.get_dummy_value()
