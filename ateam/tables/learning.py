"""The schema of a table that a Python caller brings. `read.py` does the same for a file."""

import json
import warnings
from collections.abc import Iterable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Floats
from ateam.errors import InputError
from ateam.tables.columns import Column
from ateam.tables.containers import as_table, column_cells, column_names
from ateam.tables.inference.guessing import AMBIGUOUS_DATES, guess_column
from ateam.tables.inference.numerals import Numerals, holds_numerals
from ateam.tables.schema import READ_AS, Schema, usable_schema, with_reasons
from ateam.text import listed, quoted


def learn_schema(X: Any, nominal: Iterable[str | int] = ()) -> tuple[Schema, Floats]:
    """Type the columns of an array, sparse matrix, list of rows, or frame, and encode it.

    `nominal` holds names, or positions from 0. A warning names each column that is left out on a
    guess. A cell that is a list or dict raises a TypeError, as scikit-learn expects of
    estimators without the `string` input tag.
    """
    table = as_table(X)
    given = column_names(table)
    names = given or [f"x{at}" for at in range(table.shape[1])]
    as_nominal = _positions(nominal, names)
    plain, columns = _surely_numeric(table), []
    for at, name in enumerate(names):
        if plain[at] and at not in as_nominal:
            columns.append(Column(name, "numeric"))
        else:
            columns.append(_guess(name, column_cells(table, at), at in as_nominal))
    schema = usable_schema(columns, named=bool(given))
    if guessed := [column for column in columns if column.type == "ignored"]:
        mend = "give a column the dtype float, datetime or category to use it"
        if any(column.reason == AMBIGUOUS_DATES for column in guessed):
            mend += ", as with pandas.to_datetime(column, dayfirst=True)"
        warnings.warn(f"not used as features: {with_reasons(guessed)}; {mend}", stacklevel=3)
    values = schema.encode(table)
    return _as_read(schema.with_spans(values), table), values


def _as_read(schema: Schema, table: Any) -> Schema:
    """The schema with the dates, units and layout of the file that a frame came from, if any."""
    try:
        file = Schema.from_dict(json.loads(table.attrs[READ_AS]))
    except (AttributeError, KeyError, TypeError, ValueError):
        return schema
    written = {column.name: column for column in file.features if column.span}

    def as_read(column: Column) -> Column:
        known = written.get(column.name)
        if not (known and known.span and column.span and column.holds_numbers):
            return column
        # Values beyond the file's were changed since, and no longer mean what its cells do.
        unchanged = known.span[0] <= column.span[0] and column.span[1] <= known.span[1]
        return replace(known, span=column.span) if unchanged else column

    columns = tuple(map(as_read, schema.columns))
    names = tuple(column.name for column in columns)
    if not {*names} <= {*file.header}:
        return replace(schema, columns=columns)
    return replace(file, columns=columns, header=() if names == file.header else file.header)


def _guess(name: str, cells: pd.Series, nominal: bool) -> Column:
    numerals = Numerals(name, ".", None)
    categorical = nominal or isinstance(cells.dtype, pd.CategoricalDtype)
    if not categorical and holds_numerals(name, cells):
        column = guess_column(name, numerals.convert(cells))
        if column.type == "numeric":
            return column.written_as(cells, numerals)
    return guess_column(name, cells, nominal).written_as(cells, numerals)


def _surely_numeric(table: Any) -> list[bool]:
    """The columns that need no closer look, which would cost more than a wide table's tree."""
    if isinstance(table, np.ndarray):
        return [table.dtype.kind in "biuf"] * table.shape[1]
    floats = np.array([dtype == np.float64 for dtype in table.dtypes.tolist()])
    return (floats & table.iloc[:1].notna().to_numpy()[0]).tolist()


def _positions(chosen: Iterable[str | int] | None, names: list[str]) -> set[int]:
    positions = set()
    for item in [chosen] if isinstance(chosen, str | int) else () if chosen is None else chosen:
        if item in names:
            positions.add(names.index(str(item)))
        elif isinstance(item, int | np.integer) and 0 <= item < len(names):
            positions.add(int(item))
        else:
            raise InputError(
                f"there is no column {quoted(item)}; give a position from 0 to "
                f"{len(names) - 1:,} or one of {listed(names)}"
            )
    return positions
