"""Sixteen single-precision numbers that compiled code holds in vector registers.

Numba unrolls short loops instead of vectorising them, so the vector type is spelled out here.
Each function's Python body is its definition, and runs when compilation is off. The compiler may
not reorder or fuse anything itself, so every kernel that shares a step gets the same bits from it.
"""

import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, models, register_model, type_callable

from driftband.kernels.runtime.jit import inlined
from driftband.kernels.runtime.memory import address

WIDTH = 16
SLOTS = WIDTH // 2  # the float64 slots that hold one vector
_ROOT_HALF_BITS = 0x3F3504F3  # √½ in single precision

Lanes = np.ndarray
Operand = Lanes | float


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


_LANES = _LanesType()
_VECTOR = ir.VectorType(ir.FloatType(), WIDTH)
_INDEX = ir.IntType(32)
_INDICES = ir.VectorType(_INDEX, WIDTH)


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, _VECTOR)


def pack(values: Any) -> np.ndarray:
    """Rows of sixteen numbers as one flat float64 array, which `load` reads."""
    return np.ascontiguousarray(values, dtype=np.float32).reshape(-1).view(np.float64)


def load(array: np.ndarray, at: int) -> Lanes:
    """The vector stored in ``array[at : at + SLOTS]``."""
    return array[at : at + SLOTS].view(np.float32).copy()


def store(array: np.ndarray, at: int, lanes: Lanes) -> None:
    """Write a vector to ``array[at : at + SLOTS]``."""
    array[at : at + SLOTS].view(np.float32)[:] = lanes


def lesser(lanes: Lanes, other: Operand) -> Lanes:
    """The smaller of two, lane by lane."""
    return np.minimum(lanes, other)


def greater(lanes: Lanes, other: Operand) -> Lanes:
    """The larger of two, lane by lane."""
    return np.maximum(lanes, other)


def total(lanes: Lanes) -> float:
    """The sum over lanes."""
    return float(lanes.sum())


def halves(lanes: Lanes) -> Lanes:
    """In each lane, the sum over its half of the vector."""
    return lanes.reshape(2, -1).sum(axis=1).repeat(WIDTH // 2)


def means(first: Lanes, second: Lanes, weights: Lanes) -> tuple[float, float]:
    """Two weighted means over lanes, for little more than the price of one."""
    return total(first * weights / weights.sum()), total(second * weights / weights.sum())


@inlined
def mean(lanes: Lanes, weights: Lanes) -> float:
    """The weighted mean over lanes."""
    return means(lanes, lanes, weights)[0]


def totals(array: np.ndarray, at: int) -> Lanes:
    """The sum of each of sixteen stored vectors, added up in the same order as in `means`."""
    return array[at : at + WIDTH * SLOTS].view(np.float32).reshape(WIDTH, WIDTH).sum(axis=1)


def spread(array: np.ndarray, at: int, lanes: Lanes) -> None:
    """Write each lane to a slot of its own."""
    array[at : at + WIDTH] = lanes


def least(lanes: Lanes) -> float:
    """The minimum over lanes."""
    return float(lanes.min())


def place_of_least(lanes: Lanes) -> int:
    """The first lane that has the minimum."""
    return int(lanes.argmin())


def size(lanes: Lanes) -> Lanes:
    """The absolute value of each lane."""
    return np.abs(lanes)


def octave(lanes: Lanes) -> Lanes:
    """The nearest whole number to each positive lane's binary logarithm."""
    return ((lanes.astype(np.float32).view(np.int32) - _ROOT_HALF_BITS) >> 23).astype(np.float32)


def mantissa(lanes: Lanes) -> Lanes:
    """Each positive lane ÷ 2 to the power of its `octave`."""
    return lanes / 2 ** octave(lanes)


def rounded(lanes: Lanes) -> Lanes:
    """The nearest whole number to each lane."""
    return np.rint(lanes)


def two_to(lanes: Lanes) -> Lanes:
    """2 to the power of each lane, which is a whole number from −126 to 127."""
    return np.exp2(lanes)


def lane(lanes: Lanes, place: int) -> float:
    """One lane's value."""
    return float(lanes[place])


def _shuffled(builder: Any, vector: Any, order: list[int]) -> Any:
    return builder.shuffle_vector(vector, vector, ir.Constant(_INDICES, order))


def _as_vector(context: Any, builder: Any, kind: types.Type, value: Any) -> Any:
    if kind == _LANES:
        return value
    single = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(ir.Constant(_VECTOR, ir.Undefined), single, _INDEX(0))
    return _shuffled(builder, first, [0] * WIDTH)


def _lanewise(function: Callable[..., Any], emit: Callable[..., Any]) -> None:
    """Compile a function of two vectors, either of which may be a plain number."""

    @type_callable(function)
    def result_type(context: Any) -> Any:
        return lambda left, right: _LANES if _LANES in (left, right) else None

    @lower_builtin(function, _LanesType, _LanesType)
    @lower_builtin(function, _LanesType, types.Number)
    @lower_builtin(function, types.Number, _LanesType)
    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pairs = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_vector(context, builder, *pair) for pair in pairs))


def _unary(function: Callable[..., Any], result: types.Type, emit: Callable[..., Any]) -> None:
    type_callable(function)(lambda context: lambda lanes: result)
    lower_builtin(function, _LanesType)(lambda _, builder, __, values: emit(builder, *values))


def _add(builder: Any, a: Any, b: Any, negate: bool = False) -> Any:
    """a ± b, as one instruction with a product written in the same expression."""
    if getattr(b, "opname", "") == "fmul":
        x, y = b.operands
        return _llvm("fmuladd")(builder, builder.fneg(x) if negate else x, y, a)
    if getattr(a, "opname", "") == "fmul":
        return _llvm("fmuladd")(builder, *a.operands, builder.fneg(b) if negate else b)
    return builder.fsub(a, b) if negate else builder.fadd(a, b)


def _choose(comparison: str) -> Callable[..., Any]:
    return lambda builder, a, b: builder.select(builder.fcmp_ordered(comparison, a, b), a, b)


def _halved(builder: Any, emit: Callable[..., Any], vector: Any, halves: tuple[int, ...]) -> Any:
    for half in halves:
        order = [lane ^ half for lane in range(WIDTH)]
        vector = emit(builder, vector, _shuffled(builder, vector, order))
    return vector


def _fold(emit: Callable[..., Any]) -> Callable[..., Any]:
    def first_of_halved(builder: Any, vector: Any) -> Any:
        first = builder.extract_element(_halved(builder, emit, vector, (8, 4, 2, 1)), _INDEX(0))
        return builder.fpext(first, ir.DoubleType())

    return first_of_halved


def _llvm(name: str) -> Callable[..., Any]:
    def call(builder: Any, *vectors: Any) -> Any:
        kind = ir.FunctionType(_VECTOR, [_VECTOR] * len(vectors))
        function = cgutils.get_or_insert_function(builder.module, kind, f"llvm.{name}.v16f32")
        return builder.call(function, vectors)

    return call


def _octaves(builder: Any, vector: Any) -> Any:
    shifted = builder.sub(builder.bitcast(vector, _INDICES), ir.Constant(_INDICES, _ROOT_HALF_BITS))
    return builder.ashr(shifted, ir.Constant(_INDICES, 23))


def _mantissas(builder: Any, vector: Any) -> Any:
    exponents = builder.shl(_octaves(builder, vector), ir.Constant(_INDICES, 23))
    return builder.bitcast(builder.sub(builder.bitcast(vector, _INDICES), exponents), _VECTOR)


def _powers(builder: Any, vector: Any) -> Any:
    biased = builder.add(builder.fptosi(vector, _INDICES), ir.Constant(_INDICES, 127))
    return builder.bitcast(builder.shl(biased, ir.Constant(_INDICES, 23)), _VECTOR)


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.bitcast(address(context, builder, signature, values), _VECTOR.as_pointer())


type_callable(load)(lambda context: lambda array, at: _LANES)
type_callable(store)(lambda context: lambda array, at, lanes: types.none)


@lower_builtin(load, types.Any, types.Integer)
def _lower_load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.load(_address(context, builder, signature, values), align=8, typ=_VECTOR)


@lower_builtin(store, types.Any, types.Integer, _LanesType)
def _lower_store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    builder.store(values[2], _address(context, builder, signature, values), align=8)
    return context.get_dummy_value()


type_callable(lane)(lambda context: lambda lanes, place: types.float64)


@lower_builtin(lane, _LanesType, types.Integer)
def _lower_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.fpext(builder.extract_element(*values), ir.DoubleType())


def _interleaved(builder: Any, a: Any, b: Any, bit: int) -> Any:
    """Sums of lanes that differ in one bit of their place: `a`'s where that is 0, else `b`'s."""
    orders = ([i & ~bit | j | WIDTH * bool(i & bit) for i in range(WIDTH)] for j in (0, bit))
    return builder.fadd(*(builder.shuffle_vector(a, b, ir.Constant(_INDICES, o)) for o in orders))


type_callable(means)(lambda context: lambda a, b, weights: types.UniTuple(types.float64, 2))


@lower_builtin(means, _LanesType, _LanesType, _LanesType)
def _lower_means(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """The three sums share one vector."""
    first, second, weights = values
    products = _interleaved(builder, builder.fmul(first, weights), builder.fmul(second, weights), 1)
    sums = _interleaved(builder, products, _halved(builder, ir.IRBuilder.fadd, weights, (1,)), 2)
    sums = _halved(builder, ir.IRBuilder.fadd, sums, (4, 8))
    pair = ir.VectorType(_INDEX, 2)
    both = builder.fdiv(*(builder.shuffle_vector(sums, sums, pair([i, i + 1])) for i in (0, 2)))
    found = [builder.extract_element(both, _INDEX(i)) for i in (0, 1)]
    return cgutils.pack_array(builder, [builder.fpext(each, ir.DoubleType()) for each in found])


type_callable(totals)(lambda context: lambda array, at: _LANES)
type_callable(spread)(lambda context: lambda array, at, lanes: types.none)


@lower_builtin(totals, types.Any, types.Integer)
def _lower_totals(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    first = _address(context, builder, signature, values)
    places = (builder.gep(first, [_INDEX(i)], source_etype=_VECTOR) for i in range(WIDTH))
    sums = [builder.load(place, align=8, typ=_VECTOR) for place in places]
    for bit in (1, 2, 4, 8):
        sums = [_interleaved(builder, sums[i], sums[i + 1], bit) for i in range(0, len(sums), 2)]
    return sums[0]


@lower_builtin(spread, types.Any, types.Integer, _LanesType)
def _lower_spread(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    wide, first = (
        ir.VectorType(ir.DoubleType(), WIDTH),
        address(context, builder, signature, values),
    )
    builder.store(
        builder.fpext(values[2], wide), builder.bitcast(first, wide.as_pointer()), align=8
    )
    return context.get_dummy_value()


def _first_least(builder: Any, vector: Any) -> Any:
    lowest = _halved(builder, _choose("<"), vector, (8, 4, 2, 1))
    marks = builder.bitcast(builder.fcmp_unordered("==", vector, lowest), ir.IntType(WIDTH))
    return builder.zext(builder.cttz(marks, cgutils.true_bit), ir.IntType(64))


_lanewise(operator.add, _add)
_lanewise(operator.sub, lambda builder, a, b: _add(builder, a, b, negate=True))
_lanewise(operator.mul, ir.IRBuilder.fmul)
_lanewise(operator.truediv, ir.IRBuilder.fdiv)
_lanewise(lesser, _choose("<"))
_lanewise(greater, _choose(">"))
_unary(total, types.float64, _fold(ir.IRBuilder.fadd))
_unary(halves, _LANES, lambda builder, v: _halved(builder, ir.IRBuilder.fadd, v, (4, 2, 1)))
_unary(least, types.float64, _fold(_choose("<")))
_unary(place_of_least, types.int64, _first_least)
_unary(size, _LANES, _llvm("fabs"))
_unary(octave, _LANES, lambda builder, vector: builder.sitofp(_octaves(builder, vector), _VECTOR))
_unary(mantissa, _LANES, _mantissas)
_unary(rounded, _LANES, _llvm("rint"))
_unary(two_to, _LANES, _powers)
