"""Arithmetic on a block of float32 lanes, one for each row. Every machine rounds it alike."""

import numpy as np

from ateam.compiled.jit import step
from ateam.compiled.vectors import Vector, as_bits, load, rough_log2, spread, where
from ateam.dataset import Singles

LANES = 64
_LN_2 = 0.6931471805599453


@step
def block(array: Singles, number: int) -> Vector:
    """The lanes of one block of a C-contiguous array, counted over all its axes but the last."""
    return load(array, LANES * number, LANES)


@step
def filled(value: float) -> Vector:
    return spread(np.float32(value), LANES)


@step
def larger(left: Vector, right: Vector) -> Vector:
    return where(left > right, left, right)


@step
def magnitude(values: Vector) -> Vector:
    return larger(values, values * -1)


@step
def clipped(values: Vector, low: float, high: float) -> Vector:
    """For vectors of any type and width. NaN, as from a sum that overflows, becomes `low`."""
    values = where(values > low, values, low)
    return where(values < high, values, high)


@step
def any_above_zero(values: Vector) -> bool:
    return as_bits(values > 0) != 0


@step
def exp(values: Vector) -> Vector:
    """For values up to 0, as the 32nd power of a Taylor series. Below -24 it falls no further."""
    x = where(values > -24, values, -24) * (1 / 32)
    power = (((x * (1 / 24) + 1 / 6) * x + 0.5) * x + 1) * x + 1
    for _ in range(5):
        power = power * power
    return power


@step
def log(values: Vector) -> Vector:
    return rough_log2(values) * _LN_2
