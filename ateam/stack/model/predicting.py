"""The default model's scores: a block of rows meets each term, split and vote once, as a vector.

Some row of a block reaches nearly every node, so no node is skipped. The loops have no branch by
the kind of term or split, which the processor would guess wrongly in a model of thousands.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ateam.compiled.bits import unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.lanes import clipped
from ateam.compiled.simd import aligned
from ateam.compiled.vectors import as_bits, load, spread, store, where
from ateam.dataset import Flags, Floats, Ints, Records, Rows
from ateam.stack.model.records import GAP, NUMBER

if TYPE_CHECKING:
    from ateam.stack.model.ensemble import SparseEnsemble

_LANES = 32  # rows in a block: a sum over them fits in half of the registers of AVX2

# A column that is read has three lines in a block: its cells as given, filled, and clipped.
_GIVEN, _FILLED, _CLIPPED = range(3)
_READ = np.dtype(
    [("column", "i8"), ("limit", "f8"), ("constant", "f8"), ("low", "f8"), ("high", "f8")]
)
_FILL = np.dtype([("at", "i8"), ("source", "i8"), ("constant", "f8"), ("weight", "f8")])
_FLAG = np.dtype([("source", "i8"), ("category", "i8")])
_SET = np.dtype([("source", "i8"), ("members", "i8")])  # where its categories' flags start
_TERM = np.dtype([("source", "i8"), ("weight", "f8")])
_VOTE = np.dtype([("voter", "i4"), ("total", "i4"), ("value", "f8")])  # places in reach and totals
_SPLIT = np.dtype(
    [
        ("parent", "i4"),  # a slot. The trees take turns in the slots, which stay in the cache.
        ("slot", "i4"),  # of the first child; the second has the next
        ("source", "i8"),
        ("threshold", "f8"),
        ("slope", "f8"),  # Infinite for a step, whose gate at the threshold is NaN, clipped to 0.
    ]
)


class Packed(NamedTuple):
    """A model as the kernel reads it. Fields named `at` or `source` are places in flat lines.

    After the columns' lines comes one for each flag, then for each set, then for each sum.
    """

    reads: Records
    fills: Records
    flags: Records  # the categories and gaps that terms ask for
    sets: Records  # of the splits on categories
    members: Flags  # for each set, a flag for each category of its column
    terms: Records
    term_starts: Ints  # (sums + 1,)
    splits: Records
    split_starts: Ints  # (trees + 2,): node 0 comes first, as a tree with no split
    votes: Records
    vote_starts: Ints  # likewise
    n_slots: int


class _Block(NamedTuple):
    lines: Floats  # (lines, lanes)
    reach: Floats  # (slots, lanes)
    totals: Floats  # (outputs, lanes)


def pack(ensemble: "SparseEnsemble") -> Packed:
    read, (constants, fills) = ensemble.columns_read, ensemble.fills
    arity, terms, splits, votes = ensemble.arity, ensemble.terms, ensemble.splits, ensemble.votes
    lines = np.zeros(len(arity), np.int64)
    lines[read] = 3 * _LANES * np.arange(len(read))
    forms = np.select([terms["category"] == GAP, ensemble.clipped], [_GIVEN, _CLIPPED], _FILLED)
    sources, flagged = lines[terms["column"]] + _LANES * forms, terms["category"] != NUMBER
    asked = np.column_stack([sources, terms["category"]])[flagged]
    flags, flag_of_terms = np.unique(asked, axis=0, return_inverse=True)
    sources[flagged] = _LANES * (3 * len(read) + flag_of_terms.ravel())

    named = splits["named"] > 0
    sets, first_set = splits[named], 3 * len(read) + len(flags)
    lengths = arity[sets["column"]] + 1
    starts, members = np.cumsum(lengths) - lengths, np.zeros(lengths.sum(), np.bool_)
    members[np.repeat(starts, sets["named"]) + ensemble.categories] = True

    summed, term_starts, features = _plan_sums(ensemble, sources, first_set + len(sets))
    tested = _LANES * (first_set + np.cumsum(named) - 1)
    tested[~named] = features[splits["feature"][~named]]
    roots = np.flatnonzero(splits["parent"] == 0)
    slots = 2 * (np.arange(len(splits)) - roots[ensemble.tree_of_splits]) + 1
    slot_of_nodes = np.append(0, slots[:, None] + [0, 1])
    split_starts = np.array([0, *roots, len(splits)], np.int32)
    limits = np.where(arity, arity, np.inf)
    return Packed(
        _records(_READ, read, limits[read], constants[read], *ensemble.bounds[read].T),
        _records(
            _FILL,
            lines[fills["column"]],
            lines[fills["source"]],
            constants[fills["source"]],
            fills["weight"],
        ),
        _records(_FLAG, *flags.T),
        _records(_SET, lines[sets["column"]] + _LANES * _FILLED, starts),
        members,
        _records(_TERM, sources[summed], terms["weight"][summed]),
        term_starts,
        _records(
            _SPLIT,
            slot_of_nodes[splits["parent"]],
            slots,
            tested,
            np.where(named, 0.5, splits["threshold"]),
            np.where(named | (ensemble.slopes == 0), np.inf, ensemble.slopes),
        ),
        split_starts,
        _records(
            _VOTE, _LANES * slot_of_nodes[votes["node"]], _LANES * votes["label"], votes["value"]
        ),
        np.searchsorted(votes["node"], [0, *(2 * split_starts[1:] + 1)]).astype(np.int32),
        len(np.unique(slot_of_nodes)),
    )


def _plan_sums(ensemble: "SparseEnsemble", sources: Rows, first: int) -> tuple[Rows, Ints, Rows]:
    """The terms to add up, where each sum's start, and each feature's place in the lines.

    A lone term of weight 1 is read where it stands. Sums of equal length stand together.
    """
    terms, starts = ensemble.terms, ensemble.term_starts
    counts, places = np.diff(starts), sources[starts[:-1]]
    sums = np.flatnonzero((counts > 1) | (terms["weight"][starts[:-1]] != 1))
    sums = sums[np.argsort(counts[sums], kind="stable")]
    places[sums] = _LANES * (first + np.arange(len(sums)))
    summed = np.flatnonzero(np.isin(terms["feature"], sums))
    summed = summed[np.argsort(places[terms["feature"][summed]], kind="stable")]
    return summed, np.cumsum([0, *counts[sums]], dtype=np.int32), places


def _records(kind: np.dtype, *fields: np.ndarray) -> Records:
    records = np.empty(len(fields[0]), kind)
    for name, field in zip(kind.names or (), fields, strict=True):
        records[name] = field
    return records


def score_rows(packed: Packed, values: Floats, n_outputs: int) -> Floats:
    """The summed votes, (rows, outputs)."""
    n_lines = 3 * len(packed.reads) + len(packed.flags) + len(packed.sets) + len(packed.term_starts)
    room = aligned(n_lines + packed.n_slots + n_outputs, _LANES)
    block = _Block(room[:n_lines], room[n_lines:-n_outputs], room[-n_outputs:])
    scores = np.empty((len(values), n_outputs))
    _score(packed, np.require(values, np.float64, ["C", "W"]), block, scores)
    return scores


@kernel
def _score(packed: Packed, values: Floats, block: _Block, scores: Floats) -> None:
    for start in range(0, len(values), _LANES):
        rows = values[start : start + _LANES]
        _read_cells(packed, rows, block.lines)
        _derive_lines(packed, block.lines)
        store(block.reach, 0, spread(1.0, _LANES))
        for tree in range(len(packed.split_starts) - 1):
            _pass_down(packed, tree, block)
            _vote(packed, tree, block)
        for label in range(len(block.totals)):
            for lane in range(len(rows)):
                scores[unsigned(start + lane), label] = block.totals[label, lane]
            store(block.totals, _LANES * label, spread(0.0, _LANES))


@step
def _read_cells(packed: Packed, rows: Floats, lines: Floats) -> None:
    """Fill and clip the cells, by the rule of `Fills`."""
    gaps = 0
    for place in range(len(packed.reads)):
        read = packed.reads[place]
        for lane in range(len(rows)):
            lines[unsigned(3 * place), lane] = rows[lane, unsigned(read.column)]
        given = load(lines, _LANES * 3 * place, _LANES)
        known = given < read.limit
        store(lines, _LANES * (3 * place + _FILLED), where(known, given, read.constant))
        gaps |= as_bits(known) ^ ((1 << _LANES) - 1)
    for place in range(len(packed.fills) if gaps else 0):
        fill = packed.fills[place]
        given, at = load(lines, fill.at, _LANES), fill.at + _LANES * _FILLED
        source, filled = load(lines, fill.source, _LANES), load(lines, at, _LANES)
        shift = where(source == source, (source - fill.constant) * fill.weight, 0.0)
        store(lines, at, where(given == given, filled, filled + shift))
    for place in range(len(packed.reads)):
        read, filled = packed.reads[place], load(lines, _LANES * (3 * place + _FILLED), _LANES)
        store(lines, _LANES * (3 * place + _CLIPPED), clipped(filled, read.low, read.high))


@step
def _derive_lines(packed: Packed, lines: Floats) -> None:
    """Write the lines of the flags, the sets and the sums."""
    line = 3 * len(packed.reads)
    for place in range(len(packed.flags)):
        flag, ones = packed.flags[place], spread(1.0, _LANES)
        cells = load(lines, flag.source, _LANES)
        if flag.category == GAP:
            store(lines, _LANES * line, ones - where(cells == cells, ones, 0.0))
        else:
            store(lines, _LANES * line, where(cells == flag.category, ones, 0.0))
        line += 1
    for place in range(len(packed.sets)):
        own = packed.sets[place]
        for lane in range(_LANES):
            code = np.int64(lines[unsigned(own.source // _LANES), lane])
            lines[unsigned(line), lane] = packed.members[unsigned(own.members + code)]
        line += 1
    for place in range(len(packed.term_starts) - 1):
        total = spread(0.0, _LANES)
        for at in range(packed.term_starts[place], packed.term_starts[place + 1]):
            term = packed.terms[unsigned(at)]
            total += load(lines, term.source, _LANES) * term.weight
        store(lines, _LANES * (line + place), total)


@step
def _pass_down(packed: Packed, tree: int, block: _Block) -> None:
    for place in range(packed.split_starts[tree], packed.split_starts[tree + 1]):
        split = packed.splits[unsigned(place)]
        gate = (load(block.lines, split.source, _LANES) - split.threshold) * split.slope + 0.5
        reach = load(block.reach, _LANES * split.parent, _LANES)
        above = reach * clipped(gate, 0.0, 1.0)
        store(block.reach, _LANES * split.slot, reach - above)
        store(block.reach, _LANES * (split.slot + 1), above)


@step
def _vote(packed: Packed, tree: int, block: _Block) -> None:
    for place in range(packed.vote_starts[tree], packed.vote_starts[tree + 1]):
        vote = packed.votes[unsigned(place)]
        votes = load(block.reach, vote.voter, _LANES) * vote.value
        store(block.totals, vote.total, load(block.totals, vote.total, _LANES) + votes)
