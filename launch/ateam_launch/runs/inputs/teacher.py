"""A user's own model as the teacher. It runs in this process alone."""

import copy
import inspect
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from ateam.dataset import Floats
from ateam.errors import AteamError, InputError, RunError
from ateam.sampling import class_weights, sample_by_importance
from ateam.tables.containers import take_rows_of
from ateam.tables.new_rows import find_labels
from ateam.text import first_line
from ateam.training import Training
from ateam_agents.learners.frames import decode, form_of
from ateam_agents.learners.silence import silenced
from ateam_launch.runs.inputs.earlier import same_classes

_GAP = "(gap)"  # the category of a gap, for a teacher that takes none among categories
_BALANCING_ROWS, _BALANCING_ROUNDS = 10_000, 30


class OwnTeacher:
    """From encoded rows to probabilities in the order of our classes, or to (rows, 1) numbers.

    A fitted model is used as it is. Of an unfitted one, a copy is fitted on the training rows.
    """

    def __init__(self, model: Any, training: Training, balanced: bool) -> None:
        assert training.classes is not None
        self._model, self._training, self._classes = model, training, training.classes
        self._name = f"the teacher {getattr(model, '__name__', type(model).__name__)}"
        self._form, self._names_gaps = form_of(training), False
        self._factors = np.ones(len(self._classes))
        self._check_kind()
        with self._running(InputError):
            self._came_fitted = _is_fitted(model)
            if not self._came_fitted:
                self._fit()
            if len(self._classes) and self._came_fitted:
                self._labels = same_classes(self._name, model.classes_, self._classes)
            elif len(self._classes):  # It lacks any class that has no training rows.
                self._labels = np.array(find_labels(map(str, self._model.classes_), self._classes))
            values = training.data.values
            self._answer(values[np.unique(np.isnan(values).argmax(axis=0))])  # with every gap
            if balanced and len(self._classes):
                self._balance()

    def __call__(self, values: Floats) -> Floats:
        with self._running(RunError):
            return self._answer(values)

    def _check_kind(self) -> None:
        model, name = self._model, self._name
        if isinstance(model, type) or not hasattr(model, "predict"):
            raise InputError(f"{name} is no model; give an object that has a method predict")
        if len(self._classes) and not hasattr(model, "predict_proba"):
            raise InputError(
                f"{name} gives no probabilities; give a classifier that has predict_proba"
            )
        if not len(self._classes) and hasattr(model, "__sklearn_tags__") and is_classifier(model):
            raise InputError(f"{name} is a classifier, but the target is numeric; give a regressor")

    def _fit(self) -> None:
        data, weights = self._training.data, self._training.weights
        self._model = model = copy.deepcopy(self._model)
        known: dict[str, Any] = getattr(model, "get_params", dict)()
        for name, value in known.items():
            if name.rpartition("__")[2] == "random_state" and value is None:
                model.set_params(**{name: 0})
        options: dict[str, Any] = {} if weights is None else {"sample_weight": weights}
        # CatBoost must be told the columns of categories, takes no gap there, and writes files.
        self._names_gaps = "cat_features" in inspect.signature(model.fit).parameters
        table = self._table(data.values)
        if self._names_gaps:
            model.set_params(allow_writing_files=known.get("allow_writing_files", False))
            if "cat_features" not in known and isinstance(table, pd.DataFrame):
                options["cat_features"] = _text_columns(table)
        y = self._classes[data.labels] if data.targets is None else data.targets
        model.fit(table, y, **options)

    def _balance(self) -> None:
        """Scale its probabilities until their means are equal when all classes weigh the same.

        So a teacher that was fitted with balanced weights stays about as it is.
        """
        data = self._training.data
        weights = class_weights(data.labels, True, self._training.weights)
        rows, weights = sample_by_importance(weights, _BALANCING_ROWS, np.random.default_rng(0))
        predicted = self._answer(data.values[rows])
        wanted = np.bincount(data.labels[rows], weights, data.n_classes)
        for _ in range(_BALANCING_ROUNDS):
            self._factors *= (wanted + 1e-9) / (weights @ self._scaled(predicted) + 1e-9)
            self._factors = (self._factors / self._factors.max()).clip(1e-9)

    def _scaled(self, probabilities: Floats) -> Floats:
        scaled = probabilities * self._factors
        return scaled / scaled.sum(axis=1, keepdims=True)

    def _answer(self, values: Floats) -> Floats:
        table = self._table(self._snapped(values))
        if len(self._classes):
            outputs = np.zeros((len(values), len(self._classes)))
            outputs[:, self._labels] = self._model.predict_proba(table)
            outputs = self._scaled(outputs)
        else:
            outputs = np.asarray(self._model.predict(table), np.float64).reshape(len(values), 1)
        if not np.isfinite(outputs).all():
            raise ValueError("it predicts NaN or infinity")
        return outputs

    def _snapped(self, values: Floats) -> Floats:
        """Blends with a training row's nearest value, where their type has nothing in between.

        That is so for whole numbers, which may be a teacher's codes, and for a caller's dates.
        """
        values = values.copy()
        entries = [entry for entry in self._form.get("columns", ()) if "ignored" not in entry]
        for at, entry in enumerate(entries):
            cells, own = values[:, at], self._training.data.values[:, at]
            own = own[~np.isnan(own)]
            if len(own) and ("codes" in entry or not (own % 1).any()):
                loose = ~np.isnan(cells) & ((cells % 1 > 0) | (own % 1).any())
                own = np.unique(own)
                cells[loose] = own[np.searchsorted((own[1:] + own[:-1]) / 2, cells[loose])]
        return values

    def _table(self, values: Floats) -> Any:
        table, given = decode(self._form, values), self._training.given
        entries = self._form.get("columns", ())
        ignored = [at for at, entry in enumerate(entries) if "ignored" in entry]
        # A fitted teacher may read a column that we ignore, so it gets random rows' cells there.
        if self._came_fitted and ignored and given is not None:
            rows = np.random.default_rng(0).choice(len(self._training.data.labels), len(values))
            drawn = pd.DataFrame(take_rows_of(given, rows))
            for at in ignored:
                if isinstance(table, pd.DataFrame):
                    table.isetitem(at, drawn.iloc[:, at].array)
                else:
                    table[:, at] = drawn.iloc[:, at]
        if self._names_gaps and isinstance(table, pd.DataFrame):
            for at in _text_columns(table):
                table.isetitem(at, table.iloc[:, at].astype(object).fillna(_GAP).astype(str))
        return table

    @contextmanager
    def _running(self, failure: type[AteamError]) -> Iterator[None]:
        """The teacher's own code prints nothing, and any error in it becomes one line."""
        try:
            with warnings.catch_warnings(action="ignore"), silenced():
                yield
        except Exception as error:
            if isinstance(error, InputError) and str(error).startswith(self._name):
                raise
            raise failure(f"{self._name} failed: {first_line(error)}") from error


def _text_columns(table: pd.DataFrame) -> list[int]:
    """The places of the columns that hold text or categories."""
    return [at for at, dtype in enumerate(table.dtypes) if dtype.kind == "O"]


def _is_fitted(model: Any) -> bool:
    if hasattr(model, "is_fitted"):  # CatBoost's way to say it
        return bool(model.is_fitted())
    if not (hasattr(model, "fit") and hasattr(model, "__sklearn_tags__")):
        return True
    try:
        check_is_fitted(model)
    except NotFittedError:
        return False
    return True
