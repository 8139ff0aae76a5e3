"""From answers to scores, each baseline's beside the run's own."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from ateam.dataset import Floats, Rows
from ateam_launch.scoring.answers import Answers, Entrant
from ateam_launch.scoring.measures import (
    auc_noise,
    class_aucs,
    errors_of,
    mean_and_noise,
    mean_auc,
    row_shares,
)
from ateam_launch.scoring.records import ClassScore, Score
from ateam_launch.settings import NUMERIC_METRICS

_MOST_BASELINE_AUCS = 50  # classes; each takes milliseconds for each baseline and draw


class Judged(NamedTuple):
    """The held-out rows, and what the run's own result said of them."""

    truth: np.ndarray
    weights: Floats
    groups: Rows | None
    predicted: np.ndarray
    losses: np.ndarray | None

    def take(self, rows: Rows) -> "Judged":
        return Judged._make(None if field is None else field[rows] for field in self)


def score(entrants: Sequence[Entrant], draws: Sequence[Answers], own: Judged, metric: str) -> Score:
    """The mean over the draws of one model."""
    first = entrants[0]
    measure = _measure_numbers if metric in NUMERIC_METRICS else _measure_classes
    return Score(
        kind=first.kind,
        name=first.name,
        rows=round(np.mean([entrant.rows for entrant in entrants])),
        scored_rows=len(own.truth),
        size=first.size and round(np.mean([entrant.size or 0 for entrant in entrants])),
        learner=first.learner,
        draws=len(draws),
        **measure(first.kind, draws, own, metric),
    )


def _measure_classes(
    kind: str, draws: Sequence[Answers], own: Judged, metric: str
) -> dict[str, Any]:
    labels, weights = own.truth, own.weights
    shares = {m: row_shares(labels, weights, m == "balanced") for m in ("accuracy", "balanced")}
    rights = np.array([draw.predicted == labels for draw in draws], float)
    losses = [draw.losses for draw in draws if draw.losses is not None]
    found = {
        "accuracy": float(np.average(rights.mean(axis=0), weights=weights)),
        "balanced_accuracy": float(np.average(rights.mean(axis=0), weights=shares["balanced"])),
        "auc": _mean([_auc(draw, weights, kind == "kept") for draw in draws]),
        "log_loss": _mean([np.average(drawn, weights=weights) for drawn in losses] or [None]),
    }
    if kind == "kept":
        found["noise"] = mean_and_noise(rights[0], shares[metric], own.groups)[1]
        if (both := draws[0].probabilities) is not None and both.shape[1] == 2 and found["auc"]:
            some = own.take(np.flatnonzero(np.asarray(draws[0].sampled)))
            found["auc_noise"] = auc_noise(some.truth == 1, both[:, 1], some.weights, some.groups)
        return found
    gains = (own.predicted == labels) - rights
    found["lead"], found["noise"] = _lead(gains, shares[metric], own.groups)
    if losses and own.losses is not None:
        gains = np.array(losses) - own.losses
        found["loss_lead"], found["loss_noise"] = _lead(gains, shares[metric], own.groups)
    if kind == "teacher":
        found["agreement"] = float(np.average(draws[0].predicted == own.predicted, weights=weights))
    return found


def _measure_numbers(
    kind: str, draws: Sequence[Answers], own: Judged, metric: str
) -> dict[str, Any]:
    predicted = np.array([draw.predicted for draw in draws])
    shares = own.weights / own.weights.sum()
    found = errors_of(predicted, own.truth, own.weights)._asdict()
    losses = _row_losses(predicted - own.truth, shares, metric)
    own_losses = _row_losses(own.predicted - own.truth, shares, metric)
    # In this unit a row's loss is about 1, which is the scale that `mean_and_noise` is made for.
    unit = float(np.sum(shares * own_losses)) or found[metric] or 1.0
    if kind == "kept":
        return found | {"noise": unit * mean_and_noise(own_losses / unit, shares, own.groups)[1]}
    lead, noise = _lead((losses - own_losses) / unit, shares, own.groups)
    found["lead"], found["noise"] = unit * lead, unit * noise
    if kind == "teacher":
        found["agreement"] = errors_of(own.predicted, predicted[0], own.weights).r2
    return found


def _row_losses(errors: Floats, shares: Floats, metric: str) -> Floats:
    """Terms whose mean is the metric. For RMSE they lie on the tangent of the square root."""
    if metric == "mae":
        return np.abs(errors)
    root = np.sqrt(np.mean(np.sum(shares * errors**2, axis=-1)))
    return (errors**2 / (root or 1.0) + root) / 2


def _lead(gains: np.ndarray, shares: Floats, groups: Rows | None) -> tuple[float, float]:
    """The mean of the gains (draws, rows) and its noise, to which the draws' spread adds."""
    lead, noise = mean_and_noise(gains.mean(axis=0), shares, groups)
    spread = np.std((gains * shares).sum(axis=1), ddof=1) if len(gains) > 1 else 0.0
    return lead, float(np.hypot(noise, 2 * spread / np.sqrt(len(gains))))


def _auc(answers: Answers, weights: Floats, own: bool) -> float | None:
    predicted, sampled = answers.probabilities, answers.sampled
    if predicted is None or (predicted.shape[1] > _MOST_BASELINE_AUCS and not own):
        return None
    return mean_auc(predicted, answers.truth[sampled], weights[sampled])


def _mean(figures: Sequence[float | np.floating | None]) -> float | None:
    return None if None in figures else float(np.mean(np.array(figures)))


def confusion(answers: Answers, n_classes: int, weights: Floats | None = None) -> np.ndarray:
    """Rows by [true, predicted] class. The last line is for classes that training lacks."""
    cells = answers.truth.astype(np.int64) * n_classes + answers.predicted
    return np.bincount(cells, weights, (n_classes + 1) * n_classes).reshape(-1, n_classes)


def class_scores(answers: Answers, weights: Floats, classes: Sequence[str]) -> list[ClassScore]:
    counts, sums = confusion(answers, len(classes)), confusion(answers, len(classes), weights)
    aucs, sampled = np.full(len(classes), np.nan), answers.sampled
    if answers.probabilities is not None:
        aucs = class_aucs(answers.probabilities, answers.truth[sampled], weights[sampled])
    with np.errstate(invalid="ignore"):
        precisions, recalls = sums.diagonal() / sums.sum(0), sums.diagonal() / sums.sum(1)[:-1]
    return [
        ClassScore(
            label,
            int(counts[at].sum()),
            int(counts[:, at].sum()),
            *(None if np.isnan(own[at]) else float(own[at]) for own in (precisions, recalls, aucs)),
        )
        for at, label in enumerate(classes)
    ]
