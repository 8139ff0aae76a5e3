"""What the coordinator needs from a method, and what all methods share."""

from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import NamedTuple, Protocol

import numpy as np

from ateam.dataset import Floats, Ints
from ateam.ensembles.interface import TreeEnsemble
from ateam.models.intervals import Intervals, as_good_as_final
from ateam.protocol.jobs import Context, Rules, Standing
from ateam.protocol.progress import LiveScore
from ateam.sampling import class_weights, stratified_sample
from ateam.training import Training
from ateam_agents.learners import packages_in
from ateam_agents.worker import SWAPS
from ateam_launch.settings import Settings

_JOBS_IN_FLIGHT = 8  # over all teams, at least, by default
_ENDLESS = 10**12

# history[epoch][team]. After an early stop, a team is None in the epochs that it never began.
History = Sequence[Sequence[Standing | None]]


class Plan(Protocol):
    """A method's decisions. They depend on the data, the settings and the history alone."""

    rules: Rules
    epochs: int  # at most
    lag: int = 1  # epochs that may still be under way when the next is planned
    kernels: tuple[str, ...] = (SWAPS,)  # what local agents compile or load before they start
    packages: Collection[str] = ()  # from which agents build the learner; versions must agree
    threaded: bool = False  # Jobs are largely compiled code, so threads can stand in for agents.
    # What the teams' fitness is to a user, who sees it as the score while `score` gives none.
    # None if it would mislead, as an accuracy on reweighted rows does.
    fitness_name: str | None = "accuracy on the scoring rows"

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        """Each team's context for an epoch, or None when the run needs no more epochs.

        It is called once for each epoch below `epochs`, in order, with the whole epochs up to
        `epoch - 1 - lag`. A resumed run replays the calls.
        """

    def score(self, history: History) -> LiveScore | None:
        """How good the result is after these epochs. It is only shown, and must steer nothing.

        It is called once after each whole epoch, in order, before or after `contexts` is asked
        for the next one. A resumed run replays the calls.
        """
        return None


@dataclass(frozen=True)
class Outcome:
    """What a search found. Each team's best fitness was checked by the coordinator."""

    history: History  # every team has a standing in epoch 0, even after an early stop
    evaluations: int
    seconds: float
    stopped: bool  # by the clock or the user, so the seed alone does not fix the result
    improvements: dict[str, int]  # commits that raised a team's best, by the job's kind


class Choice(NamedTuple):
    """The prototypes of one tree or learner."""

    team: int
    rows: Ints


@dataclass(frozen=True)
class Fit:
    """What a run made."""

    choices: list[Choice]
    ensemble: TreeEnsemble | None  # None for a reduction
    hurried: bool  # After an early stop, the vote is learned from fewer rows, to finish quickly.
    pool: Ints | None = None  # the kept rows, if they were chosen before the prototypes
    teams: dict[int, list[int]] | None = None  # by kept row, if the choices do not tell
    out_of_fold: Floats | None = None  # (training rows, outputs); NaN for rows that have none
    in_fold: Floats | None = None  # likewise, by models of other folds, which saw the row
    teacher: Callable[[Floats], Floats] | None = None  # the outputs of a user's teacher
    class_weights: Floats | None = None  # (classes,), if kept rows over-represent a rare class

    @cached_property
    def rows(self) -> Ints:
        """The distinct training rows that were kept, in order."""
        if self.pool is not None:
            return self.pool
        return np.unique(np.concatenate([choice.rows for choice in self.choices]))

    def intervals(self, training: Training) -> Intervals | None:
        """For a numeric target, if enough rows have out-of-fold predictions."""
        data, weights = training.data, training.row_weights
        if self.out_of_fold is None or self.ensemble is None or data.targets is None:
            return None
        rows = np.flatnonzero(np.isfinite(self.out_of_fold[:, 0]) & (weights > 0))
        if len(rows) < 2 or not (limits := self.ensemble.output_range):
            return None
        predicted, truth = self.out_of_fold[rows, 0], (data.targets[rows], weights[rows])
        if self.in_fold is not None:
            final = self.ensemble.predict(data.values[rows])
            predicted = as_good_as_final(predicted, self.in_fold[rows, 0], final, *truth)
        return Intervals.fit(predicted, *truth, limits)

    def teams_of_rows(self) -> list[list[int]]:
        """For each of `rows`, the teams that use it."""
        if self.teams is not None:
            return [self.teams[row] for row in self.rows.tolist()]
        teams: dict[int, set[int]] = {row: set() for row in self.rows.tolist()}
        for choice in self.choices:
            for row in choice.rows.tolist():
                teams[row].add(choice.team)
        return [sorted(found) for found in teams.values()]


class Method(Plan, ABC):
    """A `Plan` that can also turn its outcome into a `Fit`."""

    work: float  # a rough forecast of the search, in seconds of one core; it steers no result

    def __init__(self, training: Training, settings: Settings, teams: int | None = None) -> None:
        self.training, self.data = training, training.data
        self.settings = settings = settings.resolved().for_target(self.data.targets is not None)
        assert settings.folds and settings.population and settings.strategy
        self.sizes = np.bincount(self.data.labels, minlength=self.data.n_classes)
        self.keep = settings.rows_to_keep(len(self.data.labels), int(np.count_nonzero(self.sizes)))
        self.balanced = settings.metric == "balanced"
        self.packages = sorted(packages_in(settings.learner))
        if self.balanced and self.fitness_name:
            self.fitness_name = self.fitness_name.replace("accuracy", "balanced accuracy")
        teams = teams or settings.folds
        width = settings.width or max(2, -(-_JOBS_IN_FLIGHT // teams))
        self.rules = Rules(
            teams,
            len(self.data.labels),
            settings.population,
            width,
            settings.strategy,
            settings.seed,
        )

    @abstractmethod
    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        """See `Plan.contexts`."""

    @abstractmethod
    def finish(self, outcome: Outcome) -> Fit:
        """The result of the search."""

    @abstractmethod
    def on_random_sample(self, fit: Fit, draw: int = 0) -> Fit:
        """The same method with no search, on as many random rows as the fit has kept."""

    def resolved_settings(self, fit: Fit) -> Settings:
        """The settings for a summary, with a value in place of each that was left to the method."""
        keep = len(fit.rows) if self.settings.task == "reduce" else self.keep
        return replace(self.settings, keep=keep, folds=self.rules.teams, width=self.rules.width)

    def rng(self, purpose: str, *numbers: int) -> np.random.Generator:
        """A generator that depends on the seed and the arguments alone."""
        return np.random.default_rng([self.settings.seed, *purpose.encode(), *numbers])

    def stratified(self, size: int, rng: np.random.Generator) -> Ints:
        """A random sample of the training rows, with every class."""
        return stratified_sample(self.data.labels, size, rng, self.balanced)

    @cached_property
    def importance(self) -> Floats:
        """What each training row counts for under the run's metric."""
        return class_weights(self.data.labels, self.balanced, self.training.weights)

    @property
    def patience(self) -> int:
        """The evaluations without a gain that end a team's epoch."""
        settings = self.settings
        return max(1, int(min(_ENDLESS, settings.effort * (settings.patience or _ENDLESS))))
