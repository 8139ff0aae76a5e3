"""From answers to scores, each baseline's beside the run's own."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats, Ints, Rows
from ateam_launch.scoring.answers import Answers, Entrant
from ateam_launch.scoring.measures import class_aucs, mean_and_noise, mean_auc, row_shares
from ateam_launch.scoring.records import ClassScore, Score

_MOST_BASELINE_AUCS = 50  # classes; each takes milliseconds for each baseline and draw


class Judged(NamedTuple):
    """The held-out rows, and how the run's own result did on them."""

    labels: Ints
    weights: Floats
    groups: Rows | None
    right: np.ndarray
    losses: np.ndarray | None

    def take(self, rows: Rows) -> "Judged":
        return Judged._make(None if field is None else field[rows] for field in self)


def score(entrants: Sequence[Entrant], draws: Sequence[Answers], own: Judged, metric: str) -> Score:
    """The mean over the draws of one model."""
    first, labels, weights = entrants[0], own.labels, own.weights
    shares = {m: row_shares(labels, weights, m == "balanced") for m in ("accuracy", "balanced")}
    rights = np.array([draw.predicted == labels for draw in draws])
    right = rights.mean(axis=0)
    losses = [draw.losses for draw in draws if draw.losses is not None]
    lead = loss_lead = loss_noise = None
    if first.kind == "kept":
        noise = mean_and_noise(right, shares[metric], own.groups)[1]
    else:
        lead, noise = _lead(own.right - rights.astype(float), shares[metric], own.groups)
        if losses and own.losses is not None:
            loss_lead, loss_noise = _lead(np.array(losses) - own.losses, shares[metric], own.groups)
    return Score(
        kind=first.kind,
        name=first.name,
        rows=round(np.mean([entrant.rows for entrant in entrants])),
        scored_rows=len(labels),
        accuracy=float(np.average(right, weights=weights)),
        balanced_accuracy=float(np.average(right, weights=shares["balanced"])),
        auc=_mean([_auc(draw, weights, first.kind == "kept") for draw in draws]),
        log_loss=_mean([np.average(drawn, weights=weights) for drawn in losses] or [None]),
        size=first.size and round(np.mean([entrant.size or 0 for entrant in entrants])),
        learner=first.learner,
        draws=len(draws),
        lead=lead,
        noise=noise,
        loss_lead=loss_lead,
        loss_noise=loss_noise,
    )


def _lead(gains: np.ndarray, shares: Floats, groups: Rows | None) -> tuple[float, float]:
    """The mean of the gains (draws, rows) and its noise, to which the draws' spread adds."""
    lead, noise = mean_and_noise(gains.mean(axis=0), shares, groups)
    spread = np.std((gains * shares).sum(axis=1), ddof=1) if len(gains) > 1 else 0.0
    return lead, float(np.hypot(noise, 2 * spread / np.sqrt(len(gains))))


def _auc(answers: Answers, weights: Floats, own: bool) -> float | None:
    if answers.shares is None or (answers.shares.shape[1] > _MOST_BASELINE_AUCS and not own):
        return None
    return mean_auc(answers.shares, answers.labels[answers.sampled], weights[answers.sampled])


def _mean(figures: Sequence[float | np.floating | None]) -> float | None:
    return None if None in figures else float(np.mean(np.array(figures)))


def confusion(answers: Answers, n_classes: int, weights: Floats | None = None) -> np.ndarray:
    """Rows by [true, predicted] class. The last line is for classes that training lacks."""
    cells = answers.labels.astype(np.int64) * n_classes + answers.predicted
    return np.bincount(cells, weights, (n_classes + 1) * n_classes).reshape(-1, n_classes)


def class_scores(answers: Answers, weights: Floats, classes: Sequence[str]) -> list[ClassScore]:
    counts, sums = confusion(answers, len(classes)), confusion(answers, len(classes), weights)
    aucs = np.full(len(classes), np.nan)
    if answers.shares is not None:
        aucs = class_aucs(answers.shares, answers.labels[answers.sampled], weights[answers.sampled])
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
