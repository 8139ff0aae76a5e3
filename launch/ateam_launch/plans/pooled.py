"""The default preset with a plain vote: each epoch adds one tree per team that can stand alone."""

import json
import math
from dataclasses import replace
from functools import cached_property

import numpy as np

from ateam.dataset import Floats, Ints
from ateam.neighbours.hvdm import fit_hvdm
from ateam.protocol.jobs import Context
from ateam.published.spaces.basis import Basis, fit_basis
from ateam.published.spaces.mixing import Mixing, extended_space, rotated_space
from ateam.published.spaces.relevance import relevance
from ateam.published.spaces.space import Space, plain_space
from ateam.published.trees.arrays import FULL_GROWN
from ateam.published.voting.combining import Stack
from ateam.sampling import draw_by_odds, random_clusters, sample_by_importance, whole_weights
from ateam.system.threads import one_thread
from ateam_agents.search.problem import Problem
from ateam_launch.plans.base import Choice, History, Training
from ateam_launch.plans.published.voting import MOST_LEARNED_VOTES, USUAL_PENALTY, VotingMethod
from ateam_launch.settings import Settings

_EVALUATIONS_PER_JOB = 100
_FEW_COLUMNS = 100  # The trees see each of so few often enough, and differ more if drawn evenly.
_MIXINGS: dict[str, Mixing] = {"rotated": rotated_space, "extended": extended_space}
_FOLDS = _EPOCHS = 10
_SPACES = "plain", "rotated", "extended"  # which a team's trees take in turn
_SCORING_ROWS = 2048
_LEAST_HARDNESS = 0.03
_SURVEYED_CELLS = 4_000_000  # of the rows whose hardness one epoch looks at


class PooledPlan(VotingMethod):
    """Small unpruned trees, since the search does the pruning.

    The fewer the rows, the easier they are overfitted: so trees get fewer prototypes, fewer
    features, and a shorter search.
    """

    options, fitness_name = FULL_GROWN, None

    def __init__(self, training: Training, settings: Settings) -> None:
        super().__init__(training, replace(settings, folds=settings.folds or _FOLDS))
        rows, teams, n_classes = self.rules.rows, self.rules.teams, self.data.n_classes
        slots = math.sqrt(self.keep * np.clip(rows / 10_000, 1, 9))
        self._slots = max(16, 3 * n_classes, min(int(slots), 1000))
        self._columns = int(np.clip(rows // 100, 6, 16))
        self._evaluations = int(np.clip(rows // 4, 200, 800))
        votes_per_epoch = teams * 2 * self._slots * n_classes
        self.epochs = max(1, min(_EPOCHS, MOST_LEARNED_VOTES // 2 // votes_per_epoch))
        evaluations = settings.effort * self.epochs * teams * self._evaluations
        self.work = evaluations * self._slots * 7e-7
        self._spaces: dict[tuple[int, int], Space] = {}

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        with one_thread():
            size = max(20_000, _SURVEYED_CELLS // len(self.data.arity))
            rows, importance = sample_by_importance(self.importance, size, self.rng("see", epoch))
            if history:
                importance = importance * self._hardness(rows, history)
            return [self._context(t, epoch, rows, importance) for t in range(self.rules.teams)]

    def choices(self, history: History, searched: bool) -> list[Choice]:
        return [
            Choice(team, found.individuals[0] if searched else found.start, self._spaces[team, at])
            for at, standings in enumerate(history)
            for team, found in enumerate(standings)
            if found is not None
        ]

    @cached_property
    def _pool(self) -> Ints:
        return self.stratified(self.keep, self.rng("pool"))

    @cached_property
    def _basis(self) -> Basis:
        return fit_basis(self.data, self.rng("basis"))

    @cached_property
    def _column_odds(self) -> Floats:
        if len(self.data.arity) <= _FEW_COLUMNS:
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

    def _context(self, team: int, epoch: int, rows: Ints, importance: Floats) -> Context:
        rng = self.rng("team", team, epoch)
        importance = importance * self.scored_by(team, rows)
        places, weights = sample_by_importance(importance, _SCORING_ROWS, rng)
        scoring, pool = self.data.take(rows[places]), self.candidates(team, self._pool)
        kind = _SPACES[(team + epoch) % len(_SPACES)]
        self._spaces[team, epoch] = space = self._draw_space(kind, rng)
        candidates, scoring = space.apply(self.data.take(pool)), space.apply(scoring)
        slots = min(self._slots, len(pool) // 2)
        problem = Problem(
            rows=pool,
            candidates=candidates,
            clusters=random_clusters(candidates.labels, slots, rng, self.balanced),
            strict=False,
            scoring=scoring,
            weights=whole_weights(weights),
            hvdm=fit_hvdm(candidates),
            learner="c45",
            details=json.dumps(self.options._asdict()),
            fresh=True,
        )
        longer = int(np.clip(self.settings.effort / 3, 1, 10))  # Long searches need fewer messages.
        return self.context(problem, self._evaluations, longer * _EVALUATIONS_PER_JOB)

    def _draw_space(self, kind: str, rng: np.random.Generator) -> Space:
        basis = self._basis
        if kind == "plain" or basis.axes.size == 0:
            return plain_space(np.sort(draw_by_odds(self._column_odds, self._columns, rng)))
        axes = draw_by_odds(self._column_odds[basis.axes.columns], self._columns, rng)
        few = basis._replace(
            axes=basis.axes.pick(axes), unmixed=plain_space(axes[:0]), sample=basis.sample[:, axes]
        )
        return _MIXINGS[kind](few, rng)
