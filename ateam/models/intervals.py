"""Prediction intervals for a numeric target, from out-of-fold errors.

The rows are put into bins by their prediction, and each bin gives the quantiles of its errors.
A new prediction takes its bounds from the two bins beside it, so their width follows it.
"""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np

from ateam.dataset import Floats

_LEVELS = [0, 0.1, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.875, 0.9, 0.925, 0.95]
_LEVELS += [0.975, 0.99, 0.995, 0.999, 1]
_MOST_BINS = 30
_LASTING = 0.6  # the part of a lead on the training rows that holds on new ones


@dataclass(frozen=True)
class Intervals:
    levels: list[float]  # rising from 0 to 1
    centres: list[float]  # each bin's middle prediction, rising
    below: list[list[float]]  # [bin][level]: the lower bound less the prediction
    above: list[list[float]]  # likewise, the upper bound

    def __post_init__(self) -> None:
        shape = len(self.centres), len(self.levels)
        if 0 in shape or not np.shape(self.below) == np.shape(self.above) == shape:
            raise ValueError("the table of intervals is incomplete")

    def bounds(self, predictions: Floats, level: float, limits: tuple[float, float]) -> Floats:
        """(rows, 2), within `limits`. The share `level` of the true values lies between them."""
        shifts = (
            np.interp(predictions, self.centres, [np.interp(level, self.levels, b) for b in side])
            for side in (self.below, self.above)
        )
        return np.column_stack([predictions + shift for shift in shifts]).clip(*limits)

    @classmethod
    def fit(
        cls, predictions: Floats, targets: Floats, weights: Floats, limits: tuple[float, float]
    ) -> Self:
        """From rows that the models which predicted them never saw. Their weights are above 0."""
        count = min(_MOST_BINS, round(len(targets) ** (1 / 3) / 1.5))
        edges = _quantiles(predictions, weights, np.arange(1, count) / count)
        places = np.searchsorted(edges, predictions)
        bins = [np.flatnonzero(places == place) for place in np.unique(places)]
        levels, errors = np.array(_LEVELS, float), targets - predictions
        centres = [float(_quantiles(predictions[rows], weights[rows], 0.5)) for rows in bins]
        sides = [
            [_quantiles(errors[rows], weights[rows], 0.5 + side * levels).tolist() for rows in bins]
            for side in (-0.5, 0.5)
        ]
        # Where many targets are equal, as zeros are, a bound that reaches them takes in all of
        # them. So each bin's bounds are entered again, under the level that they really have.
        first, held = cls(levels.tolist(), centres, *sides), []
        for level in levels:
            low, high = first.bounds(predictions, level, limits).T
            inside = weights * ((low <= targets) & (targets <= high))
            held.append([inside[rows].sum() / _total(weights[rows]) for rows in bins])
        below, above = (
            [np.interp(levels, *own).tolist() for own in zip(np.transpose(held), side, strict=True)]
            for side in sides
        )
        return cls(first.levels, centres, below, above)


def as_good_as_final(
    out_of_fold: Floats, in_fold: Floats, final: Floats, targets: Floats, weights: Floats
) -> Floats:
    """Out-of-fold predictions, moved towards the final model's until they err as it will.

    The final model may be larger and better searched than the folds' models. Its lead over them
    shows on the rows that both were fitted on, and most of that lead holds on new rows.
    """

    def error(predictions: Floats) -> float:
        return float(np.average(np.abs(predictions - targets), weights=weights))

    if not error(in_fold):
        return out_of_fold
    expected = error(out_of_fold) * (error(final) / error(in_fold)) ** _LASTING
    blends = (out_of_fold + share * (final - out_of_fold) for share in np.linspace(0, 1, 21))
    return min(blends, key=lambda blend: abs(error(blend) - expected))


def _quantiles(values: Floats, weights: Floats, shares: Any) -> Any:
    """With equal weights, the k-th of n values stands at k / (n + 1), as a new one would fall."""
    order = np.argsort(values, kind="stable")
    places = np.cumsum(weights[order]) + (weights.mean() - weights[order]) / 2
    return np.interp(shares, places / _total(weights), values[order])


def _total(weights: Floats) -> float:
    """The weight of some rows and of one more."""
    return float(weights.sum() + weights.mean())
