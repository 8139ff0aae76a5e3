"""Chosen rows that stand apart from their file, and the union of several such parts."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Rows
from ateam.errors import InputError
from ateam.tables.columns import EMPTY, Column, nominal_column
from ateam.tables.formats.libsvm import Libsvm
from ateam.tables.formats.opening import reading
from ateam.tables.formats.source import Record, Source, stamp
from ateam.tables.inference.guessing import AMBIGUOUS_DATES
from ateam.tables.read import notices, require_two_classes
from ateam.tables.schema import Schema, usable_schema
from ateam.tables.table import Table
from ateam.tables.target import check_classes, read_labels
from ateam.text import listed, quoted

_BATCH_CELLS = 200_000


@dataclass(frozen=True, eq=False, repr=False)
class Part:
    """Some rows of a table as they came. It needs no file, so it can leave a Dask worker."""

    schema: Schema
    records: list[Record]
    table_rows: int  # of the table that they were chosen from

    @property
    def names(self) -> list[str]:
        """All columns in the file's order, the target among them."""
        names = [column.name for column in self.schema.columns]
        names.insert(self.schema.target_place or 0, self.schema.target or "")
        return names

    def frames(self, numbers: bool) -> Iterator[pd.DataFrame]:
        """The rows in batches, as cells. With `numbers`, numeric features are floats.

        They are floats too if a source has decimal commas, which other files do not share.
        """
        numbers = numbers or any(record.source.decimal == "," for record in self.records)
        names = self.names
        size, start = _BATCH_CELLS // len(names) + 1, 0
        while start < len(self.records):
            source = self.records[start].source
            batch = []
            for record in self.records[start : start + size]:
                if record.source is not source:
                    break
                batch.append(source.split(record.raw)[: len(source.names)])
            start += len(batch)
            frame = pd.DataFrame(batch, columns=source.names, dtype=object)
            frame = frame.reindex(columns=names, fill_value=0.0)  # LIBSVM parts may be narrower
            yield self._with_numbers(frame, source) if numbers else frame

    def _with_numbers(self, frame: pd.DataFrame, source: Source) -> pd.DataFrame:
        columns: dict[str, Any] = dict(frame.items())
        for column in self.schema.features:
            if column.holds_numbers:
                cells = source.numerals(column.name).convert(frame[column.name])
                columns[column.name] = column.encode(cells)
        return pd.DataFrame(columns)


def take_rows(table: Table, rows: Rows | Sequence[int]) -> Part:
    """Read the given rows of a table again from its file, in the given order."""
    source = table.source
    chosen = (table.source_rows[np.asarray(rows, dtype=np.int64)] - 1).tolist()
    with reading(source.path):
        if not isinstance(source, _Union) and stamp(source.path) != source.stamp:
            raise InputError("it has changed since it was read, so its rows cannot be copied")
        return Part(table.schema, source.fetch(chosen), len(table))


def origins(table: Table, rows: Rows | Sequence[int]) -> list[tuple[str, int]]:
    """The file and the source row number of each given row, of a combined table too."""
    numbers = table.source_rows[np.asarray(rows, dtype=np.int64)]
    if isinstance(table.source, _Union):
        records = table.source.fetch((numbers - 1).tolist())
        return [(str(record.source.path), record.row + 1) for record in records]
    return [(str(table.source.path), number) for number in numbers.tolist()]


class _Union(Source):
    """Records of several files, held in memory."""

    def __init__(self, part: Part) -> None:
        self.path, self.names, self._records = part.records[0].source.path, part.names, part.records

    def fetch(self, rows: Sequence[int]) -> list[Record]:
        return [self._records[row] for row in rows]


def join_parts(parts: Sequence[Part]) -> Part:
    """The rows of all parts in turn, with one type for each column."""
    parts = [part for part in parts if part.records]
    if not parts:
        raise InputError("no rows were chosen")
    widest = max(parts, key=lambda part: len(part.schema.columns))
    for part in parts:
        _check_same_columns(part, widest)
    typed = [({c.name: c for c in part.schema.columns}, part.table_rows) for part in parts]
    columns = [
        _agree([(types[column.name], rows) for types, rows in typed if column.name in types])
        for column in widest.schema.columns
    ]
    records = [record for part in parts for record in part.records]
    schema = replace(widest.schema, columns=tuple(columns))
    return Part(schema, records, sum(part.table_rows for part in parts))


def _check_same_columns(part: Part, widest: Part) -> None:
    one, other = part.records[0].source, widest.records[0].source
    files = f"{quoted(one.path.name)} and {quoted(other.path.name)}"
    differing = set(part.names) ^ set(widest.names)
    if differing and not (isinstance(one, Libsvm) and differing <= set(widest.names)):
        raise InputError(
            f"{files} differ in the columns {listed(sorted(differing))}; give all parts the same"
        )
    if part.schema.target != widest.schema.target:
        raise InputError(f"{files} have different targets; name the right one with --target")


def _agree(guesses: list[tuple[Column, int]]) -> Column:
    """Ignored if the parts with most rows ignore it, else nominal if any part has categories."""
    columns = [column for column, _ in guesses]
    if any(column.temporal for column in columns):
        return _agree_on_moments(columns)
    ignoring = [(column, rows) for column, rows in guesses if column.type == "ignored"]
    if 2 * sum(rows for _, rows in ignoring) >= sum(rows for _, rows in guesses):
        return ignoring[0][0]
    name = columns[0].name
    reason = max({c.reason for c in columns if c.type != "ignored"} - {EMPTY}, default="")
    worded = [column for column, _ in ignoring if column.reason != "row numbers"]
    if categories := {category for column in columns for category in column.categories}:
        return nominal_column(name, categories, reason)
    return worded[0] if worded else Column(name, "numeric", reason=reason)


def _agree_on_moments(columns: list[Column]) -> Column:
    """Dates or times if all parts can be read alike. One part may settle the order for the rest."""
    name, orders = columns[0].name, {column.date_order for column in columns} - {""}
    open_reasons = (EMPTY, AMBIGUOUS_DATES) if orders else (EMPTY,)
    settled = [column for column in columns if column.reason not in open_reasons]
    if ignoring := [column for column in settled if column.type == "ignored"]:
        return ignoring[0]
    if len(orders) > 1 or len({column.temporal for column in settled}) > 1:
        return Column(name, "ignored", reason="dates or times that the parts spell differently")
    return replace(settled[0], date_order="".join(orders))


def combine(parts: Sequence[Part]) -> Table:
    """One table of the rows of all parts in turn, which `write_rows` and `take_rows` accept."""
    part = join_parts(parts)
    frame = pd.concat(part.frames(numbers=True), ignore_index=True)
    target = part.schema.target or ""
    # A part that took a nominal column for numbers has not listed its categories.
    columns = [c.with_cells(frame[c.name]) for c in part.schema.columns]
    schema = replace(part.schema, columns=usable_schema(columns).columns)
    classes, labels = read_labels(target, frame[target])
    check_classes(target, classes, labels, trusted=True)
    values = schema.encode(frame)
    table = Table(
        source=_Union(part),
        schema=schema,
        target=target,
        classes=classes,
        dataset=Dataset(values, labels, schema.arity, len(classes)),
        source_rows=np.arange(1, len(frame) + 1),
        groups=None,
        weights=None,
        held_out=np.zeros(len(frame), bool),
        ignored_cells=schema.ignored_cells(frame),
        unlabelled=0,
        notices=tuple(notices(schema, classes, 0)),
    )
    require_two_classes(table)
    return table
