"""Short vectors as values of compiled code, which stay in the processor's registers.

Arithmetic and comparisons work lane by lane, and round exactly as scalar code would. A scalar on
the right of an operator stands in every lane, in the vector's type. Widths are constants, and
places are offsets into a C-contiguous array's flat data.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import extending, types
from numba.core import cgutils

Vector = Any  # in the annotations of compiled code

_LOG2_POLYNOMIAL = (0.0452627, -0.1935043, 0.4152364, -0.7088625, 1.4418797)  # of log2(1 + x) / x
_INT32 = ir.IntType(32)
_extending: Any = extending  # numba's extension interface has no annotations.
_intrinsic: Callable[[Any], Callable[..., Any]] = _extending.intrinsic(prefer_literal=True)


class _VectorType(types.Type):
    def __init__(self, dtype: Any, width: int) -> None:
        self.dtype, self.width = dtype, width
        super().__init__(f"Vector({dtype}, {width})")


@_extending.register_model(_VectorType)
class _VectorModel(extending.models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _VectorType) -> None:
        lanes = ir.VectorType(manager.lookup(kind.dtype).get_value_type(), kind.width)
        super().__init__(manager, kind, lanes)


def _as_vector(context: Any, builder: Any, value: Any, given: Any, kind: _VectorType) -> Any:
    if isinstance(given, _VectorType):
        return value
    scalar = context.cast(builder, value, given, kind.dtype)
    first = builder.insert_element(context.get_value_type(kind)(None), scalar, _INT32(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INT32, kind.width)(None))


def _address(context: Any, builder: Any, signature: Any, args: Any, kind: _VectorType) -> Any:
    """Where the first two arguments, an array and a place, point."""
    data = context.make_array(signature.args[0])(context, builder, args[0]).data
    return builder.bitcast(builder.gep(data, [args[1]]), context.get_value_type(kind).as_pointer())


@_intrinsic
def load(context: Any, array: Any, at: Any, width: Any) -> Any:
    """The `width` cells from a place on."""
    kind = _VectorType(array.dtype, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.load(_address(context, builder, signature, args, kind), align=1)

    return kind(array, types.int64, width), emit


@_intrinsic
def store(context: Any, array: Any, at: Any, vector: Any) -> Any:
    """Write a vector to the cells from a place on."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> None:
        builder.store(args[2], _address(context, builder, signature, args, vector), align=1)

    return types.none(array, types.int64, vector), emit


@_intrinsic
def spread(context: Any, value: Any, width: Any) -> Any:
    """One value in every lane."""
    kind = _VectorType(value, width.literal_value)

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return _as_vector(context, builder, args[0], value, kind)

    return kind(value, width), emit


@_intrinsic
def where(context: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """The lanes of the vector `chosen` where the condition holds, and `other` elsewhere."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        rest = _as_vector(context, builder, args[2], other, chosen)
        return builder.select(args[0], args[1], rest)

    return chosen(condition, chosen, other), emit


@_intrinsic
def as_bits(context: Any, condition: Any) -> Any:
    """A word whose bit i is lane i of a comparison."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        bits = builder.bitcast(args[0], ir.IntType(condition.width))
        return builder.zext(bits, ir.IntType(64))

    return types.int64(condition), emit


@_intrinsic
def from_bits(context: Any, word: Any) -> Any:
    """The inverse of `as_bits`: a condition of 64 lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.bitcast(args[0], ir.VectorType(ir.IntType(1), 64))

    return _VectorType(types.boolean, 64)(types.int64), emit


def _folding(combine: Callable[[Any, Any, Any], Any]) -> Callable[..., Any]:
    """A function that folds a vector of floats in halves, whose width is a power of 2."""

    def fold(context: Any, vector: Any) -> Any:
        def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
            lanes, half = args[0], vector.width
            while half := half // 2:
                low, high = (
                    builder.shuffle_vector(lanes, lanes, ir.VectorType(_INT32, half)(list(part)))
                    for part in (range(half), range(half, 2 * half))
                )
                lanes = combine(builder, low, high)
            return builder.extract_element(lanes, _INT32(0))

        return vector.dtype(vector), emit

    return _intrinsic(fold)


# The smallest of lanes with no NaN, and the sum of the lanes.
least = _folding(lambda builder, x, y: builder.select(builder.fcmp_ordered("<", x, y), x, y))
total = _folding(ir.IRBuilder.fadd)


@_intrinsic
def root(context: Any, vector: Any) -> Any:
    """The square roots of float32 lanes."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind, name = ir.FunctionType(args[0].type, [args[0].type]), f"llvm.sqrt.v{vector.width}f32"
        return builder.call(cgutils.get_or_insert_function(builder.module, kind, name), args)

    return vector(vector), emit


@_intrinsic
def add_high_squares(context: Any, sums: Any, values: Any) -> Any:
    """`sums + (values ** 2 >> 16)` on lanes of int16, stopping at the largest int16."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        kind = args[0].type
        wide = builder.sext(args[1], ir.VectorType(_INT32, kind.count))
        high = builder.lshr(builder.mul(wide, wide), wide.type([16] * kind.count))
        add = cgutils.get_or_insert_function(
            builder.module, ir.FunctionType(kind, [kind, kind]), f"llvm.sadd.sat.v{kind.count}i16"
        )
        return builder.call(add, [args[0], builder.trunc(high, kind)])

    return sums(sums, values), emit


@_intrinsic
def add_pair_products(context: Any, total: Any, left: Any, right: Any) -> Any:
    """Add to each int32 lane the products of two neighbouring int16 lanes of `left` and `right`."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        wide, places = ir.VectorType(_INT32, left.width), ir.VectorType(_INT32, total.width)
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
        kind, name = ir.FunctionType(_INT32, [args[0].type]), f"v{vector.width}i32"
        add = cgutils.get_or_insert_function(builder.module, kind, f"llvm.vector.reduce.add.{name}")
        return builder.call(add, args)

    return types.int32(vector), emit


@_intrinsic
def rough_log2(context: Any, vector: Any) -> Any:
    """Logarithms of positive float32 lanes to within 2e-5, alike on every machine. Finite at 0."""

    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        floats, words = args[0].type, ir.VectorType(_INT32, vector.width)
        bits = builder.bitcast(args[0], words)
        exponents = builder.sub(builder.ashr(bits, words(23)), words(127))
        mantissas = builder.or_(builder.and_(bits, words(0x7FFFFF)), words(127 << 23))
        x = builder.fsub(builder.bitcast(mantissas, floats), floats(1.0))
        total = floats(0.0)
        for coefficient in _LOG2_POLYNOMIAL:
            total = builder.fmul(builder.fadd(total, floats(coefficient)), x)
        return builder.fadd(total, builder.sitofp(exponents, floats))

    return vector(vector), emit


def _define(operation: Any, name: str) -> None:
    """Give vectors an operator: `name` is a comparison's sign, or LLVM's name on integers."""
    compares = not name.isalpha()

    def result(left: Any, right: Any) -> Any:
        if not isinstance(left, _VectorType):
            return None
        return _VectorType(types.boolean, left.width) if compares else left

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        left, right = signature.args
        pair = args[0], _as_vector(context, builder, args[1], right, left)
        floats = isinstance(left.dtype, types.Float)
        if not compares:
            return getattr(builder, "f" * floats + name)(*pair)
        if floats:
            return builder.fcmp_ordered(name, *pair)
        return (builder.icmp_signed if left.dtype.signed else builder.icmp_unsigned)(name, *pair)

    _extending.type_callable(operation)(lambda context: result)
    _extending.lower_builtin(operation, _VectorType, types.Any)(lower)


_define(operator.add, "add")
_define(operator.iadd, "add")
_define(operator.sub, "sub")
_define(operator.mul, "mul")
_define(operator.truediv, "div")  # of floats only
_define(operator.gt, ">")
_define(operator.lt, "<")
_define(operator.le, "<=")
_define(operator.eq, "==")
