"""A row's class under a threshold, and its reasons. `predict` and the exports go by these rules."""

import math
from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from ateam.checks import whole
from ateam.dataset import Floats, Rows
from ateam.ensembles.explaining import contributions
from ateam.ensembles.probabilities import GRID
from ateam.errors import InputError
from ateam.models.model import Model
from ateam.positive import class_number
from ateam.tables.inference.cells import as_number
from ateam.text import quoted

_NOISE = 1e-9  # in log odds, or in ranges of a numeric target


class Threshold(NamedTuple):
    """Predict a class where its probability is above this one, and else the likeliest other."""

    number: int  # of the class
    probability: float

    @property
    def bound(self) -> float:
        """What a probability must exceed before it is rounded, as `predict`'s are, to GRID."""
        return (math.floor(self.probability * GRID) + 0.5) / GRID

    @property
    def margin(self) -> float:
        """With two classes: the second is chosen where its score leads by more than this."""
        odds = math.log(self.bound / (1 - self.bound)) if self.bound < 1 else 1e30
        return odds if self.number else -odds


def parse_threshold(texts: Sequence[str], classes: np.ndarray) -> Threshold | None:
    """From the values of `--threshold LABEL=P`."""
    if not texts:
        return None
    if not len(classes):
        raise InputError("--threshold is for classes, and this model predicts numbers")
    if len(texts) > 1:
        raise InputError("--threshold takes one class; give it once")
    label, equals, number = texts[0].rpartition("=")
    probability = math.nan if (value := as_number(number)) is None else value
    if not equals or not 0 <= probability <= 1:
        raise InputError(
            f"--threshold is {quoted(texts[0])}; give a class and a probability from 0 to 1, "
            f"as in {quoted(f'{classes[0]}=0.1')}"
        )
    return Threshold(class_number("--threshold", label, classes), probability)


def choose(probabilities: Floats, threshold: Threshold | None) -> Rows:
    """The number of each row's class."""
    if threshold is not None:
        above = probabilities[:, threshold.number] > threshold.probability
        probabilities = probabilities.copy()
        probabilities[:, threshold.number] = np.where(above, np.inf, -np.inf)
    return probabilities.argmax(axis=1)


class Reasons(NamedTuple):
    """The columns that raise one output the most. Of equal ones, the first in the table."""

    many: int
    output: int  # the positive class, or 0 for a numeric target
    noise: float  # A contribution is a reason only if it is above this.

    @classmethod
    def of(cls, model: Model, many: int) -> "Reasons":
        many = whole("--reasons", many, most=len(model.schema.features))
        if ends := model.ensemble.output_range:
            return cls(many, 0, _NOISE * (ends[1] - ends[0]))
        if len(model.classes) != 2:
            raise InputError(
                f"--reasons is for two classes or a number, and the model has "
                f"{len(model.classes):,} classes; use predict --explain"
            )
        if model.positive is None:
            raise InputError("--reasons needs to know the positive class; give --positive LABEL")
        return cls(many, model.positive, _NOISE)

    @property
    def names(self) -> list[str]:
        return [f"reason_{rank + 1}" for rank in range(self.many)]

    def find(self, model: Model, values: Floats) -> np.ndarray:
        """Names of columns, (rows, many). They end in None where fewer columns raise the output."""
        names = np.array([*(column.name for column in model.schema.features), None], object)
        parts = contributions(model.ensemble, values)[:, 1 : len(names), self.output]
        order = np.argsort(-parts, axis=1, kind="stable")[:, : self.many]
        return names[np.where(np.take_along_axis(parts, order, 1) > self.noise, order, -1)]
