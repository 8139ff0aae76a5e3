"""Reductions that learn from a teacher, and whose every fit judges a batch of swaps."""

import math
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from ateam.dataset import Flags, Floats, Ints, Rows, Singles
from ateam.protocol.jobs import KINDS, Context
from ateam.reduction.geometry import Geometry, distance_features, divide, forest_leaves
from ateam.reduction.growth import Lesson, grow_rows, prepare_lesson
from ateam.reduction.linear import linear_pulls
from ateam.reduction.pool import first_rows, ranks_in_groups, rarity
from ateam.sampling import sample_by_importance
from ateam.training import Training
from ateam_agents.learners import DEFAULT_LEARNER, make_learner
from ateam_agents.learners.base import Learner
from ateam_agents.search.batches import TOP_SCORE
from ateam_agents.search.problem import Problem
from ateam_launch.plans.base import History
from ateam_launch.plans.reduction.base import ReducePlan, rows_to_keep, starting_clusters
from ateam_launch.settings import Settings

_MOST_PANEL_ROWS = 2000  # With more to keep, trees need noisy rows too, for their probabilities.
_TEAM_ROWS = 300  # at most, since the panel's work grows with their cube
_TEAM_SCORING_ROWS = 6000
_TEAM_CANDIDATES = 8000
_GROWTH_ROUNDS, _GROWTH_WORK = (16, 30), 1_500_000  # The work is rounds times kept rows.
_TOP_WEIGHT = 1 << 16


def plan_for_any(training: Training, settings: Settings, learner: Learner) -> "BatchPlan":
    few = rows_to_keep(training, settings) <= _MOST_PANEL_ROWS
    return (PanelPlan if few else GrowthPlan)(training, settings, learner)


class Share(NamedTuple):
    """One team's part of the lesson, as places in it."""

    candidates: Rows  # in order
    first: Rows  # the first individual
    floors: Ints  # (classes,)


class BatchPlan(ReducePlan):
    """A subclass sets `epochs` and `work`, and poses each team's problem."""

    fitness_name = "agreement with a model of all rows"

    @cached_property
    def lesson(self) -> Lesson:
        rng = self.rng("lesson")
        return prepare_lesson(
            self.data, self.keep, self.importance, self.included, rng, self.training.groups
        )

    @cached_property
    def pinned(self) -> Rows:
        """The places of the included rows."""
        return np.searchsorted(self.lesson.rows, self.included)

    @cached_property
    def scoring_odds(self) -> Floats:
        """A rare class counts for more, or no row would be spent on it."""
        lesson = self.lesson
        return lesson.weights * np.sqrt(rarity(lesson.table.labels, lesson.weights))

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        return [self._context(team, epoch) for team in range(self.rules.teams)]

    @abstractmethod
    def _context(self, team: int, epoch: int) -> Context:
        """One team's orders."""

    def _problem(self, share: Share, scoring: Rows, weights: Floats, **extras: Any) -> Problem:
        lesson, rows = self.lesson, self.lesson.rows[share.candidates]
        candidates = self.data.take(rows)
        return Problem(
            rows=rows,
            candidates=candidates,
            clusters=starting_clusters(np.searchsorted(share.candidates, share.first), len(rows)),
            strict=False,
            scoring=candidates
            if scoring is share.candidates
            else self.data.take(lesson.rows[scoring]),
            weights=np.ceil(weights / weights.max() * _TOP_WEIGHT).astype(np.int32),
            hvdm=self.hvdm,
            learner=self.learner.name,
            details=self.learner.details,
            pinned=np.flatnonzero(np.isin(share.candidates, self.pinned)).astype(np.int32),
            floors=share.floors,
            top_score=TOP_SCORE,
            extras=lesson.teaching.take(scoring)._asdict()
            | {k: np.asarray(v) for k, v in extras.items()},
        )

    def _orders(self, problem: Problem, jobs: int, batches: int) -> Context:
        """So many jobs of so many batches each, unless there is nothing to choose."""
        jobs *= self.note_choice(problem)
        return problem.to_context(jobs, batches * int(problem.extras["offers"]), 10**12)

    def _limit_width(self, width: int) -> None:
        """Parallel jobs merge only a few of each other's swaps, so few are in flight by default."""
        self.rules = replace(self.rules, width=self.settings.width or width)


class PanelPlan(BatchPlan):
    """Few rows for any learner. The table is cut into regions, and each has a team.

    Candidates are the rows whose labels the teacher believes. Each epoch scores on a new sample of
    rows, and judges likeness by a new forest.
    """

    threaded = True

    def __init__(self, training: Training, settings: Settings, learner: Learner) -> None:
        keep = rows_to_keep(training, settings)
        super().__init__(training, settings, learner, teams=-(-keep // _TEAM_ROWS))
        self._limit_width(1)
        effort, size = self.settings.effort, keep / self.rules.teams
        self.epochs = max(1, round(math.sqrt(effort)))
        self._jobs = math.ceil(len(KINDS) * effort / self.epochs)
        self._scoring_rows = int(_TEAM_SCORING_ROWS * np.clip(math.sqrt(effort), 1, 4))
        scored = min(self._scoring_rows, len(self.data.labels) / self.rules.teams)
        self.work = self.rules.teams * self.epochs * self._jobs * size**2 * (5e-7 + 3e-10 * scored)
        self._views: dict[int, Geometry] = {}

    @cached_property
    def _features(self) -> Singles:
        data, rows = self.data, self.lesson.rows
        return distance_features(data.values[rows], data.arity, len(rows), self.rng("features"))

    @cached_property
    def _believed(self) -> Flags:
        """The teacher seldom favours a rare class, so such a label needs less of its support."""
        lesson, (own, *rivals) = self.lesson, self.lesson.teaching.shares
        support = own * rarity(lesson.table.labels, lesson.weights)
        return (support >= np.max(rivals, axis=0)) & (lesson.weights > 1e-8)

    @cached_property
    def _pulls(self) -> tuple[Singles, Floats]:
        """Each row's pull on a linear model, and its share of the rows that the model fits."""
        odds, labels = self.scoring_odds * (self._believed + 1e-3), self.lesson.table.labels
        pulls = linear_pulls(self._features, labels, odds, self.keep, self.rng("linear"))
        return pulls, odds / odds.sum()

    @cached_property
    def _shares(self) -> list[tuple[Share, Rows]]:
        """Each team's share, and its region. Doubtful regions get more of the kept rows."""
        lesson, rng = self.lesson, self.rng("regions")
        labels, doubt = lesson.table.labels, lesson.teaching.doubt + 1e-6
        believed = self._believed
        odds = self.scoring_odds * (1 + doubt / doubt.mean()) * np.where(believed, 1, 1e-3)
        order, floors = first_rows(labels, lesson.weights, odds, self.pinned, self.keep, rng)
        first: Flags = np.isin(np.arange(len(labels)), order[: self.keep])
        regions = divide(self._features, first, self.rules.teams)
        shares: list[tuple[Share, Rows]] = []
        # The rows that make up a class's floor set that of the region in which they lie.
        leading = order[ranks_in_groups(labels[order]) < floors[labels[order]]]
        for team in range(self.rules.teams):
            inside = regions == team
            others = order[(inside & believed & ~first)[order]][:_TEAM_CANDIDATES]
            own = np.flatnonzero(inside & first)
            least = np.bincount(labels[leading[inside[leading]]], minlength=self.data.n_classes)
            share = Share(np.union1d(own, others), own, least.astype(np.int32))
            shares.append((share, np.flatnonzero(inside)))
        return shares

    def _context(self, team: int, epoch: int) -> Context:
        if epoch not in self._views:
            size, rng = max(self.keep, 50), self.rng("forest", epoch)
            odds = self.scoring_odds * (self._believed + 1e-3)
            leaves = forest_leaves(self.lesson.table, odds, size, rng)
            self._views = {epoch: Geometry(self._features, leaves)}
        (share, region), view = self._shares[team], self._views[epoch]
        rng = self.rng("score", team, epoch)
        places, weights = sample_by_importance(self.scoring_odds[region], self._scoring_rows, rng)
        scoring, (pulls, parts) = view.take(region[places]), self._pulls
        due = parts[region] @ pulls[region] * self.keep / len(share.first)  # from each kept row
        problem = self._problem(
            share,
            region[places],
            weights,
            **view.take(share.candidates)._asdict(),
            scoring_features=scoring.features,
            scoring_leaves=scoring.leaves,
            pulls=(pulls[share.candidates] - due).astype(np.float32),
            offers=max(2 * len(share.first), 300),
        )
        return self._orders(problem, self._jobs, 1)


class TaughtPlan(BatchPlan):
    """One team, which refits a model for each batch. A subclass gives the first rows."""

    scoring_rows: int  # at least
    batch_share: float  # of the kept rows

    def _schedule(self, fits: float, seconds_per_fit: float) -> None:
        self.epochs, self._fits = 1, self.settings.effort * fits
        self._batches = int(np.clip(self._fits / 8, 1, 6))
        self.work = self._fits * seconds_per_fit
        self._limit_width(2 if self._batches > 2 else 1)

    @abstractmethod
    def first_places(self) -> Rows:
        """The places in the lesson of the first individual."""

    def _extras(self, candidates: Rows) -> dict[str, Any]:
        return {}

    def _context(self, team: int, epoch: int) -> Context:
        lesson, first, rng = self.lesson, self.first_places(), self.rng("score")
        size = max(self.scoring_rows, 3 * self.keep)
        drawn, stand_for = sample_by_importance(self.scoring_odds, size, rng)
        candidates = np.union1d(first, drawn[lesson.weights[drawn] > 1e-8])
        weights = np.zeros(len(lesson.rows))
        weights[drawn] = stand_for
        labels = lesson.table.labels
        floors = first_rows(labels, lesson.weights, lesson.weights, self.pinned, self.keep, rng)[1]
        floors = np.minimum(floors, np.bincount(labels[first], minlength=len(floors)))
        floors = np.pad(floors, (0, self.data.n_classes - len(floors))).astype(np.int32)
        batch = math.ceil(self.batch_share * self.keep)
        problem = self._problem(
            Share(candidates, first, floors),
            candidates,
            weights[candidates],
            batch=batch,
            calibrated=int(self.keep > _MOST_PANEL_ROWS),
            offers=max(30 * batch, 500),
            **self._extras(candidates),
        )
        return self._orders(problem, math.ceil(self._fits / self._batches), self._batches)


class GrowthPlan(TaughtPlan):
    """Many rows for any learner: grown for our own boosted trees, and then swapped for them."""

    scoring_rows, batch_share, threaded = 20_000, 0.03, True

    def __init__(self, training: Training, settings: Settings, learner: Learner) -> None:
        super().__init__(training, settings, learner)
        self._schedule(len(KINDS), 1e-5 * self.keep)

    def first_places(self) -> Rows:
        rounds = int(np.clip(_GROWTH_WORK / self.keep, *_GROWTH_ROUNDS))
        return grow_rows(self.lesson, self.keep, self.pinned, rounds, self.rng("growth"))

    def _extras(self, candidates: Rows) -> dict[str, Any]:
        return {"codes": self.lesson.table.codes[candidates]}


class RefitPlan(TaughtPlan):
    """Rows for the user's own learner, starting from those for any."""

    scoring_rows, batch_share = 5000, 0.008

    def __init__(self, training: Training, settings: Settings, learner: Learner) -> None:
        super().__init__(training, settings, learner)
        self._schedule(np.clip(150_000 / self.keep, 24, 300), 0.02 + 1e-4 * self.keep)

    def first_places(self) -> Rows:
        from ateam_launch.coordinator.search import search  # which imports the plans

        effort = min(self.settings.effort, 1)
        settings = replace(self.settings, learner=DEFAULT_LEARNER, effort=effort, width=None)
        plan = plan_for_any(self.training, settings, make_learner(DEFAULT_LEARNER, self.training))
        plan.lesson = self.lesson
        return np.searchsorted(self.lesson.rows, plan.finish(search(plan)).rows)
