"""A run's result on its held-out rows, beside baselines that stay cheap on any table."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

import numpy as np

from ateam.dataset import Dataset, Rows
from ateam.sampling import class_weights, plain_sample, stratified_sample
from ateam.system.threads import side_by_side
from ateam_agents.learners.base import Judge
from ateam_launch.plans import Method
from ateam_launch.plans.base import Fit
from ateam_launch.runs.stages.source import Source
from ateam_launch.scoring.answers import MOST_SHARES, Entrant
from ateam_launch.scoring.curves import curves_of
from ateam_launch.scoring.records import ClassScore, Curves, Score
from ateam_launch.scoring.scores import Judged, class_scores, confusion, score
from ateam_launch.scoring.strong import strong_model

_DRAWS = 3  # of a random baseline
_DRAW_WORK = 4e7  # an ensemble's size times the training rows, past which a draw takes a second
_HURRIED = 0.1  # the share of a baseline's usual time that it gets when the user is short of time
_MOST_STRONG_TESTS = 50_000


@dataclass
class Scores:
    """All are empty with no held-out rows. The last three are those of the first score."""

    scores: list[Score] = field(default_factory=list)  # each own result, then its baselines
    classes: list[ClassScore] = field(default_factory=list)
    confusion: list[list[int]] | None = None
    curves: Curves | None = None


def score_ensemble(source: Source, plan: Method, fit: Fit) -> Scores:
    """Beside the same method with no search, a strong model on all rows, and the majority class."""
    scorer = _Scorer(source)
    own = _ensemble_entrant("kept", "This model", fit)
    if scorer.add([own]):
        count = scorer.draws if (own.size or 0) * len(plan.data.labels) <= _DRAW_WORK else 1
        draws = (plan.on_random_sample(fit, draw) for draw in range(count))
        random, strong = side_by_side(partial(list, draws), partial(scorer.strong, len(fit.rows)))
        scorer.add([_ensemble_entrant("random", "The same on random rows", d) for d in random])
        scorer.result.scores += strong
        scorer.add_majority()
    return scorer.result


def score_rows(source: Source, judges: list[Judge], chosen: Dataset) -> Scores:
    """Each judge on the kept rows, on random rows and on all rows; then the majority class."""
    scorer, count = _Scorer(source), len(chosen.labels)
    for judge in judges:
        if scorer.add([_judge_entrant("kept", "the kept rows", judge, chosen)]):
            draws = (source.random_rows(count, draw) for draw in range(scorer.draws))
            scorer.add([_judge_entrant("random", "a random sample", judge, d) for d in draws])
            if source.whole:
                scorer.add_on_all_rows(judge, count)
    if scorer.result.scores:
        scorer.add_majority()
    return scorer.result


def _ensemble_entrant(kind: str, name: str, fit: Fit) -> Entrant:
    assert fit.ensemble
    return Entrant(kind, name, len(fit.rows), fit.ensemble.predict_proba, fit.ensemble.size)


def _judge_entrant(kind: str, what: str, judge: Judge, train: Dataset) -> Entrant:
    name, predict = f"{judge.title} on {what}", partial(judge.predict, train)
    return Entrant(kind, name, len(train.labels), predict, learner=judge.title)


class _Scorer:
    """Gathers scores. A baseline is set beside the own result that was added last."""

    def __init__(self, source: Source) -> None:
        self.source, self.result, run = source, Scores(), source.run
        self.training, self.test = source.split.training, source.split.test
        self.metric = source.settings.metric
        hurried = run.stop.is_set() or run.clock.limit is not None
        self.budget, self.draws = (_HURRIED, 1) if hurried else (1.0, _DRAWS)

    def add(self, draws: list[Entrant]) -> bool:
        """Score one model on all held-out rows, if there are any and it does not fail."""
        source, result = self.source, self.result
        answers = source.answers(draws) if source.count_test_rows() else None
        if answers is None:
            return False
        if draws[0].kind == "kept":
            (own,), (weights, groups) = answers, source.test_weights_and_groups()
            self.own = Judged(own.labels, weights, groups, own.predicted == own.labels, own.losses)
            if not result.scores:
                self.first, classes = self.own, [str(c) for c in source.split.table.classes]
                result.classes = class_scores(own, weights, classes)
                result.confusion = confusion(own, len(classes))[:-1].tolist()
                result.curves = curves_of(own, weights, classes)
        result.scores.append(score(draws, answers, self.own, self.metric))
        return True

    def add_majority(self) -> None:
        """Always the commonest class, with the classes' shares as probabilities."""
        training, labels = self.training, self.first.labels
        sizes = np.bincount(training.data.labels, training.weights, training.data.n_classes)
        name = f"Always '{self.source.split.table.classes[sizes.argmax()]}'"
        rows = int(self.source.class_sizes().sum())
        shares = sizes / sizes.sum()
        entrant = Entrant("majority", name, rows, lambda values: np.tile(shares, (len(values), 1)))
        answers = entrant.answer(
            self.test._replace(values=np.empty((len(labels), 0)), labels=labels)
        )
        assert answers
        self.result.scores.append(score([entrant], [answers], self.first, self.metric))

    def strong(self, kept: int) -> list[Score]:
        data, rng = self.training.data, self.source.run.rng("all")
        rows = self._some_tests(min(_MOST_STRONG_TESTS, 2 * MOST_SHARES // data.n_classes), rng)
        weights = class_weights(data.labels, False, self.training.weights)
        found = strong_model(data, weights, self.test.values[rows], kept, self.budget, rng)
        if self.metric == "balanced":
            found = found.balanced(np.bincount(data.labels, weights, data.n_classes))
        name = f"{found.title} on {self._which_rows(found.rows)}"
        entrant = Entrant("all", name, found.rows, lambda _: found.shares, found.size)
        return list(self._scored_on(rows, entrant))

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
        return "all rows" if count >= len(self.training.data.labels) else "a large random sample"

    def _scored_on(self, rows: Rows, entrant: Entrant) -> Iterator[Score]:
        if answers := entrant.answer(self.test.take(rows)):
            yield score([entrant], [answers], self.own.take(rows), self.metric)
