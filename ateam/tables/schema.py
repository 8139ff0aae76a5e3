"""A table's column types, and the encoding of arrays and frames as numbers."""

import json
import warnings
from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Flags, Floats, Ints, Rows
from ateam.errors import InputError
from ateam.tables.columns import Column
from ateam.tables.containers import FEW_ROWS, as_table, column_cells, column_names
from ateam.tables.inference.cells import BadCell
from ateam.tables.inference.dates import DATE_ORDERS
from ateam.tables.inference.guessing import AMBIGUOUS_DATES
from ateam.tables.inference.numerals import Numerals
from ateam.tables.limits import MAX_CATEGORIES, MAX_COLUMNS
from ateam.tables.surprises import Surprises
from ateam.text import listed, quoted

READ_AS = "ateam"  # the key in a frame's `attrs`
_CHECKED_ROWS = 2000  # of new rows, for surprises
_CACHED_ROWS = 2048  # filling a whole column at once would miss the cache at every cell
_WIDE = 32  # columns, above which one conversion of the whole frame is quicker
# What a column in a file of an older format lacks.
_ADDED_FIELDS = dict.fromkeys(("temporal", "date_order", "unit", "decimal", "example"), "") | {
    "span": ()
}


@dataclass(frozen=True)
class Schema:
    """The columns of a training table, less its target.

    `named` is false if the names were made up, as for an array: then all goes by position.
    A schema from a file also knows the target's name, its place among the file's columns, and
    its kind. If it lacks some of the file's other columns, `header` lists them all.
    """

    columns: tuple[Column, ...]
    named: bool = True
    target: str | None = None
    target_place: int | None = None
    numeric_target: bool = False
    header: tuple[str, ...] = ()

    @cached_property
    def features(self) -> tuple[Column, ...]:
        """The columns that are used, in the order of the encoded values."""
        return tuple(column for column in self.columns if column.type != "ignored")

    @property
    def arity(self) -> Ints:
        """Each feature's count of categories, or 0 for a numeric one."""
        return np.array([len(column.categories) for column in self.features], dtype=np.int32)

    @cached_property
    def _all_numeric(self) -> bool:
        return all(column.holds_numbers for column in self.features)

    @cached_property
    def _few_rows(self) -> int:
        """Up to so many go cell by cell, unless a column's cells must be read together."""
        if any(column.decimal for column in self.features):
            return 0
        open_dates = any(c.temporal == "date" and not c.date_order for c in self.features)
        return 1 if open_dates else FEW_ROWS

    def without(self, reasons: dict[str, str]) -> tuple["Schema", Rows]:
        """This schema with the named features ignored, and the places of the other features."""
        columns = (
            Column(c.name, "ignored", reason=reasons[c.name]) if c.name in reasons else c
            for c in self.columns
        )
        kept = np.flatnonzero([column.name not in reasons for column in self.features])
        return replace(self, columns=tuple(columns)), kept

    def with_spans(self, values: Floats, rows: Flags | None = None) -> "Schema":
        """This schema, with the span of each numeric feature in these encoded rows."""
        where = True if rows is None or rows.all() else rows[:, None]
        ends = (f.reduce(values, where=where, initial=np.nan).tolist() for f in (np.fmin, np.fmax))
        spanned = {
            column.name: column.with_span(low, high)
            for column, low, high in zip(self.features, *ends, strict=True)
            if column.type == "numeric" and low <= high
        }
        return replace(self, columns=tuple(spanned.get(c.name, c) for c in self.columns))

    def encode(self, X: Any, read: Rows | None = None) -> Floats:
        """X as writable C-contiguous float64 of shape (rows, features).

        Frames go by column name and arrays by position. An array that is in this form already
        comes back as it is, so do not write to the result. With `read`, a frame needs only the
        features at those places, and the others that it lacks are gaps.
        """
        table = as_table(X, dtypes=False)
        try:
            places = self._places(table)
        except InputError:
            if read is None or not (self.named and (names := set(column_names(table)))):
                raise
            names |= {self.features[at].name for at in read}
            gaps = pd.DataFrame(
                np.nan, table.index, [c.name for c in self.features if c.name not in names]
            )
            places = self._places(table := pd.concat([table, gaps], axis=1))
        few = len(table) <= self._few_rows
        if len(table) == 1 and isinstance(table, pd.DataFrame) and not self._all_numeric:
            table = np.asarray(table.iloc[0], dtype=object)[None]  # quicker than to_numpy
        elif few and isinstance(table, pd.DataFrame):
            table = table.to_numpy(dtype=None if self._all_numeric else object)
        elif self._all_numeric and isinstance(table, pd.DataFrame) and len(places) > _WIDE:
            kinds = {d.kind if isinstance(d, np.dtype) else "O" for d in set(table.dtypes.tolist())}
            table = table.to_numpy(np.float64) if kinds <= set("iuf") else table
        if self._all_numeric and isinstance(table, np.ndarray) and table.dtype.kind in "biuf":
            chosen = table if places == range(table.shape[1]) else table[:, places]
            values = np.require(chosen, np.float64, ["C", "W", "A"])
        elif few:
            pairs = list(zip(self.features, places, strict=True))
            rows = [[column.read_cell(cells[at]) for column, at in pairs] for cells in table]
            plain = not any(None in row for row in rows)
            values = np.array(rows, np.float64) if plain else self._encode_columns(table, places)
        else:
            values = self._encode_columns(table, places)
        self._refuse_infinities(values)
        return values

    def encode_new(self, X: Any, read: Rows) -> Floats:
        """`encode` for a model that reads only the features at `read`. A frame may lack the rest.

        A column that does not look like its training rows gets one warning, once.
        """
        values = self.encode(X, read)
        some = values[:: len(values) // _CHECKED_ROWS + 1]
        if self._surprises.outside(some).any():
            for at, line in self._surprises.lines(self._surprises.count(some)).items():
                if at in read and at not in self._warned:
                    self._warned.add(at)
                    warnings.warn(line, stacklevel=4)
        return values

    @cached_property
    def _surprises(self) -> Surprises:
        return Surprises(self.features)

    @cached_property
    def _warned(self) -> set[int]:
        return set()

    def remembered_by(self, frame: pd.DataFrame) -> pd.DataFrame:
        """A decoded frame, with a note of how its file was read that `learn_schema` takes up."""
        # As text, the note costs nothing where pandas copies it, and Parquet can hold it.
        written = [c for c in self.features if c.temporal or c.unit or c.decimal or c.example]
        names = tuple(column.name for column in self.columns)
        note = replace(self, columns=tuple(written or self.features[:1]), header=names)
        frame.attrs[READ_AS] = json.dumps(note.to_dict())
        return frame

    def decode(self, values: Floats) -> pd.DataFrame:
        """Encoded rows as a frame of floats and categories, which encodes to the same values.

        Dates and times stay counts of days and seconds, which any learner can take.
        """
        columns: dict[str, Any] = {}
        for column, cells in zip(self.features, values.T, strict=True):
            if column.type == "nominal":
                codes, names = np.nan_to_num(cells, nan=-1).astype(np.int32), [*column.categories]
                if (codes == len(names)).any():
                    names.append("(unseen in training)")
                cells = pd.Categorical.from_codes(codes, names)
            columns[column.name] = cells
        return pd.DataFrame(columns)

    def ignored_cells(self, frame: pd.DataFrame) -> dict[str, pd.Series]:
        """The columns that encoding leaves out. They are copies, so that the frame can be freed."""
        return {c.name: frame[c.name].copy() for c in self.columns if c.type == "ignored"}

    def _encode_columns(self, table: Any, places: Sequence[int]) -> Floats:
        pairs = zip(self.features, places, strict=True)
        encoded = [column.encode(_numbers(column, column_cells(table, at))) for column, at in pairs]
        values = np.empty((len(table), len(places)))
        for start in range(0, len(table), _CACHED_ROWS):
            rows = slice(start, start + _CACHED_ROWS)
            values[rows] = np.array([cells[rows] for cells in encoded]).T
        return values

    def _places(self, table: Any) -> Sequence[int]:
        """Where each feature stands in the table."""
        if self.named and (names := column_names(table)):
            place = {name: at for at, name in enumerate(names)}
            if missing := [column.name for column in self.features if column.name not in place]:
                raise InputError(
                    f"the table lacks columns that the model was trained on: {listed(missing)}; "
                    f"it has {listed(names)}"
                )
            return [place[column.name] for column in self.features]
        width = table.shape[1]
        if width == len(self.features):
            return range(width)
        if width == len(self.columns):
            return [at for at, column in enumerate(self.columns) if column.type != "ignored"]
        if width == len(self.header):
            return [self.header.index(column.name) for column in self.features]
        raise InputError(
            f"X has {width} features, but ateam is expecting {len(self.columns)} features as input"
        )

    def _refuse_infinities(self, values: Floats) -> None:
        infinite = np.isinf(values)
        if infinite.any():
            row, at = np.argwhere(infinite)[0]
            raise BadCell(
                f"column {quoted(self.features[at].name)} contains infinity; "
                "replace it with a number or a gap",
                int(row),
            )

    def to_dict(self) -> dict[str, Any]:
        """The schema as plain JSON data."""
        columns = [
            {f.name: getattr(c, f.name) for f in fields(c)}
            | {"categories": list(c.categories), "span": list(c.span or ())}
            for c in self.columns
        ]
        target = {"target": self.target, "target_place": self.target_place}
        return {
            "named": self.named,
            "columns": columns,
            **target,
            "numeric_target": self.numeric_target,
            "header": list(self.header),
        }

    @classmethod
    def from_dict(cls, data: Any) -> "Schema":
        """The inverse of `to_dict`, for data that may be damaged."""
        match {"numeric_target": False, "header": []} | data if isinstance(data, dict) else None:
            case {
                "named": bool(named),
                "columns": [*entries],
                "target": str() | None as target,
                "target_place": int() | None as place,
                "numeric_target": bool(numeric),
                "header": [*header],
            } if 0 <= (place or 0) <= len(header or entries) <= MAX_COLUMNS:
                columns = tuple(map(_column_from_dict, entries))
                schema = cls(columns, named, target, place, numeric, tuple(map(str, header)))
                names = {column.name for column in columns}
                in_header = all(isinstance(n, str) for n in header) and names <= {
                    *(header or names)
                }
                if schema.features and len(names) == len(entries) and in_header:
                    return schema
        raise InputError("the list of columns is damaged")


def _column_from_dict(entry: Any) -> Column:
    match _ADDED_FIELDS | entry if isinstance(entry, dict) else None:
        case {
            "name": str(name),
            "type": "numeric" | "nominal" | "ignored" as kind,
            "categories": [*categories],
            "reason": str(reason),
            "temporal": "" | "date" | "time" as temporal,
            "date_order": str(order),
            "unit": str(unit),
            "decimal": "" | "," as decimal,
            "example": str(example),
            "span": [] | [float(), float()] as span,
        } if (
            all(isinstance(category, str) for category in categories)
            and len(set(categories)) == len(categories) <= MAX_CATEGORIES
            and bool(categories) == (kind == "nominal")
            and (kind == "numeric" or not temporal)
            and order in ("", *DATE_ORDERS)
        ):
            form = unit, decimal, example, (span[0], span[1]) if span else None
            return Column(name, kind, tuple(categories), reason, temporal, order, *form)
    raise InputError("the description of a column is damaged")


def usable_schema(columns: Sequence[Column], named: bool = True) -> Schema:
    """The schema of these columns, at least one of which must be a feature."""
    schema = Schema(tuple(columns), named)
    if not schema.features:
        why = f"ignored are {with_reasons(columns)}" if columns else "it has only the target"
        dates = any(column.reason == AMBIGUOUS_DATES for column in columns)
        mend = "pass --date-order dmy or mdy" if dates else "add numbers or categories"
        raise InputError(f"the table has no usable column: {why}; {mend}")
    return schema


def with_reasons(columns: Sequence[Column]) -> str:
    """Columns for a message, each with its reason, or else with whether it has dates or times."""
    shown = ", ".join(f"{quoted(c.name)} ({c.reason or c.temporal + 's'})" for c in columns[:30])
    return shown if len(columns) <= 30 else f"{shown} and {len(columns) - 30:,} more"


def _numbers(column: Column, cells: pd.Series) -> pd.Series:
    """The cells, with floats for amounts and percentages, as a file's reader would give them."""
    if not column.holds_numbers or cells.dtype.kind != "O":
        return cells
    return Numerals(column.name, column.decimal or ".", None).convert(cells)
