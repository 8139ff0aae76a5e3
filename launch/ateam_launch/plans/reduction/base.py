"""What all reductions share: one team, whose best individual is the kept rows."""

from dataclasses import replace

import numpy as np

from ateam.dataset import Floats, Ints, Rows
from ateam.errors import InputError
from ateam.reduction.pool import NO_ROWS
from ateam.training import Training
from ateam_agents.learners.base import Learner
from ateam_agents.search.problem import Problem
from ateam_launch.plans.base import Choice, Fit, History, Outcome
from ateam_launch.plans.rows import RowMethod
from ateam_launch.settings import Settings


class ReducePlan(RowMethod):
    had_choice = False  # whether some problem so far had more than one answer

    def __init__(self, training: Training, settings: Settings, learner: Learner) -> None:
        require_suitable(learner)
        settings = replace(settings, keep=rows_to_keep(training, settings))
        super().__init__(training, settings, teams=1)
        self.learner = learner
        self.floors = self.sizes.clip(max=1)  # the fewest kept rows of each class
        self.included = NO_ROWS if training.included is None else training.included
        learner.try_out(self.data.take(self.stratified(self.keep, self.rng("trial"))))

    def barely_searched(self, outcome: Outcome) -> bool:
        """Whether the search tried too few swaps to change much, though it had some to try."""
        return self.had_choice and outcome.evaluations <= max(self.epochs, self.keep // 4)

    def _class_weights(self, rows: Rows) -> Floats | None:
        """Weights for the kept rows' classes, if some are far above their true share on purpose.

        They give those classes their true share again, and are 1 for the others.
        """
        labels, count = self.data.labels, self.data.n_classes
        shares = np.bincount(labels, self.importance, count) / self.importance.sum()
        lifted = (self.floors > np.maximum(1, 2 * self.keep * shares)) & (shares > 0)
        if not lifted.any():
            return None
        kept = np.bincount(labels[rows], minlength=count)
        scale = kept[~lifted].sum() / shares[~lifted].sum()
        return np.where(lifted, scale * shares / kept.clip(1), 1)

    def note_choice(self, problem: Problem) -> bool:
        """Whether a problem leaves anything to choose."""
        free = len(problem.pinned) < problem.size < len(problem.rows)
        self.had_choice |= free
        return free

    def choices(self, history: History, searched: bool) -> list[Choice]:
        standings = [standing for (standing,) in history if standing is not None]
        return [Choice(0, standings[-1].individuals[0] if searched else standings[0].start)]

    def assemble(self, choices: list[Choice], hurried: bool) -> Fit:
        weights = self._class_weights(np.concatenate([choice.rows for choice in choices]))
        return Fit(choices, None, hurried, class_weights=weights)


def require_suitable(learner: Learner) -> None:
    if learner.training.data.targets is not None and not learner.takes_numbers:
        raise InputError(
            f"the learner {learner.name} is for classes, and the target is numeric; "
            "choose any, or a regressor"
        )


def rows_to_keep(training: Training, settings: Settings) -> int:
    """`keep` as a count, which must have room for the included rows and for every class."""
    labels = training.data.labels
    keep, least = settings.rows_to_keep(len(labels), len(np.unique(labels))), fewest_rows(training)
    if training.included is not None and keep < least:
        count = len(training.included)
        others = f", and {least - count:,} other class(es) need a row each" * (least > count)
        raise InputError(
            f"keep asks for {keep:,} rows, but {count:,} are included{others}; "
            f"keep at least {least:,}"
        )
    return keep


def fewest_rows(training: Training) -> int:
    """The included rows, and one of every other class."""
    labels, included = training.data.labels, training.included
    included = NO_ROWS if included is None else included
    return len(included) + len(np.setdiff1d(labels, labels[included]))


def starting_clusters(first: Rows, candidates: int) -> Ints:
    """Clusters from which only one first individual can be drawn: the given candidates."""
    clusters = np.full(candidates, -1, np.int32)
    clusters[first] = np.arange(len(first))
    return clusters
