"""The ROC, precision-recall and calibration curves of a report."""

from collections.abc import Sequence

import numpy as np

from ateam.dataset import Flags, Floats
from ateam_launch.scoring.answers import Answers
from ateam_launch.scoring.measures import alarms
from ateam_launch.scoring.records import Curve, Curves

_MOST_CLASSES = 10  # the largest are drawn
_MOST_POINTS = 150
_BIN_EDGES = np.linspace(0.1, 0.9, 9)
_FEWEST_BIN_ROWS = 10


def curves_of(answers: Answers, weights: Floats, classes: Sequence[str]) -> Curves | None:
    """None without probabilities, or without rows of two classes."""
    if answers.shares is None:
        return None
    counted = weights[answers.sampled] > 0
    shares, labels = answers.shares[counted], answers.labels[answers.sampled][counted]
    weights, sizes = weights[answers.sampled][counted], np.bincount(labels)[: len(classes)]
    largest = np.argsort(-sizes, kind="stable")[: np.count_nonzero(sizes)]
    if len(largest) < 2:
        return None
    shown = largest[1:] if len(classes) == 2 else np.sort(largest[:_MOST_CLASSES])
    roc, precision = [], []
    for label in shown:
        false, true = alarms(labels == label, shares[:, label], weights)
        recalls, precisions = true / true[-1], true[1:] / (true + false)[1:]
        roc.append(_thinned(classes[label], false / false[-1], recalls))
        precision.append(_thinned(classes[label], recalls[:0:-1], precisions[::-1]))
    if len(classes) == 2:
        name, said, came = classes[shown[0]], shares[:, shown[0]], labels == shown[0]
    else:
        name, said, came = "the predicted class", shares.max(axis=1), shares.argmax(1) == labels
    return Curves(roc, precision, [_calibration(name, said, came, weights)])


def _thinned(name: str, x: Floats, y: Floats) -> Curve:
    """Points that are evenly spaced along the curve, so that its bends stay."""
    length = np.cumsum(np.abs(np.diff(x, prepend=x[0])) + np.abs(np.diff(y, prepend=y[0])))
    kept = np.unique(np.searchsorted(length, np.linspace(0, length[-1], _MOST_POINTS)))
    return Curve(name, x[kept].round(4).tolist(), y[kept].round(4).tolist())


def _calibration(name: str, said: np.ndarray, came: Flags, weights: Floats) -> Curve:
    bins = np.digitize(said, _BIN_EDGES)
    filled = np.bincount(bins) >= _FEWEST_BIN_ROWS
    totals, x, y = (np.bincount(bins, weights * each)[filled] for each in (1, said, came))
    return Curve(name, (x / totals).round(4).tolist(), (y / totals).round(4).tolist())
