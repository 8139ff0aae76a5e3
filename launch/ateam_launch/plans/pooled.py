"""The default ensemble: the teams share one pool of rows, and each epoch adds a tree per team."""

import json
import math
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ateam.combining import Stack
from ateam.dataset import Dataset, Floats, Ints
from ateam.distance import fit_metric
from ateam.jobs import Context
from ateam.sampling import draw_by_odds, random_clusters, sample_by_importance, whole_weights
from ateam.spaces.basis import Basis, fit_basis
from ateam.spaces.discriminant import discriminant_space
from ateam.spaces.mixing import rotated_space
from ateam.spaces.relevance import relevance
from ateam.spaces.space import Space, join_spaces, plain_space
from ateam.trees.layout import FULL_GROWN
from ateam_agents.problem import Problem
from ateam_launch.plan import History
from ateam_launch.plans.base import Choice, Training, one_thread
from ateam_launch.plans.voting import MOST_LEARNED_VOTES, USUAL_PENALTY, VotingMethod
from ateam_launch.settings import Settings

_EVALUATIONS_PER_JOB = 100
_FEW_COLUMNS = 100  # The trees see each of so few often enough, and differ more if drawn evenly.
_SCORING_ROWS = 2048
_LEAST_HARDNESS = 0.03
_SURVEYED_CELLS = 4_000_000  # of the rows whose hardness one epoch looks at


class Recipe(NamedTuple):
    """The parts of the method, which the ablation in `benchmarks/` takes out one by one."""

    epochs: int = 10
    rotate: bool = True  # every other tree's columns
    discriminants: bool = True  # extend each space by directions that part two classes
    by_relevance: bool = True  # Of many columns, those that tell of the class are drawn more.
    reweight: bool = True  # Rows that the trees so far get wrong count for more.
    late_pool: float = 0.5  # the share of the pool that is drawn from such rows


_WHOLE = Recipe()


class PooledPlan(VotingMethod):
    """Small unpruned trees, since the search does the pruning.

    The fewer the rows, the easier they are overfitted: so trees get fewer prototypes, fewer and
    simpler features, and a shorter search.
    """

    options = FULL_GROWN

    def __init__(self, training: Training, settings: Settings, recipe: Recipe = _WHOLE) -> None:
        super().__init__(training, settings)
        self.recipe = recipe
        rows, teams, n_classes = self.rules.rows, self.rules.teams, self.data.n_classes
        slots = math.sqrt(self.keep * np.clip(rows / 10_000, 1, 9))
        self._slots = max(16, 3 * n_classes, min(int(slots), 1000))
        self._columns = int(np.clip(rows // 100, 6, 16))
        self._terms = int(np.clip(rows // 200, 4, 12))
        self._evaluations = int(np.clip(rows // 4, 200, 800))
        votes_per_epoch = teams * 2 * self._slots * n_classes
        self.epochs = max(1, min(self.recipe.epochs, MOST_LEARNED_VOTES // 2 // votes_per_epoch))
        evaluations = settings.effort * self.epochs * teams * self._evaluations
        self.work = evaluations * self._slots * 7e-7
        self._spaces: dict[tuple[int, int], Space] = {}
        self._pool = np.empty(0, np.int32)

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        with one_thread():
            size = max(20_000, _SURVEYED_CELLS // len(self.data.arity))
            rows, importance = sample_by_importance(self.importance, size, self.rng("see", epoch))
            if history and self.recipe.reweight:
                importance = importance * self._hardness(rows, history)
            self._grow_pool(epoch, rows, importance)
            return [self._context(t, epoch, rows, importance) for t in range(self.rules.teams)]

    def choices(self, history: History, searched: bool) -> list[Choice]:
        return [
            Choice(team, found.individuals[0] if searched else found.start, self._spaces[team, at])
            for at, standings in enumerate(history)
            for team, found in enumerate(standings)
            if found is not None
        ]

    @cached_property
    def _basis(self) -> Basis:
        return fit_basis(self.data, self.rng("basis"))

    @cached_property
    def _column_odds(self) -> Floats:
        if len(self.data.arity) <= _FEW_COLUMNS or not self.recipe.by_relevance:
            return np.ones(len(self.data.arity))
        odds = np.sqrt(relevance(self.data.take(self._basis.rows)))
        return odds + 0.2 * odds.mean() + 1e-9  # A column may matter only beside another.

    @cached_property
    def _stack(self) -> Stack:
        return self.new_stack(self.importance, 0.25)

    def _hardness(self, rows: Ints, history: History) -> Floats:
        """How wrong the trees so far are on each row, as a power of 2."""
        for choice in self.choices(history, True)[-self.rules.teams :]:
            self._stack.add(self.member(choice))
        data = self.data if len(rows) == self.rules.rows else self.data.take(rows)
        shares = self._stack.fit(USUAL_PENALTY, 15).predict_proba(data.values)
        wrong = 1 - shares[np.arange(len(rows)), data.labels]
        return 2 ** np.rint(np.log2(wrong + _LEAST_HARDNESS))

    def _grow_pool(self, epoch: int, rows: Ints, importance: Floats) -> None:
        """A stratified sample at first. Epochs 2 and 3, which know the hard rows, fill it up."""
        if epoch == 0:
            late = int(self.keep * self.recipe.late_pool) if self.epochs > 3 else 0
            self._pool = self.stratified(self.keep - late, self.rng("pool"))
        elif epoch in (2, 3):
            odds = importance * ~np.isin(rows, self._pool)
            count = (self.keep - len(self._pool)) // (4 - epoch)
            added = rows[draw_by_odds(odds, count, self.rng("pool", epoch))]
            self._pool = np.union1d(self._pool, added)

    def _context(self, team: int, epoch: int, rows: Ints, importance: Floats) -> Context:
        rng, recipe = self.rng("team", team, epoch), self.recipe
        importance = importance * self.scored_by(team, rows)
        places, weights = sample_by_importance(importance, _SCORING_ROWS, rng)
        scoring, pool = self.data.take(rows[places]), self.candidates(team, self._pool)
        rotate = recipe.rotate and (team + epoch) % 2 == 1
        self._spaces[team, epoch] = space = self._draw_space(rotate, scoring, weights, rng)
        candidates, scoring = space.apply(self.data.take(pool)), space.apply(scoring)
        slots = min(self._slots, len(pool) // 2)
        problem = Problem(
            rows=pool,
            candidates=candidates,
            clusters=random_clusters(candidates.labels, slots, rng, self.balanced),
            strict=False,
            scoring=scoring,
            weights=whole_weights(weights),
            metric=fit_metric(candidates),
            learner="c45",
            details=json.dumps(self.options._asdict()),
            fresh=True,
        )
        longer = int(np.clip(self.settings.effort / 3, 1, 10))  # Long searches need fewer messages.
        return self.context(problem, self._evaluations, longer * _EVALUATIONS_PER_JOB)

    def _draw_space(
        self, rotate: bool, scoring: Dataset, weights: Floats, rng: np.random.Generator
    ) -> Space:
        """Some columns, plain or rotated, extended by directions that part the hard rows."""
        basis, recipe = self._basis, self.recipe
        axis_odds = self._column_odds[basis.axes.columns]
        if rotate and basis.axes.size:
            axes = draw_by_odds(axis_odds, self._columns, rng)
            few = basis._replace(axes=basis.axes.pick(axes), sample=basis.sample[:, axes])
            space = rotated_space(few._replace(unmixed=plain_space(axes[:0])), rng)
        else:
            space = plain_space(np.sort(draw_by_odds(self._column_odds, self._columns, rng)))
        if basis.axes.size < 2 or not recipe.discriminants:
            return space
        terms = [draw_by_odds(axis_odds, self._terms, rng) for _ in range(self._terms // 2)]
        return join_spaces(space, discriminant_space(basis, np.array(terms), scoring, weights, rng))
