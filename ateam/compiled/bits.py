"""Operations on 64-bit words that numba lacks. LLVM picks each processor's instructions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from ateam.compiled.jit import step

_WORD = ir.IntType(64)
intrinsic: Callable[[Any], Callable[..., int]] = extending.intrinsic

# Casts for compiled code. An unsigned index spares numba's test for a negative one.
signed: Any = np.int64
unsigned: Any = np.uint64
narrow: Any = np.uint32


@intrinsic
def lowest_bit(context: Any, word: Any) -> Any:
    """The position of the lowest set bit of a word that is not 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.cttz(args[0], ir.IntType(1)(1))

    return types.int64(types.int64), emit


@intrinsic
def count_bits(context: Any, word: Any) -> Any:
    """The count of set bits."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.int64(types.int64), emit


def _load_lanes(context: Any, builder: Any, kind: Any, array: Any, start: Any) -> Any:
    """64 cells of a contiguous array, counted from its first whatever its shape."""
    lanes = ir.VectorType(context.get_value_type(kind.dtype), 64)
    data = context.make_array(kind)(context, builder, array).data
    return builder.load(builder.bitcast(builder.gep(data, [start]), lanes.as_pointer()), align=1)


def _comparison(cell: Any, compare: Callable[[Any, Any, Any], Any]) -> Any:
    """A function (cells, start, bound) whose bit i compares `cells[start + i]` with the bound."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        cells = _load_lanes(context, builder, signature.args[0], args[0], args[1])
        zeros = ir.Constant(ir.VectorType(ir.IntType(32), 64), None)
        bound = builder.insert_element(ir.Constant(cells.type, None), args[2], ir.IntType(32)(0))
        bounds = builder.shuffle_vector(bound, bound, zeros)
        return builder.bitcast(compare(builder, cells, bounds), _WORD)

    return intrinsic(
        lambda context, cells, start, bound: (types.int64(cells, types.int64, cell), emit)
    )


ranks_below = _comparison(types.uint16, lambda b, cells, bound: b.icmp_unsigned("<", cells, bound))
numbers_equal = _comparison(types.int32, lambda b, cells, bound: b.icmp_signed("==", cells, bound))
values_above = _comparison(types.float64, lambda b, cells, bound: b.fcmp_ordered(">", cells, bound))
values_within, singles_up_to = (
    _comparison(cell, lambda b, cells, bound: b.fcmp_ordered("<=", cells, bound))
    for cell in (types.float64, types.float32)
)


@intrinsic
def singles_within(context: Any, cells: Any, bounds: Any, start: Any) -> Any:
    """A word whose bit i says that `cells[start + i] <= bounds[start + i]`, in float32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        pair = [_load_lanes(context, builder, signature.args[i], args[i], args[2]) for i in (0, 1)]
        return builder.bitcast(builder.fcmp_ordered("<=", *pair), _WORD)

    return types.int64(cells, bounds, types.int64), emit


@step
def scramble(word: int) -> int:
    """A well-mixed word that depends on every bit of the given one."""
    for _ in range(3):
        word = (word ^ ((word >> 32) & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D + 1
    return word
