"""The one reader of labelled tables, behind every command."""

import os
from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Flags, Floats, Ints, Rows
from ateam.errors import InputError
from ateam.objectives.strata import strata_of
from ateam.splitting import recordings
from ateam.system.interrupts import interruptible
from ateam.tables.clock import Clock, guess_clock, named_clock
from ateam.tables.columns import Column
from ateam.tables.formats.opening import naming_lines, open_source, reading
from ateam.tables.formats.several import Several
from ateam.tables.formats.source import JOINED, ROW_NAMES, Options, Source
from ateam.tables.inference.headers import TARGET_NAMES
from ateam.tables.inference.types import type_column
from ateam.tables.loading import load_rows
from ateam.tables.names import find_column
from ateam.tables.schema import Schema, usable_schema
from ateam.tables.table import Table
from ateam.tables.target import check_classes, check_targets, is_numeric, read_labels, read_targets
from ateam.tables.weights import read_weights
from ateam.text import quoted
from ateam.training import Training

AnyPath = str | os.PathLike[str]
Choice = str | int
Choices = Iterable[Choice] | Choice
HoldOut = Callable[[Training], Flags]  # from the rows' labels, groups and times, with no features


class _Asked(NamedTuple):
    forced: dict[int, str]  # types, by the column's place
    roles: dict[str, int]  # places, by the option's name
    numeric_target: bool | None
    group_by_file: bool | None
    guess_order: bool
    hold_out: HoldOut | None


@interruptible()
def read_table(
    path: AnyPath | Sequence[AnyPath],
    *,
    target: Choice | None = None,
    ignore: Choices = (),
    nominal: Choices = (),
    numeric: Choices = (),
    group: Choice | None = None,
    group_by_file: bool | None = None,
    weight: Choice | None = None,
    order_by: Choice | None = None,
    guess_order: bool = False,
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
    feature. `order_by` names the clock, which gives `Table.order`, and `guess_order` looks for one.
    Several files of the same columns make one table. Each is a group with `group_by_file`, or by
    default if every class has several.

    A `part` of a larger table may have just one class. The rows that `hold_out` flags have no say
    in the columns' types and categories.
    """
    expected = (target,) if isinstance(target, str) else ()
    options = Options(header, encoding, sep, decimal, sheet, skip, date_order, expected)
    paths = [Path(path)] if isinstance(path, str | os.PathLike) else list(map(Path, path))
    if not paths:
        raise InputError("no file was given")
    several = Several(paths, options) if len(paths) > 1 else None
    with reading(f"{paths[0]} and {len(paths) - 1:,} more" if several else paths[0]):
        source = several or open_source(paths[0].expanduser(), options)
        forced = _forced_types(source, numeric=numeric, nominal=nominal, ignore=ignore)
        roles = {
            role: find_column(choice, source.names, f"--{role}")
            for role, choice in (("group", group), ("weight", weight), ("order-by", order_by))
            if choice is not None
        }
        if "group" in roles and roles["group"] == roles.get("weight"):
            raise InputError("--group and --weight name the same column; give each its own")
        if group_by_file and (group is not None or not several):
            raise InputError("--group-by-file takes several files, and no --group")
        frame, target_at = _load(source, target, forced, roles)
        asked = _Asked(forced, roles, numeric_target, group_by_file, guess_order, hold_out)
        table = _build(source, frame, target_at, asked)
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
                f"the target {quoted(target)} cannot also be in --ignore, --group, --weight or "
                "--order-by"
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


def _build(source: Source, frame: pd.DataFrame, target_at: int, asked: _Asked) -> Table:
    roles, total_rows = asked.roles, len(frame)
    if frame.shape[1] == 1:
        raise InputError("it has only one column; if it has more, name the separator with --sep")
    for role, at in roles.items():
        if at not in frame:
            raise InputError(f"the --{role} column {quoted(source.names[at])} is empty")
    classes, rows, data = _read_target(source, frame, target_at, asked)
    if len(rows) < len(frame):
        frame = frame.iloc[rows].reset_index(drop=True)
    with naming_lines(source, rows):
        files = _file_groups(source, rows, data, classes, asked)
        by = roles.get("group")
        ties = Training(data, files if by is None else _groups(source.names[by], frame[by]))
        clock = _clock(source, frame.drop(columns=target_at), ties, asked)
        ties = ties._replace(order=_order(source, clock, ties, files is not None, asked))
        held_out = asked.hold_out(ties) if asked.hold_out else np.zeros(len(rows), bool)
        weights = _weights(source, frame, rows, roles.get("weight"))
        schema, ready = _type_columns(source, frame.drop(columns=target_at), asked, held_out)
        values = schema.encode(ready)
    if data.targets is not None and held_out.any():
        labels, count = strata_of(data.targets, data.targets[~held_out])
        data = data._replace(labels=labels, n_classes=count)
    schema = replace(
        schema.with_spans(values, ~held_out),
        target=source.names[target_at],
        target_place=list(frame).index(target_at),
        numeric_target=data.targets is not None,
    )
    return Table(
        source=source,
        schema=schema,
        target=source.names[target_at],
        classes=classes,
        dataset=data._replace(values=values, arity=schema.arity),
        source_rows=rows + 1,
        groups=ties.groups,
        weights=weights,
        held_out=held_out,
        ignored_cells=schema.ignored_cells(ready),
        unlabelled=total_rows - len(rows),
        clock=clock,
        order=ties.order,
        grouped_by_file=files is not None,
    )


def _type_columns(
    source: Source, frame: pd.DataFrame, asked: _Asked, held_out: Flags
) -> tuple[Schema, pd.DataFrame]:
    """The schema, and the cells ready for it to encode."""
    role_of = {at: role for role, at in asked.roles.items() if role != "order-by"}
    unseen = held_out if held_out.any() else None
    typed = [
        (Column(source.names[at], "ignored", reason=role_of[at]), frame[at])
        if at in role_of
        else type_column(source, at, frame[at], asked.forced.get(at), unseen)
        for at in frame
    ]
    schema = usable_schema(_spare_sole_feature([column for column, _ in typed]))
    return schema, pd.DataFrame({column.name: cells for column, cells in typed}, copy=False)


def _file_groups(
    source: Source, rows: Rows, data: Dataset, classes: np.ndarray, asked: _Asked
) -> Ints | None:
    """Each row's file, if files are to stay whole."""
    if not isinstance(source, Several) or asked.group_by_file is False or "group" in asked.roles:
        return None
    files = np.unique(source.files(rows), return_inverse=True)[1].astype(np.int32)
    counts = pd.Series(files).groupby(data.labels).nunique()
    if counts.min() == 1 and not asked.group_by_file:
        return None
    if counts.min() == 1 and data.targets is None:
        raise InputError(
            f"the class {quoted(classes[counts.idxmin()])} is in one file only, so holding that "
            "out would leave it no training rows; add a file of it, or leave out --group-by-file"
        )
    source.notices.append("Whole files are held out. --no-group-by-file holds out rows.")
    return files


def _clock(source: Source, frame: pd.DataFrame, ties: Training, asked: _Asked) -> Clock | None:
    if (at := asked.roles.get("order-by")) is not None:
        return named_clock(source, source.names[at], frame[at], ties)
    if not asked.guess_order:
        return None
    return guess_clock(source, {source.names[at]: frame[at] for at in frame}, ties)


def _order(
    source: Source, clock: Clock | None, ties: Training, by_file: bool, asked: _Asked
) -> Floats | None:
    """The clock's order or, for files that are recordings with no clock, that of the rows."""
    if clock and clock.usable:
        source.notices.append(
            f"The rows are split by time, as {quoted(clock.column.name)} gives it. "
            "--order-by none splits them at random."
        )
        return clock.order
    if not (isinstance(source, Several) and asked.guess_order):
        return None
    places = np.arange(len(ties.data.labels), dtype=np.float64)
    if by_file:
        return places
    if recordings(ties._replace(order=places)) is None:
        return None
    source.notices.append("The classes follow one another, so each is tested on its last rows.")
    return places


def _read_target(
    source: Source, frame: pd.DataFrame, at: int, asked: _Asked
) -> tuple[np.ndarray, Rows, Dataset]:
    """The classes, the rows that have a target, and those rows with no features yet."""
    name, declared, cells = source.names[at], source.declared.get(at), frame[at]
    forced, numeric = asked.forced.get(at), asked.numeric_target
    features = (other for other in frame if other != at and asked.forced.get(other) != "ignored")
    others = {source.names[other]: frame[other] for other in features}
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
