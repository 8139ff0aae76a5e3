"""One column: its type, and how its cells become numbers."""

import math
import re
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ateam.dataset import Flags, Floats
from ateam.errors import InputError
from ateam.tables.inference import dates
from ateam.tables.inference.cells import (
    BLANKS,
    GAPS,
    BadCell,
    as_number,
    as_text,
    distinct_cells,
)
from ateam.tables.inference.numerals import Numerals
from ateam.tables.inference.spellings import Spellings, one_spelling_each, truth_of
from ateam.tables.limits import MAX_CATEGORIES
from ateam.text import quoted

Type = Literal["numeric", "nominal", "ignored"]
Temporal = Literal["", "date", "time"]

EMPTY = "empty"  # the reason of a numeric column that had only gaps, and so takes any cell
_MOMENT_DTYPES = {"date": "M", "time": "m"}
_SCALES = {
    "date": "days since 1970-01-01",
    "time": "seconds since midnight",
    "%": "a share, so 50% is 0.5",
}
# What a database can read with no conversion: a number, a percentage, or an ISO date or time.
_STANDARD = re.compile(
    r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)? ?%?"
    r"|\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d+)?)?(Z|[+-]\d\d(:\d\d)?)?)?"
    r"|\d\d:\d\d(:\d\d(\.\d+)?)?"
)


@dataclass(frozen=True)
class Column:
    """A column's name and type, its sorted categories, and the reason for a type that surprises.

    A numeric column may be `temporal`: a date is encoded as days since 1970 in UTC, with its time
    as a fraction, and a time of day or a duration as seconds. `date_order` is how the training
    rows spelled a day such as 01/02/2024, if they did.

    The other fields say how the training rows wrote a numeric column. `unit` is their percent
    sign, currency or other unit, and `decimal` is a comma if that was their decimal mark. `example`
    is one of their cells that a database cannot read as it stands, such as $1,200 or 31/01/2024.
    `span` is their lowest and highest value.
    """

    name: str
    type: Type
    categories: tuple[str, ...] = ()
    reason: str = ""
    temporal: Temporal = ""
    date_order: str = ""
    unit: str = ""
    decimal: str = ""
    example: str = field(default="", compare=False)
    span: tuple[float, float] | None = field(default=None, compare=False)

    @property
    def holds_numbers(self) -> bool:
        """Whether the cells are numbers already, unlike categories, dates and times."""
        return self.type == "numeric" and not self.temporal

    @property
    def takes_flags(self) -> bool:
        """Whether this numeric column ran from 0 to 1, so that a flag's words stand for those."""
        return self.holds_numbers and self.span is not None and {*self.span} <= {0, 1}

    @property
    def scale(self) -> str:
        """What an encoded number counts, in words, or nothing if the cells were bare numbers."""
        return _SCALES.get(self.temporal or self.unit, self.unit and f"in {self.unit}")

    @cached_property
    def spellings(self) -> Spellings:
        return Spellings(self.categories)

    def read_cell(self, cell: Any) -> float | None:
        """A cell's number or category code, NaN for a gap, or None if it has none of these."""
        if self.type == "nominal":
            code = self.spellings.find(text := as_text(cell))
            if code is None:
                return math.nan if text in GAPS else len(self.categories)
            return code
        if self.temporal:
            return self._read_moment(cell)
        if (number := as_number(cell)) is not None:
            return number
        if self.reason == EMPTY:
            return math.nan
        return truth_of(cell) if self.takes_flags and isinstance(cell, str) else None

    def _read_moment(self, cell: Any) -> float | None:
        if not isinstance(cell, str) and (number := as_number(cell)) is not None:
            return number  # a gap, or a count of days or seconds as `Schema.decode` gives it
        is_day = self.temporal == "date"
        count = dates.as_days(cell, self.date_order) if is_day else dates.as_seconds(cell)
        return math.nan if count is None and dates.is_gap(cell) else count

    def _problem(self, cell: Any) -> str:
        if self.temporal == "date" and any(dates.as_days(cell, o) for o in dates.DATE_ORDERS):
            fault = f"is not in the order {self.date_order}" if self.date_order else "is ambiguous"
            return (
                f"the date {quoted(cell)} in column {quoted(self.name)} {fault}; "
                "pass --date-order dmy, mdy or ymd, or write dates as 2024-12-31"
            )
        return (
            f"column {quoted(self.name)} holds {self.temporal or 'number'}s, but {quoted(cell)} "
            "is not one; mend the cell, or train with the column named in --nominal or --ignore"
        )

    def with_cells(self, cells: pd.Series) -> "Column":
        """A nominal column with the categories of these cells added to its own."""
        if self.type != "nominal":
            return self
        distinct = distinct_cells(cells, f"column {quoted(self.name)}")[1]
        categories = categories_among(distinct) | set(self.categories)
        return nominal_column(self.name, categories, self.reason)

    def with_span(self, low: float, high: float) -> "Column":
        """Like `replace`, which would take longer than a wide table's tree."""
        column = object.__new__(Column)
        vars(column).update(vars(self), span=(low, high))
        return column

    def written_as(self, cells: pd.Series, numerals: Numerals) -> "Column":
        """A numeric column with the form of these cells, which `numerals` has converted."""
        if self.type != "numeric" or cells.dtype.kind in "biufmM":
            return replace(self, decimal=",") if self.holds_numbers and numerals.comma else self
        distinct = distinct_cells(cells, f"column {quoted(self.name)}")[1]
        texts = (c.strip() for c in distinct[:: len(distinct) // 1000 + 1] if isinstance(c, str))
        unusual = (
            text for text in texts if not _STANDARD.fullmatch(text) and not dates.is_gap(text)
        )
        column = replace(self, example=next(unusual, ""))
        if self.temporal:
            return column
        return replace(column, unit=numerals.unit, decimal="," * numerals.comma)

    def with_order_of(self, cells: pd.Series) -> "Column":
        """A column of dates that has no order yet, with the one that these cells prove."""
        if self.temporal != "date" or self.date_order or cells.dtype.kind != "O":
            return self
        orders = dates.likely_orders(cells.tolist())
        return replace(self, date_order=orders[0]) if len(orders) == 1 else self

    def read(self, cells: pd.Series) -> tuple[Floats, Flags | None]:
        """`read_cell` for all cells, and flags for those with no value, which are NaN, if any."""
        if self.type == "numeric" and cells.dtype.kind in "biuf":
            if isinstance(cells.dtype, np.dtype):  # these need no search for gaps
                return np.asarray(cells, np.float64), None
            return cells.to_numpy(float, na_value=np.nan), None
        if cells.dtype.kind == _MOMENT_DTYPES.get(self.temporal):
            return dates.encode_moments(cells), None
        places, distinct = distinct_cells(cells, f"column {quoted(self.name)}")
        if self.temporal == "date" and (days := dates.iso_days(distinct)) is not None:
            return np.append(days, np.nan)[places], None
        values = [*map(self.with_order_of(cells).read_cell, distinct), math.nan]
        unread = np.array([value is None for value in values])[places] if None in values else None
        return np.array(values, np.float64)[places], unread

    def encode(self, cells: pd.Series) -> Floats:
        """The numbers or category codes of all cells, of shape (rows,)."""
        values, unread = self.read(cells)
        if unread is not None:
            row = int(unread.argmax())
            raise BadCell(self.with_order_of(cells)._problem(cells.iloc[row]), row)
        return values

    def as_cells(self, values: Floats) -> pd.Series:
        """Encoded values as cells that read the same. Days are not spelled, which takes long."""
        if self.holds_numbers:
            return pd.Series(values.copy())
        if self.temporal == "date":
            return pd.Series(np.rint(values * 86_400e6).astype("M8[us]"))
        return pd.Series(values).astype("category").map(self.spell, na_action="ignore")

    def spell(self, value: float) -> str:
        """An encoded value as text that encodes to it again. A gap or unseen category has none."""
        if math.isnan(value):
            return ""
        if self.type == "nominal":
            return (*self.categories, "")[int(value)]
        if self.temporal:
            return (dates.spell_days if self.temporal == "date" else dates.spell_seconds)(value)
        return as_text(value)


def categories_among(distinct: list[Any]) -> set[str]:
    """The texts of the cells that are no gaps."""
    texts = {as_text(cell) for cell in distinct}
    categories = one_spelling_each(texts - GAPS)
    # Beside EU and AS, or DE and FR, NA is a place.
    if len(categories) > 1 and all(re.fullmatch("[A-Z]{2}", text) for text in categories):
        categories |= texts & {"NA"}
    return categories - BLANKS


def nominal_column(name: str, categories: set[str], reason: str = "") -> Column:
    """A column with these categories, if they are within the limit."""
    if len(categories) > MAX_CATEGORIES:
        raise InputError(
            f"column {quoted(name)} has {len(categories):,} categories and the limit is "
            f"{MAX_CATEGORIES:,}; merge the rare ones, or leave it out with --ignore"
        )
    if not categories:  # arity 0 means numeric
        return Column(name, "numeric", reason=EMPTY)
    return Column(name, "nominal", tuple(sorted(categories)), reason)
