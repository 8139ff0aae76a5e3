"""One method on one split of one table."""

import time
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple

import numpy as np

from ateam.dataset import Dataset, Flags, Floats
from ateam.ensembles.diversity import diversity
from ateam.errors import RunError
from ateam.objectives.strata import strata_of
from ateam.published.voting.ensemble import Ensemble
from ateam.system.threads import one_thread
from ateam.tables.clock import Clock
from ateam.text import first_line
from ateam_launch.comparison.methods import Fitted, find_method
from ateam_launch.comparison.records import Measures, Trial
from ateam_launch.plans import Training
from ateam_launch.runs.inputs.clock_features import misleading_features, without_features
from ateam_launch.scoring.measures import errors_of, log_losses, mean_auc, row_shares
from ateam_launch.settings import Settings


class Contest(NamedTuple):
    """A table on which methods are compared."""

    whole: Training
    clock: Clock | None


class TrialRows(NamedTuple):
    """A trial's rows. With a clock, those after the tested ones are on neither side."""

    trained: Flags
    tested: Flags


def run_trial(trial: Trial, contest: Contest, sides: TrialRows, settings: Settings) -> Trial:
    """The trial with its measures, or with its error: other trials must not be lost with it."""
    try:
        with warnings.catch_warnings(action="ignore"), one_thread():
            method = trial.stands_for or trial.method
            training, test = _divided(contest, sides)
            numeric = test.targets is not None
            _warm_up(method, numeric)
            measures = _measure(method, training, test, settings.for_target(numeric))
            return replace(trial, measures=measures)
    except Exception as error:
        return replace(trial, error=first_line(error))


def _divided(contest: Contest, sides: TrialRows) -> tuple[Training, Dataset]:
    """The training and the test rows, as if the table had been read from the first alone."""
    (whole, clock), rows = contest, np.flatnonzero(sides.trained)
    training, test = whole.take(rows), whole.data.take(np.flatnonzero(sides.tested))
    if training.data.targets is not None:
        labels, count = strata_of(training.data.targets)
        training = training._replace(data=training.data._replace(labels=labels, n_classes=count))
    if clock and whole.schema:
        reasons = misleading_features(training._replace(order=clock.order[rows]), clock.column.name)
        training = without_features(training, reasons)
        test = test.take_columns(whole.schema.without(reasons)[1])
    known, test = forget_unseen(training.data, test)
    return Training(known, training.groups, order=training.order), test


def _measure(method: str, training: Training, test: Dataset, settings: Settings) -> Measures:
    began = time.perf_counter()
    fitted = find_method(method)(training, settings)
    seconds, outputs = time.perf_counter() - began, fitted.outputs(test.values)
    if test.targets is None:
        scores = _class_scores(fitted, outputs, test)
    else:
        scores = errors_of(outputs[:, 0], test.targets, np.ones(len(outputs)))._asdict()
    return Measures(
        kept=fitted.kept / len(training.data.labels),
        kept_rows=fitted.kept,
        nodes=fitted.nodes,
        fit_seconds=seconds - fitted.setup_seconds,
        size=fitted.size,
        **scores,
    )


def _class_scores(fitted: Fitted, predicted: Floats, test: Dataset) -> dict[str, Any]:
    right, ones = predicted.argmax(axis=1) == test.labels, np.ones(len(test.labels))
    spread = diversity(fitted.verdicts(test.values), test.labels) if fitted.verdicts else None
    return {
        "accuracy": float(right.mean()),
        "balanced_accuracy": float(np.average(right, weights=row_shares(test.labels, ones, True))),
        "auc": mean_auc(predicted, test.labels, ones),
        "log_loss": float(log_losses(predicted, test.labels).mean())
        if fitted.probabilities
        else None,
        "kappa": spread and spread.kappa,
        "tree_accuracy": spread and spread.tree_accuracy,
        "errors_by_size": _errors_by_size(fitted.ranked(), test) if fitted.ranked else [],
    }


def forget_unseen(training: Dataset, test: Dataset) -> tuple[Dataset, Dataset]:
    """Number the categories anew, in place, so that one which only test rows hold is unseen."""
    arity = training.arity.copy()
    for at in np.flatnonzero(arity):
        seen = np.isin(np.arange(arity[at]), training.values[:, at])
        arity[at] = max(seen.sum(), 1)  # 0 would make the column numeric.
        codes = np.where(seen, seen.cumsum() - 1, arity[at])
        for cells in training.values[:, at], test.values[:, at]:
            filled = ~np.isnan(cells)
            cells[filled] = codes[cells[filled].astype(np.intp)]
    return training._replace(arity=arity), test._replace(arity=arity)


@cache
def _warm_up(method: str, numeric: bool) -> None:
    """Load a method's compiled code, so that its first trial is timed like the others."""
    rows = np.arange(24, dtype=np.int32)
    values = np.random.default_rng(0).random((24, 2)) + rows[:, None] % 2
    data = Dataset(
        values, rows % 2, np.zeros(2, np.int32), 2, values[:, 0].copy() if numeric else None
    )
    with suppress(ValueError, RunError):
        find_method(method)(Training(data), Settings(effort=0.001, folds=2).for_target(numeric))


def _errors_by_size(ensemble: Ensemble, test: Dataset) -> list[float]:
    scores, errors = np.zeros((len(test.labels), test.n_classes)), []
    for member in ensemble.members:
        scores += Ensemble([member]).scores(test.values)
        errors.append(round(float(np.mean(scores.argmax(axis=1) != test.labels)), 5))
    return errors
