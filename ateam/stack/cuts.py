"""Where to cut: the best threshold, or set of categories, for each of some offered splits."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import count_bits, narrow, singles_up_to, unsigned
from ateam.compiled.jit import step
from ateam.compiled.pinning import pinned_kernel
from ateam.compiled.vectors import load, spread, store, total, where
from ateam.dataset import Floats, Ints, Singles
from ateam.stack.axes import Cells
from ateam.stack.errors import BAND, LANES, PRIOR, add_errors, least_loss
from ateam.stack.tree import Tree, project

_BINS = 64  # The values of that many rows, less one, are tried as cuts.
_LOWEST = -3e38  # below every sum
_UNPAID_SHARE = 0.05  # of a class's gain that counts even if it does not pay for a vote
_CHANCE_GAIN = 0.1  # that sorting the categories brings for each of them, even if they are noise


class Scratch(NamedTuple):
    sums: Singles  # (rows,): the split's weighted sum for each row
    picked: Singles  # (rows + 1,): stakes, or values to draw from
    picks: Ints  # (_BINS,): the places of the rows whose sums are tried as cuts
    cuts: Singles  # (2 * _BINS,): rising and padded with infinity, then the values as drawn
    bins: Singles  # errors by bin or category
    running: Singles  # errors of two groups: the rows below a cut, and all rows
    counts: Floats  # (bins,)
    order: Ints  # (categories,)

    @classmethod
    def sized(cls, n_rows: int, n_bands: int, n_categories: int) -> "Scratch":
        bins = max(_BINS, n_categories)
        return cls(
            np.empty(n_rows, np.float32),
            np.empty(n_rows + 1, np.float32),
            np.empty(_BINS, np.int32),
            np.empty(2 * _BINS, np.float32),
            np.empty((bins, n_bands, 2, LANES), np.float32),
            np.empty((2, n_bands, 2, LANES), np.float32),
            np.empty(bins),
            np.empty(bins, np.int32),
        )


@pinned_kernel
def cut_by_errors(
    offers: Tree,
    cells: Cells,
    rows: Ints,
    errors: Singles,
    price: float,
    work: Scratch,
    gains: Floats,
) -> None:
    """Give each offer its best cut, and write what two new leaves would gain, less their votes.

    An offer that cannot part the rows gains minus infinity.
    """
    width = errors.shape[1] * BAND
    for i in range(len(rows)):
        work.picked[i] = 0
        for at in range(0, width, BAND):
            work.picked[i] += total(load(errors, rows[i] * width + at, BAND))
    n_picks = _pick_rows(work.picked[: len(rows)], work.picks)
    for offer in range(len(gains)):
        node = offers.nodes[offer]
        if node.terms == 0:
            count = _sort_categories(
                cells.codes[node.column], rows, errors, offers.sets[offer], work
            )
        else:
            project(offers, offer, cells, rows, work.sums)
            count = 1 + _draw_cuts(work.sums[: len(rows)], n_picks, work)
            _clear(work.bins, count)
            for i in range(len(rows)):
                add_errors(errors, rows[i], work.bins, _bin_of(work.sums[i], work.cuts))
            for place in range(count):
                work.order[place] = place
        gains[offer], below = _best_division(work, count, price, node.terms == 0)
        if below and node.terms:
            node.threshold = _just_below(work.cuts[below - 1], work.sums[: len(rows)])
            gains[offer] = gains[offer] if node.threshold > _LOWEST / 4 else -np.inf
        elif below:
            first, last = (0, below) if 2 * below <= count else (below, count)
            for place in range(first, last):
                offers.sets[offer, work.order[place]] = 1
            node.threshold, node.cost = 0.5, 1 + last - first
            gains[offer] -= _CHANCE_GAIN * (count - 2)


@pinned_kernel
def cut_by_wishes(
    offers: Tree, cells: Cells, rows: Ints, wishes: Singles, work: Scratch, gains: Floats
) -> None:
    """Give each offer the threshold above which the rows' `wishes` add up to most, and that sum."""
    sums = work.sums[: len(rows)]
    for offer in range(len(gains)):
        project(offers, offer, cells, rows, sums)
        low, high, best = np.float32(-np.inf), np.float32(np.inf), 0
        for _ in range(1 + (len(rows) >= _BINS)):  # The second pass looks around the best cut.
            for i in range(len(rows)):
                work.picked[i] = (abs(wishes[i]) + 1e-12) * ((sums[i] >= low) & (sums[i] <= high))
            count = _draw_cuts(sums, _pick_rows(work.picked[: len(rows)], work.picks), work)
            for place in range(count + 1):
                work.counts[place] = 0
            for i in range(len(rows)):
                work.counts[unsigned(_bin_of(sums[i], work.cuts))] += wishes[i]
            gains[offer], above = -np.inf, 0.0
            for place in range(count - 1, -1, -1):
                above += work.counts[place + 1]
                if above > gains[offer]:
                    gains[offer], best = above, place
            low, high = work.cuts[best - 1] if best else low, work.cuts[best + 1]
        offers.nodes[offer].threshold = _just_below(work.cuts[best], sums)


@step
def _bin_of(value: float, cuts: Singles) -> int:
    """The count of cuts at or below a value."""
    return count_bits(singles_up_to(cuts, 0, value))


@step
def _pick_rows(stakes: Singles, picks: Ints) -> int:
    """Put places at even steps of the summed stakes into `picks`, and count them."""
    summed, count = 0.0, 0
    for stake in stakes:
        summed += stake
    stride = summed / (_BINS - 1) if len(stakes) >= _BINS else 0.0
    reached = stride / 2
    for place in range(len(stakes)):
        reached += stakes[place]
        if reached >= stride and count < _BINS - 1:
            picks[count], count = place, count + 1
            reached = min(reached - stride, stride)
    return count


@step
def _draw_cuts(values: Singles, n_picks: int, work: Scratch) -> int:
    """Put the distinct values at `work.picks` into `work.cuts`, in rising order, and count them.

    If most of them are one value, such as 0 in a column of amounts, other rows fill the cuts up.
    """
    drawn = work.cuts[_BINS:]
    for place in range(n_picks):
        drawn[place] = values[narrow(work.picks[place])]
    count, common = _sort_cuts(work.cuts, n_picks)
    if np.isnan(common) or n_picks == len(values):
        return count
    found = 0
    for value in values:
        work.picked[unsigned(found)] = value
        found += value != common
    more = min(found, _BINS - 1 - count)
    for place in range(count + more):
        drawn[place] = (
            work.cuts[place] if place < count else work.picked[(place - count) * found // more]
        )
    return _sort_cuts(work.cuts, count + more)[0]


@step
def _sort_cuts(cuts: Singles, drawn: int) -> tuple[int, np.float32]:
    """Move the distinct ones of the drawn values to the front of `cuts`, in rising order.

    Returns their count, and the value that over half of the drawn ones have, or else NaN.
    """
    for place in range(_BINS):
        cuts[place] = np.inf
        cuts[_BINS + place] = cuts[_BINS + place] if place < drawn else np.inf
    for place in range(drawn):  # Equal values fall on the last of their places.
        value = cuts[_BINS + place]
        cuts[max(0, count_bits(singles_up_to(cuts, _BINS, value)) - 1)] = value
    count, last, common = 0, -1, np.float32(np.nan)
    for place in range(drawn):
        value, cuts[place] = cuts[place], np.inf
        if value < np.inf:
            cuts[count] = value
            common = value if 2 * (place - last) > drawn else common
            count, last = count + 1, place
    return count, common


@step
def _just_below(cut: np.float32, values: Singles) -> np.float32:
    """Halfway from a cut to the highest value below it."""
    low = lowest = np.float32(_LOWEST)
    for value in values:
        low = max(low, value if value < cut else lowest)
    middle = np.float32(0.5) * low + np.float32(0.5) * cut
    return middle if middle < cut else low


@step
def _clear(errors: Singles, count: int) -> None:
    for at in range(0, count * errors.shape[1] * BAND, BAND):
        store(errors, at, spread(np.float32(0), BAND))


@step
def _sort_categories(
    codes: Ints, rows: Ints, errors: Singles, members: np.ndarray, work: Scratch
) -> int:
    """Sum the errors by category, and count those that occur.

    `work.order` lists them by their vote for the class in which they differ most.
    """
    bins, order, keys = work.bins, work.order, work.counts
    _clear(bins, len(members))
    for code in range(len(members)):
        members[code] = 0
    for row in rows:
        code = codes[narrow(row)]
        members[narrow(code)] = 1
        add_errors(errors, row, bins, code)
    count = 0
    for code in range(len(members)):
        order[count], count, members[code] = code, count + members[code], 0
    most = -np.inf
    for band in range(bins.shape[1]):
        for lane in range(LANES):
            excess = lack = apart = 1e-9
            for code in order[:count]:
                excess, lack = excess + bins[code, band, 0, lane], lack + bins[code, band, 1, lane]
                apart += np.sqrt(bins[code, band, 0, lane] * bins[code, band, 1, lane])
            if np.sqrt(excess * lack) - apart > most:
                most, prior = np.sqrt(excess * lack) - apart, PRIOR / (excess + lack)
                for code in order[:count]:
                    own = bins[code, band]
                    keys[code] = (own[1, lane] + prior * lack) / (own[0, lane] + prior * excess)
    stride = count // 3 + 1
    while stride:  # Shell's sort
        for place in range(stride, count):
            code, at = order[place], place
            while at >= stride and keys[order[at - stride]] > keys[code]:
                order[at], at = order[at - stride], at - stride
            order[at] = code
        stride = 0 if stride == 1 else stride // 3 + 1
    return count


@step
def _best_division(work: Scratch, count: int, price: float, named: bool) -> tuple[float, int]:
    """The gain of the best division of the bins in `work.order`, and the count below it.

    If `named`, each bin on the smaller side costs a number. The gain leaves that cost out.
    """
    running, width = work.running, work.running.shape[1] * BAND
    _clear(running, 2)
    for place in range(count):
        add_errors(work.bins, work.order[place], running, 1)
    best, best_net, best_below = -np.inf, -np.inf, 0
    for below in range(1, count):
        add_errors(work.bins, work.order[below - 1], running, 0)
        gains = spread(np.float32(0), LANES)
        for at in range(0, width, BAND):
            excess, lack = load(running, at, LANES), load(running, at + LANES, LANES)
            all_excess = load(running, width + at, LANES)
            all_lack = load(running, width + at + LANES, LANES)
            gain = least_loss(all_excess, all_lack) - least_loss(excess, lack)
            gain = gain - least_loss(all_excess - excess, all_lack - lack)
            paid, unpaid = gain - price, gain * _UNPAID_SHARE
            gains = gains + where(paid > unpaid, paid, unpaid)
        net = total(gains) - price * named * min(below, count - below)
        if net > best_net:
            best, best_net, best_below = total(gains), net, below
    return best, best_below
