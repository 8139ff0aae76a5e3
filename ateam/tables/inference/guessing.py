"""Guess a column's type from its name and its cells, in a frame or in a file."""

import re
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ateam.errors import InputError
from ateam.tables.columns import EMPTY, Column, categories_among, nominal_column
from ateam.tables.inference import dates
from ateam.tables.inference.cells import as_number, as_text, distinct_cells
from ateam.tables.limits import MAX_CATEGORIES
from ateam.text import quoted

AMBIGUOUS_DATES = "dates whose day and month cannot be told apart"
REPEATED_IDS = "identifiers that repeat"

# `id`, `Passenger ID`, `user_id` and `PassengerId`, but not `acid` or `paid`.
_ID_NAME = re.compile(
    r"(?i:(^|[\W_])(id|uuid|guid)$|^id[\W_]"
    r"|^(record|serial|case|sample|customer|account)[\W_]?(code[\W_]?)?(no\.?|num|number|id)$)"
    r"|[a-z](Id|ID)$"
)
_COUNTER_NAME = re.compile(r"(?i)index|idx|row|rownames?|unnamed: 0|row[\W_]?(no\.?|num|number|id)")
_ENOUGH_ROWS = 20  # with fewer, distinct cells are no sign of an identifier


def guess_column(
    name: str, cells: pd.Series, nominal: bool = False, declared: bool = True, date_order: str = ""
) -> Column:
    """Type a column. Floats are taken at their word, and so are categories if `declared`."""
    kind = cells.dtype.kind
    if kind == "c":
        raise InputError(f"Complex data not supported: column {quoted(name)} must hold reals")
    if not nominal and kind in "iufmM":
        if kind in "iu" and (column := as_identifier(name, cells)):
            return column
        if pd.isna(cells.iloc[0]) and cells.count() == 0:
            return Column(name, "numeric", reason=EMPTY)
        if kind in "mM":
            return Column(name, "numeric", temporal="date" if kind == "M" else "time")
        return Column(name, "numeric")
    places, distinct = distinct_cells(cells, f"column {quoted(name)}")
    if declared and isinstance(cells.dtype, pd.CategoricalDtype):
        return nominal_column(name, {as_text(cell) for cell in distinct} - {""})
    if nominal or all(isinstance(cell, bool | np.bool_) for cell in distinct):
        return nominal_column(name, categories_among(distinct))
    counts = np.bincount(places + 1, minlength=len(distinct) + 1)[1:]
    if (column := temporal_column(name, distinct, date_order)) is None:
        return _guess_from_cells(name, distinct, counts)
    return _checked_moments(column, distinct, counts)


def as_identifier(name: str, cells: pd.Series) -> Column | None:
    """The type of a column that is named like an identifier, or None if its name settles nothing.

    One whose values repeat, such as a merchant's, holds categories.
    """
    if not _COUNTER_NAME.fullmatch(name) and not _ID_NAME.search(name):
        return None
    distinct = distinct_cells(cells, f"column {quoted(name)}")[1]
    return _named_identifier(name, distinct, cells.count())


def _named_identifier(name: str, distinct: list[Any], filled: int) -> Column | None:
    counter = _COUNTER_NAME.fullmatch(name)
    if not counter and not _ID_NAME.search(name):
        return None
    most = min(max(2, filled / 2), 50 if counter else MAX_CATEGORIES)
    # Gaps have few spellings, so twice the most is enough to tell, in a column of millions too.
    categories = categories_among(distinct[: 2 * MAX_CATEGORIES])
    if len(categories) > most:
        return Column(name, "ignored", reason="identifier")
    return None if counter else nominal_column(name, categories, REPEATED_IDS)


def temporal_column(name: str, distinct: list[Any], date_order: str) -> Column | None:
    """The column as dates or as times, if nine in ten of some of its cells have that form."""
    some = [cell for cell in distinct[:: len(distinct) // 200 + 1] if not dates.is_gap(cell)]
    words = [cell for cell in some if as_number(cell) is None]
    times = sum(dates.as_seconds(cell) is not None for cell in words)
    days = sum(dates.is_date(cell) and dates.as_seconds(cell) is None for cell in words)
    if 2 * len(words) <= len(some) or times + days < 0.9 * len(words):
        return None
    if times > days:
        return Column(name, "numeric", temporal="time")
    orders = [date_order] if date_order else dates.likely_orders(distinct)
    return Column(
        name, "numeric", temporal="date", date_order=orders[0] if len(orders) == 1 else ""
    )


def _checked_moments(column: Column, distinct: list[Any], counts: np.ndarray) -> Column:
    """A column of dates or times if every cell is one, or else what it is and why."""
    if column.temporal == "date" and dates.iso_days(distinct) is not None:
        return column
    unread = [cell for cell in distinct if column.read_cell(dates.without_counts(cell)) is None]
    if not unread:
        return column
    if not column.date_order and len(dates.likely_orders(unread)) > 1:
        return Column(column.name, "ignored", reason=AMBIGUOUS_DATES)
    reason = f"{column.temporal}s, but {quoted(unread[0], 30)} is not one"
    if column.temporal == "time":
        other = _guess_from_cells(column.name, distinct, counts)
        if other.type == "nominal":
            return replace(other, reason=f"as categories: {reason}")
    return Column(column.name, "ignored", reason=reason)


def _guess_from_cells(name: str, distinct: list[Any], counts: np.ndarray) -> Column:
    parsed = [as_number(cell) for cell in distinct]
    words = np.array([number is None for number in parsed], dtype=bool)
    numbers = np.array([number is not None and number == number for number in parsed], dtype=bool)
    if not words.any() and numbers.any():
        return Column(name, "numeric")
    filled = int(counts[words | numbers].sum())
    if column := _named_identifier(name, distinct, filled):
        return column
    one_slip = counts[words].sum() == 1 and numbers.sum() > 2 and filled >= _ENOUGH_ROWS
    if words.any() and (one_slip or numbers.sum() > max(10, 10 * words.sum() - 1)):
        # Stray text among measurements. Encoding names the cell; as categories they would be lost.
        return Column(name, "numeric")
    categories = categories_among(distinct)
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
