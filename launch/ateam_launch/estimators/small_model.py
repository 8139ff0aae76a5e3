"""What `ATeamClassifier` and `ATeamRegressor` share: their parameters, and the search."""

from collections.abc import Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np

from ateam.checks import row_groups, row_weights, whole
from ateam.ensembles.interface import TreeEnsemble
from ateam.errors import InputError
from ateam.estimators.base import EnsembleEstimator
from ateam.models.files import read_model
from ateam.models.model import Model
from ateam.tables.schema import Schema
from ateam.text import listed
from ateam_launch.estimators.ordering import in_order
from ateam_launch.estimators.searching import Searching, run_search
from ateam_launch.plans import Training
from ateam_launch.runs.inputs.earlier import start_from
from ateam_launch.runs.inputs.teacher import OwnTeacher
from ateam_launch.settings import Settings


class SmallModel(EnsembleEstimator, Searching):
    """`ATeamClassifier` lists the parameters."""

    _saved = ("sample_indices_", "n_evaluations_")

    def __init__(
        self,
        keep: int | float | str = "auto",
        *,
        size: int | str = "auto",
        max_columns: int | None = None,
        monotonic_cst: Sequence[int] | Mapping[str, int] | None = None,
        plain: bool = False,
        teacher: Any = None,
        init: Any = None,
        n_folds: int | None = None,
        n_agents: int | None = None,
        preset: str = "default",
        combine: str | None = None,
        prune: bool = False,
        metric: str | None = None,
        effort: float | str = 1.0,
        random_state: Any = None,
        nominal: Sequence[str | int] | None = None,
        max_seconds: float | None = None,
        dask: Any = None,
        listen: str | None = None,
        advertise: str | None = None,
        join_file: str | Path | None = None,
        width: int | None = None,
        population: int | None = None,
        strategy: str | None = None,
        iterations: int | None = None,
        patience: int | None = None,
        score_on: str = "training",
        clustering: str | None = None,
        delta: float = 1.0,
        kernel_width: float = 1.0,
        fuzziness: float = 1.1,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(
        self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None, order: Any = None
    ) -> Self:
        """Learn from an array or frame, which may hold numbers, text, categories and gaps.

        `sample_weight` says how much each row counts. Rows with equal `groups` stay on one side of
        every split into folds and validation rows. `order` gives each row's date or time, or names
        the column that does: choices are then judged on later rows.
        """
        return self._fit(X, y, sample_weight=sample_weight, groups=groups, order=order)

    def pruned(self, X: Any, y: Any, n_trees: int | None = None) -> Self:
        """A copy with fewer trees, a vote that is fitted again, and only those trees' rows.

        Give rows that it was not fitted on. Without `n_trees`, it keeps the size of least error.
        A model file does not say which tree has which rows, so a loaded model keeps them all.
        """
        smaller, trees = self._with_fewer_trees(X, y, n_trees)
        if rows := getattr(self, "_rows_of_trees", None):
            smaller._rows_of_trees = [rows[tree] for tree in trees]
            smaller.sample_indices_ = np.unique(np.concatenate(smaller._rows_of_trees)).astype(
                np.intp
            )
        return smaller

    def _learn(self, training: Training, per_row: dict[str, Any]) -> tuple[TreeEnsemble, Schema]:
        sample_weight, groups, order = per_row.values()
        folds = None if self.n_folds is None else whole("n_folds", self.n_folds, 1, 100)
        count = len(training.data.labels)
        weights = None if sample_weight is None else row_weights(sample_weight, count)
        groups = None if groups is None else row_groups(groups, count)
        training = in_order(training._replace(groups=groups, weights=weights), order)
        constraints = _constraints(self.monotonic_cst, training)
        fit = run_search(self, self._with_guides(training), folds=folds, **constraints)
        self._intervals = fit.intervals(training)
        self.sample_indices_ = fit.rows.astype(np.intp)
        self._rows_of_trees = [choice.rows for choice in fit.choices]
        assert fit.ensemble is not None and training.schema
        return fit.ensemble, training.schema

    def _with_guides(self, training: Training) -> Training:
        """The training rows, with the earlier model and the teacher."""
        guides = {"init": self.init, "teacher": self.teacher}
        Settings(preset=self.preset).require_default_model(guides)
        if self.init is not None:
            training = training._replace(start=start_from(_model_of(self.init), training))
        if self.teacher is not None:
            teacher = OwnTeacher(self.teacher, training, self.metric == "balanced")
            training = training._replace(teacher=teacher)
        return training


def _model_of(init: Any) -> Model:
    if isinstance(init, str | PathLike):
        return read_model(init)
    if not (isinstance(init, EnsembleEstimator) and init.__sklearn_is_fitted__()):
        raise InputError("init must be a fitted model of ateam, a model file or a run's folder")
    return init.to_model()


def _constraints(monotonic_cst: Any, training: Training) -> dict[str, tuple[str, ...]]:
    """scikit-learn's -1, 0 or 1 for each column, in a list or by name, as `Settings` takes them."""
    assert training.schema
    names, given = [column.name for column in training.schema.columns], monotonic_cst
    if not isinstance(given, Mapping | None):
        if np.shape(given) != (len(names),):
            raise InputError(f"monotonic_cst must hold one value for each of {len(names)} columns")
        given = dict(zip(names, given, strict=True))
    pairs = (given or {}).items()
    if unknown := [name for name, _ in pairs if name not in names]:
        raise InputError(f"monotonic_cst names {listed(unknown)}; the columns are {listed(names)}")
    if any(value not in (-1, 0, 1) for _, value in pairs):
        raise InputError("monotonic_cst must hold only -1, 0 and 1")
    return {
        setting: tuple(str(name) for name, value in pairs if value == sign)
        for setting, sign in (("rising", 1), ("falling", -1))
    }
