"""What the default model takes from its training rows for its text and its explanations."""

import math
from dataclasses import replace
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from ateam.dataset import Floats
from ateam.stack.model.gaps import filled
from ateam.stack.model.records import NUMBER

if TYPE_CHECKING:
    from ateam.stack.model.ensemble import SparseEnsemble

Kind = TypeVar("Kind", bound="SparseEnsemble")

_MOST_TRACED = 100_000  # rows from which shares and means are taken
_TRACING_WORK = 200_000_000  # likewise, rows times numbers
_WORK = 1.5e8  # rows times numbers times columns to shuffle: some hundredths of a second
_FEWEST_SHUFFLED, _MOST_SHUFFLED = 128, 4096
_TINY = 1e-9  # keeps the logarithm of a probability finite
_NEGLIGIBLE = 0.003  # of the largest harm. Smaller ones are mostly noise that the model has fitted.


def with_statistics(
    ensemble: Kind, values: Floats, weights: Floats | None, rng: np.random.Generator
) -> Kind:
    odds = np.full(len(values), 1 / len(values)) if weights is None else weights / weights.sum()
    if len(values) > (most := min(_MOST_TRACED, _TRACING_WORK // (1 + ensemble.size))):
        values, odds = values[rng.choice(len(values), most, p=odds)], np.full(most, 1 / most)
    terms, shares = ensemble.terms.copy(), np.zeros(2 * len(ensemble.splits) + 1)
    terms["mean"] = 0
    for rows, reach, cells in ensemble.trace(values):
        shares += odds[rows] @ reach
        terms["mean"] += odds[rows] @ cells
    importances = _shuffled_importances(ensemble, values, odds, rng)
    return replace(ensemble, terms=terms, shares=shares, importances=importances)


def _shuffled_importances(
    ensemble: "SparseEnsemble", values: Floats, odds: Floats, rng: np.random.Generator
) -> Floats:
    """Each column's share of the harm that shuffling it does. All 0 if there is no split.

    The harm is the Kullback-Leibler divergence of the probabilities on a sample of the rows, or the
    squared change of a numeric prediction. For a calibrated model that is the expected rise of the
    loss, with less noise than the labels would give.
    """
    read, harms = ensemble.columns_read, np.zeros(len(ensemble.arity))
    row_work = ensemble.size + 10 * len(harms) + 50 * ensemble.n_classes
    count = int(np.clip(_WORK / (row_work * (1 + len(read))), _FEWEST_SHUFFLED, _MOST_SHUFFLED))
    values = values[rng.choice(len(values), count, p=odds)]
    before = ensemble.outputs(values)
    for column in read:
        cells = values[:, column].copy()
        values[:, column] = np.roll(cells, 1)  # The rows are in random order already.
        after = ensemble.outputs(values)
        if ensemble.output_range:
            harms[column] = np.sum((after - before) ** 2)
        else:
            harms[column] = np.sum(before * np.log((before + _TINY) / (after + _TINY)))
        values[:, column] = cells
    harms[harms < _NEGLIGIBLE * max(0, harms.max())] = 0
    return harms / (harms.sum() or 1.0)


def with_round_thresholds(ensemble: Kind, values: Floats) -> Kind:
    terms, splits = ensemble.terms, ensemble.splits.copy()
    cells = filled(ensemble.fills, ensemble.arity, values)
    lone = terms[(terms["category"] == NUMBER) & ~ensemble.clipped & (terms["weight"] == 1)]
    for column in np.unique(lone["column"]):
        seen = np.union1d(cells[:, column], ensemble.fills.constants[column])
        tests = np.isin(splits["feature"], lone["feature"][lone["column"] == column])
        for at in np.flatnonzero(tests & (splits["width"] == 0)):
            above = np.searchsorted(seen, splits["threshold"][at], "right")
            if 0 < above < len(seen):
                splits["threshold"][at] = _roundest(*seen[above - 1 : above + 1].tolist())
    return replace(ensemble, splits=splits)


def _roundest(low: float, high: float) -> float:
    """The number with the fewest digits in the middle half of a range, or else its lower end."""
    middle, reach = low / 2 + high / 2, high / 4 - low / 4
    coarsest = -math.floor(math.log10(max(-low, high)))
    rounded = (round(middle, digits) for digits in range(coarsest - 1, coarsest + 16))
    return next((x + 0.0 for x in rounded if abs(x - middle) <= reach and x < high), low)
