"""Kernel ridge regression on a changing subset of some rows, which prices every change at once.

Switching a row on or off is one step of the sweep operator on the rows' kernel matrix. It moves
the predictions along one direction, so with the directions' inner products over the scoring rows,
no step needs those rows again. Steps are stored as pairs of vectors, and only the column that the
next step needs is worked out.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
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
    pulls: Singles  # (outputs, rows): each direction's inner product with the errors
    surprises: Singles  # (outputs, rows): the errors on the rows, or the weights of those on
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
    pulls = _inner_products(targets, to_scoring)
    steps, pivots = np.empty((most_steps, 2, rows), np.float32), np.empty(most_steps, np.float32)
    diagonals = matrix.diagonal().copy(), gram.diagonal().copy()
    return Regression(matrix, gram, *diagonals, pulls, outputs.copy(), steps, pivots)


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
    for output in range(len(state.pulls)):
        pulls, surprises = state.pulls[output], state.surprises[output]
        surprise = surprises[row]
        weight = surprise / pivot
        pull = pulls[row] - weight * z[row]
        for at in range(len(u)):
            pulls[at] -= weight * z[at] + pull * u[at]
            surprises[at] -= surprise * u[at]
    half = np.float32(0.5) * z[row]
    for at in range(len(u)):
        z[at] -= half * u[at]
        state.lengths[at] -= np.float32(2) * u[at] * z[at]
        state.pivots[at] -= pivot * u[at] * u[at]
    state.pivots[row], state.step_pivots[done] = -1 / pivot, pivot


@kernel
def add_gains(state: Regression, factor: float, gains: Floats) -> None:
    """Add, for each row, `factor` times the squared error that switching it would save."""
    for output in range(len(state.pulls)):
        pulls, surprises = state.pulls[output], state.surprises[output]
        for at in range(len(gains)):
            weight = surprises[at] / state.pivots[at]
            gains[at] += factor * (weight * (np.float32(2) * pulls[at] - weight * state.lengths[at]))


def _inner_products(left: Shorts, right: Shorts) -> Singles:
    products = np.zeros((len(left), len(right)), np.float32)
    _multiply(left, right, left is right, products)
    return products


@kernel
def _multiply(left: Shorts, right: Shorts, symmetric: bool, products: Singles) -> None:
    """Whole numbers make the sums exact, so the compiler may add them in any order."""
    unit, last_left, last_right = np.float32(1 / ALIKE**2), len(left) - 1, len(right) - 1
    for start in range(0, left.shape[1], _STRETCH):
        span = slice(start, start + _STRETCH)
        for block in range(0, len(right), 64):  # These rows stay in the processor's cache.
            for i in range(block if symmetric else 0, len(left), 4):
                a, b = left[i, span], left[min(i + 1, last_left), span]
                c, d = left[min(i + 2, last_left), span], left[min(i + 3, last_left), span]
                for j in range(block, min(block + 64, len(right)), 2):
                    sums = _dots(a, b, c, d, right[j, span], right[min(j + 1, last_right), span])
                    for place in range(8):
                        if i + place // 2 <= last_left and j + place % 2 <= last_right:
                            products[i + place // 2, j + place % 2] += unit * np.float32(sums[place])
    for i in range(len(left) if symmetric else 0):
        for j in range(i):
            products[j, i] = products[i, j]


@step
def _dots(a: Shorts, b: Shorts, c: Shorts, d: Shorts, x: Shorts, y: Shorts) -> tuple[int, ...]:
    ax = ay = bx = by = cx = cy = dx = dy = 0
    for at in range(len(a)):
        ax, ay, bx, by = ax + a[at] * x[at], ay + a[at] * y[at], bx + b[at] * x[at], by + b[at] * y[at]
        cx, cy, dx, dy = cx + c[at] * x[at], cy + c[at] * y[at], dx + d[at] * x[at], dy + d[at] * y[at]
    i = np.int32
    return i(ax), i(ay), i(bx), i(by), i(cx), i(cy), i(dx), i(dy)
