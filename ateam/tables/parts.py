"""Chosen rows that stand apart from their file, and the union of several such parts."""

import itertools
import logging
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Rows
from ateam.errors import InputError
from ateam.objectives.strata import strata_of
from ateam.tables.columns import EMPTY, Column, nominal_column
from ateam.tables.formats.libsvm import Libsvm
from ateam.tables.formats.opening import reading
from ateam.tables.formats.parquet import plain_cells
from ateam.tables.formats.source import Batch, Options, Record, Source
from ateam.tables.inference.cells import as_text
from ateam.tables.inference.guessing import AMBIGUOUS_DATES
from ateam.tables.read import require_varied_target
from ateam.tables.schema import Schema, usable_schema
from ateam.tables.table import Table
from ateam.tables.target import check_classes, read_labels, read_targets
from ateam.text import listed, printable, quoted

log = logging.getLogger("ateam")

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

    def batches(self, numbers: bool) -> Iterator[Batch]:
        """The rows as cells. With `numbers`, the features that hold numbers are floats.

        They are floats too if a source has decimal commas, which other files do not share.
        """
        numbers = numbers or any(record.source.decimal == "," for record in self.records)
        names = self.names
        size = _BATCH_CELLS // len(names) + 1
        for source, records in itertools.groupby(self.records, lambda record: record.source):
            while raws := [record.raw for record in itertools.islice(records, size)]:
                found = dict(zip(source.names, source.columns(raws), strict=True))
                zeros = np.zeros(len(raws))  # LIBSVM parts may be narrower
                batch = {name: found.get(name, zeros) for name in names}
                for column in self.schema.features if numbers else ():
                    if column.holds_numbers:
                        cells = source.numerals(column.name).convert(
                            plain_cells(batch[column.name])
                        )
                        batch[column.name] = column.encode(cells)
                if numbers and (target := self.schema.target) and self.schema.numeric_target:
                    batch[target], bad = read_targets(source, target, plain_cells(batch[target]))
                    if bad:
                        raise InputError(f"{printable(source.path)}: {bad.problem}")
                yield batch

    def frame(self) -> pd.DataFrame:
        """All rows, ready for a schema to encode."""
        frames = (
            pd.DataFrame({name: plain_cells(cells) for name, cells in batch.items()})
            for batch in self.batches(numbers=True)
        )
        return pd.concat(frames, ignore_index=True)


class _Union(Source):
    """Records of several files, held in memory."""

    def __init__(self, part: Part) -> None:
        super().__init__(part.records[0].source.path, Options())
        self.names, self._records = part.names, part.records

    def fetch(self, rows: Sequence[int]) -> list[Record]:
        return [self._records[row] for row in rows]

    def origin(self, row: int) -> tuple[Source, int]:
        return self._records[row].source, self._records[row].row

    def unchanged(self) -> bool:
        return True


def take_rows(table: Table, rows: Rows | Sequence[int]) -> Part:
    """The given rows of a table as they came, in the given order.

    A file that has changed will do if those rows are still in their places, as after an append.
    Otherwise they are rebuilt from the table, with a warning: a long search is never lost.
    """
    source, rows = table.source, np.asarray(rows, dtype=np.int64)
    numbers = (table.source_rows[rows] - 1).tolist()
    with suppress(ValueError, LookupError), reading(source.path):
        part = Part(table.schema, source.fetch(numbers), len(table))
        if source.unchanged() or _holds(part, table, rows):
            return part
    log.warning(
        printable(
            f"{source.path} has changed or cannot be read again. The kept rows are written from "
            "memory, so their numbers and dates may be spelled differently."
        )
    )
    return _from_memory(table, rows, numbers)


def origins(table: Table, rows: Rows | Sequence[int]) -> list[tuple[str, int]]:
    """The file and the source row number of each given row, of a combined table too."""
    numbers = table.source_rows[np.asarray(rows, dtype=np.int64)] - 1
    return [(str(file.path), row + 1) for file, row in map(table.source.origin, numbers.tolist())]


def _holds(part: Part, table: Table, rows: Rows) -> bool:
    """Whether a part has the features and labels of these rows."""
    frame = part.frame()
    y = frame[table.target]
    if not table.schema.numeric_target:
        classes, labels = read_labels(table.target, y, blanks=set())
        y = classes[labels]
    same = np.array_equal(table.schema.encode(frame), table.dataset.values[rows], equal_nan=True)
    return same and np.array_equal(y, table.y[rows])


def _from_memory(table: Table, rows: Rows, numbers: list[int]) -> Part:
    schema, data = table.schema, table.dataset.take(rows)
    columns = {name: cells.iloc[rows].tolist() for name, cells in table.ignored_cells.items()}
    columns[table.target] = list(map(as_text, table.y[rows].tolist()))
    for column, values in zip(schema.features, data.values.T.tolist(), strict=True):
        columns[column.name] = [column.spell(value) for value in values]
    source = Source(table.source.path, Options(decimal="."))
    source.names = Part(schema, [], len(table)).names
    cells = zip(*(columns[name] for name in source.names), strict=True)
    records = [Record(source, row, raw) for row, raw in zip(numbers, cells, strict=True)]
    return Part(schema, records, len(table))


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
    schema = replace(
        widest.schema,
        columns=tuple(columns),
        numeric_target=any(part.schema.numeric_target for part in parts),
    )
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
    numeric = max(columns, key=lambda column: (column.type == "numeric", column.unit))
    return worded[0] if worded else replace(numeric, type="numeric", reason=reason)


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
    frame = part.frame()
    target = part.schema.target or ""
    # A part that took a nominal column for numbers has not listed its categories.
    columns = [c.with_cells(frame[c.name]) for c in part.schema.columns]
    schema = replace(part.schema, columns=usable_schema(columns).columns)
    if schema.numeric_target:
        classes, targets = np.empty(0, object), np.array(frame[target], np.float64)
        labels, count = strata_of(targets)
    else:
        classes, labels = read_labels(target, frame[target])
        check_classes(target, classes, labels, trusted=True)
        targets, count = None, len(classes)
    values = schema.encode(frame)
    schema = schema.with_spans(values)
    table = Table(
        source=_Union(part),
        schema=schema,
        target=target,
        classes=classes,
        dataset=Dataset(values, labels, schema.arity, count, targets),
        source_rows=np.arange(1, len(frame) + 1),
        groups=None,
        weights=None,
        held_out=np.zeros(len(frame), bool),
        ignored_cells=schema.ignored_cells(frame),
        unlabelled=0,
    )
    require_varied_target(table)
    return table
