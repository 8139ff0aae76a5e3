"""Arithmetic on a block of rows side by side, as single vector operations.

numba's loops over so few values spend more on their set-up than on the work. These have none, and
round exactly as scalar code would. Places are offsets into a C-contiguous array's flat data.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

BLOCK = 64  # rows that compiled code handles side by side, one for each bit of a word
RUN = 4  # values that `add_run` adds
_LINE = 64  # bytes; a vector that straddles two cache lines takes twice as long to load

intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic
_WORD = types.int64
_BITS = ir.VectorType(ir.IntType(1), BLOCK)


def aligned(*shape: int) -> np.ndarray:
    """Zeros that start on a cache line."""
    size = math.prod(shape)
    spare = np.zeros(size + _LINE // 8)
    start = -spare.ctypes.data % _LINE // 8
    return spare[start : start + size].reshape(shape)


class _Vectors:
    """Emits vector instructions for one call of an intrinsic."""

    def __init__(self, context: Any, builder: Any, signature: Any, args: Any) -> None:
        self.context, self.builder, self.kinds, self.args = context, builder, signature.args, args

    def cell(self, argument: int, place: Any) -> Any:
        """The address of a place in an array argument."""
        array = self.context.make_array(self.kinds[argument])
        data = array(self.context, self.builder, self.args[argument]).data
        return self.builder.gep(data, [place])

    def address(self, argument: int, width: int, place: Any = None) -> Any:
        """Where a vector stands in an array argument: by default, at the argument after it."""
        start = self.cell(argument, self.args[argument + 1] if place is None else place)
        cell = self.context.get_value_type(self.kinds[argument].dtype)
        return self.builder.bitcast(start, ir.VectorType(cell, width).as_pointer())

    def load(self, argument: int, width: int = BLOCK, place: Any = None) -> Any:
        return self.builder.load(self.address(argument, width, place), align=1)

    def store(self, argument: int, vector: Any) -> None:
        self.builder.store(vector, self.address(argument, vector.type.count), align=1)

    def spread(self, value: Any) -> Any:
        """One value in every lane."""
        value = ir.DoubleType()(value) if isinstance(value, float) else value
        empty = ir.VectorType(value.type, BLOCK)(None)
        first = self.builder.insert_element(empty, value, ir.IntType(32)(0))
        return self.builder.shuffle_vector(first, first, ir.VectorType(ir.IntType(32), BLOCK)(None))


@intrinsic
def weighted_sum(
    context: Any, lanes: Any, at: Any, places: Any, weights: Any, begin: Any, end: Any
) -> Any:
    """Write the sum, over the terms from `begin` to `end`, of a weight times a place's lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = _Vectors(context, builder, signature, args)
        total = cgutils.alloca_once_value(builder, vectors.spread(0.0))
        with cgutils.for_range(builder, args[5], start=args[4]) as term:
            place, weight = (builder.load(vectors.cell(i, term.index)) for i in (2, 3))
            part = builder.fmul(vectors.spread(weight), vectors.load(0, place=place))
            builder.store(builder.fadd(builder.load(total), part), total)
        vectors.store(0, builder.load(total))

    return types.none(lanes, _WORD, places, weights, _WORD, _WORD), emit


@intrinsic
def increment_where(context: Any, target: Any, at: Any, mask: Any) -> Any:
    """Add 1 to the whole numbers in the lanes whose bits are set in the mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = _Vectors(context, builder, signature, args)
        old, chosen = vectors.load(0), builder.bitcast(args[2], _BITS)
        vectors.store(0, builder.add(old, builder.zext(chosen, old.type)))

    return types.none(target, _WORD, _WORD), emit


@intrinsic
def put_where(context: Any, target: Any, at: Any, mask: Any, value: Any) -> Any:
    """Write a value to the lanes whose bits are set in the mask."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = _Vectors(context, builder, signature, args)
        chosen = builder.bitcast(args[2], _BITS)
        vectors.store(0, builder.select(chosen, vectors.spread(args[3]), vectors.load(0)))

    return types.none(target, _WORD, _WORD, target.dtype), emit


@intrinsic
def add_run(context: Any, sums: Any, at: Any, values: Any, start: Any) -> Any:
    """Add RUN neighbouring values to as many sums."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        vectors = _Vectors(context, builder, signature, args)
        vectors.store(0, builder.fadd(vectors.load(0, RUN), vectors.load(2, RUN)))

    return types.none(sums, _WORD, values, _WORD), emit
