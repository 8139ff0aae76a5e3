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

    def take(self, rows: Rows) -> "Judged":
        return Judged._make(None if field is None else field[rows] for field in self)


def score(entrants: Sequence[Entrant], draws: Sequence[Answers], own: Judged, metric: str) -> Score:
    """The mean over the draws of one model."""
    first, labels, weights = entrants[0], own.labels, own.weights
    shares = {m: row_shares(labels, weights, m == "balanced") for m in ("accuracy", "balanced")}
    rights = np.array([draw.predicted == labels for draw in draws])
    right = rights.mean(axis=0)
    outcomes = right if first.kind == "kept" else own.right - right
    lead, noise = mean_and_noise(outcomes, shares[metric], own.groups)
    if len(draws) > 1:  # Other draws would have done better or worse, on any rows.
        spread = np.std([shares[metric][drawn].sum() for drawn in rights], ddof=1)
        noise = float(np.hypot(noise, 2 * spread / np.sqrt(len(draws))))
    return Score(
        kind=first.kind,
        name=first.name,
        rows=round(np.mean([entrant.rows for entrant in entrants])),
        scored_rows=len(labels),
        accuracy=float(np.average(right, weights=weights)),
        balanced_accuracy=float(np.average(right, weights=shares["balanced"])),
        auc=_mean([_auc(draw, weights, first.kind == "kept") for draw in draws]),
        log_loss=_mean(
            [None if d.losses is None else np.average(d.losses, weights=weights) for d in draws]
        ),
        size=first.size and round(np.mean([entrant.size or 0 for entrant in entrants])),
        learner=first.learner,
        draws=len(draws),
        lead=None if first.kind == "kept" else lead,
        noise=noise,
    )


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
