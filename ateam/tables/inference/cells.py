"""What one cell means: a gap, a number or a piece of text."""

import datetime
import math
import numbers
import re
from typing import Any

import numpy as np
import pandas as pd

from ateam.errors import InputError

# Gaps wherever they stand, even among labels.
BLANKS = frozenset({"", "?", "<null>"})
# Gaps in a feature, unless it has a category of that name.
GAPS = BLANKS | {"NA", "N/A", "n/a", "#N/A", "<NA>", "nan", "NaN", "NAN", "null", "NULL", "\\N"}
# Gaps among numbers, in any letter case. Among text they are categories.
NUMBER_GAPS = frozenset(gap.lower() for gap in GAPS) | {
    *("none", "nil", "missing", "unknown", "n.a.", ".", "-", "--", "\u2013", "\u2014"),
    *("#div/0!", "#value!", "#ref!", "#num!", "#name?", "#null!"),
}

_NUMBER = re.compile(r"[+-]?(([0-9]+(\.[0-9]*)?|\.[0-9]+)(e[+-]?[0-9]+)?|inf|infinity)", re.I)
MOMENTS = (
    *(datetime.date, datetime.time, datetime.timedelta),
    *(np.datetime64, np.timedelta64, pd.Period),
)


class BadCell(InputError):
    """A cell that cannot be used. `row` counts from 0, so that a reader can name the line."""

    def __init__(self, problem: str, row: int) -> None:
        super().__init__(problem, row)
        self.problem, self.row = problem, row

    def __str__(self) -> str:
        return f"row {self.row + 1:,}: {self.problem}"


class CellTypeError(InputError, TypeError):
    """A cell holds a list, a dict or the like. scikit-learn expects a TypeError for that."""

    def __str__(self) -> str:
        return (
            f"{self.args[0]} holds a list or another object: every cell of the argument must be "
            "a string, a number or a gap"
        )


def is_null(cell: Any) -> bool:
    """Whether the cell is None, NaN, NaT or pandas' NA."""
    return cell is None or cell is pd.NA or (cell != cell) is True or (cell != cell) is np.True_


def as_number(cell: Any) -> float | None:
    """The cell's number, NaN for a gap, or None if it is neither."""
    if isinstance(cell, str):
        text = cell.strip().replace("\u2212", "-")
        if _NUMBER.fullmatch(text):
            return float(text)
        return math.nan if text.lower() in NUMBER_GAPS else None
    if is_null(cell):
        return math.nan
    if isinstance(cell, (complex, *MOMENTS)) or not isinstance(cell, numbers.Number | np.bool_):
        return None
    try:
        return float(cell)  # type: ignore[arg-type]
    except OverflowError:
        return math.inf


def as_text(cell: Any) -> str:
    """The cell as a category's name: no padding, 2.0 as `2`, and a gap as no text."""
    if isinstance(cell, str):
        return cell.strip().replace("\r\n", "\n")
    if isinstance(cell, bytes):
        return as_text(cell.decode(errors="backslashreplace"))
    if is_null(cell):
        return ""
    if (
        isinstance(cell, float | np.floating)
        and float(cell).is_integer()
        and abs(float(cell)) < 1e16
    ):
        return str(int(cell))
    return str(cell)


def distinct_cells(cells: Any, where: str) -> tuple[np.ndarray, list[Any]]:
    """Each row's place among a column's distinct cells (-1 for a null), and those cells."""
    if isinstance(cells.dtype, pd.CategoricalDtype):
        codes, categories = cells.array.codes, cells.array.categories
        if np.bincount(codes.astype(np.intp) + 1, minlength=len(categories) + 1)[1:].all():
            return codes.astype(np.intp), categories.tolist()
    try:
        places, distinct = pd.factorize(cells)
    except (TypeError, NotImplementedError):
        raise CellTypeError(where) from None
    return places, distinct.tolist()
