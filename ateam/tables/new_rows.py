"""Read rows to predict or test on, with the training file's column types."""

import os
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Floats, Ints
from ateam.errors import InputError
from ateam.tables.formats.libsvm import Libsvm
from ateam.tables.formats.opening import naming_lines, open_source, reading
from ateam.tables.formats.source import Options, Source
from ateam.tables.inference.cells import loose_key
from ateam.tables.inference.types import ColumnReader
from ateam.tables.read import load_rows
from ateam.tables.schema import Schema
from ateam.tables.target import find_name, read_labels
from ateam.text import listed


@dataclass(frozen=True, eq=False)
class NewRows:
    """Every row of a file, in order, with or without a label."""

    schema: Schema
    values: Floats  # (rows, features), encoded by the schema
    y: np.ndarray | None  # labels as typed and None for a gap; None if there is no target column
    notices: tuple[str, ...]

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
        exact = {str(label): at for at, label in enumerate(classes)}
        loose = {loose_key(label): at for label, at in exact.items()}
        places, distinct = pd.factorize(self.y)
        codes = [exact.get(text, loose.get(loose_key(text), len(classes))) for text in distinct]
        return np.array([*codes, -1], dtype=np.int32)[places]


def read_new_rows(
    path: str | os.PathLike[str], schema: Schema, *, labelled: bool = False, **options: Any
) -> NewRows:
    """Read a file for a trained model. With `labelled`, it must have the target column.

    `options` are `read_table`'s header, encoding, sep, decimal, sheet, skip and date_order.
    """
    expected = (*(column.name for column in schema.columns), schema.target or "")
    with reading(Path(path)):
        source = open_source(Path(path).expanduser(), Options(**options, expected=expected))
        places, target = _match(source, schema)
        pairs = list(zip(schema.features, places, strict=True))
        text = {at for column, at in pairs if column.type == "nominal"} | {target}
        frame = load_rows(source, {at for at in text if at is not None})
        absent = pd.Series(np.full(len(frame), 0.0 if isinstance(source, Libsvm) else np.nan))
        with naming_lines(source, range(len(frame))):
            used = {}
            for column, at in pairs:
                used[column.name] = ColumnReader(column, source).encode(frame.get(at, absent))
            values = schema.encode(pd.DataFrame(used, copy=False))
        y = None
        if target is not None and target in frame:
            classes, labels = read_labels(schema.target or "", frame[target], source.blanks(target))
            y = np.append(classes, np.array([None]))[labels]
        if labelled and (y is None or pd.isna(y).all()):
            raise InputError(f"it has no labels in a column {listed([schema.target])} to test on")
    return NewRows(schema, values, y, (*source.notices, *_unseen(schema, values)))


def _unseen(schema: Schema, values: Floats) -> list[str]:
    names = [
        column.name
        for at, column in enumerate(schema.features)
        if column.categories and (values[:, at] == len(column.categories)).any()
    ]
    return [f"Categories that training never saw are in {listed(names)}."] if names else []


def _match(source: Source, schema: Schema) -> tuple[list[int | None], int | None]:
    """The place in the file of each feature, and of the target."""
    exact = {name: at for at, name in enumerate(source.names)}
    wanted = [column.name for column in schema.features]
    if isinstance(source, Libsvm):
        if not all(name.isdecimal() for name in wanted):  # trained on another format
            wanted = [str(at + 1) for at in range(len(wanted))]
        return [exact.get(name) for name in wanted], source.target
    made_up = not schema.named or all(name.startswith("column ") for name in wanted)
    if not source.has_header or (made_up and not exact.keys() >= set(wanted)):
        return _by_position(source, schema)
    # A name that training used exactly is not free to stand in for another.
    taken = {column.name for column in schema.columns} | {schema.target}
    free = ["" if name in taken else name for name in source.names]
    places = [exact[name] if name in exact else find_name(name, free) for name in wanted]
    if missing := [name for name, at in zip(wanted, places, strict=True) if at is None]:
        raise InputError(
            f"it lacks columns that the model was trained on: {listed(missing)}; "
            f"it has {listed(source.names)}"
        )
    target = schema.target or ""
    return places, exact.get(target, find_name(target, free) if target else None)


def _by_position(source: Source, schema: Schema) -> tuple[list[int | None], int | None]:
    places: list[int | None] = list(range(len(source.names)))
    count, target = len(schema.columns), None
    if len(places) == count + 1:
        target = places.pop(count if schema.target_place is None else schema.target_place)
    if len(places) == count:
        pairs = zip(places, schema.columns, strict=True)
        return [at for at, column in pairs if column.type != "ignored"], target
    if len(places) == len(schema.features):
        return places, None
    raise InputError(
        f"its {len(places):,} columns go by position, and the model needs {count:,}, or "
        f"{count + 1:,} with the target; give the columns of the training file, in their order"
    )
