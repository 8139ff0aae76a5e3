"""Whether a clock, and the columns that run with it, may be features."""

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Flags, Floats
from ateam.sampling import plain_sample
from ateam.splitting import make_folds, recordings
from ateam.tables.clock import correlation_with_time, forward_share, named_like_clock
from ateam.tables.schema import Schema
from ateam.training import Training
from ateam_launch.scoring.boosted import BoostedBaseline
from ateam_launch.scoring.measures import mean_and_noise

_MOST_ROWS, _MOST_CELLS = 20_000, 400_000
_FOLDS, _TESTED_FOLDS = 5, 3
_ROUNDS = 30
_MOST_CLASSES = 5  # Rarer ones count as one.
_CLOSE = 0.95  # a correlation with the clock, or a share of steps that go with it


def misleading_features(training: Training, clock: str | None) -> dict[str, str]:
    """The names of the features to leave out, each with the reason. They are never all.

    Where classes were recorded one after another, whatever tells the time gives the class away.
    Elsewhere it stays only if it helps on later rows. `clock` is the column of `training.order`.
    """
    if training.order is None or (schema := training.schema) is None:
        return {}
    rng, (n_rows, width) = np.random.default_rng(0), training.data.values.shape
    runs = recordings(training)
    most = np.clip(_MOST_CELLS // width, 500, _MOST_ROWS)
    sample = training._replace(given=None).take(plain_sample(n_rows, int(most), rng))
    timers = _timers(sample, schema, clock, 0 if runs is None else runs.max() + 1)
    if timers.all() or not timers.any() or (runs is None and _help_later_rows(sample, timers)):
        return {}
    reason = "no help on later rows" if runs is None else "tells which class was being recorded"
    return {schema.features[at].name: reason for at in np.flatnonzero(timers)}


def without_features(training: Training, reasons: dict[str, str]) -> Training:
    """The rows with the named features ignored, each for its reason."""
    if not reasons or training.schema is None:
        return training
    schema, kept = training.schema.without(reasons)
    return training._replace(data=training.data.take_columns(kept), schema=schema)


def _timers(training: Training, schema: Schema, clock: str | None, n_recordings: int) -> Flags:
    """The clock and the features that rise or fall with it, such as a counter or a second date.

    Among recordings, so do those that restart, such as the minute.
    """
    moments = pd.DataFrame(training.data.values).groupby(training.order).mean()

    def tells_time(at: int) -> bool:
        column, values = schema.features[at], moments[at].dropna()
        share = forward_share(values.to_numpy())
        if not (column.temporal or named_like_clock(column.name)):
            # A column with one value for each recording may be a true property of the class.
            varied = values.nunique() > max(2 * n_recordings, 20)
            return column.type == "numeric" and share == 1 and varied
        close = correlation_with_time(values.to_numpy(), values.index.to_numpy()) > _CLOSE
        return close or (share >= 0.9 if n_recordings else share == 1)

    return np.array([c.name == clock or tells_time(at) for at, c in enumerate(schema.features)])


def _help_later_rows(training: Training, timers: Flags) -> bool:
    """Whether boosted trees gain from the timers on each of the later folds, beyond the noise."""
    rng = np.random.default_rng(0)
    folds, (data, truth) = make_folds(training, _FOLDS, rng), _simplified(training.data)
    weights = training.row_weights
    gains, tested = np.zeros(len(folds)), folds >= _FOLDS - _TESTED_FOLDS
    for fold in range(_FOLDS - _TESTED_FOLDS, _FOLDS):
        earlier, later = (np.flatnonzero(x & (weights > 0)) for x in (folds < fold, folds == fold))
        if not len(later) or len(np.unique(truth[earlier], axis=0)) < 2:
            return False
        for sign, known in (1, data.take_columns(np.flatnonzero(~timers))), (-1, data):
            model = BoostedBaseline(known.take(earlier), weights[earlier], _ROUNDS, seed=0)
            errors = model.outputs(known.values[later]) - truth[later]
            gains[later] += sign * np.square(errors).sum(axis=1)
        if gains[later] @ weights[later] <= 0:
            return False
    shares = weights[tested] / weights[tested].sum()
    gain, noise = mean_and_noise(gains[tested] / np.abs(gains[tested]).mean(), shares, None)
    return gain > noise


def _simplified(data: Dataset) -> tuple[Dataset, Floats]:
    """The rows with few classes, or with their targets' ranks; and what a model should output."""
    if data.targets is not None:
        ranks = pd.Series(data.targets).rank(pct=True).to_numpy()
        return data._replace(targets=ranks), ranks[:, None]
    places = np.argsort(np.argsort(-np.bincount(data.labels), kind="stable"))
    labels = places.clip(max=_MOST_CLASSES - 1).astype(np.int32)[data.labels]
    return data._replace(labels=labels, n_classes=_MOST_CLASSES), np.eye(_MOST_CLASSES)[labels]
