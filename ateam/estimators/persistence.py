"""Saving and loading classifiers. `ateam.models` does the same without scikit-learn."""

import os
from typing import TYPE_CHECKING

import ateam
from ateam.errors import InputError
from ateam.models.files import read_model, write_model
from ateam.models.model import Model
from ateam.text import quoted

if TYPE_CHECKING:
    from ateam.estimators.base import EnsembleClassifier

__all__ = ["Model", "load_model", "read_model", "save_model", "write_model"]


def save_model(model: "EnsembleClassifier", path: str | os.PathLike[str]) -> None:
    """Write a fitted ateam classifier to a file, atomically. The file is data and runs no code."""
    if not hasattr(model, "to_model"):
        raise InputError(
            f"save_model takes one of ateam's classifiers, not a {type(model).__name__}; "
            "use joblib for other objects"
        )
    write_model(model.to_model(), path)


def load_model(path: str | os.PathLike[str]) -> "EnsembleClassifier":
    """The fitted classifier in a model file, or in a run folder."""
    model = read_model(path)
    if model.estimator not in ateam.__all__ or not model.estimator.endswith("Classifier"):
        raise InputError(
            f"{quoted(path, 200)} holds a {quoted(model.estimator)}, which this version of ateam "
            "lacks; upgrade ateam"
        )
    return getattr(ateam, model.estimator).from_model(model)
