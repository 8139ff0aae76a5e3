"""The one reader of labelled tables, behind every command."""

import os
from collections.abc import Callable, Iterable
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Flags, Floats, Ints, Rows
from ateam.errors import InputError
from ateam.objectives.strata import strata_of
from ateam.system.interrupts import interruptible
from ateam.tables.columns import EMPTY, Column
from ateam.tables.formats.opening import naming_lines, open_source, reading
from ateam.tables.formats.source import JOINED, ROW_NAMES, Options, Source
from ateam.tables.inference.cells import GAPS
from ateam.tables.inference.guessing import AMBIGUOUS_DATES, REPEATED_IDS
from ateam.tables.inference.headers import TARGET_NAMES
from ateam.tables.inference.types import type_column
from ateam.tables.loading import load_rows
from ateam.tables.names import find_column
from ateam.tables.schema import Schema, usable_schema, with_reasons
from ateam.tables.table import Table
from ateam.tables.target import check_classes, check_targets, is_numeric, read_labels, read_targets
from ateam.tables.weights import read_weights
from ateam.text import listed, quoted
from ateam.training import Training

Choice = str | int
Choices = Iterable[Choice] | Choice
HoldOut = Callable[[Training], Flags]  # from the rows' labels, groups and times, with no features


@interruptible()
def read_table(
    path: str | os.PathLike[str],
    *,
    target: Choice | None = None,
    ignore: Choices = (),
    nominal: Choices = (),
    numeric: Choices = (),
    group: Choice | None = None,
    weight: Choice | None = None,
    header: bool | None = None,
    encoding: str = "utf-8",
    sep: str | None = None,
    decimal: str | None = None,
    sheet: str | None = None,
    skip: int | None = None,
    date_order: str | None = None,
    numeric_target: bool | None = None,
    part: bool = False,
    hold_out: HoldOut | None = None,
) -> Table:
    """Read a labelled table from CSV or other text, ARFF, KEEL, LIBSVM, xlsx or Parquet.

    Columns are given by name or by position from 1. The target defaults to a column named class,
    label or target, else the last. `ignore`, `nominal`, `numeric`, `header`, `sep`, `decimal`,
    `sheet`, `skip` (lines above the table) and `date_order` (dmy, mdy or ymd) override the guesses.
    The target holds classes or numbers, as `nominal`, `numeric` or `numeric_target` say, or else
    as its cells do.
    `group` names a column that ties rows together, and `weight` one that weighs them; neither is a
    feature. A `part` of a larger table may have just one class. The rows that `hold_out` flags
    have no say in the columns' types and categories.
    """
    expected = (target,) if isinstance(target, str) else ()
    options = Options(header, encoding, sep, decimal, sheet, skip, date_order, expected)
    with reading(Path(path)):
        source = open_source(Path(path).expanduser(), options)
        forced = _forced_types(source, numeric=numeric, nominal=nominal, ignore=ignore)
        roles = {
            role: find_column(choice, source.names, f"--{role}")
            for role, choice in (("group", group), ("weight", weight))
            if choice is not None
        }
        if len(set(roles.values())) < len(roles):
            raise InputError("--group and --weight name the same column; give each its own")
        frame, target_at = _load(source, target, forced, roles)
        table = _build(source, frame, target_at, forced, roles, numeric_target, hold_out)
        if not part:
            require_varied_target(table)
        return table


def require_varied_target(table: Table) -> None:
    if table.dataset.targets is not None:
        check_targets(table.target, table.dataset.targets)
    elif len(table.classes) < 2:
        raise InputError(
            f"the target {quoted(table.target)} has only one class, {quoted(table.classes[0])}; "
            "add rows of another class, or name the class column with --target"
        )


def _forced_types(source: Source, **chosen: Choices) -> dict[int, str]:
    forced = {}
    for option, choices in chosen.items():
        for choice in [choices] if isinstance(choices, str | int) else choices:
            at = find_column(choice, source.names, f"--{option}")
            forced[at] = "ignored" if option == "ignore" else option
    return forced


def _load(
    source: Source, target: Choice | None, forced: dict[int, str], roles: dict[str, int]
) -> tuple[pd.DataFrame, int]:
    """The rows, with the target read as text, and the target's place."""
    text = {at for at, kind in forced.items() if kind == "nominal"}
    text |= {roles["group"]} if "group" in roles else set()
    taken = {at for at, kind in forced.items() if kind == "ignored"} | {*roles.values()}
    free = [at for at in range(len(source.names)) if at not in taken]
    if target is not None:
        at = find_column(target, source.names, "--target")
        if at not in free:
            raise InputError(
                f"the target {quoted(target)} cannot also be in --ignore, --group or --weight"
            )
        frame = load_rows(source, text | {at})
        if at not in frame:
            raise InputError(f"the target {quoted(target)} has no labels; name another column")
        return frame, at
    at = _default_target(source, free)
    frame = load_rows(source, text | {at})
    if at not in frame:
        at = _default_target(source, [other for other in free if other in frame])
        frame = load_rows(source, text | {at})
    return frame, at


def _default_target(source: Source, free: list[int]) -> int:
    if source.target is not None and source.target in free:
        return source.target

    def is_named(at: int) -> bool:
        name = source.names[at].casefold()
        return not {*(name.split(JOINED) if source.header_lines > 1 else [name])}.isdisjoint(
            TARGET_NAMES
        )

    columns = [at for at in free if source.names[at] != ROW_NAMES and at not in source.index]
    # Of several, the last: a `label` before a final `target` is more likely a caption.
    if chosen := [*filter(is_named, columns)] or [*filter(is_named, free)] or columns:
        return max(chosen)
    raise InputError("no column is left to be the target")


def _build(
    source: Source,
    frame: pd.DataFrame,
    target_at: int,
    forced: dict[int, str],
    roles: dict[str, int],
    numeric_target: bool | None,
    hold_out: HoldOut | None,
) -> Table:
    target = source.names[target_at]
    if frame.shape[1] == 1:
        raise InputError("it has only one column; if it has more, name the separator with --sep")
    total_rows = len(frame)
    others = {
        source.names[at]: frame[at]
        for at in frame
        if at != target_at and forced.get(at) != "ignored"
    }
    classes, rows, data = _read_target(
        source, target_at, frame[target_at], others, forced.get(target_at), numeric_target
    )
    if len(rows) < len(frame):
        frame = frame.iloc[rows].reset_index(drop=True)

    role_of = {at: role for role, at in roles.items()}
    if empty := [at for at in role_of if at not in frame]:
        raise InputError(
            f"the --{role_of[empty[0]]} column {quoted(source.names[empty[0]])} is empty"
        )
    groups = (
        _groups(source.names[roles["group"]], frame[roles["group"]]) if "group" in roles else None
    )
    held_out = hold_out(Training(data, groups)) if hold_out else np.zeros(len(rows), bool)
    if data.targets is not None and held_out.any():
        labels, count = strata_of(data.targets, data.targets[~held_out])
        data = data._replace(labels=labels, n_classes=count)

    with naming_lines(source, rows):
        weights = _weights(source, frame, rows, roles.get("weight"))
        typed = [
            (Column(source.names[at], "ignored", reason=role_of[at]), frame[at])
            if at in role_of
            else type_column(
                source, at, frame[at], forced.get(at), held_out if held_out.any() else None
            )
            for at in frame
            if at != target_at
        ]
        schema = usable_schema(_spare_sole_feature([column for column, _ in typed]))
        schema = replace(
            schema,
            target=target,
            target_place=list(frame).index(target_at),
            numeric_target=data.targets is not None,
        )
        ready = pd.DataFrame({column.name: cells for column, cells in typed}, copy=False)
        values = schema.encode(ready)
        schema = schema.with_spans(values, ~held_out)
    unlabelled = total_rows - len(rows)
    return Table(
        source=source,
        schema=schema,
        target=target,
        classes=classes,
        dataset=data._replace(values=values, arity=schema.arity),
        source_rows=rows + 1,
        groups=groups,
        weights=weights,
        held_out=held_out,
        ignored_cells=schema.ignored_cells(ready),
        unlabelled=unlabelled,
        notices=(*dict.fromkeys(source.notices), *notices(schema, classes, unlabelled)),
    )


def _read_target(
    source: Source,
    at: int,
    cells: pd.Series,
    others: dict[str, pd.Series],
    forced: str | None,
    numeric: bool | None,
) -> tuple[np.ndarray, Rows, Dataset]:
    """The classes, the rows that have a target, and those rows with no features yet."""
    name, declared = source.names[at], source.declared.get(at)
    classes, targets = np.empty(0, object), None
    with naming_lines(source, range(len(cells))):
        if forced:
            numeric = forced == "numeric"
        elif declared and declared.type == "nominal" and not numeric:
            numeric, forced = False, "nominal"
        if is_numeric(source, at, cells, others) if numeric is None else numeric:
            targets, bad = read_targets(source, name, cells)
            if bad:
                raise bad
            rows = np.flatnonzero(~np.isnan(targets))
        else:
            classes, labels = read_labels(name, cells, source.blanks(at))
            rows = np.flatnonzero(labels >= 0)
    if len(rows) == 0:
        raise InputError(f"the target {quoted(name)} has no labels; name another with --target")
    if targets is None:
        labels, count = labels[rows], len(classes)
        check_classes(name, classes, labels, trusted=bool(forced))
    else:
        labels, count = strata_of(targets := targets[rows])
    empty = np.empty((len(rows), 0))
    return classes, rows, Dataset(empty, labels, np.empty(0, np.int32), count, targets)


def _spare_sole_feature(columns: list[Column]) -> list[Column]:
    """With nothing else to learn from, 1, 2, 3 is taken for a measurement."""
    if any(column.type != "ignored" for column in columns):
        return columns
    return [Column(c.name, "numeric") if c.reason == "row numbers" else c for c in columns]


def _groups(name: str, cells: pd.Series) -> Ints:
    known, groups = read_labels(name, cells)
    alone = groups < 0  # a row with no group is related to no other
    groups[alone] = len(known) + np.arange(alone.sum())
    return groups


def _weights(source: Source, frame: pd.DataFrame, rows: Rows, at: int | None) -> Floats | None:
    """The weights in a column, or else those that the format gives the labelled `rows`."""
    if at is not None:
        weights = read_weights(source, source.names[at], frame[at])
    elif (given := source.weights()) is not None:
        weights = given[rows]
        source.notices.append("Its rows have weights.")
    else:
        return None
    if not weights.any():
        raise InputError("every row has the weight 0; give some rows a weight above 0")
    return weights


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
