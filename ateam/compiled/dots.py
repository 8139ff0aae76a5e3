"""Exact inner products of short integers, on the vectors of `vectors.py`."""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

_LANE = ir.IntType(32)
_intrinsic: Callable[[Any], Callable[..., Any]] = extending.intrinsic


@_intrinsic
def add_pair_products(context: Any, total: Any, left: Any, right: Any) -> Any:
    """Add to each int32 lane the products of two neighbouring int16 lanes of `left` and `right`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, places = ir.VectorType(_LANE, left.width), ir.VectorType(_LANE, total.width)
        products = builder.mul(builder.sext(args[1], wide), builder.sext(args[2], wide))
        even, odd = (
            builder.shuffle_vector(products, products, places(list(range(first, left.width, 2))))
            for first in (0, 1)
        )
        return builder.add(args[0], builder.add(even, odd))

    return total(total, left, right), emit


@_intrinsic
def lane_sum(context: Any, vector: Any) -> Any:
    """The sum of a vector of int32."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(_LANE, [args[0].type]), f"v{vector.width}i32"
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.{name}")
        return builder.call(add, args)

    return types.int32(vector), emit
