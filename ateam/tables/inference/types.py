"""Type a file's columns. Unlike a frame's, its numbers may be row numbers or identifiers."""

import re

import numpy as np
import pandas as pd

from ateam.tables.columns import Column, guess_column, is_identifier, nominal_column
from ateam.tables.formats.source import ROW_NAMES, Source, made_up_name
from ateam.tables.inference.cells import BLANKS, as_text, distinct_cells
from ateam.tables.inference.numerals import with_numbers
from ateam.tables.schema import Schema
from ateam.text import quoted

_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|day|datetime|timestamp)($|[\W_])")


def type_column(
    source: Source, at: int, cells: pd.Series, forced: str | None
) -> tuple[Column, pd.Series]:
    """A column's type and its cells, ready to encode. `forced` is the type that was asked for."""
    name = source.names[at]
    declared = source.declared.get(at)
    kind = forced or (declared.type if declared else None)
    if kind == "ignored":
        return (
            declared if declared and not forced else Column(name, "ignored", (), "as asked")
        ), cells
    if kind == "nominal" and declared and declared.type == "nominal":
        distinct = distinct_cells(cells, f"column {quoted(name)}")[1]
        return nominal_column(name, set(map(as_text, distinct)) - BLANKS), cells
    if kind == "nominal":
        return guess_column(name, cells, nominal=True, declared=False), cells
    if kind is None and name == ROW_NAMES:
        return Column(name, "ignored", reason="row names"), cells
    numbers = with_numbers(name, cells, source.decimal, sure=kind == "numeric")
    if kind == "numeric":
        return Column(name, "numeric"), numbers
    column = guess_column(name, numbers, declared=False)
    if column.type == "nominal" and numbers is not cells:
        return guess_column(name, cells, nominal=True, declared=False), cells
    if column.type == "numeric" and (reason := _why_no_measurement(source, at, column, numbers)):
        return Column(name, "ignored", reason=reason), cells
    return column, numbers


def _why_no_measurement(source: Source, at: int, column: Column, cells: pd.Series) -> str:
    """Why a column of numbers only tells rows apart, or nothing if it is a feature."""
    numbers = column.encode(cells)
    start = numbers[:200]
    if _DATE_NAME.search(column.name) and ((start > 10_000) & (start < 80_000)).all():
        return "dates"  # a spreadsheet's count of days since 1900
    if (start != start.round())[~np.isnan(start)].any():
        return ""
    nameless = column.name == made_up_name(at)
    if is_identifier(column.name, cells):
        return "identifier"
    if len(np.unique(start)) < 0.8 * len(start) or not np.isfinite(numbers).all():
        return ""
    if at > 0 and not nameless:
        return "row numbers" if len(numbers) >= 20 and (np.diff(numbers) == 1).all() else ""
    distinct = len(pd.unique(numbers))
    if distinct == len(numbers) and (numbers == numbers.round()).all():
        if at == 0 and nameless and source.has_header:  # pandas' and R's index
            return "row numbers"
        if distinct >= 20 and np.ptp(numbers) < distinct * (1.2 if at == 0 else 1):
            return "row numbers"
    if nameless and distinct >= max(20, 0.9 * len(numbers)) and numbers.min() >= 10_000:
        # Long serial numbers come first or lie close together. Amounts spread widely.
        low, middle, high = np.quantile(numbers, [0.25, 0.5, 0.75])
        if high - low < middle * (0.4 if at == 0 else 0.05):
            return "identifier"
    return ""


def ignored_gaps(schema: Schema, frame: pd.DataFrame) -> dict[str, int]:
    """The gaps of each ignored column, whose cells a table does not keep."""
    return {c.name: count_gaps(frame[c.name]) for c in schema.columns if c.type == "ignored"}


def count_gaps(cells: pd.Series) -> int:
    """The gaps of a column that is not encoded."""
    if cells.dtype.kind != "O":
        return int(cells.isna().sum())
    return int(cells.isna().sum()) + sum(
        isinstance(cell, str) and cell.strip() in BLANKS for cell in cells.tolist()
    )
