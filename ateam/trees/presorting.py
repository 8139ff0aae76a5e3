"""Putting the columns of a table in order, and keeping them so when one row is replaced."""

import numpy as np

from ateam.bits import scramble, signed, unsigned
from ateam.dataset import Dataset, Floats, Ints
from ateam.errors import InputError
from ateam.jit import kernel, step
from ateam.trees.layout import (
    CLASS_MASK,
    GAP_RANK,
    RANK_SHIFT,
    ROW_BITS,
    ROW_MASK,
    Presorted,
    Words,
)

_CELLS_AT_ONCE = 1 << 18


def presort(data: Dataset) -> Presorted:
    """Sort every column. Only the order of values is kept, so units cannot matter."""
    n_rows, n_columns = data.values.shape
    if n_rows > ROW_MASK or data.n_classes > CLASS_MASK:
        raise InputError(f"A tree takes at most {ROW_MASK:,} rows and {CLASS_MASK:,} classes.")
    keys = np.empty((n_columns, n_rows), np.int64)
    has_gaps = False
    stride = max(1, _CELLS_AT_ONCE // n_rows)
    for start in range(0, n_columns, stride):
        cells = np.array(data.values[:, start : start + stride].T, order="C")
        gaps = np.isnan(cells)
        has_gaps |= bool(gaps.any())
        cells[gaps] = np.inf  # numpy's vectorised sort steps aside when it meets NaN
        block = keys[start : start + stride]
        for column in np.flatnonzero(_make_keys(cells, np.argsort(cells), data.labels, block)):
            block[column].sort()
    return from_keys(data, keys, np.arange(n_rows, dtype=np.int32), has_gaps)


def from_keys(data: Dataset, keys: Words, names: Ints, has_gaps: bool) -> Presorted:
    """A presorted table from sorted keys. Rows with equal `names` must be the same row."""
    positions = np.empty(data.values.shape, np.int32)
    marks = np.empty(len(names), np.int64)
    table = Presorted(
        data.values, data.labels, data.arity, keys, positions, marks, int(data.n_classes), has_gaps
    )
    _index(table, names)
    return table


def _make_keys(cells: Floats, order: Words, labels: Ints, keys: Words) -> np.ndarray:
    """Fill `keys`, and say which columns have ties, whose keys are not yet in order."""
    tied = np.zeros(len(cells), np.bool_)
    _rank(cells, order, labels, keys, tied)
    return tied


@kernel
def _rank(cells: Floats, order: Words, labels: Ints, keys: Words, tied: np.ndarray) -> None:
    for column in range(cells.shape[0]):
        rank, previous = -1, -np.inf
        for position in range(cells.shape[1]):
            row = order[column, position]
            value = cells[column, row]
            rank = GAP_RANK if value == np.inf else rank + (value > previous)
            previous = value
            keys[column, position] = (rank << RANK_SHIFT) | (labels[row] << ROW_BITS) | row
        tied[column] = rank != cells.shape[1] - 1


@kernel
def _index(table: Presorted, names: Ints) -> None:
    for column in range(table.keys.shape[0]):
        for position in range(table.keys.shape[1]):
            table.positions[table.keys[column, position] & ROW_MASK, column] = position
    for row in range(len(names)):
        table.marks[row] = scramble(signed(names[row]))


@step
def replace_row(table: Presorted, slot: int, source: Presorted, row: int) -> None:
    """Overwrite a row with one of `source`, from which the table's ranks and marks came."""
    table.labels[slot] = source.labels[row]
    table.marks[slot] = source.marks[row]
    last = len(table.labels) - 1
    for column in range(len(table.arity)):
        table.values[slot, column] = source.values[row, column]
        key = (source.keys[column, source.positions[row, column]] & ~ROW_MASK) | slot
        keys = table.keys[column]
        at = signed(table.positions[slot, column])
        while at < last and keys[unsigned(at + 1)] < key:
            moved = keys[unsigned(at + 1)]
            keys[unsigned(at)] = moved
            table.positions[moved & ROW_MASK, column] = at
            at += 1
        while at > 0 and keys[unsigned(at - 1)] > key:
            moved = keys[unsigned(at - 1)]
            keys[unsigned(at)] = moved
            table.positions[moved & ROW_MASK, column] = at
            at -= 1
        keys[at] = key
        table.positions[slot, column] = at
