"""What all of ateam's classifiers share: scikit-learn's conventions around an Ensemble."""

import copy
from abc import ABCMeta, abstractmethod
from typing import Any, ClassVar, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.exceptions import NotFittedError
from sklearn.metrics import accuracy_score

from ateam.checks import whole
from ateam.dataset import Dataset, Floats
from ateam.ensembles.diversity import Diversity, diversity, tree_verdicts
from ateam.ensembles.explaining import contributions
from ateam.ensembles.interface import TreeEnsemble
from ateam.ensembles.pruning import prune_trees
from ateam.errors import InputError
from ateam.models.describe import tree_lines
from ateam.models.model import Model
from ateam.tables.schema import Schema, encode_labels, learn_schema
from ateam.text import listed


class EnsembleClassifier(ClassifierMixin, BaseEstimator, metaclass=ABCMeta):
    """A subclass has its settings, among them perhaps `nominal`, and supplies `_grow`.

    After `fit` it has `classes_`, `schema_`, `ensemble_`, `size_`, `n_nodes_`,
    `feature_importances_`, `n_features_in_` and, if the columns had names, `feature_names_in_`.
    """

    # Further fitted attributes that a model file keeps: JSON data or flat arrays of integers.
    _saved: ClassVar[tuple[str, ...]] = ()

    @abstractmethod
    def _grow(self, data: Dataset) -> TreeEnsemble:
        """Check the settings, fit the trees, and set any fitted attributes of the subclass."""

    def fit(self, X: Any, y: Any) -> Self:
        """Learn from an array or frame, which may hold numbers, text, categories and gaps."""
        return self._fit(X, y)

    def _fit(self, X: Any, y: Any, **per_row: Any) -> Self:
        schema, values = learn_schema(X, nominal=getattr(self, "nominal", ()))
        classes, labels = encode_labels(y)
        _check_lengths(values, labels)
        ensemble = self._grow(Dataset(values, labels, schema.arity, len(classes)), **per_row)
        name = getattr(y, "name", None)
        self._adopt(ensemble, schema, classes, name if isinstance(name, str) else "")
        return self

    def _adopt(self, ensemble: Any, schema: Schema, classes: np.ndarray, target: str) -> None:
        self.ensemble_, self.schema_, self.classes_ = ensemble, schema, classes
        self._target = target
        self.n_features_in_ = len(schema.columns)
        if schema.named:
            self.feature_names_in_ = np.array([c.name for c in schema.columns], dtype=object)
        elif hasattr(self, "feature_names_in_"):
            del self.feature_names_in_

    def predict(self, X: Any) -> np.ndarray:
        """The likeliest class of each row. A frame's columns may come in any order."""
        numbers = self._fitted().predict(self.schema_.encode(X))
        return self.classes_[numbers]

    def predict_proba(self, X: Any) -> Floats:
        """Probabilities of shape (rows, classes), in the order of `classes_`."""
        return self._fitted().predict_proba(self.schema_.encode(X))

    def score(self, X: Any, y: Any, sample_weight: Any = None) -> float:
        """The accuracy on these rows. A categorical y may hold fractions or ranges, as in `fit`."""
        if not isinstance(getattr(y, "dtype", None), pd.CategoricalDtype):
            return super().score(X, y, sample_weight)
        classes, labels = encode_labels(y)
        known = {label: at for at, label in enumerate(classes.tolist())}
        places = np.array([known.get(label, -1) for label in self.classes_.tolist()])
        predicted = places[self._fitted().predict(self.schema_.encode(X))]
        return accuracy_score(labels, predicted, sample_weight=sample_weight)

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

        For the default ensemble, that is how much shuffling the column changes the probabilities.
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
        parts = contributions(self._fitted(), self.schema_.encode(X))
        if len(self.schema_.features) == self.n_features_in_:
            return parts
        padded = np.zeros((len(parts), 1 + self.n_features_in_, len(self.classes_)))
        padded[:, [True, *self._used_columns()]] = parts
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
        smaller = copy.copy(self)
        smaller.ensemble_, trees = prune_trees(ensemble, self._encode(X, y), None, size)
        for name in ("oob_score_", "oob_tree_accuracy_"):  # They were the whole forest's.
            smaller.__dict__.pop(name, None)
        return smaller, trees

    def diversity(self, X: Any, y: Any) -> Diversity:
        """The trees' `kappa` against the vote of the others, and their mean `tree_accuracy`."""
        ensemble, data = self._fitted(), self._encode(X, y)
        return diversity(tree_verdicts(ensemble, data.values), data.labels)

    def _encode(self, X: Any, y: Any) -> Dataset:
        values, (classes, labels) = self.schema_.encode(X), encode_labels(y, trusted=True)
        _check_lengths(values, labels)
        places = {label: at for at, label in enumerate(self.classes_.tolist())}
        if unknown := [label for label in classes.tolist() if label not in places]:
            raise InputError(f"y has classes that training lacked: {listed(unknown)}")
        labels = np.array([places[label] for label in classes.tolist()], np.int32)[labels]
        return Dataset(values, labels, self.schema_.arity, len(places))

    def describe(self) -> str:
        """The trees as text, in the user's column names, categories and units."""
        return "\n".join(tree_lines(self.to_model()))

    def to_model(self) -> Model:
        """The fitted state, as a model file holds it."""
        return Model(
            self._fitted(),
            self.schema_,
            self.classes_,
            self._target,
            type(self).__name__,
            self.get_params(deep=False),
            {name: getattr(self, name) for name in self._saved if hasattr(self, name)},
        )

    @classmethod
    def from_model(cls, model: Model) -> Self:
        """The inverse of `to_model`. Settings that this version lacks are passed over."""
        known = cls().get_params(deep=False)
        classifier = cls(**{name: value for name, value in model.params.items() if name in known})
        classifier._adopt(model.ensemble, model.schema, model.classes, model.target)
        for name in model.extras.keys() & cls._saved:
            setattr(classifier, name, model.extras[name])
        return classifier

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


def _check_lengths(values: Floats, labels: np.ndarray) -> None:
    if len(values) != len(labels):
        raise InputError(
            f"X and y have inconsistent numbers of samples: {len(values):,} rows and "
            f"{len(labels):,} labels; give one label for each row"
        )
