"""Which rows of a table are held out, and how many of those repeat a training row."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.errors import InputError
from ateam.splitting import hold_out
from ateam.tables.new_rows import read_new_rows
from ateam.tables.read import read_table
from ateam.tables.table import Table
from ateam_launch.plans import Training
from ateam_launch.runs.inputs.clock_features import misleading_features, without_features
from ateam_launch.runs.inputs.including import find_included, require_found, row_hashes
from ateam_launch.runs.records.request import Request

log = logging.getLogger("ateam")

_FEWEST_FILES = 4  # of each class


class TableSplit(NamedTuple):
    table: Table
    rows: Rows  # the table's number for each training row
    training: Training
    test: Dataset  # The label `n_classes` stands for a class that the table lacks.


def read_split(
    request: Request, name: str | list[str], rng: np.random.Generator, part: bool = False
) -> TableSplit:
    """Some of the request's files as one table, whose columns are typed by its training rows."""
    included = None
    if request.include:  # Those rows must be known before any are held out.
        included, found = find_included(request, read_table(name, **request.reading, part=part))
        if not part:
            require_found(request, found)
    table = read_table(
        name,
        **request.reading,
        part=part,
        hold_out=lambda rows: hold_out(rows._replace(included=included), request.holdout, rng),
    )
    held = table.held_out
    rows = np.flatnonzero(~held)
    training = training_of(table)._replace(included=included)
    training = training.take(rows) if held.any() else training
    if training.weights is not None and not training.weights.any():
        raise InputError("every row with a weight above 0 is held out; pass --holdout 0")
    clock = table.clock  # One that cannot split the rows can still give their classes away.
    timed = training._replace(order=clock.order[rows]) if clock else training
    reasons = misleading_features(timed, clock.column.name if clock else None)
    table, training = table.without(reasons), without_features(training, reasons)
    training = training._replace(groups=_groups_for_folds(training, table.grouped_by_file))
    return TableSplit(table, rows, training, table.dataset.take(np.flatnonzero(held)))


def training_of(table: Table) -> Training:
    """All rows of a table."""
    known = table.groups, table.schema, table.classes, table.weights
    return Training(table.dataset, *known, order=table.order)


def _groups_for_folds(training: Training, by_file: bool) -> Ints | None:
    """The groups, numbered from 0. Files that are too few to fill the folds are cut into spans."""
    if training.groups is None:
        return None
    groups = np.unique(training.groups, return_inverse=True)[1].astype(np.int32)
    if by_file and pd.Series(groups).groupby(training.data.labels).nunique().min() < _FEWEST_FILES:
        return None
    return groups


def read_test_rows(request: Request, table: Table) -> Dataset:
    """The labelled rows of the --test file, read with the table's column types."""
    assert request.test
    rows = read_new_rows(request.test, table.schema, labelled=True, **request.layout)
    test = rows.dataset(table.classes)
    notices = list(rows.notices)
    if count := np.count_nonzero(test.labels < 0):
        notices.append(f"Left out {count:,} row(s) with no label.")
    if count := np.count_nonzero(test.labels == test.n_classes):
        notices.append(f"{count:,} row(s) have a class that training lacks, and count as errors.")
    for notice in notices:
        log.info("%s: %s", request.test, notice)
    return test.take(np.flatnonzero(test.labels >= 0))


def repeats(test: Floats, training: Floats) -> np.ndarray:
    """Whether each test row has the very features of some training row."""
    if len(test) == 0:
        return np.zeros(0, bool)
    return pd.Series(row_hashes(test)).isin(row_hashes(training)).to_numpy()
