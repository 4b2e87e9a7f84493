"""What Numba cannot say about memory and branches. The Python bodies run with compilation off."""

from typing import Any

import numpy as np
from llvmlite import ir
from numba import config, types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable
from numba.np.arrayobj import populate_array

LOCAL_SLOTS = 1400
_ARRAY = types.float64[::1]
# A bare pointer is a seventh of an array to pass around, and so to compile. But it has no bounds.
_SLOTS = _ARRAY if config.BOUNDSCHECK else types.CPointer(types.float64)


def local() -> np.ndarray:
    """Scratch space on the calling kernel's stack.

    Nothing else can point into it, so slots at fixed places become registers.
    """
    return np.zeros(LOCAL_SLOTS)


def copy(source: np.ndarray, into: np.ndarray, slots: int) -> None:
    """``into[:slots] = source[:slots]``, for arrays that do not overlap."""
    into[:slots] = source[:slots]


def tail(array: np.ndarray, start: int) -> np.ndarray:
    """``array[start:]``, only to be indexed from 0 up: once compiled, it has no length."""
    return array[start:]


def head(array: np.ndarray, slots: int) -> np.ndarray:
    """``array[:slots]``, as a true array again."""
    return array[:slots]


def choose(condition: bool, if_so: float, if_not: float) -> float:
    """A choice between two numbers without a branch, which the processor could mispredict."""
    return if_so if condition else if_not


def prefetch(array: np.ndarray, at: int) -> None:
    """Start loading ``array[at]`` into the processor's cache."""


type_callable(local)(lambda context: lambda: _SLOTS)
type_callable(copy)(lambda context: lambda source, into, slots: types.none)
type_callable(tail)(lambda context: lambda array, start: _SLOTS)
type_callable(head)(lambda context: lambda array, slots: _ARRAY)
type_callable(choose)(lambda context: lambda condition, if_so, if_not: types.float64)
type_callable(prefetch)(lambda context: lambda array, at: types.none)


def _data(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    is_array = isinstance(kind, types.Array)
    return context.make_array(kind)(context, builder, value).data if is_array else value


def address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """For a call whose first arguments are an array and an index, a pointer to that element."""
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(_data(context, builder, signature.args[0], values[0]), [index])


def _array(context: Any, builder: Any, data: Any, slots: Any) -> Any:
    array, width = context.make_array(_ARRAY)(context, builder), context.get_constant(types.intp, 8)
    populate_array(array, data=data, shape=[slots], strides=[width], itemsize=width, meminfo=None)
    return array._getvalue()


@lower_builtin(local)
def _lower_local(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = cgutils.alloca_once(builder, ir.DoubleType(), LOCAL_SLOTS)
    data.align = 64  # so that no vector straddles two cache lines
    slots = context.get_constant(types.intp, LOCAL_SLOTS)
    return _array(context, builder, data, slots) if config.BOUNDSCHECK else data


@lower_builtin(tail, types.Any, types.Integer)
def _lower_tail(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = address(context, builder, signature, values)
    if not config.BOUNDSCHECK:
        return data
    whole = context.make_array(signature.args[0])(context, builder, values[0]).nitems
    return _array(context, builder, data, builder.sub(whole, values[1]))


@lower_builtin(head, types.Any, types.Integer)
def _lower_head(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = _data(context, builder, signature.args[0], values[0])
    return _array(context, builder, data, values[1])


@lower_builtin(choose, types.boolean, types.float64, types.float64)
def _lower_choose(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    chosen = builder.select(*values)
    chosen.set_metadata("unpredictable", builder.module.add_metadata([]))
    return chosen


@lower_builtin(copy, types.Any, types.Any, types.Integer)
def _lower_copy(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    source, into = (_data(context, builder, signature.args[i], values[i]) for i in (0, 1))
    cgutils.raw_memcpy(builder, into, source, values[2], 8)
    return context.get_dummy_value()


@lower_builtin(prefetch, types.Array, types.Integer)
def _lower_prefetch(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    pointer = builder.bitcast(address(context, builder, signature, values), cgutils.voidptr_t)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, *[cgutils.int32_t] * 3])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    builder.call(function, [pointer, *map(cgutils.int32_t, (0, 3, 1))])  # data, to read and keep
    return context.get_dummy_value()
