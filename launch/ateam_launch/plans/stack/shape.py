"""What the user allows the default model to be: its size, its columns and its constraints."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Ints
from ateam.errors import InputError
from ateam.stack.fitting.task import Prices
from ateam.tables.names import find_column
from ateam.text import quoted
from ateam.training import Training
from ateam_launch.settings import Settings

_SMALLEST = 12  # numbers, on top of the least, in the ladder's first rung
_DEEPEST = 24


class Shape(NamedTuple):
    prices: Prices
    least: int  # the size of the ladder's first rung, at least
    most: int | None  # the size, if it is given
    directions: Ints  # (columns,): 1 or -1 where the score may only rise or fall
    most_columns: int
    deepest: int
    shared: bool
    plain: bool
    fills_gaps: bool  # from other columns

    @classmethod
    def of(cls, training: Training, settings: Settings) -> "Shape":
        """Settings that cannot be met are refused here."""
        data, most = training.data, None if settings.size == "auto" else int(settings.size)
        classes = 2 if data.targets is not None else data.n_classes
        least = 4 * (classes - 1)  # a split, a vote and a base for each further class
        if most is not None and most < least:
            what = "a model" if data.targets is not None else f"{classes:,} classes"
            raise InputError(f"size is {most}, too small for {what}; give at least {least:,}")
        directions = _directions(training, settings)
        free = not (most or settings.plain or settings.max_columns or directions.any())
        return cls(
            Prices(),
            least + _SMALLEST,
            most,
            directions,
            settings.max_columns or len(data.arity) + 1,
            _DEEPEST,
            True,
            settings.plain,
            free,
        )


def _directions(training: Training, settings: Settings) -> Ints:
    data, schema = training.data, training.schema
    directions = np.zeros(len(data.arity), np.int32)
    if not (settings.rising or settings.falling):
        return directions
    if data.targets is None and data.n_classes > 2:
        raise InputError(
            f"constraints are for a numeric target or two classes, and there are {data.n_classes:,}"
        )
    if data.targets is None and training.positive is None:
        raise InputError("a constraint speaks of the positive class; name it with --positive LABEL")
    assert schema
    sign = -1 if data.targets is None and training.positive == 0 else 1
    for names, direction in (settings.rising, sign), (settings.falling, -sign):
        for name in names:
            column = schema.columns[
                find_column(name, [c.name for c in schema.columns], "a constraint")
            ]
            if column.type != "numeric":
                kind = "is ignored" if column.type == "ignored" else "holds categories"
                raise InputError(f"{quoted(column.name)} {kind}, so it can neither rise nor fall")
            place = schema.features.index(column)
            if directions[place] == -direction:
                raise InputError(f"{quoted(column.name)} is named as rising and as falling")
            directions[place] = direction
    return directions
