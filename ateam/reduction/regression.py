"""Kernel ridge regression on a changing subset of some rows, which prices every change at once.

Switching a row on or off is one step of the sweep operator on the rows' kernel matrix. It moves
the predictions along one direction, so with the directions' inner products over the scoring rows,
no step needs those rows again. Steps are stored as pairs of vectors, and only the column that the
next step needs is worked out.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.compiled.vectors import Vector, add_pair_products, lane_sum, load, spread
from ateam.dataset import Floats, Singles
from ateam.reduction.geometry import ALIKE, Shorts

_RIDGE = 0.3
_STRETCH = 2048  # So many products of two similarities fit in 32 bits.


class Regression(NamedTuple):
    """The first two never change. The others are as the steps so far have left them."""

    kernel: Singles  # (rows, rows)
    gram: Singles  # (rows, rows): the inner products of the directions
    pivots: Singles  # (rows,): the swept kernel's diagonal, negative for a row that is on
    lengths: Singles  # (rows,): the squared length of each direction
    correlations: Singles  # (outputs, rows): each direction's inner product with the errors
    residuals: Singles  # (outputs, rows): the errors on the rows, or the weights of those on
    steps: Singles  # (most steps, 2, rows)
    step_pivots: Singles  # (most steps,)


def make_regression(
    among: Shorts, to_scoring: Shorts, outputs: Singles, targets: Shorts, most_steps: int
) -> Regression:
    """With no row on. `outputs` is (outputs, rows), and `targets` is (outputs, scoring rows).

    Similarities and targets are in units of 1 / ALIKE.
    """
    rows, unit = len(among), np.float32(1 / ALIKE)
    matrix = among[:, :rows] * unit
    matrix.flat[:: rows + 1] += np.float32(_RIDGE)
    gram = _inner_products(to_scoring, to_scoring)
    correlations = _inner_products(targets, to_scoring)
    steps, pivots = np.empty((most_steps, 2, rows), np.float32), np.empty(most_steps, np.float32)
    diagonals = matrix.diagonal().copy(), gram.diagonal().copy()
    return Regression(matrix, gram, *diagonals, correlations, outputs.copy(), steps, pivots)


@kernel
def switch(state: Regression, row: int, done: int) -> None:
    """Switch a row on or off, after `done` earlier steps."""
    u, z, pivot = state.steps[done, 0], state.steps[done, 1], state.pivots[row]
    for at in range(len(u)):
        u[at], z[at] = state.kernel[row, at], state.gram[row, at]
    for earlier in range(done):
        old_u, old_z = state.steps[earlier, 0], state.steps[earlier, 1]
        a, b = old_u[row], old_z[row]
        c = a * state.step_pivots[earlier]
        for at in range(len(u)):
            u[at] -= c * old_u[at]
            z[at] -= b * old_u[at] + a * old_z[at]
    for at in range(len(u)):
        u[at] /= pivot
    u[row] = 1 - 1 / abs(pivot)
    for output in range(len(state.correlations)):
        correlations, residuals = state.correlations[output], state.residuals[output]
        residual = residuals[row]
        weight = residual / pivot
        correlation = correlations[row] - weight * z[row]
        for at in range(len(u)):
            correlations[at] -= weight * z[at] + correlation * u[at]
            residuals[at] -= residual * u[at]
    half = np.float32(0.5) * z[row]
    for at in range(len(u)):
        z[at] -= half * u[at]
        state.lengths[at] -= np.float32(2) * u[at] * z[at]
        state.pivots[at] -= pivot * u[at] * u[at]
    state.pivots[row], state.step_pivots[done] = -1 / pivot, pivot


@kernel
def add_gains(state: Regression, factor: float, gains: Floats) -> None:
    """Add, for each row, `factor` times the squared error that switching it would save."""
    for output in range(len(state.correlations)):
        correlations, residuals = state.correlations[output], state.residuals[output]
        for at in range(len(gains)):
            weight = residuals[at] / state.pivots[at]
            gains[at] += factor * (
                weight * (np.float32(2) * correlations[at] - weight * state.lengths[at])
            )


def _inner_products(left: Shorts, right: Shorts) -> Singles:
    products = np.zeros((len(left), len(right)), np.float32)
    _multiply(left, right, left is right, products)
    return products


@kernel
def _multiply(left: Shorts, right: Shorts, symmetric: bool, products: Singles) -> None:
    """Add each row of `left` times each of `right`. Their length is a multiple of 16."""
    unit, length = np.float32(1 / ALIKE**2), left.shape[1]
    for start in range(0, length, _STRETCH):
        end = min(length, start + _STRETCH)
        for block in range(0, len(right), 64):  # These rows stay in the processor's cache.
            for i in range(block if symmetric else 0, len(left), 4):
                for j in range(block, min(block + 64, len(right)), 2):
                    sums = _dots(left, i, right, j, start, end)
                    for down in range(min(4, len(left) - i)):
                        for across in range(min(2, len(right) - j)):
                            products[i + down, j + across] += unit * np.float32(
                                sums[2 * down + across]
                            )
    for i in range(len(left) if symmetric else 0):
        for j in range(i):
            products[j, i] = products[i, j]


@step
def _dots(left: Shorts, i: int, right: Shorts, j: int, start: int, end: int) -> tuple[int, ...]:
    """Four rows from `i` on times two from `j` on. Past the end, the last row stands in."""
    length, last = left.shape[1], len(left) - 1
    a, b = i * length, min(i + 1, last) * length
    c, d = min(i + 2, last) * length, min(i + 3, last) * length
    first, second = j * length, min(j + 1, len(right) - 1) * length
    ax = ay = bx = by = cx = cy = dx = dy = spread(np.int32(0), 8)
    for at in range(start, end, 16):
        x, y = load(right, first + at, 16), load(right, second + at, 16)
        ax, ay = _add_both(ax, ay, load(left, a + at, 16), x, y)
        bx, by = _add_both(bx, by, load(left, b + at, 16), x, y)
        cx, cy = _add_both(cx, cy, load(left, c + at, 16), x, y)
        dx, dy = _add_both(dx, dy, load(left, d + at, 16), x, y)
    upper = lane_sum(ax), lane_sum(ay), lane_sum(bx), lane_sum(by)
    return (*upper, lane_sum(cx), lane_sum(cy), lane_sum(dx), lane_sum(dy))


@step
def _add_both(
    by_x: Vector, by_y: Vector, cells: Vector, x: Vector, y: Vector
) -> tuple[Vector, Vector]:
    return add_pair_products(by_x, cells, x), add_pair_products(by_y, cells, y)
