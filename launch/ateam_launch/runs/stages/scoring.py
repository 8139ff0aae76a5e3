"""A run's result on its held-out rows, beside baselines that stay cheap on any table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ateam.dataset import Dataset, Floats, Rows
from ateam.ensembles.interface import TreeEnsemble
from ateam.sampling import plain_sample, stratified_sample
from ateam.system.threads import side_by_side
from ateam_agents.learners.base import Judge
from ateam_launch.plans import Method
from ateam_launch.plans.base import Fit
from ateam_launch.runs.stages.source import RowSource
from ateam_launch.scoring.answers import MOST_PROBABILITIES, Answers, Entrant
from ateam_launch.scoring.linear import MOST_CELLS, linear_predictions
from ateam_launch.scoring.records import Score
from ateam_launch.scoring.scores import Judged, score
from ateam_launch.scoring.strong import strong_model

_DRAWS = 3  # of a random baseline
_DRAW_WORK = 4e7  # an ensemble's size times the training rows, past which a draw takes a second
_HURRIED = 0.1  # the share of a baseline's usual time that it gets when the user is short of time
_MOST_STRONG_TESTS = 50_000


@dataclass
class Scores:
    """It is empty with no held-out rows."""

    scores: list[Score] = field(default_factory=list)  # each own result, then its baselines
    answers: Answers | None = None  # those of the first own result


def score_ensemble(source: RowSource, plan: Method, fit: Fit) -> Scores:
    """Beside the same method with no search, models on all rows, a teacher, and a constant."""
    scorer = _Scorer(source)
    own = _ensemble_entrant("kept", "This model", fit)
    if scorer.add([own]):
        if fit.teacher:
            scorer.add([Entrant("teacher", "Its teacher", 0, fit.teacher)])
        count = scorer.draws if (own.size or 0) * len(plan.data.labels) <= _DRAW_WORK else 1
        draws = (plan.on_random_sample(fit, draw) for draw in range(count))
        random, rivals = side_by_side(partial(list, draws), partial(scorer.rivals, len(fit.rows)))
        scorer.add([_ensemble_entrant("random", "The same on random rows", d) for d in random])
        scorer.result.scores += rivals
        scorer.add_constant()
    return scorer.result


def score_reduction(
    source: RowSource, judges: list[Judge], chosen: Dataset, model: TreeEnsemble | None
) -> Scores:
    """Each judge on the kept rows, on random rows and on all rows; then a constant.

    The run's `model`, if it has one, is the first judge on the kept rows.
    """
    scorer, count = _Scorer(source), len(chosen.labels)
    for judge in judges:
        own = _judge_entrant("kept", "the kept rows", judge, chosen)
        if scorer.add(
            [own._replace(predict=model.outputs) if model and judge is judges[0] else own]
        ):
            draws = (source.random_rows(count, draw) for draw in range(scorer.draws))
            scorer.add([_judge_entrant("random", "a random sample", judge, d) for d in draws])
            if source.whole:
                scorer.add_on_all_rows(judge, count)
    if scorer.result.scores:
        scorer.add_constant()
    return scorer.result


def _ensemble_entrant(kind: str, name: str, fit: Fit) -> Entrant:
    assert fit.ensemble
    return Entrant(kind, name, len(fit.rows), fit.ensemble.outputs, fit.ensemble.size)


def _judge_entrant(kind: str, what: str, judge: Judge, train: Dataset) -> Entrant:
    name, predict = f"{judge.title} on {what}", partial(judge.predict, train)
    return Entrant(kind, name, len(train.labels), predict, learner=judge.title)


class _Scorer:
    """Gathers scores. A baseline is set beside the own result that was added last."""

    def __init__(self, source: RowSource) -> None:
        self.source, self.result, run = source, Scores(), source.run
        self.training, self.test = source.split.training, source.split.test
        self.weights = self.training.row_weights
        self.metric = str(source.settings.metric)
        hurried = run.stop.is_set() or run.timer.limit is not None
        self.budget, self.draws = (_HURRIED, 1) if hurried else (1.0, _DRAWS)

    def add(self, draws: list[Entrant]) -> bool:
        """Score one model on all held-out rows, if there are any and it does not fail."""
        source, result = self.source, self.result
        answers = source.answers(draws) if source.count_test_rows() else None
        if answers is None:
            return False
        if draws[0].kind == "kept":
            (own,), (weights, groups) = answers, source.test_weights_and_groups()
            self.own = Judged(own.truth, weights, groups, own.predicted, own.losses)
            if not result.scores:
                self.first, result.answers = self.own, own
        result.scores.append(score(draws, answers, self.own, self.metric))
        return True

    def add_constant(self) -> None:
        """The best guess from no column: the classes' shares, the mean, or for MAE the median."""
        data, truth, weights = self.training.data, self.first.truth, self.weights
        if data.targets is None:
            predicted = np.bincount(data.labels, weights, data.n_classes) / weights.sum()
            kind = "majority"
            name = f"Always '{self.source.split.table.classes[predicted.argmax()]}'"
        elif self.metric == "mae":
            predicted = np.quantile(data.targets, [0.5], method="inverted_cdf", weights=weights)
            kind, name = "mean", "Always the median"
        else:
            predicted = np.average(data.targets, weights=weights, keepdims=True)
            kind, name = "mean", "Always the mean"
        rows = int(self.source.class_sizes().sum())
        entrant = Entrant(kind, name, rows, lambda values: np.tile(predicted, (len(values), 1)))
        targets = None if data.targets is None else truth
        answers = entrant.answer(
            data._replace(values=np.empty((len(truth), 0)), labels=truth, targets=targets)
        )
        assert answers
        self.result.scores.append(score([entrant], [answers], self.first, self.metric))

    def rivals(self, kept: int) -> list[Score]:
        """A strong model and, for a numeric target, a linear one."""
        data, weights, rng = self.training.data, self.weights, self.source.run.rng("all")
        most = min(_MOST_STRONG_TESTS, 2 * MOST_PROBABILITIES // data.n_classes)
        rows = self._some_tests(most, rng)
        tests = self.test.values[rows]
        found = strong_model(data, weights, tests, kept, self.budget, rng, self.metric == "mae")
        if self.metric == "balanced":
            found = found.balanced(np.bincount(data.labels, weights, data.n_classes))
        entrants = [self._known("all", found.title, found.rows, found.outputs, found.size)]
        if data.targets is not None:
            some = np.flatnonzero(weights)
            some = some[plain_sample(len(some), MOST_CELLS // len(data.arity), rng)]
            predicted = linear_predictions(data.take(some), weights[some], tests)
            entrants.append(self._known("linear", "A linear model", len(some), predicted))
        return [found for entrant in entrants for found in self._scored_on(rows, entrant)]

    def _known(
        self, kind: str, title: str, rows: int, predicted: Floats, size: int | None = None
    ) -> Entrant:
        """An entrant that has already answered."""
        name = f"{title} on {self._which_rows(rows)}"
        return Entrant(kind, name, rows, lambda _: predicted, size)

    def add_on_all_rows(self, judge: Judge, kept: int) -> None:
        """The judge on all rows or, where that would take long, on more rows than were kept."""
        data, rng, rows = self.training.data, self.source.run.rng("all"), None
        scores: list[Score] = []
        for size, tests in judge.baseline_sizes(len(self.test.labels), self.budget):
            rows = self._some_tests(tests, rng) if rows is None else rows
            whole = size >= len(data.labels)
            train = data if whole else data.take(stratified_sample(data.labels, size, rng))
            entrant = _judge_entrant("all", self._which_rows(size), judge, train)
            found = list(self._scored_on(rows, entrant))
            scores = found or scores
            if whole or not found:
                break
        self.result.scores += [s for s in scores if s.rows > min(kept, len(data.labels) - 1)]

    def _some_tests(self, count: int, rng: np.random.Generator) -> Rows:
        rows = np.flatnonzero(self.own.weights)
        return rows[plain_sample(len(rows), count, rng)]

    def _which_rows(self, count: int) -> str:
        return "all rows" if count >= np.count_nonzero(self.weights) else "a large random sample"

    def _scored_on(self, rows: Rows, entrant: Entrant) -> Iterator[Score]:
        if answers := entrant.answer(self.test.take(rows)):
            yield score([entrant], [answers], self.own.take(rows), self.metric)
