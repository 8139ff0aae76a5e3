"""Which rows of a table are held out, and how many of those repeat a training row."""

import logging
from typing import NamedTuple

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.errors import InputError
from ateam.sampling import spread_rows
from ateam.tables.new_rows import read_new_rows
from ateam.tables.read import read_table
from ateam.tables.table import Table
from ateam_launch.plans import Training
from ateam_launch.runs.request import Request

log = logging.getLogger("ateam")

_CHUNK_CELLS = 1 << 21


class Split(NamedTuple):
    table: Table
    rows: Rows  # the table's number for each training row
    training: Training
    test: Dataset  # The label `n_classes` stands for a class that the table lacks.


def read_split(request: Request, name: str, rng: np.random.Generator, part: bool = False) -> Split:
    """One of the request's files, whose columns are typed by its training rows alone."""
    table = read_table(
        name,
        **request.reading,
        part=part,
        hold_out=lambda labels, groups: hold_out(labels, request.holdout, rng, groups),
    )
    held = table.held_out
    rows = np.flatnonzero(~held)
    data = table.dataset.take(rows) if held.any() else table.dataset
    groups = None
    if table.groups is not None:
        groups = np.unique(table.groups[rows], return_inverse=True)[1].astype(np.int32)
    weights = None if table.weights is None else table.weights[rows]
    if weights is not None and not weights.any():
        raise InputError(f"{name}: every row with a weight above 0 is held out; pass --holdout 0")
    training = Training(data, groups, table.schema, table.classes, weights)
    return Split(table, rows, training, table.dataset.take(np.flatnonzero(held)))


def hold_out(
    labels: Ints, share: float, rng: np.random.Generator, groups: Ints | None = None
) -> np.ndarray:
    """Flags for a share of the rows: stratified, or in whole groups. No class loses all rows."""
    places = spread_rows(labels, rng) if groups is None else rng.random(groups.max() + 1)[groups]
    last = np.zeros(labels.max() + 1)
    np.maximum.at(last, labels, places)
    free = ~np.isin(places, last)
    count = min(round(share * len(labels)), int(free.sum()))
    if count == 0:
        return np.zeros(len(labels), bool)
    return free & (places <= np.partition(places[free], count - 1)[count - 1])


def read_test_rows(request: Request, table: Table) -> Dataset:
    """The labelled rows of the --test file, read with the table's column types."""
    assert request.test
    rows = read_new_rows(request.test, table.schema, labelled=True, **request.layout)
    test = table.dataset._replace(values=rows.values, labels=rows.labels(table.classes))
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
    return pd.Series(_hashes(test)).isin(_hashes(training)).to_numpy()


def _hashes(values: Floats) -> np.ndarray:
    """64 bits for each row. Adding 0 makes -0 equal to 0, and infinity stands in for any NaN."""
    chunks = np.array_split(values, values.size // _CHUNK_CELLS + 1)
    frames = (pd.DataFrame(np.where(np.isnan(chunk), np.inf, chunk + 0.0)) for chunk in chunks)
    return np.concatenate([pd.util.hash_pandas_object(frame, index=False) for frame in frames])
