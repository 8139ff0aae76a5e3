"""The base of the estimators that keep some of a table's own rows."""

from abc import ABC, abstractmethod
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils import Tags, get_tags
from sklearn.utils.validation import validate_data

from ateam.dataset import Dataset, Rows
from ateam.errors import InputError
from ateam.objectives.strata import strata_of
from ateam.tables.containers import take_rows_of
from ateam.tables.labels import encode_labels, encode_targets
from ateam.tables.learning import learn_schema


class Sampler(BaseEstimator, ABC):
    """A subclass gives `fit`. It then works as a step of an imbalanced-learn pipeline.

    Attributes
    ----------
    sample_indices_ : the positions of the kept rows, in rising order.
    classes_ : the sorted labels.
    schema_ : how the columns were typed.
    """

    # imbalanced-learn's ensembles read this, and then leave the count of rows to the sampler.
    _sampling_type = "bypass"

    @abstractmethod
    def fit(self, X: Any, y: Any) -> Self:
        """Choose the rows, which `sample_indices_` then lists."""

    def _keep(self, rows: Rows) -> Self:
        self.sample_indices_ = np.sort(rows).astype(np.intp)
        return self

    def fit_resample(self, X: Any, y: Any) -> tuple[Any, Any]:
        """The kept rows of X and y, unchanged, in the kind of container that each came in."""
        rows = self.fit(X, y).sample_indices_
        return take_rows_of(X, rows), take_rows_of(y, rows)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = tags.target_tags.required = True
        return tags


def fit_dataset(estimator: Any, X: Any, y: Any, numeric: bool = False) -> Dataset:
    """Encode X and y, and give the estimator its `schema_`, `classes_` and feature names."""
    schema, values = learn_schema(X, nominal=getattr(estimator, "nominal", ()))
    if y is None and not get_tags(estimator).target_tags.required:
        y = np.zeros(len(values), int)
    targets = encode_targets(y) if numeric else None
    if targets is None:
        classes, labels = encode_labels(y)
        count = len(classes)
    else:
        classes, (labels, count) = np.array([], str), strata_of(targets)
    if len(labels) != len(values):
        raise InputError(f"X has {len(values):,} rows but y has {len(labels):,}; give one for each")
    validate_data(estimator, X, y, skip_check_array=True)
    estimator.schema_, estimator.classes_ = schema, classes
    return Dataset(values, labels, schema.arity, count, targets)
