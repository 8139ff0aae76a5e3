"""The default model: teams climb a ladder of sizes on their folds, then search on all rows."""

from collections.abc import Generator
from dataclasses import replace
from functools import cached_property
from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats
from ateam.ensembles.pruning import prune_trees
from ateam.protocol.jobs import Context, Standing
from ateam.protocol.progress import Score
from ateam.sampling import sample_by_importance
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.fitter import Fitter
from ateam.stack.fitting.lesson import MOST_ROWS, Lesson, Wishes
from ateam.stack.fitting.merging import merged
from ateam.system.threads import one_thread
from ateam.training import Training
from ateam_agents.model_search.problem import TOTAL, ModelProblem
from ateam_agents.model_search.searches import error_search
from ateam_agents.worker import MODELS
from ateam_launch.plans.base import Choice, Fit, History, Method, Outcome
from ateam_launch.plans.stack.budget import Budget
from ateam_launch.plans.stack.shape import Shape
from ateam_launch.plans.stack.sizing import Ladder
from ateam_launch.plans.stack.workshop import Workshop
from ateam_launch.settings import Settings

_FOLDS_OF_ONE_TEAM = 4
_VOTERS = 4  # teams whose models may be joined into the final one, so more folds add no size
_ENDLESS_EPOCHS, _LEAST_GAIN = 200, 3e-4  # under the effort "max"
_PRUNING_ROWS = 20_000


class _Epoch(NamedTuple):
    stage: str
    problems: list[ModelProblem]  # one for each team
    jobs: int


class _Rung(NamedTuple):
    drafts: list[Draft]  # one for each team
    scores: Floats  # (rows of the lesson, outputs), out of fold; NaN where there is none


# It is sent each team's models, the best first.
_Course = Generator[_Epoch, list[list[Draft]], None]


class StackPlan(Method):
    """The course of the search is a generator, which is sent each epoch's models.

    So a plan finishes only once.
    """

    kernels, threaded, lag = (MODELS,), True, 0
    fitness_name = None

    def __init__(self, training: Training, settings: Settings) -> None:
        self._endless, effort = settings.endless, settings.effort
        numeric, classes = training.data.targets is not None, training.data.n_classes
        rows = min(len(training.data.labels), MOST_ROWS)
        self._budget = budget = Budget(effort, rows, 1 if numeric or classes == 2 else classes)
        width = settings.width or budget.width
        own = {"width": width, "population": settings.population or min(width, 4)}
        super().__init__(training, replace(settings, **own))
        self.rules = replace(self.rules, elastic=self._endless)
        if settings.keep == "auto":
            self.keep = max(self.keep, min(self.rules.rows // 4, round(24 * np.sqrt(rows))))
        self._shape = shape = Shape.of(training, self.settings)
        top = round(budget.top * shape.prices.number)
        given = shape.most is not None
        self._ladder = Ladder.up_to(
            shape.least, top, shape.most or 4 * top, given, shape.prices.number
        )
        if training.start is not None:
            size = shape.most or max(shape.least, training.start.size)
            self._ladder = replace(self._ladder, rungs=[size], most=size)
        self.epochs = len(self._ladder.rungs) + (_ENDLESS_EPOCHS if self._endless else 3)
        numbers = min(self._ladder.most / shape.prices.number, rows / 4)
        self.work = 4 * self.rules.teams * budget.rung_jobs(numbers) * budget.seconds(numbers)
        self._rungs: list[_Rung] = []
        self._final: Draft | None = None  # the best model on all rows so far
        self._score: Score | None = None
        self._taken = 0  # epochs

    def contexts(self, epoch: int, history: History) -> list[Context] | None:
        if (orders := self._take_in(history)) is None:
            return None
        jobs, unit = orders.jobs, self._workshop.lesson.outputs.unit
        if self.settings.iterations is not None and not orders.problems[0].polish_only:
            jobs = int(
                np.ceil(self.settings.effort * self.settings.iterations * self.rules.population)
            )
        return [own.to_context(jobs, self.patience, orders.stage, unit) for own in orders.problems]

    def score(self, history: History) -> Score | None:
        self._take_in(history)
        return self._score

    def finish(self, outcome: Outcome) -> Fit:
        """After an early stop, the latest models count as the end of their epoch."""
        self._take_in(outcome.history)
        shop, rung = self._workshop, self._rungs[self._ladder.best]
        with one_thread():
            if self.settings.combine == "learned":
                draft = self._final or self._first_models()[0]
                factor = shop.boldness(rung.scores)
                ensemble, trees = shop.model_of(draft, self._ladder.size, factor, self.rng("model"))
            else:
                vote = merged(rung.drafts, self._say_of_teams(rung))
                ensemble, trees = shop.model_of(vote, None, 1.0, self.rng("model"))
            pool, teams = shop.lesson.rows[shop.lesson.kept], self.rules.teams
            choices = [Choice(at % teams, rows) for at, rows in enumerate(trees)]
            fit = Fit(choices, ensemble, outcome.stopped, np.sort(pool))
            fit = self._pruned(fit) if self.settings.prune else fit
        out_of_fold = shop.as_outputs(rung.scores, self.rules.rows)
        return replace(fit, out_of_fold=out_of_fold, teacher=self.training.teacher)

    def on_random_sample(self, fit: Fit, draw: int = 0) -> Fit:
        """A model of the same size on random prototypes, grown greedily and polished once."""
        rng, shop = self.rng("baseline", draw), self._workshop
        task, rows = shop.on_random_rows(self._ladder.size, len(fit.rows), rng)
        fitter = Fitter(task, rng)
        with one_thread():
            draft = error_search(fitter, fitter.filled(shop.start(fresh=True)))
            ensemble, _ = shop.model_of(draft, self._ladder.size, 1.0, rng)
        return Fit([], ensemble, fit.hurried, rows)

    def resolved_settings(self, fit: Fit) -> Settings:
        settings = super().resolved_settings(fit)
        if settings.size == "auto" and settings.combine == "learned":
            settings = replace(settings, size=self._ladder.size)
        return settings

    @cached_property
    def _workshop(self) -> Workshop:
        settings, teams = self.settings, self.rules.teams
        wishes = Wishes(
            teams if teams > 1 else _FOLDS_OF_ONE_TEAM,
            self.keep,
            self._budget.effort,
            settings.metric == "mae",
            self._shape.fills_gaps,
            self._shape.flash is not None,
        )
        lesson = Lesson(self.training, self.importance, wishes, self.rng("lesson"))
        return Workshop(lesson, self._shape, teams, self._budget.steps, self.training.start)

    def _take_in(self, history: History) -> _Epoch | None:
        """Send the course the epochs that it has not met yet, and return its latest orders."""
        with one_thread():
            if not hasattr(self, "_orders"):
                self._course = self._run_course()
                self._orders: _Epoch | None = next(self._course)
            while self._orders and self._taken < len(history):
                pairs = zip(self._orders.problems, history[self._taken], strict=True)
                self._taken += 1
                try:
                    self._orders = self._course.send([_models_of(*pair) for pair in pairs])
                except StopIteration:
                    self._orders = None
        return self._orders

    def _run_course(self) -> _Course:
        yield from self._climb()
        if self.settings.combine == "learned":
            yield from self._search_all_rows()
            yield from self._polish()

    def _climb(self) -> _Course:
        """Each team grows a model without its fold, rung by rung, while those folds gain."""
        shop, ladder, number = self._workshop, self._ladder, self._shape.prices.number
        starts = [shop.start()] * self.rules.teams
        omitted = self.settings.score_on == "omitted"
        while not ladder.finished:
            bound = ladder.rungs[len(ladder.losses)]
            problems = [shop.problem(own, bound, team, omitted) for team, own in enumerate(starts)]
            found = yield _Epoch("folds", problems, jobs := self._budget.rung_jobs(bound / number))
            starts = [drafts[0] for drafts in found]
            self._rungs.append(_Rung(starts, scores := shop.out_of_fold(starts)))
            ladder.losses.append(shop.loss_of(scores))
            self._score = shop.as_score(min(ladder.losses))
            if jobs <= self.rules.width:  # They all had one parent, so each has grown its own part.
                starts = [merged(drafts[:2]) for drafts in found]

    def _search_all_rows(self) -> _Course:
        """After each epoch, all teams go on from the best model of any."""
        shop, size, starts = self._workshop, self._ladder.size, self._first_models()
        shop.measure_code(starts[0])
        jobs = self._budget.final_jobs(size / self._shape.prices.number)
        epochs = self.epochs - len(self._ladder.rungs) - 1
        if not jobs:
            epochs = int(not shop.problem(starts[0], size).admits(starts[0]))
        self._final, losses = starts[0], [np.inf, np.inf]
        for _ in range(epochs):
            problems = [shop.problem(start, size) for start in starts]
            found = yield _Epoch("all rows", problems, max(jobs, 1))
            fitness = [problems[0].fitness(drafts[0]) for drafts in found]
            self._final = found[int(np.argmax(fitness))][0]
            starts = [self._final] * len(starts)
            losses.append(TOTAL - max(fitness))
            if losses[-1] > (1 - _LEAST_GAIN) * losses[-3]:
                break

    def _polish(self) -> _Course:
        """All jobs polish the same model, and the mean of their numbers has the least noise."""
        assert self._final
        problem = self._workshop.problem(self._final, self._ladder.size, polish_only=True)
        found = yield _Epoch("polish", [problem] * self.rules.teams, self.rules.width)
        mean = merged([draft for drafts in found for draft in drafts])
        self._final = max(mean, found[0][0], key=problem.fitness)

    def _first_models(self) -> list[Draft]:
        """Where each team begins on all rows: at its own model, or else at the teams' vote."""
        ladder = self._ladder
        drafts = self._rungs[ladder.best].drafts
        if ladder.size == ladder.rungs[ladder.best]:
            return drafts
        return [merged(drafts[: min(_VOTERS, -(-ladder.size // ladder.rungs[ladder.best]))])] * len(
            drafts
        )

    def _say_of_teams(self, rung: _Rung) -> Floats:
        """Each team's share of a plain vote: equal, or the more the less its own fold's loss."""
        says = np.ones(len(rung.drafts))
        if self.settings.combine == "weighted":
            says /= [self._workshop.loss_of(rung.scores, team) for team in range(len(says))]
        return says / says.sum()

    def _pruned(self, fit: Fit) -> Fit:
        """Only the trees that forward search chooses, on the rows that were not kept."""
        unkept = self.importance.copy()
        unkept[fit.rows] = 0
        if not (fit.ensemble and fit.choices and unkept.any()):
            return fit
        rows, weights = sample_by_importance(unkept, _PRUNING_ROWS, self.rng("prune"))
        ensemble, trees = prune_trees(fit.ensemble, self.data.take(rows), weights)
        return Fit([fit.choices[tree] for tree in trees], ensemble, fit.hurried)


def _models_of(problem: ModelProblem, standing: Standing | None) -> list[Draft]:
    """A team's best model, and any others that its search found and that keep the rules."""
    if standing is None:
        return [problem.start]
    count = max(1, np.count_nonzero(standing.fitness > standing.start_fitness))
    drafts = [problem.read(genes) for genes in standing.individuals[:count]]
    return [draft for draft in drafts if draft] or [problem.start]
