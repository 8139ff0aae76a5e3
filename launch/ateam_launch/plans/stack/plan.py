"""The default ensemble: in each epoch, each team searches for one tree of a sparse stack."""

from dataclasses import replace
from functools import cached_property, partial

import numpy as np

from ateam.dataset import Flags, Ints, Rows
from ateam.ensembles.pruning import prune_trees
from ateam.errors import InputError
from ateam.protocol.jobs import KINDS, Context
from ateam.protocol.progress import Score
from ateam.published.spaces.relevance import useful_columns
from ateam.reduction.growth import choose_rows
from ateam.sampling import make_folds, sample_by_importance, stratified_sample
from ateam.stack.fitting.assembling import assemble
from ateam.stack.fitting.lesson import MOST_COLUMNS, MOST_ROWS, Lesson, draw_rows
from ateam.system.threads import one_thread, side_by_side
from ateam.training import Training
from ateam_agents.tree_search.problem import TreeProblem
from ateam_agents.tree_search.worker import evaluations_per_move
from ateam_agents.worker import TREES
from ateam_launch.plans.base import Choice, Fit, History, Method
from ateam_launch.plans.stack.stacker import Scale, Stacker, Vacancy
from ateam_launch.settings import Settings

_TREES = 96  # that all teams search for, on a table of middling size
_PRUNING_ROWS = 20_000


class SparsePlan(Method):
    """Team t takes its prototypes and scoring rows from outside fold t.

    The stack takes in each epoch's trees as their history arrives, so a plan finishes only once.
    """

    kernels, threaded = (TREES,), True
    fitness_name = None  # A gain in the stack's loss shrinks as the model improves.

    def __init__(self, training: Training, settings: Settings) -> None:
        super().__init__(training, replace(settings, width=settings.width or 1))
        self._bound = None if isinstance(settings.size, str) else settings.size
        least = 4 * (self.data.n_classes - 1)  # a split, a vote and a base for each further class
        if self._bound is not None and self._bound < least:
            raise InputError(
                f"size is {self._bound}, too small for {self.data.n_classes:,} classes; "
                f"give at least {least:,}"
            )
        rows = min(self.rules.rows, MOST_ROWS)
        if settings.keep == "auto":
            self.keep = max(self.keep, min(self.rules.rows // 4, round(24 * np.sqrt(rows))))
        self.scale = Scale.of(rows, self.data.n_classes, self._bound, settings.effort)
        self.epochs = max(2, round(_TREES * self.scale.trees / self.rules.teams))
        self.work = self.epochs * self.rules.teams * self.scale.seconds
        self._posed: dict[int, list[tuple[Vacancy, TreeProblem]]] = {}
        self._score: Score | None = None
        self._columns: Rows  # of the table, that the lesson has

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        with one_thread():
            stacker = self._take_in(history)
            vacancies = stacker.vacancies(self.rules.teams)
            problems = [
                stacker.problem(vacancy, *self._rows_of(team), self.rng("team", team, epoch))
                for team, vacancy in enumerate(vacancies)
            ]
        self._posed[epoch] = list(zip(vacancies, problems, strict=True))
        return [self._context(problem) for problem in problems]

    def score(self, history: History) -> Score | None:
        return self._score

    def choices(self, history: History, searched: bool) -> list[Choice]:
        """The prototypes of the trees that the stack keeps in the end."""
        with one_thread():
            stacker = self._take_in(history)
            stacker.close()
        return [member.source for member in stacker.stack.members]

    def assemble(self, choices: list[Choice], hurried: bool) -> Fit:
        lesson, stacker = self._lesson, self._stacker
        with one_thread():
            ensemble = assemble(stacker.stack, lesson.axes, lesson.classes)
            rng = self.rng("importances")
            ensemble = ensemble.with_statistics(lesson.data.values, lesson.real_weights, rng)
            ensemble = ensemble.widened(self._columns, self.data.arity)
            pool = lesson.rows[stacker.pool]
            if not (self.settings.prune and choices and np.delete(self.importance, pool).any()):
                return Fit(choices, ensemble, hurried, pool)
            unkept = self.importance.copy()
            unkept[pool] = 0
            rows, weights = sample_by_importance(unkept, _PRUNING_ROWS, self.rng("prune"))
            pruned, trees = prune_trees(ensemble, self.data.take(rows), weights)
        return Fit([choices[tree] for tree in trees], pruned, hurried)

    def on_random_sample(self, fit: Fit, draw: int = 0) -> Fit:
        """A stack of no more numbers, over trees that are grown on random rows with no search."""
        assert fit.ensemble
        rng, lesson = self.rng("baseline", draw), self._lesson
        pool = stratified_sample(lesson.labels, len(fit.rows), rng, self.balanced)
        stacker = Stacker(lesson, pool, self.scale, fit.ensemble.size, max(1, fit.ensemble.n_trees))
        with one_thread():
            stacker.grow_alone(self._stacker.sizing.price, rng)
        ensemble = assemble(stacker.stack, lesson.axes, lesson.classes)
        ensemble = ensemble.widened(self._columns, self.data.arity)
        return Fit([], ensemble, fit.hurried, lesson.rows[pool])

    def resolved_settings(self, fit: Fit) -> Settings:
        size = self._stacker.sizing.bound or "auto"
        return replace(super().resolved_settings(fit), size=size)

    @property
    def _lesson(self) -> Lesson:
        return self._stacker.lesson

    @cached_property
    def _stacker(self) -> Stacker:
        rows, weights = draw_rows(self.data, self.importance, self.rng("rows"))
        data, groups = self.data.take(rows), self.training.groups
        self._columns = useful_columns(data, MOST_COLUMNS, self.rng("columns"))
        data = data.take_columns(self._columns)
        groups = None if groups is None else groups[rows]
        lesson, pool = side_by_side(
            partial(Lesson, data, rows, weights, groups, self._bound is None, self.rng("lesson")),
            partial(choose_rows, data, min(self.keep, len(rows)), weights, self.rng("pool")),
        )
        return Stacker(lesson, pool, self.scale, self._bound, self.epochs - 1)

    @cached_property
    def _folds(self) -> Ints:
        """The fold of each row of the stack. Made-up rows belong to none."""
        lesson, groups, teams = self._lesson, self.training.groups, self.rules.teams
        folds = np.full(len(lesson.weights), -1, np.int32)
        if teams > 1:
            groups = None if groups is None else groups[lesson.rows]
            folds[: len(lesson.rows)] = make_folds(lesson.labels, teams, self.rng("folds"), groups)
        return folds

    def _rows_of(self, team: int) -> tuple[Flags, Flags]:
        """The rows that may be a team's prototypes, and those that may be its scoring rows."""
        inside = self._folds != team
        omitted = ~inside | (self._folds < 0)
        return inside, omitted if self.settings.score_on == "omitted" else inside

    def _context(self, problem: TreeProblem) -> Context:
        settings, jobs = self.settings, round(len(KINDS) * self.scale.moves)
        if settings.iterations is not None:
            jobs = int(np.ceil(settings.effort * settings.iterations * self.rules.population))
        return problem.to_context(jobs, evaluations_per_move(problem.most_splits), self.patience)

    def _take_in(self, history: History) -> Stacker:
        """Offer the stack the trees of the epochs that it has not met yet."""
        stacker = self._stacker
        for epoch in [epoch for epoch in self._posed if epoch < len(history)]:
            posed = zip(self._posed.pop(epoch), history[epoch], strict=True)
            for team, ((vacancy, problem), standing) in enumerate(posed):
                tree, choice = None, None
                if standing is not None and standing.fitness[0] > 0:  # The coordinator checked it.
                    best = standing.individuals[0]
                    tree, choice = problem.tree_of(best), Choice(team, best[: problem.prototypes])
                stacker.fill(vacancy, tree, choice)
            if (accuracy := stacker.end_epoch()) is not None:
                name = "balanced accuracy" if self.balanced else "accuracy"
                self._score = Score(f"{name} on validation rows", accuracy)
        return stacker
