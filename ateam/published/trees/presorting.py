"""Putting the columns of a table in order, and keeping them so when rows are replaced."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import narrow, scramble, signed, unsigned
from ateam.compiled.jit import kernel, step
from ateam.dataset import Dataset, Floats, Ints, Words
from ateam.errors import InputError
from ateam.published.trees.arrays import (
    CLASS_MASK,
    GAP_RANK,
    RANK_SHIFT,
    ROW_BITS,
    ROW_MASK,
    Presorted,
)

_CELLS_AT_ONCE = 1 << 18


class _Tail(NamedTuple):
    """The end of a word that is to be sorted."""

    row_bits: int
    bits: int  # for the row and its class


def presort(data: Dataset) -> Presorted:
    """Sort every column. Only the order of values is kept, so units cannot matter."""
    n_rows, n_columns = data.values.shape
    if n_rows > ROW_MASK or data.n_classes > CLASS_MASK:
        raise InputError(f"A tree takes at most {ROW_MASK:,} rows and {CLASS_MASK:,} classes.")
    keys = np.empty((n_columns, n_rows), np.int64)
    has_gaps = False
    # Sorting words is several times quicker than an argsort. So a word holds a value's first
    # bits, then the class and the row, and the rare values that those bits confuse are mended.
    tail = _Tail(n_rows.bit_length(), n_rows.bit_length() + int(data.n_classes).bit_length())
    row_mask = (1 << tail.row_bits) - 1
    stride = max(1, _CELLS_AT_ONCE // n_rows)
    for start in range(0, n_columns, stride):
        block = keys[start : start + stride]
        cells = np.empty(block.shape)
        has_gaps |= _pack(data.values, start, data.labels, tail, cells, block)
        block.sort()
        column = 0
        while (column := _rank(cells, data.labels, row_mask, block, column)) < len(block):
            words = block[column]
            words[:] = words[np.argsort(cells[column, words & row_mask], kind="stable")]
    positions, marks = np.empty((n_rows, n_columns), np.int32), np.empty(n_rows, np.int64)
    table = Presorted(
        data.values, data.labels, data.arity, keys, positions, marks, int(data.n_classes), has_gaps
    )
    _index(table)
    return table


@kernel
def _pack(
    values: Floats, start: int, labels: Ints, tail: _Tail, cells: Floats, words: Words
) -> bool:
    """Copy some columns to `cells`, with infinity for a gap, and say whether there was one."""
    has_gaps = False
    for row in range(len(labels)):
        end = (signed(labels[row]) << tail.row_bits) | row
        for column in range(len(cells)):
            value = values[row, unsigned(start + column)]
            has_gaps |= np.isnan(value)
            cells[column, row] = value = np.inf if np.isnan(value) else value + 0.0  # no -0
            bits = np.float64(value).view(np.int64)
            bits ^= (bits >> 63) & 0x7FFFFFFFFFFFFFFF  # Negative values now rise as their bits do.
            words[column, row] = (bits >> tail.bits << tail.bits) | end
    return has_gaps


@kernel
def _rank(cells: Floats, labels: Ints, row_mask: int, words: Words, first: int) -> int:
    """Rank the columns from `first` on, and return the first that is out of order."""
    while first < len(words) and _rank_column(cells[first], labels, row_mask, words[first]):
        first += 1
    return first


@step
def _rank_column(cells: Floats, labels: Ints, row_mask: int, words: Words) -> bool:
    """Turn a column's words into keys, unless their values are out of order."""
    ordered, previous = True, -np.inf
    for word in words:
        value = cells[unsigned(word & row_mask)]
        ordered &= value >= previous
        previous = value
    rank, previous = -1, -np.inf
    for position in range(len(words) if ordered else 0):
        row = words[position] & row_mask
        value = cells[unsigned(row)]
        rank = GAP_RANK if value == np.inf else rank + (value > previous)
        previous = value
        words[position] = (rank << RANK_SHIFT) | (labels[unsigned(row)] << ROW_BITS) | row
    return ordered


@kernel
def _index(table: Presorted) -> None:
    _find_positions(table)
    for row in range(len(table.marks)):
        table.marks[row] = scramble(row)


@step
def _find_positions(table: Presorted) -> None:
    for column in range(table.keys.shape[0]):
        for position in range(table.keys.shape[1]):
            table.positions[table.keys[column, position] & ROW_MASK, column] = position


@step
def replace_all(table: Presorted, source: Presorted, rows: Ints, slots: Ints) -> None:
    """Fill a table with distinct rows of `source`, with its ranks and marks.

    `slots` is scratch space, of -1 for each row of `source`.
    """
    for slot in range(len(rows)):
        slots[rows[slot]] = slot
        _copy_row(table, slot, source, narrow(rows[slot]))
    for column in range(len(table.arity)):
        read = written = 0
        while written < len(rows):  # A key that is not wanted is overwritten by the next.
            key = source.keys[column, unsigned(read)]
            taken = slots[key & ROW_MASK]
            table.keys[column, unsigned(written)] = (key & ~ROW_MASK) | taken
            read, written = read + 1, written + (taken >= 0)
    for slot in range(len(rows)):
        slots[rows[slot]] = -1
    _find_positions(table)


@step
def _copy_row(table: Presorted, slot: int, source: Presorted, row: int) -> None:
    table.labels[slot], table.marks[slot] = source.labels[row], source.marks[row]
    for column in range(len(table.arity)):
        table.values[slot, column] = source.values[row, column]


@step
def replace_row(table: Presorted, slot: int, source: Presorted, row: int) -> None:
    """Overwrite a row with one of `source`, from which the table's ranks and marks came."""
    _copy_row(table, slot, source, narrow(row))
    last = len(table.labels) - 1
    for column in range(len(table.arity)):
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
