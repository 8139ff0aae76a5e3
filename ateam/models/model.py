"""All that is needed to predict: the trees, the columns and the classes."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ateam.checks import number
from ateam.dataset import Floats
from ateam.ensembles.interface import TreeEnsemble
from ateam.errors import InputError
from ateam.models.intervals import Intervals
from ateam.tables.schema import Schema


@dataclass(frozen=True, eq=False)
class Model:
    """A fitted model. `params` and `extras` hold JSON data, or flat arrays of integers."""

    ensemble: TreeEnsemble
    schema: Schema
    classes: np.ndarray  # (classes,): the user's labels, in order; none for a numeric target
    target: str = ""  # the name of the target column, if it had one
    estimator: str = "ATeamClassifier"  # the class that `load_model` gives
    params: Mapping[str, Any] = field(default_factory=dict)  # that class's settings
    extras: Mapping[str, Any] = field(default_factory=dict)  # its attributes, as `n_evaluations_`
    positive: int | None = None  # the number of the class that constraints and reasons speak of
    intervals: Intervals | None = None  # for a numeric target

    def predict(self, X: Any) -> np.ndarray:
        """The label or number of each row of an array or frame."""
        found = self.ensemble.predict(self.schema.encode_new(X, self.ensemble.columns_read))
        return found if self.ensemble.output_range else self.classes[found]

    def predict_proba(self, X: Any) -> Floats:
        """Class probabilities, (rows, classes)."""
        return self.ensemble.predict_proba(self.schema.encode_new(X, self.ensemble.columns_read))

    def bounds(self, predictions: Floats, level: float) -> Floats:
        """The prediction intervals, (rows, 2), that hold the share `level` of the true values."""
        if not (self.intervals and self.ensemble.output_range):
            why = "it had too few rows" if self.ensemble.output_range else "it predicts classes"
            raise InputError(f"this model has no intervals, since {why}; leave them out")
        if number("the level of an interval", level, 0, 1) in (0, 1):
            raise InputError("the level of an interval must lie between 0 and 1, as 0.9 does")
        return self.intervals.bounds(predictions, level, self.ensemble.output_range)
