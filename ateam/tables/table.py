"""A labelled table as the reader gives it."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Flags, Floats, Ints, Rows
from ateam.tables.clock import Clock
from ateam.tables.columns import EMPTY
from ateam.tables.formats.source import Source
from ateam.tables.inference.cells import GAPS
from ateam.tables.inference.guessing import AMBIGUOUS_DATES, REPEATED_IDS
from ateam.tables.inference.types import count_gaps
from ateam.tables.schema import Schema, with_reasons
from ateam.text import listed, quoted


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
    clock: Clock | None = None
    order: Floats | None = None  # (rows,): by which they are split, if that goes by time
    grouped_by_file: bool = False

    def __len__(self) -> int:
        return len(self.source_rows)

    def __repr__(self) -> str:
        kind = "numeric" if self.schema.numeric_target else f"{len(self.classes):,} classes of"
        return (
            f"<Table: {len(self):,} rows, {len(self.schema.features):,} features, "
            f"{kind} {self.target!r}>"
        )

    @property
    def notices(self) -> tuple[str, ...]:
        """Printable lines on how the file was read."""
        general = notices(self.schema, self.classes, self.unlabelled)
        return (*dict.fromkeys(self.source.notices), *general)

    def without(self, reasons: dict[str, str]) -> "Table":
        """This table with the named features ignored, each for its reason."""
        if not reasons:
            return self
        schema, kept = self.schema.without(reasons)
        cells = dict(self.ignored_cells)
        for column, values in zip(self.schema.features, self.dataset.values.T, strict=True):
            if column.name in reasons:
                cells[column.name] = column.as_cells(values)
        data = self.dataset.take_columns(kept)
        return replace(self, schema=schema, dataset=data, ignored_cells=cells)

    @cached_property
    def X(self) -> pd.DataFrame:
        """The features as floats and categories, which estimators take at their word.

        A model that is fitted on it remembers how the file was read, and so can predict its like.
        """
        schema, values = self.schema, self.dataset.values
        spanned = schema.with_spans(values) if self.held_out.any() else schema
        return spanned.remembered_by(schema.decode(values))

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
            "clock": self.clock.column.name if self.clock and self.clock.usable else None,
            "columns": columns,
            "unlabelled_rows": self.unlabelled,
            "notices": list(self.notices),
        }


def notices(schema: Schema, classes: np.ndarray, unlabelled: int) -> list[str]:
    """What every run says about its table."""
    kind = "which is numeric" if schema.numeric_target else f"with {len(classes):,} classes"
    lines = [f"The target is {quoted(schema.target)}, {kind}."]
    if ignored := [column for column in schema.columns if column.type == "ignored"]:
        lines.append(f"Not used as features: {with_reasons(ignored)}.")
    if any(column.reason == AMBIGUOUS_DATES for column in ignored):
        lines.append("To use such dates, pass --date-order dmy, mdy or ymd.")
    if used := [c for c in schema.features if c.temporal or c.reason not in ("", EMPTY)]:
        tie = ", and --group keeps its rows together" * any(c.reason == REPEATED_IDS for c in used)
        lines.append(f"Used as features: {with_reasons(used)}. --ignore leaves one out{tie}.")
    if unlabelled:
        lines.append(f"Left out {unlabelled:,} row(s) with no label.")
    if doubtful := sorted(GAPS.intersection(classes)):
        lines.append(f"{listed(doubtful)} counts as a class; an unknown label is empty or '?'.")
    return lines
