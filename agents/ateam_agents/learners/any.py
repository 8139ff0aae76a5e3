"""No learner in particular: rows that serve trees, linear models, SVMs, neighbours and networks."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Singles
from ateam.published.forests.designs import DESIGNS
from ateam.published.forests.growing import grow_forest
from ateam.published.voting.ensemble import Ensemble
from ateam.reduction.geometry import standardise
from ateam.reduction.student import study
from ateam.system.machine import own_cores
from ateam.system.threads import one_thread
from ateam.teaching.binning import Binned
from ateam_agents.learners.base import FEWEST_BASELINE_ROWS, Judge, Learner
from ateam_agents.learners.panel import PanelEvaluator
from ateam_agents.learners.taught import TaughtEvaluator
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.problem import Problem

_FOREST = DESIGNS["fast-random-forest"]._replace(reweight=False)
_FEWEST_TREES, _MOST_TREES = 10, 100
_FOREST_WORK = 2.5e6  # rows times trees, with few columns and classes
_LINEAR_WORK = 2e7  # rows times features times classes


class StudentEvaluator(TaughtEvaluator):
    """Our own boosted trees stand in for the learner, where the rows are too many for the panel."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        candidates = problem.candidates
        codes = problem.extra("codes", np.uint8, *candidates.values.shape)
        self._table = Binned(codes, candidates.labels, candidates.n_classes)

    def _learn(self, prototypes: Ints) -> Singles:
        asked, rng = np.arange(len(self._table.labels)), np.random.default_rng(0)
        return study(self._table, prototypes, asked, self.teaching.classes, rng)


class AnyLearner(Learner):
    """Where a model is needed, it is a random forest."""

    title, plan, estimator = "A forest", "any", "FastRotationForestClassifier"

    @staticmethod
    def evaluator(problem: Problem, allow: tuple[str, ...]) -> Evaluator:
        return (StudentEvaluator if "codes" in problem.extras else PanelEvaluator)(problem)

    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        """By a whole forest, whatever its cost. Few of its trees are in memory at a time."""
        votes = sum(
            grow_forest(train, _FOREST, _FEWEST_TREES, seed, own_cores()).ensemble.scores(values)
            for seed in range(_MOST_TREES // _FEWEST_TREES)
        )
        return np.argmax(votes, axis=1)

    def model(self, train: Dataset) -> Ensemble:
        trees = _FOREST_WORK / _forest_cost(train) / len(train.labels)
        count = int(np.clip(trees, _FEWEST_TREES, _MOST_TREES))
        return grow_forest(train, _FOREST, count, seed=0, threads=own_cores()).ensemble

    def judges(self) -> list[Judge]:
        data = self.training.data
        cost = np.maximum(data.arity, 1).clip(max=48).sum() * max(1, data.n_classes - 1)
        sizes = partial(_sizes, _LINEAR_WORK / cost)
        return [*super().judges(), Judge("A linear model", _linear_shares, sizes)]

    def baseline_sizes(self, tests: int, budget: float) -> Iterator[tuple[int, int]]:
        rows = _FOREST_WORK / _forest_cost(self.training.data) / (_MOST_TREES / 2)
        return _sizes(rows, tests, budget)


def _forest_cost(data: Dataset) -> float:
    return np.sqrt(max(1, len(data.arity) / 16)) + data.n_classes / 20


def _sizes(rows: float, tests: int, budget: float) -> Iterator[tuple[int, int]]:
    yield max(FEWEST_BASELINE_ROWS, int(budget * rows)), tests


def _linear_shares(train: Dataset, values: Floats) -> Floats:
    from sklearn.linear_model import LogisticRegression  # Agents never need it.

    count, rng = len(train.labels), np.random.default_rng(0)
    features = standardise(np.vstack([train.values, values]), train.arity, count, rng)
    with one_thread(), warnings.catch_warnings(action="ignore"):
        model = LogisticRegression(tol=1e-3).fit(features[:count], train.labels)
        shares = np.zeros((len(values), train.n_classes))
        shares[:, model.classes_] = model.predict_proba(features[count:])
    return shares
