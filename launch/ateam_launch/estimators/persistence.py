"""Saving and loading models. `ateam.models` does the same without scikit-learn."""

import os
from dataclasses import replace
from typing import Any

from ateam.errors import InputError
from ateam.estimators import forests
from ateam.estimators.base import EnsembleEstimator
from ateam.estimators.c45 import C45Classifier
from ateam.models.files import read_model, write_model
from ateam.text import quoted
from ateam_launch.estimators.classifier import ATeamClassifier
from ateam_launch.estimators.regressor import ATeamRegressor

_ESTIMATORS: list[type[EnsembleEstimator]] = [
    ATeamClassifier,
    ATeamRegressor,
    C45Classifier,
    forests.ExtendedSpaceForestClassifier,
    forests.FastRotationForestClassifier,
    forests.RotationForestClassifier,
]


def save_model(model: EnsembleEstimator, path: str | os.PathLike[str]) -> None:
    """Write a fitted ateam model to a file, atomically. The file is data and runs no code."""
    kind = next((kind for kind in type(model).__mro__ if kind in _ESTIMATORS), None)
    if kind is None:
        raise InputError(
            f"save_model takes one of ateam's models, not a {type(model).__name__}; "
            "use joblib for other objects"
        )
    write_model(replace(model.to_model(), estimator=kind.__name__), path)


def load_model(path: str | os.PathLike[str]) -> Any:
    """The fitted estimator in a model file, or in a run folder."""
    model = read_model(path)
    kinds = {kind.__name__: kind for kind in _ESTIMATORS}
    if model.estimator not in kinds:
        raise InputError(
            f"{quoted(path, 200)} holds a {quoted(model.estimator)}, which this version of ateam "
            "lacks; upgrade ateam"
        )
    return kinds[model.estimator].from_model(model)
