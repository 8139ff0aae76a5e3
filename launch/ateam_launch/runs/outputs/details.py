"""What the run's own answers on the held-out rows show, beyond their scores."""

from dataclasses import dataclass, field

import numpy as np

from ateam.dataset import Floats
from ateam.models.model import Model
from ateam.sampling import plain_sample
from ateam_launch.scoring.answers import Answers
from ateam_launch.scoring.curves import Forecasts
from ateam_launch.scoring.records import ClassScore, Curve, Curves, ThresholdScore
from ateam_launch.scoring.scores import class_scores, confusion

RARE = 0.3  # of an even share, below which a class is rare
_MOST_POINTS = 1500


@dataclass
class Details:
    """Each is as in `Summary` or `Figures`."""

    classes: list[ClassScore] = field(default_factory=list)
    confusion: list[list[int]] | None = None
    curves: Curves | None = None
    thresholds: list[ThresholdScore] = field(default_factory=list)
    predictions: Curve | None = None
    interval_coverage: float | None = None


def focus_of(shares: Floats, positive: int | None) -> int | None:
    """The class of two that charts speak of: a rare one, else the positive, else the smaller."""
    if len(shares) != 2:
        return None
    return int(shares.argmin()) if positive is None or 2 * shares.min() < RARE else positive


def class_details(
    answers: Answers, weights: Floats, classes: list[str], shares: Floats, focus: int | None
) -> Details:
    """`shares` are those of the classes among the training rows."""
    found = Details(class_scores(answers, weights, classes))
    found.confusion = confusion(answers, len(classes))[:-1].tolist()
    if forecasts := Forecasts.of(answers, weights, classes):
        found.curves = forecasts.curves(focus, np.array([c.auc for c in found.classes], float))
        rarest = int(np.where(forecasts.sizes, shares, np.inf).argmin())
        if focus is not None or shares[rarest] * len(shares) < RARE:
            found.thresholds = forecasts.thresholds(rarest if focus is None else focus)
    return found


def number_details(
    answers: Answers, weights: Floats, model: Model | None, rng: np.random.Generator
) -> Details:
    predicted, truth = answers.predicted, answers.truth
    rows = plain_sample(len(truth), _MOST_POINTS, rng)
    found = Details(predictions=Curve("", predicted[rows].tolist(), truth[rows].tolist()))
    if model and model.intervals:
        low, high = model.bounds(predicted, 0.9).T
        inside = (low <= truth) & (truth <= high)
        found.interval_coverage = float(np.average(inside, weights=weights))
    return found
