"""One method on one split of one table."""

import time
import warnings
from contextlib import suppress
from dataclasses import replace
from functools import cache

import numpy as np

from ateam.dataset import Dataset
from ateam.ensembles.diversity import diversity
from ateam.errors import RunError
from ateam.published.voting.ensemble import Ensemble
from ateam.system.threads import one_thread
from ateam_launch.comparison.methods import find_method
from ateam_launch.comparison.records import Measures, Trial
from ateam_launch.plans import Training
from ateam_launch.scoring.measures import log_losses, mean_auc, row_shares
from ateam_launch.settings import Settings


def run_trial(trial: Trial, whole: Training, tested: np.ndarray, settings: Settings) -> Trial:
    """The trial with its measures, or with its error: other trials must not be lost with it."""
    rows = np.flatnonzero(~tested)
    groups = None if whole.groups is None else whole.groups[rows]
    known, test = forget_unseen(whole.data.take(rows), whole.data.take(np.flatnonzero(tested)))
    training = Training(known, groups)
    try:
        with warnings.catch_warnings(action="ignore"), one_thread():
            method = trial.stands_for or trial.method
            _warm_up(method)
            return replace(trial, measures=_measure(method, training, test, settings))
    except Exception as error:
        return replace(trial, error=(str(error).strip() or repr(error)).splitlines()[0])


def _measure(method: str, training: Training, test: Dataset, settings: Settings) -> Measures:
    began = time.perf_counter()
    fitted = find_method(method)(training, settings)
    seconds, shares = time.perf_counter() - began, fitted.shares(test.values)
    right, ones = shares.argmax(axis=1) == test.labels, np.ones(len(test.labels))
    spread = diversity(fitted.verdicts(test.values), test.labels) if fitted.verdicts else None
    return Measures(
        accuracy=float(right.mean()),
        balanced_accuracy=float(np.average(right, weights=row_shares(test.labels, ones, True))),
        auc=mean_auc(shares, test.labels, ones),
        log_loss=float(log_losses(shares, test.labels).mean()) if fitted.probabilities else None,
        size=fitted.size,
        kept=fitted.kept / len(training.data.labels),
        kept_rows=fitted.kept,
        nodes=fitted.nodes,
        kappa=spread and spread.kappa,
        tree_accuracy=spread and spread.tree_accuracy,
        fit_seconds=seconds - fitted.setup_seconds,
        errors_by_size=_errors_by_size(fitted.ranked(), test) if fitted.ranked else [],
    )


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
def _warm_up(method: str) -> None:
    """Load a method's compiled code, so that its first trial is timed like the others."""
    rows = np.arange(24, dtype=np.int32)
    values = np.random.default_rng(0).random((24, 2)) + rows[:, None] % 2
    data = Dataset(values, rows % 2, np.zeros(2, np.int32), 2)
    with suppress(ValueError, RunError):
        find_method(method)(Training(data), Settings(effort=0.001, folds=2))


def _errors_by_size(ensemble: Ensemble, test: Dataset) -> list[float]:
    scores, errors = np.zeros((len(test.labels), test.n_classes)), []
    for member in ensemble.members:
        scores += Ensemble([member]).scores(test.values)
        errors.append(round(float(np.mean(scores.argmax(axis=1) != test.labels)), 5))
    return errors
