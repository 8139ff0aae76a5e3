"""The forests of the Fast Rotation Forest paper, as scikit-learn classifiers."""

from abc import abstractmethod
from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ateam.checks import flag, row_weights, seed_from, thread_count, whole
from ateam.dataset import Dataset
from ateam.estimators.base import EnsembleClassifier
from ateam.published.forests.designs import DESIGNS, Design
from ateam.published.forests.growing import grow_forest, grow_ranked_forest
from ateam.published.voting.ensemble import Ensemble


class _Forest(EnsembleClassifier):
    _saved = ("oob_score_", "oob_tree_accuracy_")

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        prune: bool = False,
        nominal: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.prune = prune
        self.nominal = nominal
        self.n_jobs = n_jobs
        self.random_state = random_state

    @abstractmethod
    def _design(self) -> Design:
        """How the trees grow."""

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the trees. Only the weights' proportions matter, and a row of weight 0 is left out.

        A forest with a bootstrap draws rows by their weights. The out-of-bag figures and `prune`
        count each row once.
        """
        return self._fit(X, y, sample_weight=sample_weight)

    def _grow(self, data: Dataset, sample_weight: Any = None) -> Ensemble:
        weights = None
        if sample_weight is not None:
            weights = row_weights(sample_weight, len(data.labels))
            data, weights = data.take(np.flatnonzero(weights)), weights[weights > 0]
        design, n_trees = self._design(), whole("n_estimators", self.n_estimators, most=100_000)
        job = data, design, n_trees, seed_from(self.random_state), thread_count(self.n_jobs)
        for name in self._saved:
            self.__dict__.pop(name, None)
        if flag("prune", self.prune):
            # The out-of-bag rows have chosen these trees, so they can no longer judge them.
            ensemble, ranking = grow_ranked_forest(*job, weights)
            return ensemble.subset(ranking.best())
        forest = grow_forest(*job, weights)
        if measures := forest.out_of_bag(data.labels):
            self.oob_score_, self.oob_tree_accuracy_ = measures
        return forest.ensemble


class RotationForestClassifier(_Forest):
    """Trees on all rows, each after its own rotation of random groups of columns.

    Parameters
    ----------
    n_estimators : int
    prune : bool
        Keep only the trees that sequential forward search chooses. A forest with a bootstrap
        judges them on out-of-bag rows, and this one on a quarter of the rows that it sets aside.
    nominal : list of names or positions, optional
        Columns of numbers that stand for categories.
    n_jobs : int, optional
        Threads. Any count gives the same result.
    random_state : int, optional
    """

    def _design(self) -> Design:
        return DESIGNS["rotation-forest"]


class FastRotationForestClassifier(_Forest):
    """A random forest that reweights its rows as it grows, with a rotation for each tree.

    With `rotate=False` it is the Fast Random Forest. The other parameters are those of
    `RotationForestClassifier`. Unless pruned, it has `oob_score_` and `oob_tree_accuracy_`.
    """

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        rotate: bool = True,
        prune: bool = False,
        nominal: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        super().__init__(
            n_estimators, prune=prune, nominal=nominal, n_jobs=n_jobs, random_state=random_state
        )
        self.rotate = rotate

    def _design(self) -> Design:
        rotate = flag("rotate", self.rotate)
        return DESIGNS["fast-rotation-forest" if rotate else "fast-random-forest"]


class ExtendedSpaceForestClassifier(_Forest):
    """A random forest whose trees also see differences of random pairs of columns.

    The parameters are those of `RotationForestClassifier`. Unless pruned, it has `oob_score_`
    and `oob_tree_accuracy_`.
    """

    def _design(self) -> Design:
        return DESIGNS["extended-space-forest"]
