"""The forests of the Fast Rotation Forest paper, as scikit-learn classifiers."""

import math
from abc import abstractmethod
from collections.abc import Sequence
from functools import partial
from typing import Any

from ateam.dataset import Dataset
from ateam.ensemble import Ensemble
from ateam.estimators.base import EnsembleClassifier
from ateam.estimators.settings import flag, seed_from, thread_count, whole
from ateam.forests.growing import Design, grow_forest
from ateam.spaces.mixing import extended_space, rotated_space
from ateam.trees.layout import TreeOptions

_FULL_GROWN = TreeOptions(min_leaf=1, prune=False, cautious=False, midpoints=True)


class _Forest(EnsembleClassifier):
    n_estimators: int
    n_jobs: int | None
    random_state: Any

    @abstractmethod
    def _design(self, data: Dataset) -> Design:
        """Check the subclass's own settings, and say how its trees grow."""

    def _grow(self, data: Dataset) -> Ensemble:
        n_trees = whole("n_estimators", self.n_estimators, most=100_000)
        seed, threads = seed_from(self.random_state), thread_count(self.n_jobs)
        return Ensemble(grow_forest(data, self._design(data), n_trees, seed, threads).members)


class RotationForestClassifier(_Forest):
    """Trees on all rows, each after its own rotation of random groups of columns."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        nominal: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.nominal = nominal
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _design(self, data: Dataset) -> Design:
        return Design(_FULL_GROWN, rotated_space)


class FastRotationForestClassifier(_Forest):
    """A random forest that reweights its rows as it grows, with a rotation for each tree."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        rotate: bool = True,
        nominal: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.rotate = rotate
        self.nominal = nominal
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _design(self, data: Dataset) -> Design:
        draw = rotated_space if flag("rotate", self.rotate) else None
        return Design(_FULL_GROWN, draw, math.isqrt, bootstrap=True, reweight=True)


class ExtendedSpaceForestClassifier(_Forest):
    """A random forest whose trees also see differences of random pairs of columns."""

    def __init__(
        self,
        n_estimators: int = 100,
        *,
        nominal: Sequence[str | int] | None = None,
        n_jobs: int | None = None,
        random_state: Any = None,
    ) -> None:
        self.n_estimators = n_estimators
        self.nominal = nominal
        self.n_jobs = n_jobs
        self.random_state = random_state

    def _design(self, data: Dataset) -> Design:
        draw = partial(extended_space, n_columns=len(data.arity))
        return Design(_FULL_GROWN, draw, math.isqrt, bootstrap=True)
