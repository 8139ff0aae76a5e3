"""Directions for oblique splits: weighted least squares that takes in one axis after another."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import narrow
from ateam.compiled.jit import routine, step
from ateam.compiled.vectors import load, spread, store, total
from ateam.dataset import Floats, Ints, Records, Singles
from ateam.stack.fitting.errors import LANES, add_errors, clear_errors
from ateam.stack.fitting.tree import MOST_TERMS

_RUN = 16  # rows that are handled as one vector
_FARTHEST = 8.0  # A wilder value is taken as this, so that it cannot rule the fit.


class Fit(NamedTuple):
    """Scratch space for `fit_directions`."""

    lines: Singles  # (axes + 2, rows padded): each axis, the target, and the weights' roots
    factor: Floats  # (MOST_TERMS, axes): the rows of a Cholesky factor so far
    norms: Floats  # (axes,): of what the chosen axes leave of each
    products: Floats  # (axes,): of that with the target
    steps: Floats  # (MOST_TERMS,)
    chosen: Ints  # (MOST_TERMS,)

    @classmethod
    def sized(cls, n_axes: int, n_rows: int) -> "Fit":
        return cls(
            lines=np.empty((n_axes + 2, n_rows + _RUN), np.float32),
            factor=np.empty((MOST_TERMS, n_axes)),
            norms=np.empty(n_axes),
            products=np.empty(n_axes),
            steps=np.empty(MOST_TERMS),
            chosen=np.empty(MOST_TERMS, np.int32),
        )


class Aim(NamedTuple):
    """The rows that a direction is fitted to. Kernels fill the front of these arrays."""

    rows: Ints
    targets: Singles
    weights: Singles

    @classmethod
    def sized(cls, n_rows: int) -> "Aim":
        return cls(np.empty(n_rows, np.int32), *np.empty((2, n_rows), np.float32))


@step
def aim_at_errors(errors: Singles, rows: Ints, chance: float, sums: Singles, aim: Aim) -> int:
    """Aim to part the rows that lack one class from those that have too much of it.

    The class is drawn by `chance`, from 0 to 1: the likelier, the more errors of both kinds it has.
    Returns the count of rows. `sums` has room for the errors of one group.
    """
    rows = rows[:: 1 + len(rows) // len(aim.rows)]
    clear_errors(sums, 1)
    for row in rows:
        add_errors(errors, row, sums, 0)
    left, band, lane = 0.0, 0, 0
    for at in range(sums.shape[1] * LANES):
        left += chance * sums[0, at // LANES, 0, at % LANES] * sums[0, at // LANES, 1, at % LANES]
    for at in range(sums.shape[1] * LANES):
        odds = sums[0, at // LANES, 0, at % LANES] * sums[0, at // LANES, 1, at % LANES]
        if odds > 0 and left >= 0:
            left, band, lane = left - odds, at // LANES, at % LANES
    for i in range(len(rows)):
        excess = errors[rows[i], band, 0, lane] / (sums[0, band, 0, lane] + 1e-12) + 1e-12
        lack = errors[rows[i], band, 1, lane] / (sums[0, band, 1, lane] + 1e-12) + 1e-12
        aim.rows[i], aim.weights[i] = rows[i], lack + excess
        aim.targets[i] = (lack - excess) / (lack + excess)
    return len(rows)


@step
def aim_at_wishes(
    rows: Ints, margins: Singles, wishes: Singles, narrowness: float, chance: float, aim: Aim
) -> int:
    """Aim for one Newton step of a fit in which a split is a smooth ramp.

    Rows count by their wishes and their nearness to the cut, and are drawn at even steps of that
    count, starting at `chance` of a step. Returns how many are drawn. `margins` is overwritten.
    """
    stakes = spread_out = total_weight = 0.0
    for i in range(len(rows)):
        stakes += abs(wishes[i])
        spread_out += abs(wishes[i] * margins[i])
    scale = np.float32(min(narrowness * stakes / (spread_out + 1e-30), 1e6))
    for i in range(len(rows)):
        margins[i] = min(max(margins[i] * scale, np.float32(-1e6)), np.float32(1e6))
        total_weight += abs(wishes[i]) * _flatness(margins[i]) ** 3
    stride, count = total_weight / len(aim.rows), 0
    reached = chance * stride
    for i in range(len(rows) if stride > 1e-30 else 0):
        weight = abs(wishes[i]) * _flatness(margins[i]) ** 3
        reached += weight
        if reached >= stride and count < len(aim.rows):
            aim.rows[count], aim.weights[count] = rows[i], max(weight / stride, 1.0)
            aim.targets[count] = margins[i] * (1 - _flatness(margins[i])) + np.sign(wishes[i])
            reached, count = reached - stride * np.floor(reached / stride), count + 1
    return count


@step
def _flatness(place: np.float32) -> np.float32:
    return np.float32(1) / np.sqrt(np.float32(1) + place * place)


@routine
def fit_directions(
    axes: Singles, used: Ints, aim: Aim, n_rows: int, fit: Fit, splits: Records
) -> int:
    """Fill `splits` with sums of 1, 2, ... axes that predict the targets, and count them."""
    rows, lines, weight = aim.rows[:n_rows], fit.lines, 0.0
    width = -(-n_rows // _RUN) * _RUN
    for i in range(n_rows):
        weight += aim.weights[i]
    for i in range(width):
        lines[-2, i] = aim.targets[i] if i < n_rows else 0
        lines[-1, i] = np.sqrt(aim.weights[i] / weight) if i < n_rows else 0
    _centre_lines(axes, used, rows, lines, width)
    for axis in range(len(used)):
        ridge = 0.002 + 0.3 / len(rows)
        fit.norms[axis] = _dot(fit.lines, axis, axis, width) * (1 + 2 / len(rows)) + ridge
        fit.products[axis] = _dot(fit.lines, axis, len(used), width)
    for term in range(len(splits)):
        best, most = -1, 1e-9
        for axis in range(len(used)):
            if fit.norms[axis] > 0 and fit.products[axis] ** 2 > most * fit.norms[axis]:
                best, most = axis, fit.products[axis] ** 2 / fit.norms[axis]
        if best < 0:
            return term
        _take_in(fit, term, best, width)
        split = splits[term]
        split.terms, split.cost = term + 1, 2 * (term + 1)
        for place in range(term, -1, -1):
            weight = fit.steps[place]
            for later in range(place + 1, term + 1):
                weight -= fit.factor[place, fit.chosen[later]] * split.weights[later]
            split.axes[place] = used[fit.chosen[place]]
            split.weights[place] = weight / fit.factor[place, fit.chosen[place]]
        if split.weights[0] == 0:
            return term
    return len(splits)


@step
def _centre_lines(axes: Singles, used: Ints, rows: Ints, lines: Singles, width: int) -> None:
    """Fill in the axes, weigh them and the target, and take out their weighted means."""
    roots, limit = lines[-1], np.float32(_FARTHEST)
    for index in range(len(used) + 1):
        line = lines[index]
        if index < len(used):
            axis = axes[used[index]]
            for i in range(len(rows)):
                line[i] = axis[narrow(rows[i])]
        for i in range(len(rows), width):
            line[i] = 0
        for i in range(width):
            line[i] = min(max(line[i], -limit), limit) * roots[i]
        mean = _dot(lines, index, len(lines) - 1, width)
        for at in range(0, width, _RUN):
            store(line, at, load(line, at, _RUN) - load(roots, at, _RUN) * mean)


@step
def _take_in(fit: Fit, term: int, new: int, width: int) -> None:
    """One more row of the Cholesky factor, which frees every axis of the new one."""
    length = np.sqrt(fit.norms[new])
    fit.chosen[term], fit.steps[term] = new, fit.products[new] / length
    for axis in range(len(fit.norms)):
        shared = _dot(fit.lines, axis, new, width)
        for earlier in range(term):
            shared -= fit.factor[earlier, axis] * fit.factor[earlier, new]
        fit.factor[term, axis] = shared = shared / length
        fit.norms[axis] -= shared * shared
        fit.products[axis] -= shared * fit.steps[term]
    fit.factor[term, new], fit.norms[new] = length, 0


@step
def _dot(lines: Singles, one: int, other: int, width: int) -> float:
    stride, sums = lines.shape[1], spread(np.float32(0), _RUN)
    for at in range(0, width, _RUN):
        sums = sums + load(lines, one * stride + at, _RUN) * load(lines, other * stride + at, _RUN)
    return np.float64(total(sums))
