"""One column: its type, how that is guessed, and how its cells become numbers."""

import math
import re
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Literal

import numpy as np
import pandas as pd

from ateam.dataset import Floats
from ateam.errors import InputError
from ateam.tables.inference.cells import (
    BLANKS,
    GAPS,
    as_number,
    as_text,
    distinct_cells,
    is_date,
    loose_key,
)
from ateam.tables.limits import MAX_CATEGORIES
from ateam.text import quoted

Type = Literal["numeric", "nominal", "ignored"]

# `id`, `Passenger ID`, `user_id` and `PassengerId`, but not `acid` or `paid`.
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]|^(index|idx|row|rownames?|unnamed: 0)$"
    r"|^(row|record|serial|case|sample|customer|account)[\W_]?(code[\W_]?)?(no\.?|num|number|id)$)"
    r"|[a-z](Id|ID)$"
)
EMPTY = "empty"  # the reason of a numeric column that had only gaps, and so takes any cell
_ENOUGH_ROWS = 20  # with fewer, distinct cells are no sign of an identifier


class BadCell(InputError):
    """A cell that cannot be used. `row` counts from 0, so that a reader can name the line."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem, row)
        self.problem, self.row = problem, row

    def __str__(self) -> str:
        return f"row {self.row + 1:,}: {self.problem}"


@dataclass(frozen=True)
class Column:
    """A column's name and type, its sorted categories, and why it is ignored if it is."""

    name: str
    type: Type
    categories: tuple[str, ...] = ()
    reason: str = ""

    @cached_property
    def _codes(self) -> dict[float | str, float]:
        exact: dict[Any, float] = {name: float(code) for code, name in enumerate(self.categories)}
        loose = {loose_key(name): code for name, code in exact.items()}
        return {**dict.fromkeys(GAPS, math.nan), **loose, **exact}

    def encode_cell(self, cell: Any, row: int) -> float:
        """A cell's number or category code."""
        if self.type == "nominal":
            text = as_text(cell)
            code = self._codes.get(text)
            return self._codes.get(loose_key(text), len(self.categories)) if code is None else code
        number = as_number(cell)
        if number is None and self.reason == EMPTY:
            return math.nan
        if number is None:
            raise BadCell(
                f"column {quoted(self.name)} holds numbers, but {quoted(cell)} is not one; "
                "mend the cell, or train with the column named in --nominal or --ignore",
                row,
            )
        return number

    def with_cells(self, cells: pd.Series) -> "Column":
        """A nominal column with the categories of these cells added to its own."""
        if self.type != "nominal":
            return self
        distinct = distinct_cells(cells, f"column {quoted(self.name)}")[1]
        return nominal_column(self.name, _categories(distinct) | set(self.categories))

    def encode(self, cells: pd.Series) -> Floats:
        """The numbers or category codes of all cells, of shape (rows,)."""
        if self.type == "numeric" and cells.dtype.kind in "biuf":
            plain = isinstance(cells.dtype, np.dtype)  # these need no search for gaps
            return (
                np.asarray(cells, np.float64) if plain else cells.to_numpy(float, na_value=np.nan)
            )
        places, distinct = distinct_cells(cells, f"column {quoted(self.name)}")
        try:
            encoded = [self.encode_cell(cell, place) for place, cell in enumerate(distinct)]
        except BadCell as error:
            raise BadCell(error.problem, int(np.argmax(places == error.row))) from None
        return np.array([*encoded, np.nan])[places]


def guess_column(
    name: str, cells: pd.Series, nominal: bool = False, declared: bool = True
) -> Column:
    """Type a column. Floats are taken at their word, and so are categories if `declared`."""
    kind = cells.dtype.kind
    if kind == "c":
        raise InputError(f"Complex data not supported: column {quoted(name)} must hold reals")
    if not nominal and kind in "iuf":
        if kind != "f" and is_identifier(name, cells):
            return Column(name, "ignored", reason="identifier")
        empty = pd.isna(cells.iloc[0]) and cells.count() == 0
        return Column(name, "numeric", reason=EMPTY if empty else "")
    places, distinct = distinct_cells(cells, f"column {quoted(name)}")
    if declared and isinstance(cells.dtype, pd.CategoricalDtype):
        return nominal_column(name, {as_text(cell) for cell in distinct} - {""})
    if nominal or all(isinstance(cell, bool | np.bool_) for cell in distinct):
        return nominal_column(name, _categories(distinct))
    counts = np.bincount(places + 1, minlength=len(distinct) + 1)[1:]
    return _guess_from_cells(name, distinct, counts)


def is_identifier(name: str, cells: pd.Series) -> bool:
    """Whether a column is named like an identifier and has too many values to be a code."""
    return _ID_NAME.search(name) is not None and _many(cells.nunique(), cells.count())


def _many(distinct: int, filled: int) -> bool:
    return distinct > min(max(2, filled / 2), 50)


def _guess_from_cells(name: str, distinct: list[Any], counts: np.ndarray) -> Column:
    parsed = [as_number(cell) for cell in distinct]
    words = np.array([number is None for number in parsed], dtype=bool)
    numbers = np.array([number is not None and number == number for number in parsed], dtype=bool)
    if not words.any() and numbers.any():
        return Column(name, "numeric")
    filled = int(counts[words | numbers].sum())
    dates = [is_date(distinct[place]) for place in np.flatnonzero(words)[:200]]
    if words.sum() > numbers.sum() and np.mean(dates) >= 0.9:
        return Column(name, "ignored", reason="dates")
    categories = _categories(distinct)
    named = _ID_NAME.search(name) is not None
    if named and _many(len(categories), filled):
        return Column(name, "ignored", reason="identifier")
    one_slip = counts[words].sum() == 1 and numbers.sum() > 2 and filled >= _ENOUGH_ROWS
    if words.any() and (one_slip or numbers.sum() > max(10, 10 * words.sum() - 1)) and not named:
        # Stray text among measurements. Encoding names the cell; as categories they would be lost.
        return Column(name, "numeric")
    if reason := _too_distinct(categories, filled):
        return Column(name, "ignored", reason=reason)
    return nominal_column(name, categories)


def _too_distinct(categories: set[str], filled: int) -> str:
    """Why text that seldom repeats is no feature, or nothing if it is one."""
    spaces = sum(text.count(" ") for text in categories) / max(len(categories), 1)
    if spaces >= 4 and len(categories) > max(filled / 3, _ENOUGH_ROWS / 2):
        return "free text"
    if filled >= _ENOUGH_ROWS and len(categories) > filled * 2 / 3:
        return "free text" if spaces >= 1 else "identifier"
    return ""


def _categories(distinct: list[Any]) -> set[str]:
    texts = {as_text(cell) for cell in distinct}
    categories = texts - GAPS
    # Beside EU and AS, or DE and FR, NA is a place.
    if len(categories) > 1 and all(re.fullmatch("[A-Z]{2}", text) for text in categories):
        categories |= texts & {"NA"}
    return categories - BLANKS


def nominal_column(name: str, categories: set[str]) -> Column:
    """A column with these categories, if they are within the limit."""
    if len(categories) > MAX_CATEGORIES:
        raise InputError(
            f"column {quoted(name)} has {len(categories):,} categories and the limit is "
            f"{MAX_CATEGORIES:,}; merge the rare ones, or leave it out with --ignore"
        )
    if not categories:  # arity 0 means numeric
        return Column(name, "numeric", reason=EMPTY)
    return Column(name, "nominal", tuple(sorted(categories)))
