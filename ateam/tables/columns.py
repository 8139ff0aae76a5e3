"""One column: its type, and how its cells become numbers."""

import math
import re
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Literal
from unicodedata import normalize

import numpy as np
import pandas as pd

from ateam.dataset import Flags, Floats
from ateam.errors import InputError
from ateam.tables.inference import dates
from ateam.tables.inference.cells import (
    BLANKS,
    GAPS,
    as_number,
    as_text,
    distinct_cells,
    loose_key,
)
from ateam.tables.limits import MAX_CATEGORIES
from ateam.text import quoted

Type = Literal["numeric", "nominal", "ignored"]
Temporal = Literal["", "date", "time"]

EMPTY = "empty"  # the reason of a numeric column that had only gaps, and so takes any cell
_MOMENT_DTYPES = {"date": "M", "time": "m"}


class BadCell(InputError):
    """A cell that cannot be used. `row` counts from 0, so that a reader can name the line."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem, row)
        self.problem, self.row = problem, row

    def __str__(self) -> str:
        return f"row {self.row + 1:,}: {self.problem}"


@dataclass(frozen=True)
class Column:
    """A column's name and type, its sorted categories, and the reason for a type that surprises.

    A numeric column may be `temporal`: a date is encoded as days since 1970 in UTC, with its time
    as a fraction, and a time of day or a duration as seconds. `date_order` is how the training
    rows spelled a day such as 01/02/2024, if they did.
    """

    name: str
    type: Type
    categories: tuple[str, ...] = ()
    reason: str = ""
    temporal: Temporal = ""
    date_order: str = ""

    @property
    def holds_numbers(self) -> bool:
        """Whether the cells are numbers already, unlike categories, dates and times."""
        return self.type == "numeric" and not self.temporal

    @cached_property
    def _codes(self) -> dict[float | str, float]:
        exact: dict[Any, float] = {name: float(code) for code, name in enumerate(self.categories)}
        loose = {loose_key(name): code for name, code in exact.items()}
        return {**dict.fromkeys(GAPS, math.nan), **loose, **exact}

    def read_cell(self, cell: Any) -> float | None:
        """A cell's number or category code, NaN for a gap, or None if it has none of these."""
        if self.type == "nominal":
            text = as_text(cell)
            code = self._codes.get(text)
            return self._codes.get(loose_key(text), len(self.categories)) if code is None else code
        if self.temporal:
            return self._read_moment(cell)
        number = as_number(cell)
        return math.nan if number is None and self.reason == EMPTY else number

    def _read_moment(self, cell: Any) -> float | None:
        if not isinstance(cell, str) and (number := as_number(cell)) is not None:
            return number  # a gap, or a count of days or seconds as `Schema.decode` gives it
        is_day = self.temporal == "date"
        count = dates.as_days(cell, self.date_order) if is_day else dates.as_seconds(cell)
        return math.nan if count is None and dates.is_gap(cell) else count

    def encode_cell(self, cell: Any, row: int) -> float:
        """Like `read_cell`, but a cell with no value is refused."""
        value = self.read_cell(cell)
        if value is None:
            raise BadCell(self._problem(cell), row)
        return value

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
    # macOS writes an accent apart from its letter. One spelling serves for both.
    categories = {*{normalize("NFC", text): text for text in sorted(texts)}.values()} - GAPS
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
