"""The splits that a node may choose from: columns, sets of categories and sums."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats, Ints, Records, Rows
from ateam.sampling import draw_by_priority
from ateam.stack.fitting.draft import TERM, Draft, joined
from ateam.stack.fitting.nodes import OUTPUTS, Sample
from ateam.stack.fitting.splitting import (
    CUTS,
    MOST_NAMED,
    Bench,
    judge_features,
    judge_sets,
    lay_out,
    place_split,
    pursue,
)
from ateam.stack.fitting.task import Task

_COLUMNS = 24  # that one split may choose from
_INDICATORS = 24  # likewise, categories as terms of a sum
_SHARED = 4  # likewise, sums that the draft has paid for
_MOST_TERMS = 6  # of a new sum
_OVERHEAD = 8  # numbers, against which an offer's further terms and categories are weighed


class SplitOffer(NamedTuple):
    terms: Records
    feature: int  # if the draft has it already, else -1
    price: int  # without its votes
    threshold: float
    slope: float
    prototype: int
    votes: Floats  # (2, OUTPUTS)
    gains: Floats  # (OUTPUTS,)
    share: float  # of the node that passes the gate


class Offers:
    def __init__(
        self, draft: Draft, task: Task, regularisation: float, rows: int, rng: np.random.Generator
    ) -> None:
        self._task, self._rng, self._regularisation, inputs = task, rng, regularisation, task.inputs
        starts = np.flatnonzero(np.diff(inputs["axis"], prepend=-1, append=-1))
        self._first_inputs, self._arities = starts[:-1], np.diff(starts).astype(np.int32)
        self._nominal = inputs["category"][self._first_inputs] >= 0
        self._odds = np.bincount(inputs["axis"], inputs["odds"])
        self._bench = Bench.sized(len(self._arities), rows, self._arities.max(initial=0))
        self._terms, self._ends = draft.terms, np.cumsum(draft.term_counts())
        self._sums = np.flatnonzero((draft.term_counts() > 1) & ~draft.sets() & task.shared)
        self.tried = 0

    def best(self, sample: Sample, prototypes: Ints, greedy: bool) -> SplitOffer | None:
        """The offer with the most gain for its price. Unless `greedy`, there are few to choose."""
        task, rng, bench, prices = self._task, self._rng, self._bench, self._task.prices
        axes = draw_by_priority(self._odds, _COLUMNS, rng)
        nominal, lone = axes[self._nominal[axes]], self._first_inputs[axes[~self._nominal[axes]]]
        shared = rng.permutation(self._sums)[: _SHARED * greedy].tolist()
        sums = [self._terms[(self._ends[at - 1] if at else 0) : self._ends[at]] for at in shared]
        if sums:
            axes = np.union1d(axes, task.inputs["axis"][joined(*sums)["input"]])
        lay_out(task.rows.cells, axes, prototypes, sample, bench)
        if not task.plain:
            direction = self._direction(lone, nominal, sample, len(prototypes), greedy)
            if len(direction) > 1:
                sums, shared = [*sums, direction], [*shared, -1]
        if not greedy:
            lone, nominal = lone[:1], nominal[:1]
        columns = np.zeros(len(lone), TERM)
        columns["input"], columns["weight"] = lone, task.inputs["direction"][lone] | 1
        ends = np.cumsum([0, *[1] * len(lone), *map(len, sums)], dtype=np.int32)
        gains, count = np.empty(len(ends) - 1 + len(nominal)), len(ends) - 1
        judging = sample, bench, self._regularisation
        judge_features(task.inputs, joined(columns, *sums), ends, *judging, gains[:count])
        named, overhead = np.empty((len(nominal), MOST_NAMED), np.int32), _OVERHEAD * prices.number
        if len(nominal):
            arities, relative = self._arities[nominal], overhead / prices.category
            judge_sets(nominal, arities, *judging, relative, named, gains[count:])
        if greedy and shared[-1:] == [-1]:  # Its terms count half, since pruning may take some.
            gains[count - 1] *= overhead / (overhead + prices.term * (len(sums[-1]) - 1) / 2)
        self.tried += len(gains)
        if not gains.any():
            return None
        best, feature, each = int(gains.argmax()), -1, prices.term
        if best < len(lone):
            terms, kinds = columns[best : best + 1].copy(), (True, not task.plain)
        elif best < count:
            terms, feature, kinds = sums[best - len(lone)], shared[best - len(lone)], (False, True)
        else:
            codes, each, kinds = named[best - count], prices.category, (True, False)
            terms = np.ones(np.count_nonzero(codes >= 0), TERM)
            terms["input"] = self._first_inputs[nominal[best - count]] + codes[: len(terms)]
        fitted = np.empty((4, OUTPUTS))
        threshold, slope, place = place_split(task.inputs, terms, *judging, kinds, fitted)
        price = prices.split + prices.ramp * (slope > 0)
        price += (prices.feature + each * (len(terms) - 1)) * (feature < 0)
        gate = 0.5 if best >= count else threshold, slope, int(prototypes[place % len(prototypes)])
        offer = SplitOffer(terms, feature, price, *gate, fitted[:2], fitted[2], fitted[3, 0])
        return offer if offer.gains.max() > 0 else None

    def _direction(
        self, lone: Rows, nominal: Ints, sample: Sample, prototypes: int, greedy: bool
    ) -> Records:
        """A new sum, of length 1: along the residuals, or else from one prototype to another."""
        inputs, rng, cells = self._task.inputs, self._rng, self._bench.cells
        axes = nominal[rng.integers(len(nominal), size=_INDICATORS)] if len(nominal) else nominal
        codes = cells[axes, rng.integers(prototypes, size=len(axes))].astype(np.int32)
        offered = np.union1d(lone, self._first_inputs[axes] + codes).astype(np.int32)
        offered = offered[inputs["low"][offered] < inputs["high"][offered]]
        terms = np.zeros(rng.integers(2, _MOST_TERMS + 1), TERM)
        if greedy:
            terms = terms[: pursue(inputs, offered, sample, self._bench, terms)]
        else:
            own = inputs.take(offered)
            pair = cells[own["axis"], rng.permutation(CUTS)[:2, None]]
            numbers = pair.clip(own["low"], own["high"])
            pair = np.where(own["category"] < 0, numbers, pair == own["category"])
            weights = (pair[1] - pair[0]).astype(np.float64)
            weights *= weights * own["direction"] >= 0
            places = draw_by_priority(weights * weights, len(terms), rng)
            terms = terms[: len(places)]
            terms["input"], terms["weight"] = offered[places], weights[places]
        terms["weight"] /= np.sqrt(np.square(terms["weight"], dtype=np.float64).sum()) + 1e-30
        return terms
