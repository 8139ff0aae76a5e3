"""Read rows to predict or test on, with the training file's column types."""

import os
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.errors import InputError
from ateam.system.interrupts import interruptible
from ateam.tables.columns import Column
from ateam.tables.formats.libsvm import Libsvm
from ateam.tables.formats.opening import naming_lines, open_source, reading
from ateam.tables.formats.source import JOINED, Cells, Options, Source
from ateam.tables.inference.spellings import Spellings
from ateam.tables.inference.types import ColumnReader
from ateam.tables.loading import load_batches, load_rows
from ateam.tables.names import find_column, find_name
from ateam.tables.schema import Schema
from ateam.tables.surprises import Surprises, without_unit
from ateam.tables.target import read_labels, read_targets
from ateam.text import listed

_BATCH_CELLS = 1 << 19
# Each column of a batch takes as long to set up as so many cells, so a wide file gets more cells.
_BATCH_ROWS, _MOST_BATCH_CELLS = 2000, 1 << 23


@dataclass(frozen=True, eq=False)
class NewRows:
    """Rows of a file, in order, with or without a label."""

    schema: Schema
    values: Floats  # (rows, features), encoded by the schema
    # Labels as typed and None for a gap, or numbers and NaN. None if there is no target column.
    y: np.ndarray | None
    notices: tuple[str, ...] = ()
    carried: dict[str, Cells] = field(default_factory=dict)  # columns as they came, by name

    def __len__(self) -> int:
        return len(self.values)

    @property
    def X(self) -> pd.DataFrame:
        """A frame that an estimator with this schema encodes to `values`."""
        return self.schema.decode(self.values)

    def labels(self, classes: Sequence[Any] | np.ndarray) -> Ints:
        """Each row's place in `classes`: -1 with no label, and `len(classes)` for a new one."""
        if self.y is None:
            return np.full(len(self), -1, dtype=np.int32)
        if self.schema.numeric_target:
            return -np.isnan(self.y).astype(np.int32)
        places, distinct = pd.factorize(self.y)
        return np.array([*find_labels(distinct, classes), -1], dtype=np.int32)[places]

    def dataset(self, classes: np.ndarray) -> Dataset:
        """All rows with their `labels`. A numeric target has one stratum, and NaN for a gap."""
        targets = self.y if self.schema.numeric_target else None
        return Dataset(
            self.values, self.labels(classes), self.schema.arity, len(classes) or 1, targets
        )


def find_labels(texts: Iterable[str], classes: Sequence[Any] | np.ndarray) -> list[int]:
    """The place in `classes` of each label as typed, or `len(classes)` if it is none of them."""
    places = map(Spellings([str(label) for label in classes]).find, texts)
    return [len(classes) if at is None else at for at in places]


class NewFile:
    """A file whose columns are matched with a trained model's. It is read whole or in batches.

    `options` are `read_table`'s header, encoding, sep, decimal, sheet, skip and date_order. If
    `lenient`, a cell that its column cannot take is a gap. With `read`, only the features at those
    places are looked for, and the others are gaps.
    """

    def __init__(
        self,
        path: str | os.PathLike[str],
        schema: Schema,
        lenient: bool = False,
        read: Rows | None = None,
        **options: Any,
    ) -> None:
        self._path, self._schema, self._lenient = Path(path), schema, lenient
        needed = schema.features if read is None else [schema.features[at] for at in read]
        expected = (*(column.name for column in schema.columns), schema.target or "")
        with reading(self._path):
            layout = Options(**options, expected=expected, trained=True)
            self._source = source = open_source(self._path.expanduser(), layout)
            self._places, self._target = _match(source, schema, needed)
        self._readers = [ColumnReader(column, source) for column in needed]
        pairs = zip(needed, self._places, strict=True)
        text = {at for column, at in pairs if column.type == "nominal"} | {self._target}
        self._text = {at for at in text if at is not None}
        self._surprises = Surprises(schema.features)
        self._counts = self._surprises.count(np.empty((0, len(schema.features))))

    @property
    def notices(self) -> tuple[str, ...]:
        """What there is to say about the rows that were read so far."""
        source, features = self._source, self._schema.features
        lines = self._surprises.lines(self._counts)
        filled, outside, _ = self._counts
        for at in np.flatnonzero(filled).tolist():
            column = features[at]
            if column.holds_numbers and (
                line := without_unit(column, source.numerals(column.name).unit)
            ):
                lines[at] = line
        few = [
            c.name
            for at, c in enumerate(features)
            if c.categories and outside[at] and at not in lines
        ]
        unseen = [f"Categories that training never saw are in {listed(few)}."] if few else []
        return (*source.notices, *(lines[at] for at in sorted(lines)), *unseen)

    def whole(self, labelled: bool = False) -> NewRows:
        """All rows. With `labelled`, the file must have the target column."""
        with reading(self._path):
            rows = self._encode(load_rows(self._source, self._text), 0, labelled)
            if labelled and (rows.y is None or pd.isna(rows.y).all()):
                target = listed([self._schema.target])
                raise InputError(f"it has no labels in a column {target} to test on")
        return replace(rows, notices=self.notices)

    def batches(self, carry: Iterable[str] = (), more_cells: int = 0) -> Iterator[NewRows]:
        """All rows, a few at a time, with the columns that `carry` names as they came.

        Batches are smaller where the caller will make `more_cells` for each row.
        """
        source, start = self._source, 0
        with reading(self._path):
            carried = list(dict.fromkeys(find_column(c, source.names, "--with") for c in carry))
            names = [source.names[at] for at in carried]
            cells_wanted = np.clip(_BATCH_ROWS * len(source.names), _BATCH_CELLS, _MOST_BATCH_CELLS)
            size = max(int(cells_wanted) // (len(source.names) + more_cells + 4), 64)
            for frame, cells in load_batches(source, self._text, size, carried):
                rows = self._encode(frame, start)
                yield replace(rows, carried=dict(zip(names, cells, strict=True)))
                start += len(frame)

    def _encode(self, frame: pd.DataFrame, start: int, labelled: bool = False) -> NewRows:
        source, schema, target = self._source, self._schema, self._target
        absent = pd.Series(np.full(len(frame), 0.0 if isinstance(source, Libsvm) else np.nan))
        with naming_lines(source, range(start, start + len(frame))):
            used = {
                reader.column.name: reader.encode(frame.get(at, absent), self._lenient)
                for reader, at in zip(self._readers, self._places, strict=True)
            }
            gaps = pd.Series(np.full(len(frame), np.nan))
            cells = {column.name: used.get(column.name, gaps) for column in schema.features}
            values = schema.encode(pd.DataFrame(cells, copy=False))
        self._counts += self._surprises.count(values)
        if target is None or target not in frame:
            return NewRows(schema, values, None)
        if schema.numeric_target:
            with naming_lines(source, range(start, start + len(frame))):
                targets, bad = read_targets(source, schema.target or "", frame[target])
                if bad and labelled:
                    raise bad
            return NewRows(schema, values, targets)
        classes, labels = read_labels(schema.target or "", frame[target], source.blanks(target))
        return NewRows(schema, values, np.append(classes, np.array([None]))[labels])


@interruptible()
def read_new_rows(
    path: str | os.PathLike[str], schema: Schema, *, labelled: bool = False, **options: Any
) -> NewRows:
    """Every row of a `NewFile`. With `labelled`, it must have the target column."""
    return NewFile(path, schema, **options).whole(labelled)


def _match(
    source: Source, schema: Schema, needed: Sequence[Column]
) -> tuple[list[int | None], int | None]:
    """The place in the file of each needed feature, and of the target."""
    exact = {name: at for at, name in enumerate(source.names)}
    wanted = [column.name for column in needed]
    if isinstance(source, Libsvm):
        if not all(name.isdecimal() for name in wanted):  # trained on another format
            numbers = {column.name: str(at + 1) for at, column in enumerate(schema.features)}
            wanted = [numbers[name] for name in wanted]
        return [exact.get(name) for name in wanted], source.target
    made_up = not schema.named or all(c.name.startswith("column ") for c in schema.features)
    if not source.has_header or (made_up and not exact.keys() >= set(wanted)):
        place, target = _by_position(source, schema)
        return [place[name] for name in wanted], target
    wanted.append(schema.target or "")
    taken = {column.name for column in schema.columns} | {schema.target or ""}
    found = _by_name(wanted, source.names, taken)
    # The training file may have had several lines of names, and this one only the first or last.
    parts = ([name.split(JOINED)[line] for name in wanted] for line in (0, -1))
    for places in found, *(_by_name(names, source.names, taken) for names in parts):
        if len(set(places[:-1]) - {None}) == len(wanted) - 1:
            return places[:-1], places[-1]
    missing = [name for name, at in zip(wanted[:-1], found, strict=False) if at is None]
    raise InputError(
        f"it lacks columns that the model was trained on: {listed(missing or wanted[:-1])}; "
        f"it has {listed(source.names)}"
    )


def _by_name(wanted: list[str], names: list[str], taken: set[str]) -> list[int | None]:
    exact = {name: at for at, name in enumerate(names)}
    # A name that training used exactly is not free to stand in for another.
    free = ["" if name in taken else name for name in names]
    return [
        exact[name] if name in exact else find_name(name, free) if name else None for name in wanted
    ]


def _by_position(source: Source, schema: Schema) -> tuple[dict[str, int], int | None]:
    places = list(range(len(source.names)))
    names = schema.header or [c.name for c in schema.columns]
    count, target = len(names), None
    if len(places) == count + 1:
        target = places.pop(count if schema.target_place is None else schema.target_place)
    for known in names, [column.name for column in schema.features]:
        if len(places) == len(known):
            return dict(zip(known, places, strict=True)), target
    raise InputError(
        f"its {len(places):,} columns go by position, and the model needs {count:,}, or "
        f"{count + 1:,} with the target; give the columns of the training file, in their order"
    )
