"""The default ensemble's scores: a block of rows meets each split and each vote once, as bits."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import lowest_bit, narrow, signed, unsigned, values_above
from ateam.compiled.jit import kernel, step
from ateam.compiled.simd import BLOCK, aligned
from ateam.dataset import Flags, Floats, Ints, Records, Words
from ateam.stack.model.gaps import Fills, fill_row

# In place of a term's category.
NUMBER = -1
GAP = -2


class Packed(NamedTuple):
    """The arrays of a `SparseEnsemble`."""

    fills: Fills
    arity: Ints
    terms: Records
    splits: Records
    categories: Ints
    votes: Records


class _Block(NamedTuple):
    row: Floats  # (columns,)
    cells: Floats  # (columns, BLOCK), filled
    features: Floats  # (features, BLOCK)
    reached: Words  # (nodes,): the block's rows at each node, as bits
    totals: Floats  # (classes, BLOCK)


def _new_block(packed: Packed, n_classes: int) -> _Block:
    n_columns, n_features = len(packed.arity), packed.terms["feature"].max(initial=-1) + 1
    return _Block(
        np.empty(n_columns),
        aligned(n_columns, BLOCK),
        aligned(int(n_features), BLOCK),
        np.empty(2 * len(packed.splits) + 1, np.int64),
        aligned(n_classes, BLOCK),
    )


def score_rows(packed: Packed, values: Floats, n_classes: int) -> Floats:
    """The summed votes, (rows, classes)."""
    block, scores = _new_block(packed, n_classes), np.empty((len(values), n_classes))
    _score(packed, np.require(values, np.float64, ["C", "W"]), block, scores)
    return scores


def trace_rows(packed: Packed, values: Floats) -> tuple[Floats, Flags]:
    """The rows with their gaps filled, and which rows reach each node, (nodes, rows)."""
    block, filled = _new_block(packed, 1), np.empty(values.shape)
    words = np.empty((len(block.reached), -(-len(values) // BLOCK)), np.int64)
    _trace(packed, np.require(values, np.float64, ["C", "W"]), block, filled, words)
    bits = np.unpackbits(words.view(np.uint8), axis=1, count=len(values), bitorder="little")
    return filled, bits.view(np.bool_)


@kernel
def _trace(packed: Packed, values: Floats, block: _Block, filled: Floats, words: Words) -> None:
    for start in range(0, len(values), BLOCK):
        rows = values[start : start + BLOCK]
        _make_features(packed, rows, block)
        _pass_down(packed, len(rows), block)
        for node in range(len(words)):
            words[node, start // BLOCK] = block.reached[node]
        for lane in range(len(rows)):
            for column in range(len(block.row)):
                filled[start + lane, column] = block.cells[column, lane]


@kernel
def _score(packed: Packed, values: Floats, block: _Block, scores: Floats) -> None:
    for start in range(0, len(values), BLOCK):
        rows = values[start : start + BLOCK]
        _make_features(packed, rows, block)
        _pass_down(packed, len(rows), block)
        for at in range(len(packed.votes)):
            vote = packed.votes[at]
            reached, totals = block.reached[narrow(vote.node)], block.totals[narrow(vote.label)]
            value = np.float64(vote.value)
            for lane in range(BLOCK if reached else 0):
                totals[lane] += value if (reached >> lane) & 1 else 0.0
        for label in range(len(block.totals)):
            for lane in range(len(rows)):
                scores[unsigned(start + lane), label] = block.totals[label, lane]
                block.totals[label, lane] = 0.0


@step
def _make_features(packed: Packed, rows: Floats, block: _Block) -> None:
    for lane in range(len(rows)):
        fill_row(packed.fills, packed.arity, rows[lane], block.row)
        for column in range(len(block.row)):
            block.cells[column, lane] = block.row[column]
    for feature in range(len(block.features)):
        for lane in range(len(rows)):
            block.features[feature, lane] = 0.0
    for at in range(len(packed.terms)):
        term = packed.terms[at]
        sums, cells = block.features[narrow(term.feature)], block.cells[narrow(term.column)]
        weight, category = np.float64(term.weight), term.category
        if category == NUMBER:
            for lane in range(len(rows)):
                sums[lane] += weight * cells[lane]
        elif category == GAP:
            for lane in range(len(rows)):
                sums[lane] += weight * np.isnan(rows[lane, term.column])
        else:
            for lane in range(len(rows)):
                sums[lane] += weight if cells[lane] == category else 0.0


@step
def _pass_down(packed: Packed, n_rows: int, block: _Block) -> None:
    block.reached[0] = -1 if n_rows == BLOCK else (1 << n_rows) - 1
    first = 0
    for at in range(len(packed.splits)):
        split = packed.splits[at]
        rows = passing = block.reached[narrow(split.parent)]
        if split.named:
            named = packed.categories[first : first + split.named]
            passing = _among(named, block.cells[narrow(split.column)], rows)
            first += split.named
        elif rows:
            passing &= values_above(block.features, BLOCK * split.feature, split.threshold)
        block.reached[2 * at + 1], block.reached[2 * at + 2] = rows ^ passing, passing


@step
def _among(named: Ints, cells: Floats, rows: int) -> int:
    """Those of the rows whose cell is one of the named categories, which are in order."""
    found = 0
    while rows:
        lane = lowest_bit(rows)
        rows &= rows - 1
        at, span = 0, len(named)
        while span > 1:
            half = span >> 1
            at += half * (named[unsigned(at + half)] <= cells[lane])
            span -= half
        found |= signed(named[unsigned(at)] == cells[lane]) << lane
    return found
