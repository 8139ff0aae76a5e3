"""The positive class: the one of two that constraints, reasons and contributions speak of."""

import numpy as np

from ateam.errors import InputError
from ateam.tables.new_rows import find_labels
from ateam.text import listed, quoted

_PAIRS = [("0", "1"), ("-1", "1"), ("false", "true"), ("no", "yes"), ("f", "t"), ("n", "y")]


def positive_class(classes: np.ndarray, label: str | None = None) -> int | None:
    """The number of the class `label` or, with none given, of 1, true or yes in such a pair."""
    if label is None:
        keys = [str(name).lower().removesuffix(".0") for name in classes]
        pairs = (pair for pair in _PAIRS if len(keys) == 2 and set(pair) == set(keys))
        return next((keys.index(positive) for _, positive in pairs), None)
    if len(classes) != 2:
        found = f"has {len(classes):,} classes" if len(classes) else "is numeric"
        raise InputError(f"--positive is for two classes, and the target {found}; leave it out")
    return class_number("--positive", label, classes)


def class_number(option: str, label: str, classes: np.ndarray) -> int:
    """The place in `classes` of a label that the user gave to an option."""
    (place,) = find_labels([label], classes)
    if place == len(classes):
        raise InputError(f"{option} {quoted(label)} is no class; give one of {listed(classes)}")
    return place
