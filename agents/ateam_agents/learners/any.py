"""No learner in particular: rows that serve trees, linear models, SVMs, neighbours and networks."""

import warnings
from collections.abc import Iterator
from functools import partial

import numpy as np

from ateam.dataset import Dataset, Floats, Ints
from ateam.protocol.jobs import Swaps
from ateam.published.forests.designs import DESIGNS
from ateam.published.forests.growing import grow_forest
from ateam.published.voting.ensemble import Ensemble
from ateam.reduction.features import standardise
from ateam.reduction.geometry import similarity_of, tile
from ateam.reduction.panel import PANEL_ROWS, exchange
from ateam.reduction.student import ask_students
from ateam.system.machine import own_cores
from ateam.system.threads import one_thread
from ateam.teaching.binning import Binning
from ateam.teaching.forest import grow_trees
from ateam.teaching.trees import leaf_values
from ateam_agents.learners.base import FEWEST_BASELINE_ROWS, Judge, Learner
from ateam_agents.learners.taught import TaughtEvaluator
from ateam_agents.search.batches import BatchScore
from ateam_agents.search.moves import Generator

_FOREST = DESIGNS["fast-random-forest"]._replace(reweight=False)
_FEWEST_TREES, _MOST_TREES = 10, 100
_FOREST_WORK = 2.5e6  # rows times trees, with few columns and classes
# The weight of the tree students' loss. It changes by chance with every refit, which hides gains.
_TREES_WEIGHT = 0.1
_VOTE_WORK = 10**7  # kept rows times the rows that they vote on
_LINEAR_WORK = 2e7  # rows times features times classes


class AnyEvaluator(TaughtEvaluator):
    """Our own boosted trees and forest, a vote of neighbours and a linear model stand in."""

    def _try(self, prototypes: Ints) -> BatchScore:
        lesson, rows = self.lesson, np.arange(len(self.lesson.rows))
        worths, losses = ask_students(lesson, prototypes, rows, np.random.default_rng(0))
        scored = rows[:: 1 + len(rows) * max(len(prototypes), 2000) // _VOTE_WORK]
        tiles, count = tile(lesson.features[scored], np.ones(len(scored))), min(5, len(prototypes))
        voters = similarity_of(lesson.features[prototypes], tiles, count).nearest[: len(scored)]
        teaching = lesson.teaching.take(scored)
        voted = teaching.losses(teaching.vote(lesson.teaching, prototypes[voters.T])).clip(0)
        imbalance = np.square(lesson.gradients[prototypes].mean(axis=0, dtype=np.float64)).sum()
        extra_loss = np.average(voted, weights=lesson.weights[scored] + 1e-12) / 2 + imbalance / 10
        return self._trial(_TREES_WEIGHT * losses, worths, extra_loss=float(extra_loss))

    def _propose(self, offered: Swaps, rng: Generator, forced: bool) -> Ints:
        if not len(new := self._new_rows(offered)):
            return self.individual
        held, worths = np.sort(self.individual), self.trial.worths[new]
        size = min(len(held), PANEL_ROWS)
        return self._in_slots(
            exchange(self.lesson, held, new, worths, 0, self.batch, size, rng, forced)
        )


class AnyLearner(Learner):
    """Where a model is needed, it is a random forest."""

    title, plan, estimator = "A forest", "any", "FastRotationForestClassifier"
    evaluator, takes_numbers = AnyEvaluator, True

    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        found = self.outputs(train, values)
        return found.argmax(axis=1) if train.targets is None else found

    def outputs(self, train: Dataset, values: Floats) -> np.ndarray:
        """By a whole forest, whatever its cost. Few of its trees are in memory at a time."""
        seeds = range(_MOST_TREES // _FEWEST_TREES)
        if train.targets is not None:
            binning = Binning(train, np.random.default_rng(0))
            codes, shape = binning.codes(values), (_FEWEST_TREES, len(train.labels))
            forests = (
                grow_trees(binning.table, rng.integers(shape[1], size=shape), rng)
                for rng in map(np.random.default_rng, seeds)
            )
            return np.mean([train.targets[leaf_values(f, codes)].mean(axis=0) for f in forests], 0)
        found = (grow_forest(train, _FOREST, _FEWEST_TREES, seed, own_cores()) for seed in seeds)
        return np.divide(sum(forest.ensemble.predict_proba(values) for forest in found), len(seeds))

    def model(self, train: Dataset) -> Ensemble | None:
        if train.targets is not None:
            return None
        trees = _FOREST_WORK / _forest_cost(train) / len(train.labels)
        count = int(np.clip(trees, _FEWEST_TREES, _MOST_TREES))
        return grow_forest(train, _FOREST, count, seed=0, threads=own_cores()).ensemble

    def judges(self) -> list[Judge]:
        data = self.training.data
        outputs = max(1, data.n_classes - 1) if data.targets is None else 1
        sizes = partial(_sizes, _LINEAR_WORK / np.clip(data.arity, 1, 48).sum() / outputs)
        forest = Judge(self.title, self._quick_outputs, self.baseline_sizes)
        return [forest, Judge("A linear model", _linear_outputs, sizes)]

    def _quick_outputs(self, train: Dataset, values: Floats) -> np.ndarray:
        model = self.model(train)
        return model.predict_proba(values) if model else self.outputs(train, values)

    def baseline_sizes(self, tests: int, budget: float) -> Iterator[tuple[int, int]]:
        rows = _FOREST_WORK / _forest_cost(self.training.data) / (_MOST_TREES / 2)
        return _sizes(rows, tests, budget)


def _forest_cost(data: Dataset) -> float:
    return np.sqrt(max(1, len(data.arity) / 16)) + data.n_classes / 20


def _sizes(rows: float, tests: int, budget: float) -> Iterator[tuple[int, int]]:
    yield max(FEWEST_BASELINE_ROWS, int(budget * rows)), tests


def _linear_outputs(train: Dataset, values: Floats) -> Floats:
    from sklearn.linear_model import LogisticRegression, Ridge  # Agents never need them.

    count, rng = len(train.labels), np.random.default_rng(0)
    features = standardise(np.vstack([train.values, values]), train.arity, count, rng)
    with one_thread(), warnings.catch_warnings(action="ignore"):
        if train.targets is not None:
            found = (
                Ridge().fit(features[:count].astype(float), train.targets).predict(features[count:])
            )
            return found.clip(train.targets.min(), train.targets.max())
        model = LogisticRegression(tol=1e-3).fit(features[:count], train.labels)
        probabilities = np.zeros((len(values), train.n_classes))
        probabilities[:, model.classes_] = model.predict_proba(features[count:])
    return probabilities
