"""Class labels: checking them and numbering them."""

import warnings
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Ints
from ateam.errors import InputError
from ateam.tables.inference.cells import as_text, distinct_cells
from ateam.tables.limits import MAX_CLASSES
from ateam.tables.target import why_not_classes


def encode_labels(y: Any, trusted: bool = False) -> tuple[np.ndarray, Ints]:
    """The sorted classes, in y's own type, and each row's place among them.

    Numbers that look like measurements are refused, unless they are `trusted` or categorical.
    """
    if isinstance(y, pd.DataFrame) and y.shape[1] == 1:
        declared = isinstance(y.dtypes.iloc[0], pd.CategoricalDtype)
    else:
        declared = isinstance(getattr(y, "dtype", None), pd.CategoricalDtype)
    labels = _one_column(y)
    places, distinct = distinct_cells(labels, "y")
    if (gaps := np.flatnonzero(places < 0)).size:
        raise InputError(
            f"y contains NaN or None: {gaps.size:,} label(s) are missing, the first in row "
            f"{gaps[0] + 1:,}; leave those rows out"
        )
    if declared and pd.api.types.infer_dtype(distinct) not in ("integer", "floating", "boolean"):
        # Such as the ranges of `pandas.cut`. A model file holds only text and numbers.
        labels = np.array([str(label) for label in distinct], dtype=object)[places]
        places, distinct = distinct_cells(labels, "y")
    texts = sum(isinstance(label, str) for label in distinct)
    if 0 < texts < len(distinct):
        raise InputError("Unknown label type: y mixes text and numbers; use one kind of label")
    classes = np.array(distinct, dtype=labels.dtype if texts or labels.dtype != object else None)
    if not texts and (classes.dtype.kind not in "biuf" or classes.ndim != 1):
        raise InputError("Unknown label type: labels must be integers, text or booleans")
    if not texts and not declared and not trusted:
        _refuse_measurements(classes, np.bincount(places))
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"the target has {len(classes):,} classes and the limit is {MAX_CLASSES:,}; "
            "if it is a measurement, cut it into ranges first"
        )
    order = np.argsort(classes)
    return classes[order], np.argsort(order).astype(np.int32)[places]


def _refuse_measurements(classes: np.ndarray, counts: np.ndarray) -> None:
    if (
        classes.dtype.kind == "f"
        and not (np.isfinite(classes) & (classes == classes.round())).all()
    ):
        problem = "holds fractions or infinity"
    elif why_not_classes(np.array([as_text(label) for label in classes.tolist()]), counts):
        problem = (
            f"looks continuous, with {len(classes):,} distinct values in {counts.sum():,} rows"
        )
    else:
        return
    raise InputError(
        f"Unknown label type: continuous. y {problem}, and ateam predicts classes; cut it into "
        "ranges first, or give it the dtype category or str if its values are classes"
    )


def _one_column(y: Any) -> np.ndarray:
    if y is None:
        raise InputError("ateam requires y to be passed, but the target y is None")
    labels = np.asarray(y)
    if labels.dtype.kind == "U" and isinstance(y, list | tuple) and pd.isna(list(y)).any():
        labels = np.array(y, dtype=object)  # numpy would spell a NaN among text as "nan"
    if labels.ndim == 2 and labels.shape[1] == 1:
        from sklearn.exceptions import DataConversionWarning

        warnings.warn(
            "A column-vector y was passed when a 1d array was expected. Use y.ravel().",
            DataConversionWarning,
            stacklevel=4,
        )
        labels = labels[:, 0]
    if labels.ndim != 1:
        raise InputError(f"y should be a 1d array of labels, but its shape is {labels.shape}")
    return labels


def encode_targets(y: Any) -> np.ndarray:
    """A numeric target from Python, as floats."""
    from sklearn.utils import column_or_1d

    if y is None:
        raise InputError("a regressor requires y to be passed, but the target y is None")
    cells = column_or_1d(y, warn=True)
    try:
        targets = cells.astype(np.float64)
    except (TypeError, ValueError) as error:
        raise InputError("y must hold numbers only; for classes, use ATeamClassifier") from error
    if not np.isfinite(targets).all():
        raise InputError("y contains NaN or infinity; drop those rows")
    if not len(targets):
        raise InputError("y is empty; give one number for each row")
    return targets
