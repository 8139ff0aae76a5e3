"""A reduction as an imbalanced-learn sampler."""

import warnings
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, is_regressor

from ateam.checks import flag, row_groups, row_weights
from ateam.dataset import Ints, Rows
from ateam.errors import InputError
from ateam.estimators.sampler import Sampler, fit_dataset
from ateam.tables.containers import take_rows_of
from ateam_agents.learners import DEFAULT_LEARNER, recipe_of
from ateam_launch.estimators.ordering import in_order
from ateam_launch.estimators.searching import Searching, run_search
from ateam_launch.plans import Training
from ateam_launch.runs.records.results import SizeCurve
from ateam_launch.settings import NUMERIC_METRICS

# scikit-learn writes `set_fit_resample_request` only for classes that are made after this import.
with suppress(ImportError):
    import imblearn  # noqa: F401


class ATeamSelector(Sampler, Searching):
    """Exactly `keep` of a table's own rows, chosen for the learner that will use them.

    Parameters
    ----------
    keep : int, float or "auto"
        A count or a share of the rows. Every class keeps at least one.
    learner : "any", "c45", "knn", a scikit-learn estimator, or the dotted name of its class
        "any" serves all common learners. "c45" stands for `C45Classifier()`, and "knn" for the
        nearest-neighbour rule.
    within : float, optional
        In place of `keep`: about the fewest rows on which the learner, or a forest for "any",
        scores within so many percentage points of all rows, or percent of their error.
    numeric_target : bool, optional
        Whether `y` is a numeric target. By default it is if it has fractions, if `metric` is
        "rmse" or "mae", or if `learner` is a regressor. Otherwise it holds classes.

    The other parameters are those of `ATeamClassifier`.

    Attributes
    ----------
    sample_indices_ : the positions of the kept rows, in rising order.
    n_evaluations_ : the candidates that the search scored.
    class_weights_ : if a rare class is over-represented, a weight for each label that restores its
        share, as scikit-learn's `class_weight` takes it; otherwise None.
    curve_ : with `within`, the score of each size that was tried; otherwise None.
    """

    within: float | None
    keep: int | float | str
    learner: Any
    numeric_target: bool | None
    metric: str | None
    curve_: SizeCurve | None

    def __init__(
        self,
        keep: int | float | str = "auto",
        *,
        learner: Any = DEFAULT_LEARNER,
        within: float | None = None,
        numeric_target: bool | None = None,
        n_agents: int | None = None,
        metric: str | None = None,
        effort: float = 1.0,
        random_state: Any = None,
        nominal: Sequence[str | int] | None = None,
        max_seconds: float | None = None,
        dask: Any = None,
        listen: str | None = None,
        advertise: str | None = None,
        join_file: str | Path | None = None,
        width: int | None = None,
        verbose: bool = False,
    ) -> None:
        self._keep_parameters(locals())

    def fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        include: Any = None,
        order: Any = None,
    ) -> Self:
        """Choose the rows, which `sample_indices_` then lists.

        `sample_weight` says how much each row counts. Rows of one of the `groups` are never used
        to judge each other. `include` holds the positions, from 0, of rows that must stay.
        `order` gives each row's date or time, or names the column that does.
        """
        data = fit_dataset(self, X, y, self._is_numeric(y))
        rows = len(data.labels)
        training = Training(
            data,
            None if groups is None else row_groups(groups, rows),
            self.schema_,
            self.classes_,
            None if sample_weight is None else row_weights(sample_weight, rows),
            None if include is None else _positions(include, rows),
            X,
        )
        return self._keep(self._search(in_order(training, order)))

    def fit_resample(
        self,
        X: Any,
        y: Any,
        sample_weight: Any = None,
        groups: Any = None,
        include: Any = None,
        order: Any = None,
    ) -> tuple[Any, Any]:
        """The kept rows of X and y, unchanged, in the kind of container that each came in."""
        rows = self.fit(X, y, sample_weight, groups, include, order).sample_indices_
        return take_rows_of(X, rows), take_rows_of(y, rows)

    def _is_numeric(self, y: Any) -> bool:
        if self.numeric_target is not None:
            return flag("numeric_target", self.numeric_target)
        if self.metric is not None:
            return self.metric in NUMERIC_METRICS
        if isinstance(self.learner, BaseEstimator):
            return is_regressor(self.learner)
        cells = np.asarray(y)
        return cells.dtype.kind == "f" and bool((cells[np.isfinite(cells)] % 1).any())

    def _search(self, training: Training) -> Rows:
        if self.within is not None and not (isinstance(self.keep, str) and self.keep == "auto"):
            raise InputError("within finds the size itself; leave out keep, or within")
        self.curve_ = None
        fit = run_search(self, training, task="reduce", learner=recipe_of(self.learner))
        self.class_weights_ = None
        if (weights := fit.class_weights) is not None:
            self.class_weights_ = dict(zip(self.classes_.tolist(), weights.tolist(), strict=True))
        if self.curve_ and not self.curve_.reached:
            warnings.warn(self.curve_.conclusion, stacklevel=3)
        return fit.rows


def _positions(include: Any, rows: int) -> Ints:
    positions = np.asarray(sorted(include) if isinstance(include, set) else include)
    if positions.ndim != 1 or (positions.size and positions.dtype.kind not in "iu"):
        raise InputError("include must list positions from 0; for a mask, use numpy.flatnonzero")
    if len(outside := positions[(positions < 0) | (positions >= rows)]):
        raise InputError(f"include names row {outside[0]}, but X has the rows 0 to {rows - 1:,}")
    return np.unique(positions).astype(np.int32)
