"""The default model's scores: a block of rows meets each term, split and vote once, as a vector."""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ateam.compiled.bits import narrow, unsigned
from ateam.compiled.jit import kernel, step
from ateam.compiled.lanes import clipped
from ateam.compiled.simd import aligned
from ateam.compiled.vectors import Vector, as_bits, load, spread, store, where
from ateam.dataset import Flags, Floats, Ints, Records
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
_TERM = np.dtype([("at", "i4"), ("category", "i4"), ("weight", "f8")])
_VOTE = np.dtype([("at", "i8"), ("value", "f8")])
_SPLIT = np.dtype(
    [
        ("parent", "i4"),  # a slot. The trees take turns in the slots, which stay in the cache.
        ("slot", "i4"),  # of the first child; the second has the next
        ("at", "i8"),  # the line that it tests
        ("members", "i8"),  # where its categories' flags start, or -1
        ("threshold", "f8"),
        ("slope", "f8"),  # 0 for a step
    ]
)


class Packed(NamedTuple):
    """A model as the kernel reads it. Fields named `at` or `source` are places in flat lines."""

    reads: Records
    fills: Records
    terms: Records
    term_starts: Ints  # (features + 1,)
    splits: Records
    members: Flags  # for each split on categories, a flag for each category of its column
    votes: Records
    vote_starts: Ints  # (nodes + 1,)
    n_slots: int


class _Block(NamedTuple):
    lines: Floats  # (3 * columns that are read + features, lanes)
    reach: Floats  # (slots + 1, lanes); the last is scratch
    live: Flags  # (slots,): whether any row of the block reaches the node
    totals: Floats  # (outputs, lanes)


def pack(ensemble: "SparseEnsemble") -> Packed:
    read, (constants, fills) = ensemble.columns_read, ensemble.fills
    arity, terms, splits, votes = ensemble.arity, ensemble.terms, ensemble.splits, ensemble.votes
    lines = np.zeros(len(arity), np.int64)
    lines[read] = 3 * _LANES * np.arange(len(read))
    forms = np.select([terms["category"] == GAP, ensemble.clipped], [_GIVEN, _CLIPPED], _FILLED)

    named, parents = splits["named"], splits["parent"]
    roots = np.flatnonzero(parents == 0)[ensemble.tree_of_splits]
    lengths = np.where(named, arity[splits["column"]] + 1, 0)
    starts, members = np.cumsum(lengths) - lengths, np.zeros(lengths.sum(), np.bool_)
    members[np.repeat(starts, named) + ensemble.categories] = True
    slots = 2 * (np.arange(len(splits)) - roots) + 1
    features = _LANES * (3 * len(read) + splits["feature"])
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
        _records(
            _TERM, lines[terms["column"]] + _LANES * forms, terms["category"], terms["weight"]
        ),
        ensemble.term_starts.astype(np.int32),
        _records(
            _SPLIT,
            np.where(parents, parents - 2 * roots, 0),
            slots,
            np.where(named, lines[splits["column"]] + _LANES * _FILLED, features),
            np.where(named, starts, -1),
            splits["threshold"],
            ensemble.slopes,
        ),
        members,
        _records(_VOTE, _LANES * votes["label"].astype(np.int64), votes["value"]),
        np.searchsorted(votes["node"], np.arange(2 * len(splits) + 2)).astype(np.int32),
        int(slots.max(initial=-1)) + 2,
    )


def _records(kind: np.dtype, *fields: np.ndarray) -> Records:
    records = np.empty(len(fields[0]), kind)
    for name, field in zip(kind.names or (), fields, strict=True):
        records[name] = field
    return records


def score_rows(packed: Packed, values: Floats, n_outputs: int) -> Floats:
    """The summed votes, (rows, outputs)."""
    counts = 3 * len(packed.reads) + len(packed.term_starts), packed.n_slots + 1, n_outputs
    room, scores = aligned(sum(counts), _LANES), np.empty((len(values), n_outputs))
    lines, reach, totals = room[: counts[0]], room[counts[0] : -n_outputs], room[-n_outputs:]
    block = _Block(lines, reach, np.ones(packed.n_slots, np.bool_), totals)
    _score(packed, np.require(values, np.float64, ["C", "W"]), block, scores)
    return scores


@kernel
def _score(packed: Packed, values: Floats, block: _Block, scores: Floats) -> None:
    for start in range(0, len(values), _LANES):
        rows = values[start : start + _LANES]
        _read_cells(packed, rows, block.lines)
        _sum_features(packed, block.lines)
        for lane in range(_LANES):
            block.reach[0, lane] = lane < len(rows)
        _vote(packed, 0, load(block.reach, 0, _LANES), block.totals)
        for split in range(len(packed.splits)):
            _pass_down(packed, split, block)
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
def _sum_features(packed: Packed, lines: Floats) -> None:
    for feature in range(len(packed.term_starts) - 1):
        total = spread(0.0, _LANES)
        for place in range(packed.term_starts[feature], packed.term_starts[feature + 1]):
            term = packed.terms[unsigned(place)]
            cells = load(lines, term.at, _LANES)
            if term.category == NUMBER:
                total += cells * term.weight
            elif term.category == GAP:
                total += where(cells == cells, spread(0.0, _LANES), term.weight)
            else:
                total += where(cells == term.category, spread(term.weight, _LANES), 0.0)
        store(lines, _LANES * (3 * len(packed.reads) + feature), total)


@step
def _pass_down(packed: Packed, place: int, block: _Block) -> None:
    split, scratch = packed.splits[unsigned(place)], len(block.live)
    if not block.live[narrow(split.parent)]:
        block.live[narrow(split.slot)] = block.live[narrow(split.slot + 1)] = False
        return
    reach, tested = load(block.reach, _LANES * split.parent, _LANES), split.at
    if split.members >= 0:
        for lane in range(_LANES):
            code = np.int64(block.lines[unsigned(tested // _LANES), lane])
            block.reach[scratch, lane] = packed.members[unsigned(split.members + code)]
        above = reach * load(block.reach, _LANES * scratch, _LANES)
    elif split.slope:
        gate = (load(block.lines, tested, _LANES) - split.threshold) * split.slope + 0.5
        above = reach * clipped(gate, 0.0, 1.0)
    else:
        above = where(load(block.lines, tested, _LANES) > split.threshold, reach, 0.0)
    _arrive(packed, 2 * place + 1, split.slot, reach - above, block)
    _arrive(packed, 2 * place + 2, split.slot + 1, above, block)


@step
def _arrive(packed: Packed, node: int, slot: int, reach: Vector, block: _Block) -> None:
    store(block.reach, _LANES * slot, reach)
    block.live[unsigned(slot)] = as_bits(reach > 0.0) != 0
    _vote(packed, node, reach, block.totals)


@step
def _vote(packed: Packed, node: int, reach: Vector, totals: Floats) -> None:
    for place in range(packed.vote_starts[unsigned(node)], packed.vote_starts[unsigned(node + 1)]):
        vote = packed.votes[unsigned(place)]
        store(totals, vote.at, load(totals, vote.at, _LANES) + reach * vote.value)
