"""The integer model's table of bytes, and the flash that it takes with the code that reads it.

Every field is whole bytes. Packing bits would save a quarter of the table, but the code to unpack
them takes most of that back in a small model, and is too slow on an 8-bit processor.

The table holds a record for each input, a first vote for each output if there are several, and
then the splits. A split is a byte for its parent's slot and its shift, two for its bias, its terms,
and its votes. A term is an index and a weight, and the index's highest bit says that more follow.
A byte of 0 ends the splits.
"""

from collections.abc import Iterable, Iterator
from typing import Literal, NamedTuple

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.stack.model.integer import FULL, GAP_CELL, IntegerEnsemble, taken_whole
from ateam.stack.model.records import GAP, NUMBER

# Up to so many classes, a split has a byte for each class but the first, with the vote of its
# second child. That is no more than listing some votes, with their classes and sides, would take.
MOST_DENSE = 4
SCALED_FILL = 256  # The fill of a scaled column is a multiple of this.

FieldForm = Literal["counter", "constant", "byte", "signed", "word"]
VoteLayout = Literal["number", "two", "dense", "listed"]

# Bytes of Thumb code from arm-none-eabi-gcc -Os. `python -m benchmarks.flash_code` measures them.
# They are for the way of voting, wide indices, each kind of input, and each form of a field.
CODE_BYTES = {
    "number": 162,
    "two": 144,
    "dense": 185,
    "four": 19,
    "listed": 220,
    "wide": 8,
    "pair": 14,
    "scaled": 39,
    "whole": 47,
    "flags": 30,
    "known": 16,
    "counter": 0,
    "constant": 1,
    "byte": 4,
    "signed": 5,
    "word": 14,
}
_CALLER = 24  # a program that calls the function and keeps its result
_SPARE = 4  # for models unlike all that were measured


class Field(NamedTuple):
    form: FieldForm
    first: int  # the first record's value, which for a counter or a constant tells all
    offset: int  # in its record


class Inputs(NamedTuple):
    """Inputs of one kind, which one loop makes. A field takes room only if it needs to."""

    kind: Literal["scaled", "whole", "flags"]
    length: int
    fields: dict[str, Field]
    record_bytes: int


class FlashTable(NamedTuple):
    data: bytes
    inputs: list[Inputs]
    voting: VoteLayout
    n_outputs: int
    start: int  # the first total, if there is only one
    n_splits: int
    wide_terms: bool  # whether their indices take two bytes
    wide_votes: bool
    n_slots: int

    @property
    def features(self) -> list[str]:
        """The pieces of code that it needs, by their names in CODE_BYTES."""
        found = [self.voting, *["wide"] * (self.wide_terms + self.wide_votes)]
        # The compiler unrolls loops of two turns, which may then be longer or shorter.
        found += ["pair"] * any(inputs.length == 2 for inputs in self.inputs)
        found += ["four"] * (self.n_outputs == 4)
        for inputs in self.inputs:
            found += [inputs.kind, *(field.form for field in inputs.fields.values())]
            found += ["known"] * ("known" in inputs.fields)
        return found


class PartBits(NamedTuple):
    split: int
    ramp: int  # on top of its split
    feature: int  # with its first term. Splits share none, so this is in the price of each split.
    term: int  # each further one of a sum
    category: int  # each further one of a set
    vote: int
    column: int  # each that the model reads


def part_bits(n_columns_read: int, n_outputs: int, whole_share: float = 0.0) -> PartBits:
    """What each part adds to the table. `whole_share` of the columns are taken as they are."""
    term, dense = 16 + 8 * _is_wide(n_columns_read), n_outputs <= MOST_DENSE
    vote = 0 if dense else 16 + 8 * _is_wide(2 * n_outputs)
    split = 24 + term + 8 * dense * max(1, n_outputs - 1)
    return PartBits(split, 0, 0, term, term + 16, vote, 16 + round(40 * whole_share))


def code_bytes(n_outputs: int, numeric: bool = False, whole_share: float = 0.0) -> int:
    """About what a model takes beside its parts, if its whole numbers need 16 bits."""
    kinds = ["scaled", "byte", "signed"] * (whole_share < 1)
    kinds += ["whole", "byte", "word", "word", "word", "byte"] * (whole_share > 0)
    features = [_voting(n_outputs, numeric), *kinds, *["four"] * (n_outputs == 4)]
    return _code_bytes(features) + n_outputs * (n_outputs > 2)


def flash_bytes(model: IntegerEnsemble) -> int:
    table = table_of(model)
    return _code_bytes(table.features) + len(table.data)


def _code_bytes(features: Iterable[str]) -> int:
    return _CALLER + _SPARE + sum(CODE_BYTES[feature] for feature in features)


def _is_wide(n_indices: int) -> bool:
    return n_indices > 128


def _voting(n_outputs: int, numeric: bool) -> VoteLayout:
    if n_outputs <= 2:
        return "number" if numeric else "two"
    return "dense" if n_outputs <= MOST_DENSE else "listed"


def stored_votes(model: IntegerEnsemble, points: Floats) -> Floats:
    """Votes as the table holds them, (nodes, outputs), given in the units of `model.points`.

    Where votes are dense, the first class has none, and nor has a first child: its parent casts
    its vote, and its sibling takes that back. A lone output's first total is in steps.
    """
    votes = model.vote_table(points)
    votes[0] /= FULL
    if model.n_classes <= MOST_DENSE:
        votes = votes if model.output_range else votes[:, 1:] - votes[:, :1]
        for split, parent in reversed(list(enumerate(model.splits["parent"]))):
            votes[parent] += votes[2 * split + 1]
            votes[2 * split + 1 : 2 * split + 3] -= votes[2 * split + 1].copy()
    votes[0] *= FULL if model.n_classes <= 2 else 1
    return votes


def table_of(model: IntegerEnsemble) -> FlashTable:
    sums = model.sums
    columns, kinds = sums.inputs[sums.places].T
    # An unseen category counts as the fill, so its own flag is never set unless that is the fill.
    unset = (kinds == model.arity[columns]) & (kinds != model.fills.constants[columns])
    used = (model.weights != 0) & ~unset
    groups: list[Inputs] = []
    places, data = np.zeros(len(sums.inputs), np.int64), bytearray()
    for kind, own, fields in _inputs_by_kind(model, np.unique(sums.places[used])):
        places[own] = sum(group.length for group in groups) + np.arange(len(own))
        group, records = _records(kind, fields)
        groups.append(group)
        data += records
    votes = stored_votes(model, model.points).astype(np.int64)
    voting = _voting(model.n_classes, bool(model.output_range))
    wide_terms = _is_wide(sum(group.length for group in groups))
    wide_votes = _is_wide(2 * model.n_classes)
    if model.n_classes > 2:
        data += votes[0].astype(np.int8).tobytes()
    slots = [1]  # A node's slot goes by its depth and its side.
    for split, (parent, (bias, shift)) in enumerate(
        zip(model.splits["parent"], model.gates.tolist(), strict=True)
    ):
        slots += [(slots[parent] | 1) + side for side in (1, 2)]
        data += bytes([slots[parent] << 4 | shift]) + bias.to_bytes(2, "little", signed=True)
        own = used & (sums.splits == split)
        data += _listed(places[sums.places[own]], model.weights[own], wide_terms)
        if voting == "listed":
            cast = votes[2 * split + 1 : 2 * split + 3].T.ravel()
            data += _listed(np.flatnonzero(cast), cast[cast != 0], wide_votes)
        else:
            data += votes[2 * split + 2].astype(np.int8).tobytes()
    data += bytes(len(model.splits) > 0)
    parts = groups, voting, model.n_classes, int(votes[0, 0]), len(model.splits)
    return FlashTable(bytes(data), *parts, wide_terms, wide_votes, max(slots) + 1)


def _inputs_by_kind(
    model: IntegerEnsemble, used: Rows
) -> Iterator[tuple[Literal["scaled", "whole", "flags"], Rows, dict[str, Rows]]]:
    columns, kinds = model.sums.inputs[used].T
    cells, numbers = model.cells[columns], kinds == NUMBER
    whole = taken_whole(cells)
    if (own := numbers & ~whole).any():
        yield (
            "scaled",
            used[own],
            {"column": columns[own], "fill": cells["fill"][own] // SCALED_FILL},
        )
    if (own := numbers & whole).any():
        ranges = {name: cells[name][own] for name in ("low", "high", "fill", "shift")}
        yield "whole", used[own], {"column": columns[own], **ranges}
    if (own := ~numbers).any():
        # The flag of the category that fills gaps is set for any cell but those below `known`.
        fills = (kinds == model.fills.constants[columns]) & (kinds != GAP)
        codes, known = np.where(kinds == GAP, GAP_CELL, kinds), fills * model.arity[columns]
        limits = {"known": known[own]} if known[own].any() else {}
        yield "flags", used[own], {"column": columns[own], "code": codes[own], **limits}


def _records(
    kind: Literal["scaled", "whole", "flags"], fields: dict[str, Rows]
) -> tuple[Inputs, bytes]:
    count, found = len(fields["column"]), {}
    records = np.empty((count, 0), np.uint8)
    for name, items in fields.items():
        form = _form(name, items.astype(np.int64))
        found[name] = Field(form, int(items[0]), records.shape[1])
        width = {"byte": 1, "signed": 1, "word": 2}.get(form, 0)
        records = np.hstack([records, items.astype("<i2").view(np.uint8).reshape(-1, 2)[:, :width]])
    return Inputs(kind, count, found, records.shape[1]), records.tobytes()


def _form(name: str, items: Rows) -> FieldForm:
    low, high = items.min(), items.max()
    if name == "column" and np.array_equal(items, np.arange(len(items))):
        return "counter"
    if 0 <= low == high < 256:  # A larger constant would take more room in the code.
        return "constant"
    if low >= 0 and high < 256:
        return "byte"
    return "signed" if low >= -128 and high < 128 else "word"


def _listed(indices: Rows, numbers: Rows, wide: bool) -> bytes:
    """A list has one entry at least, since the code looks for its end only after each."""
    entries = np.zeros(max(1, len(indices)), [("index", "<u2" if wide else "u1"), ("number", "i1")])
    entries["index"][: len(indices)], entries["number"][: len(indices)] = indices, numbers
    entries["index"][:-1] += 1 << (15 if wide else 7)
    return entries.tobytes()


def fits_its_integers(model: IntegerEnsemble) -> bool:
    """Whether every vote fits its field, and no row can overflow a total."""
    votes = stored_votes(model, model.points)
    small = votes[1:] if model.n_classes <= 2 else votes
    largest = np.abs(votes[0]).max() + FULL * np.abs(small).sum(axis=0).max(initial=0)
    return bool(np.abs(small).max(initial=0) < 128 and largest < 2**31 and (votes % 1 == 0).all())
