"""A labelled table as the reader gives it."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Flags, Floats, Ints, Rows
from ateam.tables.formats.source import Source
from ateam.tables.inference.types import count_gaps
from ateam.tables.schema import Schema


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """The labelled rows of a file. Row i of `X`, `y` and `dataset` is `source_rows[i]`."""

    source: Source
    schema: Schema
    target: str
    classes: np.ndarray  # the labels as typed, sorted; empty if the target is numeric
    dataset: Dataset
    source_rows: Rows  # from 1, among the file's rows: unlabelled ones count, the header does not
    groups: Ints | None  # equal for the rows of one group
    weights: Floats | None  # (rows,), from 0 up
    held_out: Flags  # the rows that had no say in the schema
    ignored_cells: dict[str, pd.Series]  # by the name of each ignored column
    unlabelled: int  # rows that were left out
    notices: tuple[str, ...]  # printable lines on how the file was read

    def __len__(self) -> int:
        return len(self.source_rows)

    def __repr__(self) -> str:
        kind = "numeric" if self.schema.numeric_target else f"{len(self.classes):,} classes of"
        return (
            f"<Table: {len(self):,} rows, {len(self.schema.features):,} features, "
            f"{kind} {self.target!r}>"
        )

    @cached_property
    def X(self) -> pd.DataFrame:
        """The features as floats and categories, which estimators take at their word."""
        return self.schema.decode(self.dataset.values)

    @cached_property
    def y(self) -> np.ndarray:
        """Each row's label, as text, or its number."""
        targets = self.dataset.targets
        return self.classes[self.dataset.labels] if targets is None else targets

    @cached_property
    def missing(self) -> tuple[int, ...]:
        """The gaps of each of the schema's columns."""
        counts = np.isnan(self.dataset.values).sum(axis=0).tolist()
        gaps = dict(zip((column.name for column in self.schema.features), counts, strict=True))
        gaps |= {name: count_gaps(cells) for name, cells in self.ignored_cells.items()}
        return tuple(gaps[column.name] for column in self.schema.columns)

    def overview(self) -> dict[str, Any]:
        """How the file was read, as JSON data. `columns` leaves out the target."""
        counts, targets = np.bincount(self.dataset.labels).tolist(), self.dataset.targets
        spread = None
        if targets is not None:
            figures = targets.min(), np.median(targets), targets.mean(), targets.max()
            spread = dict(zip(("min", "median", "mean", "max"), map(float, figures), strict=True))
        columns = []
        for column, missing in zip(self.schema.columns, self.missing, strict=True):
            entry = {"name": column.name, "type": column.type, "missing": missing}
            if column.type == "nominal":
                entry["categories"] = len(column.categories)
            elif column.type == "ignored":
                entry["reason"] = column.reason
            elif column.temporal:
                entry["temporal"] = column.temporal
            if column.scale:
                entry |= {"unit": column.temporal or column.unit, "scale": column.scale}
            columns.append(entry)
        return {
            "rows": len(self),
            "target": self.target,
            "classes": dict(zip(self.classes.tolist(), counts, strict=not spread)),
            "numeric_target": spread,
            "columns": columns,
            "unlabelled_rows": self.unlabelled,
            "notices": list(self.notices),
        }
