"""The small ensemble as a scikit-learn regressor."""

from typing import Any

from ateam.dataset import Floats
from ateam.estimators.base import EnsembleRegressor
from ateam_launch.estimators.small_model import SmallModel


class ATeamRegressor(SmallModel, EnsembleRegressor):
    """A small ensemble of trees for a numeric target, which teams of agents search for.

    It has the parameters and attributes of `ATeamClassifier`, but no `classes_`. `metric` is
    "rmse", which fits the mean, or "mae", which fits the median. The papers' presets are for
    classes. No prediction leaves the range of the training targets.
    """

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Bounds of shape (rows, 2), between which the share `level` of the true values lies.

        They come from out-of-fold errors, and their width follows the prediction.
        """
        return self.to_model().bounds(self.predict(X), level)
