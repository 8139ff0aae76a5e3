"""How one class's probability does against the rest: curves, and a table of thresholds."""

import math
from collections.abc import Sequence
from typing import NamedTuple, Self

import numpy as np

from ateam.dataset import Flags, Floats, Rows
from ateam_launch.scoring.answers import Answers
from ateam_launch.scoring.measures import alarms
from ateam_launch.scoring.records import Curve, Curves, ThresholdScore

_MOST_CLASSES = 7
_MOST_POINTS = 150
_FEWEST_BINS, _MOST_BINS = 3, 10
_BIN_SURPRISES = 5  # the rows of a bin that are expected to go against their probability
_RECALLS = [0.1, 0.25, 0.5, 0.75, 0.9]  # at which the table has a threshold


class Forecasts(NamedTuple):
    """The held-out rows that count and whose probabilities were kept."""

    probabilities: np.ndarray  # (rows, classes)
    labels: Rows
    weights: Floats
    classes: Sequence[str]

    @classmethod
    def of(cls, answers: Answers, weights: Floats, classes: Sequence[str]) -> Self | None:
        """None without probabilities, or without rows of two classes."""
        if answers.probabilities is None:
            return None
        labels, weights = answers.truth[answers.sampled], weights[answers.sampled]
        rows = np.flatnonzero(weights)
        found = cls(answers.probabilities[rows], labels[rows], weights[rows], classes)
        return found if np.count_nonzero(found.sizes) > 1 else None

    @property
    def sizes(self) -> Rows:
        return np.bincount(self.labels, minlength=len(self.classes))[: len(self.classes)]

    def curves(self, focus: int | None, aucs: Floats) -> Curves:
        """For the class `focus` or, if that is None, for those with the lowest `aucs`."""
        probabilities, labels, weights, classes = self
        weakest = np.argsort(aucs, kind="stable")[: np.count_nonzero(self.sizes)]
        roc, precision = [], []
        for label in np.sort(weakest[:_MOST_CLASSES]) if focus is None else [focus]:
            false, true = alarms(labels == label, probabilities[:, label], weights)
            recalls, precisions = true / true[-1], true[1:] / (true + false)[1:]
            roc.append(_thinned(classes[label], false / false[-1], recalls))
            precision.append(_thinned(classes[label], recalls[:0:-1], precisions[::-1]))
        if focus is None:
            name, predicted = "the predicted class", probabilities.max(axis=1)
            came = probabilities.argmax(axis=1) == labels
        else:
            name, predicted, came = classes[focus], probabilities[:, focus], labels == focus
        return Curves(roc, precision, [_calibration(name, predicted, came, weights)])

    def thresholds(self, label: int) -> list[ThresholdScore]:
        """At one half, and at round values that find a small to a large share of the class."""
        predicted, truth, weights = self.probabilities[:, label], self.labels == label, self.weights
        cuts = np.quantile(
            predicted[truth], 1 - np.array(_RECALLS), method="inverted_cdf", weights=weights[truth]
        )
        table: dict[float, ThresholdScore] = {}  # Of those that flag the same rows, one is shown.
        for cut in [*(_round_below(float(cut)) for cut in cuts if cut), 0.5]:
            flagged = weights[predicted > cut].sum()
            found = weights[truth & (predicted > cut)].sum()
            table[flagged] = ThresholdScore(
                self.classes[label],
                cut,
                float(flagged / weights.sum()),
                float(found / flagged) if flagged else None,
                float(found / weights[truth].sum()),
            )
        return sorted(table.values(), key=lambda line: -line.threshold)


def _round_below(value: float) -> float:
    """The largest number of two digits that is below a positive one."""
    value *= 1 - 1e-6  # It was stored as a float32.
    places = 1 - math.floor(math.log10(value))
    return math.floor(value * 10**places) / 10**places


def _thinned(name: str, x: Floats, y: Floats) -> Curve:
    """Points that are evenly spaced along the curve, so that its bends stay."""
    length = np.cumsum(np.abs(np.diff(x, prepend=x[0])) + np.abs(np.diff(y, prepend=y[0])))
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _MOST_POINTS)))
    return Curve(name, x[kept].round(4).tolist(), y[kept].round(4).tolist())


def _calibration(name: str, predicted: np.ndarray, came: Flags, weights: Floats) -> Curve:
    """Bins are quantiles of the probability, in which a row counts by its outcome's variance.

    Bins of equal counts would leave most of them without one row of a rare class.
    """
    variances = predicted * (1.0 - predicted) + 1e-9
    count = int(np.clip(variances.sum() / _BIN_SURPRISES, _FEWEST_BINS, _MOST_BINS))
    levels = np.arange(1, count) / count
    edges = np.quantile(predicted, levels, method="inverted_cdf", weights=variances)
    bins = np.unique(np.searchsorted(edges, predicted), return_inverse=True)[1]
    totals, x, y = (np.bincount(bins, weights * each) for each in (1, predicted, came))
    return Curve(name, (x / totals).round(7).tolist(), (y / totals).round(7).tolist())
