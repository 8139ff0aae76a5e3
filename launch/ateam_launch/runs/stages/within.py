"""`--within`: about the fewest rows on which a learner scores nearly as well as on all of them."""

import math
from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy.special import entr

from ateam.dataset import Dataset, Floats
from ateam.errors import InputError
from ateam.sampling import stratified_sample
from ateam.splitting import hold_out
from ateam.training import Training
from ateam_agents.learners import make_learner
from ateam_launch.plans import Method, make_plan
from ateam_launch.plans.base import Outcome
from ateam_launch.plans.reduction.base import fewest_rows, require_suitable
from ateam_launch.runs.records.results import SizeCurve, SizeScore
from ateam_launch.scoring.measures import log_losses, mean_auc, row_shares
from ateam_launch.settings import Settings

_VALIDATION_SHARE, _MOST_VALIDATION_ROWS = 0.2, 20_000
_FEWEST_VALIDATION_ROWS = 20
_FIRST_SIZE = 32
_LARGEST_SHARE = 0.75
_HALVINGS = 2  # of the gap between a size that fails and its double, which leaves a fifth
_EFFORT = 0.25  # of each trial's search
_DRAWS = 2  # of random rows
# The first size to pass is likely a lucky one, so it must pass by so many standard errors.
_CAUTION = 0.5
_LOSS_PER_POINT = 5  # percent of the log loss of a constant, by which all rows' may be exceeded
_LEAST_PROBABILITY = 1e-3  # One confident error would otherwise decide the size.


class _Judged(NamedTuple):
    """A learner on the validation rows."""

    errors: Floats  # (rows,): 1 for a wrong class, or the absolute or squared error
    score: float  # by the run's metric
    auc: float | None = None
    log_loss: float | None = None


class Sizing(NamedTuple):
    settings: Settings  # with the `keep` that was found
    curve: SizeCurve
    outcomes: list[Outcome]  # of the trials' searches


def find_size(
    training: Training,
    settings: Settings,
    allow: tuple[str, ...],
    search: Callable[[Method], Outcome],
) -> Sizing:
    """Double the size until it is enough on validation rows, then narrow it down.

    If no size is enough, all rows are kept. If a search is stopped, no more sizes are tried.
    """
    settings = settings.for_target(training.data.targets is not None)
    trials = _Trials(training, settings, allow, search)
    least, rows = fewest_rows(training), len(trials.rest.data.labels)
    largest = max(least, int(_LARGEST_SHARE * rows))
    low, size = least, min(largest, max(least, _FIRST_SIZE))
    while not (reached := trials.passes(size)) and size < largest and not trials.stopped:
        low, size = size, min(largest, 2 * size)
    for _ in range(_HALVINGS if reached else 0):
        if low < (middle := round(math.sqrt(low * size))) < size and not trials.stopped:
            low, size = (low, middle) if trials.passes(middle) else (middle, size)
    assert settings.within is not None
    curve = SizeCurve(
        points=settings.within,
        learner=trials.learner.title,
        validation_rows=len(trials.validation.labels),
        all_rows=trials.best.score,
        reached=reached,
        sizes=sorted(trials.scores, key=lambda score: score.rows),
        metric=str(settings.metric),
        auc=trials.best.auc,
        log_loss=trials.best.log_loss,
    )
    keep = size if reached else len(training.data.labels)
    return Sizing(replace(settings, keep=keep), curve, trials.outcomes)


class _Trials:
    """Reductions of the training rows less some validation rows, which then judge them."""

    def __init__(
        self,
        training: Training,
        settings: Settings,
        allow: tuple[str, ...],
        search: Callable[[Method], Outcome],
    ) -> None:
        self._settings, self._allow, self._search = settings, allow, search
        self._rng, data = np.random.default_rng([settings.seed, *b"within"]), training.data
        share = min(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS / len(data.labels))
        held = hold_out(training, share, self._rng)
        weights = training.row_weights
        if np.count_nonzero(weights[held]) < _FEWEST_VALIDATION_ROWS or not weights[~held].any():
            raise InputError(
                f"within needs {_FEWEST_VALIDATION_ROWS} validation rows, and the table has too "
                "few rows or groups to spare them; give keep instead"
            )
        self.validation = data.take(np.flatnonzero(held))
        self.rest = training.take(np.flatnonzero(~held))
        balanced = settings.metric == "balanced"
        self._shares = row_shares(self.validation.labels, weights[held], balanced)
        self.learner = make_learner(settings.learner, training, allow)
        require_suitable(self.learner)
        self.learner.try_out(data.take(stratified_sample(data.labels, 100, self._rng)))
        self.best = self._judge(data.take(np.flatnonzero(~held & (weights > 0))))
        self.scores: list[SizeScore] = []
        self.outcomes: list[Outcome] = []

    @property
    def stopped(self) -> bool:
        return self.outcomes[-1].stopped

    def passes(self, size: int) -> bool:
        settings, data, best = self._settings, self.rest.data, self.best
        trial = replace(settings, keep=size, within=None, effort=_EFFORT * settings.effort)
        plan = make_plan(self.rest, trial, self._allow)
        self.outcomes.append(self._search(plan))
        fit = plan.finish(self.outcomes[-1])
        own = self._judge(data.take(fit.rows), fit.class_weights)
        draws = (data.take(plan.stratified(size, self._rng)) for _ in range(_DRAWS))
        random = np.mean([self._judge(rows).score for rows in draws])
        self.scores.append(SizeScore(size, own.score, float(random), own.auc, own.log_loss))
        assert settings.within is not None
        allowed = room = settings.within / 100
        if data.targets is not None:
            room = ((1 + allowed) ** self._power - 1) * float(self._shares @ best.errors)
        excess = self._shares * (own.errors - best.errors)
        if excess.sum() + _CAUTION * math.sqrt(excess @ excess) > room:
            return False
        constant_loss = entr(np.bincount(self.validation.labels, self._shares)).sum()
        return bool(
            (best.auc or 0) - (own.auc or 0) <= allowed
            and (own.log_loss or 0) - (best.log_loss or 0)
            <= _LOSS_PER_POINT * allowed * constant_loss
        )

    @property
    def _power(self) -> int:
        return 2 if self._settings.metric == "rmse" else 1

    def _judge(self, train: Dataset, class_weights: Floats | None = None) -> _Judged:
        tests, shares = self.validation, self._shares
        predicted = self.learner.outputs(train, tests.values)
        if tests.targets is not None:
            errors = np.abs(predicted - tests.targets) ** self._power
            return _Judged(errors, float(shares @ errors) ** (1 / self._power))
        classes = predicted.argmax(axis=1) if predicted.ndim == 2 else predicted
        errors = 1.0 * (classes != tests.labels)
        if predicted.ndim == 1:
            return _Judged(errors, float(1 - shares @ errors))
        if class_weights is not None:
            predicted = predicted * class_weights / (predicted @ class_weights)[:, None]
        loss = float(shares @ log_losses(predicted.clip(_LEAST_PROBABILITY), tests.labels))
        return _Judged(
            errors, float(1 - shares @ errors), mean_auc(predicted, tests.labels, shares), loss
        )
