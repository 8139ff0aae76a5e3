"""What the user allows the default model to be: its size, its columns and its constraints."""

import math
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Ints
from ateam.errors import InputError
from ateam.stack.fitting.task import Prices
from ateam.stack.model.flash import code_bytes, part_bits
from ateam.stack.model.integer import MOST_CELL, MOST_DEPTH
from ateam.tables.columns import Column
from ateam.tables.names import find_column
from ateam.text import quoted
from ateam.training import Training
from ateam_launch.settings import Settings

_SMALLEST = 12  # numbers, on top of the least, in the ladder's first rung
_DEEPEST = 24
_USUAL_COLUMNS = 128  # that a model with a size in bytes reads, at most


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
    flash: int | None  # the size in bytes, if it is given so. The prices are then bits.

    @classmethod
    def of(cls, training: Training, settings: Settings) -> "Shape":
        """Settings that cannot be met are refused here."""
        data, directions, size = training.data, _directions(training, settings), settings.size
        classes = 2 if data.targets is not None else data.n_classes
        what = "a model" if data.targets is not None else f"{classes:,} classes"
        prices, most, code = Prices(), None if isinstance(size, str) else size, 0
        least = 4 * (classes - 1)  # a split, a vote and a base for each further class
        if settings.flash is not None:
            prices, code = _prices_in_bits(data)
            least = (classes - 1) * (prices.split + prices.vote) + prices.column
            most, fewest = 8 * (settings.flash - code), code + math.ceil(least / 8)
            if most < least:
                raise InputError(
                    f"size is {size}, too small for the code and {what}; give at least {fewest}B"
                )
        elif most is not None and most < least:
            raise InputError(f"size is {most}, too small for {what}; give at least {least:,}")
        free = not (most or settings.plain or settings.max_columns or directions.any())
        return cls(
            prices,
            least + round(_SMALLEST * prices.number),
            most,
            directions,
            settings.max_columns or len(data.arity) + 1,
            MOST_DEPTH if code else _DEEPEST,
            not code,
            settings.plain,
            free,
            settings.flash,
        )


def _prices_in_bits(data: Dataset) -> tuple[Prices, int]:
    """The prices of an integer model's parts, and the bytes of its code."""
    numeric, cells = data.targets is not None, np.nan_to_num(data.values[:1000, data.arity == 0])
    whole = ((cells % 1 == 0) & (np.abs(cells) <= MOST_CELL)).all(axis=0)
    share, outputs = float(whole.sum() / max(1, len(whole))), data.n_outputs
    outputs -= outputs == 2
    prices = part_bits(min(len(data.arity), _USUAL_COLUMNS), outputs, share)
    return Prices(*prices), code_bytes(outputs, numeric, share)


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
    # Positions count along the file's header, as those of the other options do.
    columns = [*schema.columns]
    if schema.target and schema.target_place is not None and not schema.header:
        columns.insert(schema.target_place, Column(schema.target, "ignored"))
    for names, direction in (settings.rising, sign), (settings.falling, -sign):
        for name in names:
            column = columns[find_column(name, [c.name for c in columns], "the constraint")]
            if column.type != "numeric":
                kind = "is ignored" if column.type == "ignored" else "holds categories"
                kind = "is the target" if column.name == schema.target else kind
                raise InputError(f"{quoted(column.name)} {kind}, so it can neither rise nor fall")
            place = schema.features.index(column)
            if directions[place] == -direction:
                raise InputError(f"{quoted(column.name)} is named as rising and as falling")
            directions[place] = direction
    return directions
