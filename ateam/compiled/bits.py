"""Operations on 64-bit words that numba lacks. LLVM picks each processor's instructions."""

from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import extending, types

from ateam.compiled.jit import step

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


@step
def scramble(word: int) -> int:
    """A well-mixed word that depends on every bit of the given one."""
    for _ in range(3):
        word = (word ^ ((word >> 32) & 0xFFFFFFFF)) * 0x2545F4914F6CDD1D + 1
    return word
