"""From a fitted model to its integer form. No weight or vote changes its sign.

Numbers are rounded in turn, and those that are still free make up for each error by least squares
(Frantar et al., GPTQ). So the votes also make up for what rounding did to the gates.
"""

from dataclasses import replace
from typing import TypeVar

import numpy as np

from ateam.dataset import Floats, Records
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.flash import MOST_DENSE, SCALED_FILL, fits_its_integers, stored_votes
from ateam.stack.model.gaps import Fills
from ateam.stack.model.integer import (
    AS_IT_IS,
    BIAS_UNIT,
    FLAG,
    FULL,
    GATE,
    MOST_CELL,
    MOST_DEPTH,
    MOST_WEIGHT,
    IntegerEnsemble,
    cells_of,
    inputs_of,
    sums_of,
    unread_cells,
)
from ateam.stack.model.nodes import take_splits
from ateam.stack.model.records import NUMBER, VOTE

Integer = TypeVar("Integer", bound=IntegerEnsemble)

_MOST_ROWS = 8192  # on which errors are made up for
_MOST_BYTE, _MOST_SHIFT = 127, 15
_RIDGE = 1e-3  # pulls a number towards its value before rounding, relative to its own errors
# How far a column's cells may reach beyond its bounds for the sake of a split on it alone, in spans
# of those bounds: hardly, if sums read it too, and else until the cells would get too coarse.
_ROOM_IF_SUMMED, _ROOM_IF_ALONE = 1 / 256, 8


def rounded(ensemble: SparseEnsemble, values: Floats) -> IntegerEnsemble:
    """The integer model whose scores on the training rows are nearest to the given one's.

    It lacks the terms of the fills, and splits below MOST_DEPTH.
    """
    sample = values[:: 1 + len(values) // _MOST_ROWS]
    targets = ensemble.scores(sample)
    ensemble, cells = _with_cells(_depth_first(ensemble), values)
    weights, gates = _rounded_splits(ensemble, cells, sample)
    model = IntegerEnsemble.of(ensemble, cells, weights, gates)
    return with_rounded_votes(model, sample, targets)


def _depth_first(ensemble: SparseEnsemble) -> SparseEnsemble:
    ensemble = replace(ensemble, fills=Fills.constant(ensemble.fills.constants))
    order, shallow = ensemble.depth_first_order, np.zeros(len(ensemble.splits), np.bool_)
    for level in ensemble.levels[:MOST_DEPTH]:
        shallow[level] = True
    splits, votes, nodes = take_splits(ensemble.splits, ensemble.votes, order)
    owners = np.repeat(np.argsort(order), ensemble.splits["named"])
    return replace(
        ensemble,
        splits=splits,
        categories=ensemble.categories[np.argsort(owners, kind="stable")],
        votes=votes,
        shares=ensemble.shares[nodes],
    ).with_splits(shallow[order])


def _with_cells(ensemble: SparseEnsemble, values: Floats) -> tuple[SparseEnsemble, Records]:
    """Each column's cells, and the model with the fills, bounds and thresholds that they allow."""
    terms, splits, cells = ensemble.terms, ensemble.splits.copy(), unread_cells(len(ensemble.arity))
    constants, bounds = ensemble.fills.constants.copy(), ensemble.bounds.copy()
    numbers = terms["category"] == NUMBER
    for column in np.unique(terms["column"][numbers]):
        own = numbers & (terms["column"] == column)
        known = values[~np.isnan(values[:, column]), column]
        known = known if len(known) else constants[[column]]
        whole = bool(np.abs(known).max() <= MOST_CELL and (known % 1 == 0).all())
        lone = np.flatnonzero(np.isin(splits["feature"], terms["feature"][own & ~ensemble.clipped]))
        thresholds, widths = splits["threshold"][lone], splits["width"][lone]
        inner = bounds[column].clip(known.min(), known.max())
        span = inner[1] - inner[0] or float(np.ptp(known))
        room = span * (_ROOM_IF_SUMMED if ensemble.clipped[own].any() else _ROOM_IF_ALONE)
        margins = widths / 2 + span * _ROOM_IF_SUMMED
        low = max((thresholds - margins).min(initial=inner[0]), inner[0] - room, known.min())
        high = min((thresholds + margins).max(initial=inner[1]), inner[1] + room, known.max())
        cells[column], bounds[column], constants[column] = (_whole if whole else _scaled)(
            low, high, float(np.clip(constants[column], low, high))
        )
        # A split beyond the cells, as for a code that means "unknown", now tests their last one.
        for side, beyond in enumerate([thresholds < low, thresholds >= high]):
            if bounds[column, side] != inner[side]:
                splits["threshold"][lone[beyond]] = bounds[column, side] / 2 + inner[side] / 2
                splits["width"][lone[beyond]] = 0
    return replace(ensemble, splits=splits, bounds=bounds, fills=Fills.constant(constants)), cells


def _whole(low: float, high: float, fill: float) -> tuple[tuple[float, ...], list[float], float]:
    """A record of CELL, and the bounds and the fill that it stands for."""
    low, high, fill = np.floor(low), np.ceil(high), np.rint(fill)
    shift = min(_MOST_SHIFT, 16 - int(max(high - fill, fill - low)).bit_length())
    return (*AS_IT_IS, low, high, fill, shift), [low, high], fill


def _scaled(low: float, high: float, fill: float) -> tuple[tuple[float, ...], list[float], float]:
    """Like `_whole`. The bounds become the least and greatest cells, so these need no clipping."""
    scale = MOST_CELL / max(high / 2 - low / 2, 1e-300)
    offset = low / 2 + high / 2 - 0.5 / scale
    cell = SCALED_FILL * np.clip(np.rint((fill - offset) * scale / SCALED_FILL), -128, _MOST_BYTE)
    fill = max(low, offset + (cell + 0.5) / scale)
    return (offset, scale, -MOST_CELL, MOST_CELL, cell, 0), [low, high], fill


def _rounded_splits(
    ensemble: SparseEnsemble, cells: Records, values: Floats
) -> tuple[np.ndarray, Records]:
    """The integer model's `weights` and `gates`."""
    sums, terms, reach = sums_of(ensemble), ensemble.terms, ensemble.reach(values)
    inputs, (columns, kinds) = inputs_of(ensemble, cells, sums.inputs, values), sums.inputs.T
    # In the table's units, an input stands for `zero + unit * input`.
    own = cells[columns]
    units = np.where(kinds == NUMBER, 2.0 ** (1 - own["shift"]) / own["scale"], 1 / FLAG)
    zeros = np.where(kinds == NUMBER, own["offset"] + (own["fill"] + 0.5) / own["scale"], 0)
    weights, gates = np.ones(len(sums.places), np.int32), np.zeros(len(ensemble.splits), GATE)
    for at, (parent, feature, _, named, threshold, width) in enumerate(ensemble.splits.tolist()):
        if named:
            continue
        summed, exact = sums.splits == at, terms["weight"][terms["feature"] == feature]
        places = sums.places[summed]
        if not width and exact.tolist() == [1] and kinds[places[0]] == NUMBER:
            weights[summed], gates[at] = _MOST_BYTE, (_step_bias(own[places[0]], threshold), 0)
            continue
        slopes, constant = exact * units[places], exact @ zeros[places] - threshold
        design = np.vstack([inputs[places], np.full(len(values), BIAS_UNIT)])
        products = design * reach[:, parent] @ design.T
        weights[summed], gates[at] = _rounded_sum(slopes, constant, width, products)
    return weights, gates


def _step_bias(cell: Records, threshold: float) -> int:
    """For a step on one column: the greatest bias that keeps the threshold's own cell out."""
    whole = cell[["offset", "scale"]].item() == AS_IT_IS
    last = np.floor(threshold) if whole else cells_of(cell, np.array(threshold))
    last = np.floor(
        (np.clip(last, cell["low"] - 1.0, cell["high"]) - cell["fill"]) * 2.0 ** (cell["shift"] - 1)
    )
    return int(-_MOST_BYTE * last // BIAS_UNIT)


def _rounded_sum(
    slopes: Floats, constant: float, width: float, products: Floats
) -> tuple[Floats, tuple[int, int]]:
    """Weights, a bias and a shift for the test `slopes @ inputs + constant > 0`."""
    # Making up for errors may double a weight, and all together must stay within MOST_WEIGHT.
    sizes = np.abs(slopes) + 1e-290
    most = min(_MOST_BYTE / sizes.max(), (MOST_WEIGHT - len(slopes)) / 2 / sizes.sum())
    most = min(most, MOST_CELL * BIAS_UNIT / 3 / max(abs(constant), 1e-290))
    shift = int(np.clip(np.log2(most * width / FULL), 0, _MOST_SHIFT)) if width else 0
    factor = FULL * 2**shift / width if shift else most
    middle = (FULL + 1) / 2 * 2**shift if shift else 0
    exact = np.append(factor * slopes, (factor * constant + middle) / BIAS_UNIT)
    limits = np.append(np.minimum(2 * np.abs(exact[:-1]) + 1, _MOST_BYTE).astype(int), MOST_CELL)
    found = _round_in_turn(exact, products, products @ exact, limits, np.append(np.sign(slopes), 0))
    return found[:-1], (int(found[-1]), shift)


def _round_in_turn(
    exact: Floats, products: Floats, targets: Floats, limits: np.ndarray, signs: Floats
) -> Floats:
    """Whole numbers near `exact` that nearly solve `products @ x = aims`. A sign of 0 is free."""
    ridges = _RIDGE * products.diagonal() + 1e-9 * (1 + products.diagonal().mean())
    inverse = np.linalg.inv(products + np.diag(ridges))
    found = inverse @ (targets + ridges * exact)
    spill = np.linalg.cholesky((inverse + inverse.T) / 2)
    lows, highs = np.where(signs > 0, 0, -limits), np.where(signs < 0, 0, limits)
    for at in range(len(found)):
        whole = min(max(round(found[at]), lows[at]), highs[at])
        found[at:] += (whole - found[at]) / spill[at, at] * spill[at:, at]
        found[at] = whole
    return found


def with_rounded_votes(model: Integer, values: Floats, targets: Floats | None = None) -> Integer:
    """Give a model, whose votes may be any numbers, a step and votes that fit it.

    `targets` are the scores that it should give these rows; by default, those of its exact votes.
    """
    if targets is None:
        values = values[:: 1 + len(values) // _MOST_ROWS]
    reach, n_classes = model.reach(values), model.n_classes
    exact = model.vote_table(model.votes["value"])
    targets = reach @ exact if targets is None else targets
    # A softmax does not change if all scores shift, and small first votes leave a finer step.
    shift = exact[0, 0] if n_classes <= MOST_DENSE else (exact[0].min() + exact[0].max()) / 2
    exact[0], targets = exact[0] - shift, targets - shift
    voting = exact != 0
    voting[0] = True
    votes = np.zeros(np.count_nonzero(voting), VOTE)
    votes["node"], votes["label"] = np.nonzero(voting)
    base = votes["node"] == 0
    stored = stored_votes(replace(model, votes=votes), exact[voting] * np.where(base, FULL, 1))
    span = np.ptp(model.output_range) if model.output_range else 1.0
    largest = np.abs(stored[n_classes <= 2 :]).max(initial=span / 2**12) or 1.0
    products, sums = reach.T @ reach, reach.T @ targets
    while True:
        step, points = _short(largest / _MOST_BYTE / FULL), np.zeros(exact.shape)
        for label in range(n_classes):
            nodes = np.flatnonzero(voting[:, label])[::-1]  # Node 0 goes last, and mends the mean.
            # A lone output's first total is not in the table, and may be any count of steps.
            units = step * np.where(nodes | (n_classes > 2), FULL, 1)
            points[nodes, label] = units * _round_in_turn(
                exact[nodes, label] / units,
                products[np.ix_(nodes, nodes)] * np.outer(units, units) / step**2,
                sums[nodes, label] * units / step**2,
                np.where(nodes, np.abs(exact[nodes, label]) / units * 1.25 + 2, 2**30) // 1,
                np.sign(exact[nodes, label]) * (nodes > 0),
            )
        origin = 0.0
        if model.output_range:  # Totals count from 0, unless 32 bits could not hold them so.
            origin = shift if np.abs(model.output_range).max() > step * 2**30 else 0.0
            points[0] += origin + step * np.rint((shift - origin) / step)
        votes["value"] = points[voting]
        found = replace(model, votes=votes[votes["value"] != 0], step=step, origin=origin)
        if fits_its_integers(found):
            return found
        largest *= 1.08


def _short(number: float) -> float:
    """Rounded up to 8 binary digits, so that its multiples are exact in any program."""
    fraction, exponent = np.frexp(number)
    return float(np.ldexp(np.ceil(256 * fraction) / 256, exponent))
