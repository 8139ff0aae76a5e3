"""What all of ateam's models share: scikit-learn's conventions around a `TreeEnsemble`."""

import copy
from abc import ABCMeta, abstractmethod
from dataclasses import replace
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score

from ateam.checks import whole
from ateam.dataset import Dataset, Floats, Ints
from ateam.ensembles.diversity import Diversity, diversity, tree_verdicts
from ateam.ensembles.explaining import contributions
from ateam.ensembles.interface import TreeEnsemble
from ateam.ensembles.pruning import prune_trees
from ateam.errors import InputError
from ateam.models.describe import tree_lines
from ateam.models.intervals import Intervals
from ateam.models.model import Model
from ateam.objectives.strata import strata_of
from ateam.tables.labels import encode_labels, encode_targets
from ateam.tables.learning import learn_schema
from ateam.tables.schema import Schema
from ateam.text import listed
from ateam.training import Training


class EnsembleEstimator(BaseEstimator, metaclass=ABCMeta):
    """A subclass has its settings, among them perhaps `nominal`, and supplies `_grow`.

    After `fit` it has `schema_`, `ensemble_`, `size_`, `n_nodes_`, `feature_importances_`,
    `n_features_in_` and, if the columns had names, `feature_names_in_`.
    """

    # Further fitted attributes that a model file keeps: JSON data or flat arrays of integers.
    _saved: ClassVar[tuple[str, ...]] = ()
    _intervals: Intervals | None = None

    @abstractmethod
    def _label(self, values: Floats, y: Any, arity: Ints) -> tuple[Dataset, np.ndarray]:
        """The training rows, and their classes, of which a numeric target has none."""

    @abstractmethod
    def _label_again(self, values: Floats, y: Any) -> Dataset:
        """Other rows, for the fitted model."""

    def _grow(self, data: Dataset) -> TreeEnsemble:
        """Check the settings, fit the trees, and set any fitted attributes of the subclass."""
        raise NotImplementedError

    def _learn(self, training: Training, per_row: dict[str, Any]) -> tuple[TreeEnsemble, Schema]:
        """`_grow`, for a subclass that needs all of `training` or may leave out some features."""
        assert training.schema
        return self._grow(training.data, **per_row), training.schema

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from an array or frame, which may hold numbers, text, categories and gaps."""
        return self._fit(X, y)

    def _fit(self, X: Any, y: Any, **per_row: Any) -> Self:
        schema, values = learn_schema(X, nominal=getattr(self, "nominal", ()))
        data, classes = self._label(values, y, schema.arity)
        schema = replace(schema, numeric_target=data.targets is not None)
        training = Training(
            _checked(data), None, schema, classes, given=X, positive=positive_of(data)
        )
        (ensemble, schema), name = self._learn(training, per_row), getattr(y, "name", None)
        model = Model(ensemble, schema, classes, name if isinstance(name, str) else "")
        self._adopt(replace(model, positive=positive_of(data), intervals=self._intervals))
        return self

    def _adopt(self, model: Model) -> None:
        self.ensemble_, self.schema_ = model.ensemble, (schema := model.schema)
        self._target = model.target
        self._positive = model.positive
        self._intervals = model.intervals
        if len(model.classes):
            self.classes_ = model.classes
        self.n_features_in_ = len(schema.columns)
        if schema.named:
            self.feature_names_in_ = np.array([c.name for c in schema.columns], dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    @property
    def n_nodes_(self) -> int:
        """Splits and leaves, over all trees."""
        return self._fitted().n_nodes

    @property
    def size_(self) -> int:
        """The count of numbers that prediction needs."""
        return self._fitted().size

    @property
    def feature_importances_(self) -> Floats:
        """How much each of the user's columns matters, as shares of 1.

        For the default ensemble, that is how much shuffling the column changes the model's output.
        For other models, it is the information that the column's splits gain.
        """
        shares = self._fitted().column_importances(len(self.schema_.features))
        importances = np.zeros(self.n_features_in_)
        importances[self._used_columns()] = shares
        return importances

    def explain(self, X: Any) -> Floats:
        """A base and each column's contribution, of shape (rows, 1 + columns, classes).

        They add up to each class's score: what the softmax turns into probabilities or, in a model
        whose trees vote with shares, the sum of those. A column that is ignored contributes 0.
        """
        parts = contributions(self._fitted(), self._encode(X))
        if len(self.schema_.features) == self.n_features_in_:
            return parts
        places = [True, *self._used_columns(), *[True] * bool(self.ensemble_.output_range)]
        padded = np.zeros((len(parts), len(places), parts.shape[2]))
        padded[:, places] = parts
        return padded

    def _used_columns(self) -> list[bool]:
        return [column.type != "ignored" for column in self.schema_.columns]

    def pruned(self, X: Any, y: Any, n_trees: int | None = None) -> Self:
        """A copy with only the trees that sequential forward search chooses on these rows.

        Give rows that it was not fitted on. Without `n_trees`, it keeps the size of least error.
        """
        return self._with_fewer_trees(X, y, n_trees)[0]

    def _with_fewer_trees(self, X: Any, y: Any, n_trees: int | None) -> tuple[Self, list[int]]:
        """The pruned copy, and the places of its trees among the old ones."""
        ensemble: Any = self._fitted()
        size = None if n_trees is None else whole("n_trees", n_trees, most=ensemble.n_trees)
        smaller, data = copy.copy(self), _checked(self._label_again(self._encode(X), y))
        smaller.ensemble_, trees = prune_trees(ensemble, data, None, size)
        if self._intervals and data.targets is not None:  # They were the whole model's.
            outputs = smaller.ensemble_.outputs(data.values)
            smaller._intervals = Intervals.fit(
                outputs[:, 0], data.targets, np.ones(len(outputs)), ensemble.output_range
            )
        for name in ("oob_score_", "oob_tree_accuracy_"):  # They were the whole forest's.
            smaller.__dict__.pop(name, None)
        return smaller, trees

    def describe(self) -> str:
        """The trees as text, in the user's column names, categories and units."""
        return "\n".join(tree_lines(self.to_model()))

    def to_model(self) -> Model:
        """The fitted state, as a model file holds it."""
        return Model(
            self._fitted(),
            self.schema_,
            getattr(self, "classes_", np.array([], str)),
            self._target,
            type(self).__name__,
            self.get_params(deep=False),
            {name: getattr(self, name) for name in self._saved if hasattr(self, name)},
            self._positive,
            self._intervals,
        )

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """The inverse of `to_model`. Settings that this version lacks are passed over."""
        known = cls().get_params(deep=False)
        estimator = cls(**{name: value for name, value in model.params.items() if name in known})
        estimator._adopt(model)
        for name in model.extras.keys() & cls._saved:
            setattr(estimator, name, model.extras[name])
        return estimator

    def _encode(self, X: Any) -> Floats:
        read = self._fitted().columns_read
        return self.schema_.encode_new(X, read)

    def _fitted(self) -> TreeEnsemble:
        # scikit-learn's own check builds the tags, which takes longer than predicting a row.
        if not self.__sklearn_is_fitted__():
            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        return self.ensemble_

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "ensemble_")

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags


class EnsembleClassifier(ClassifierMixin, EnsembleEstimator):
    """After `fit` it also has `classes_`."""

    def _label(self, values: Floats, y: Any, arity: Ints) -> tuple[Dataset, np.ndarray]:
        classes, labels = encode_labels(y)
        return Dataset(values, labels, arity, len(classes)), classes

    def _label_again(self, values: Floats, y: Any) -> Dataset:
        classes, labels = encode_labels(y, trusted=True)
        places = {label: at for at, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in classes.tolist() if label not in places]:
            raise InputError(f"y has classes that training lacked: {listed(unknown)}")
        labels = np.array([places[label] for label in classes.tolist()], np.int32)[labels]
        return Dataset(values, labels, self.schema_.arity, len(places))

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row. A frame's columns may come in any order."""
        numbers = self._fitted().predict(self._encode(X))
        return self.classes_[numbers]

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (rows, classes), in the order of `classes_`."""
        return self._fitted().predict_proba(self._encode(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on these rows. A categorical y may hold fractions or ranges, as in `fit`."""
        if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
            return super().score(X, y, sample_weight)
        classes, labels = encode_labels(y)
        known = {label: at for at, label in enumerate(classes.tolist())}
        places = np.array([known.get(label, -1) for label in self.classes_.tolist()])
        predicted = places[self._fitted().predict(self._encode(X))]
        return accuracy_score(labels, predicted, sample_weight=sample_weight)

    def diversity(self, X: Any, y: Any) -> Diversity:
        """The trees' `kappa` against the vote of the others, and their mean `tree_accuracy`."""
        ensemble, data = self._fitted(), _checked(self._label_again(self._encode(X), y))
        return diversity(tree_verdicts(ensemble, data.values), data.labels)


class EnsembleRegressor(RegressorMixin, EnsembleEstimator):
    def _label(self, values: Floats, y: Any, arity: Ints) -> tuple[Dataset, np.ndarray]:
        targets = encode_targets(y)
        labels, count = strata_of(targets)
        return Dataset(values, labels, arity, count, targets), np.array([], str)

    def _label_again(self, values: Floats, y: Any) -> Dataset:
        return self._label(values, y, self.schema_.arity)[0]

    def predict(self, X: Any) -> Floats:
        """A number for each row. A frame's columns may come in any order."""
        return self._fitted().predict(self._encode(X))

    def explain(self, X: Any) -> Floats:
        """A base, each column's contribution and the clipping, of shape (rows, 2 + columns).

        They add up to the prediction. The clipping is what keeps it in the range of the training
        targets, and is 0 for most rows. A column that is ignored contributes 0.
        """
        return super().explain(X)[:, :, 0]


def positive_of(data: Dataset) -> int | None:
    """Of two classes the second is the positive one, as in scikit-learn."""
    return 1 if data.targets is None and data.n_classes == 2 else None


def _checked(data: Dataset) -> Dataset:
    if len(data.values) != len(data.labels):
        raise InputError(
            f"X and y have inconsistent numbers of samples: {len(data.values):,} rows and "
            f"{len(data.labels):,} labels; give one label for each row"
        )
    return data
