"""Type a file's columns. Unlike a frame's, its numbers may be row numbers or identifiers."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from ateam.dataset import Flags
from ateam.tables.columns import Column, nominal_column
from ateam.tables.formats.source import ROW_NAMES, Source, made_up_name
from ateam.tables.inference.cells import BLANKS, as_text, distinct_cells
from ateam.tables.inference.dates import without_counts
from ateam.tables.inference.guessing import as_identifier, guess_column, temporal_column
from ateam.tables.inference.numerals import holds_numerals
from ateam.text import quoted

DAY_COUNTS = "dates as numbers"
_DATE_NAME = re.compile(r"(?i)(^|[\W_])(date|day|datetime|timestamp)($|[\W_])")


class ColumnReader:
    """Gets a file's cells ready for a column to encode them, whole or batch after batch."""

    def __init__(self, column: Column, source: Source) -> None:
        if column.temporal == "date" and source.options.date_order:
            column = replace(column, date_order=source.options.date_order)
        self.column, self._numerals = column, source.numerals(column.name)

    def ready(self, cells: pd.Series) -> pd.Series:
        if self.column.holds_numbers:
            return self._numerals.convert(cells)
        if self.column.temporal and cells.dtype.kind not in "mM":
            cells = cells.astype(object).map(without_counts).astype(object)
            self.column = self.column.with_order_of(cells)
        return cells

    def encode(self, cells: pd.Series, lenient: bool) -> pd.Series:
        """Cells that the model's own column takes. If `lenient`, a bad one becomes a gap."""
        cells = self.ready(cells)
        if self.column.type == "nominal":
            return cells
        values = self.column.read(cells)[0] if lenient else self.column.encode(cells)
        return pd.Series(values, copy=False)


def type_column(
    source: Source, at: int, cells: pd.Series, forced: str | None, held_out: Flags | None
) -> tuple[Column, pd.Series]:
    """A column's type and its cells, ready to encode. `forced` is the type that was asked for.

    Rows that are `held_out` have no say in the type, though a bad cell among them is refused.
    """
    column, ready = _type_by(source, at, cells, forced, held_out)
    if column.type != "numeric":
        return column, ready
    values, unread = column.read(ready)
    if unread is not None:
        whole = column if held_out is None else _type_by(source, at, cells, forced, None)[0]
        if held_out is None or whole.type == "numeric":
            column.encode(ready)  # It names the cell.
        elif (unread & ~held_out).any():
            return guess_column(column.name, cells[~held_out], True, declared=False), cells
        source.notices.append(
            f"{unread.sum():,} held-out cell(s) of {quoted(column.name)} count as gaps, since "
            f"the training rows hold only {column.temporal or 'number'}s there."
        )
    seen = cells if held_out is None or cells.dtype.kind != "O" else cells[~held_out]
    return column.written_as(seen, source.numerals(column.name)), pd.Series(values, copy=False)


def _type_by(
    source: Source, at: int, cells: pd.Series, forced: str | None, held_out: Flags | None
) -> tuple[Column, pd.Series]:
    def training(series: pd.Series) -> pd.Series:
        return series if held_out is None else series[~held_out]

    name, declared, seen = source.names[at], source.declared.get(at), training(cells)
    kind = forced or (declared.type if declared and not declared.temporal else None)
    if kind == "ignored":
        return (declared if declared and not forced else _ignored(name, "as asked")), cells
    if kind == "nominal" and declared and declared.type == "nominal":
        texts = set(map(as_text, distinct_cells(seen, f"column {quoted(name)}")[1]))
        return nominal_column(name, texts - source.blanks(at)), cells
    if kind == "nominal":
        return guess_column(name, seen, nominal=True, declared=False), cells
    if kind is None and name == ROW_NAMES:
        return _ignored(name, "row names"), cells
    order = source.options.date_order or (declared.date_order if declared else "")
    if kind == "numeric":
        column = Column(name, "numeric")
        if seen.dtype.kind not in "biuf":
            distinct = distinct_cells(seen, f"column {quoted(name)}")[1]
            column = temporal_column(name, distinct, order) or column
        return column, ColumnReader(column, source).ready(cells)
    numbers = source.numerals(name).convert(cells) if holds_numerals(name, seen) else cells
    known = seen if numbers is cells else training(numbers)
    column = guess_column(name, known, declared=False, date_order=order)
    if column.temporal:
        return column, ColumnReader(column, source).ready(cells)
    if column.type == "numeric":
        column = _type_numbers(source, at, column, known, len(cells))
    elif declared:
        return _ignored(name, "dates in an unknown form"), cells
    if column.type == "nominal" and numbers is not cells:  # Categories keep their spelling.
        return replace(column, categories=()).with_cells(seen), cells
    return column, numbers if column.type == "numeric" else cells


def _ignored(name: str, reason: str) -> Column:
    return Column(name, "ignored", reason=reason)


def _type_numbers(source: Source, at: int, column: Column, cells: pd.Series, rows: int) -> Column:
    """What some of a column's `rows` hold: measurements, or numbers that only tell rows apart."""
    name, numbers = column.name, column.read(cells)[0]
    start = numbers[:200]
    if _DATE_NAME.search(name) and ((start > 10_000) & (start < 80_000)).all():
        return replace(column, reason=DAY_COUNTS)  # a spreadsheet's count of days since 1900
    if (start != start.round())[~np.isnan(start)].any():
        return column
    if identifier := as_identifier(name, cells):
        return identifier
    if len(np.unique(start)) < 0.8 * len(start) or not np.isfinite(numbers).all():
        return column
    nameless = name == made_up_name(at)
    if at > 0 and not nameless:
        counts_up = rows >= 20 and (np.diff(numbers) == np.diff(cells.index)).all()
        return _ignored(name, "row numbers") if counts_up else column
    distinct = len(pd.unique(numbers))
    if distinct == len(numbers) and (numbers == numbers.round()).all():
        index = at == 0 and nameless and source.has_header  # pandas' and R's
        if index or (rows >= 20 and np.ptp(numbers) < rows * (1.2 if at == 0 else 1)):
            return _ignored(name, "row numbers")
    if nameless and rows >= 20 and distinct >= 0.9 * len(numbers) and numbers.min() >= 10_000:
        # Long serial numbers come first or lie close together. Amounts spread widely.
        low, middle, high = np.quantile(numbers, [0.25, 0.5, 0.75])
        if high - low < middle * (0.4 if at == 0 else 0.05):
            return _ignored(name, "identifier")
    return column


def count_gaps(cells: pd.Series) -> int:
    """The gaps of a column that is not encoded."""
    if cells.dtype.kind != "O":
        return int(cells.isna().sum())
    return int(cells.isna().sum()) + sum(
        isinstance(cell, str) and cell.strip() in BLANKS for cell in cells.tolist()
    )
