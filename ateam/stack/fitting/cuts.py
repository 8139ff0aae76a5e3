"""Where to cut: the best threshold, or set of categories, for each of some offered splits."""

from typing import Any, NamedTuple

import numpy as np

from ateam.compiled.bits import count_bits, narrow, unsigned
from ateam.compiled.jit import routine, step
from ateam.compiled.vectors import as_bits, load, spread, store, total, where
from ateam.dataset import Flags, Floats, Ints, Singles
from ateam.stack.fitting.axes import Cells
from ateam.stack.fitting.errors import BAND, LANES, PRIOR, add_errors, clear_errors, least_loss
from ateam.stack.fitting.tree import Tree

_BINS = 32  # The values of that many rows, less one, are tried as cuts.
_LOWEST = -3e38  # below every sum
_UNPAID_SHARE = 0.05  # of a class's gain that counts even if it does not pay for a vote
_CHANCE_GAIN = 0.1  # that sorting the categories brings for each of them, even if they are noise


class Scratch(NamedTuple):
    lines: Singles  # (axes, rows): the cells of the rows at hand, side by side
    lined_up: Flags  # (axes,): which of those are filled in
    sums: Singles  # (rows,): the split's weighted sum for each row
    picked: Singles  # (rows + 1,): stakes, or values to draw from
    picks: Ints  # (_BINS,): the places of the rows whose sums are tried as cuts
    cuts: Singles  # (2 * _BINS,): rising and padded with infinity, then the values as drawn
    bins: Singles  # errors by bin or category
    running: Singles  # errors of two groups: the rows below a cut, and all rows
    counts: Floats  # (bins,)
    order: Ints  # (categories,)

    @classmethod
    def sized(cls, n_axes: int, n_rows: int, n_bands: int, n_categories: int) -> "Scratch":
        bins = max(_BINS, n_categories)
        return cls(
            np.empty((n_axes, n_rows), np.float32),
            np.empty(n_axes, np.bool_),
            np.empty(n_rows, np.float32),
            np.empty(n_rows + 1, np.float32),
            np.empty(_BINS, np.int32),
            np.empty(2 * _BINS, np.float32),
            np.empty((bins, n_bands, 2, LANES), np.float32),
            np.empty((2, n_bands, 2, LANES), np.float32),
            np.empty(bins),
            np.empty(bins, np.int32),
        )


class Offers(NamedTuple):
    """Splits that compete for one node."""

    splits: Tree
    listed: Ints  # those that are to be tried
    gains: Floats  # in the order of `listed`


@step
def turn_to_new_rows(work: Scratch) -> None:
    """Call this whenever the functions below are to meet other rows than before."""
    for axis in range(len(work.lined_up)):
        work.lined_up[axis] = False


@routine
def cut_by_errors(
    offers: Offers,
    count: int,
    cells: Cells,
    rows: Ints,
    errors: Singles,
    price: float,
    work: Scratch,
) -> None:
    """Give some offers their best cuts, and write what two new leaves would gain, less their votes.

    An offer that cannot part the rows gains minus infinity. A cut is the lowest sum above it, until
    `place_threshold` moves it.
    """
    for i in range(len(rows)):
        work.picked[i] = _stake(errors, rows[i])
    n_picks, sums = _pick_rows(work.picked[: len(rows)], work.picks), work.sums[: len(rows)]
    for turn in range(count):
        node, members = (
            offers.splits.nodes[offers.listed[turn]],
            offers.splits.sets[offers.listed[turn]],
        )
        if node.terms == 0:
            bins = _sort_categories(cells.codes[node.column], rows, errors, members, work)
        else:
            sum_terms(node, cells, rows, work)
            bins = 1 + _draw_cuts(sums, n_picks, work)
            clear_errors(work.bins, bins)
            for i in range(len(rows)):
                add_errors(errors, rows[i], work.bins, _bin_of(sums[i], work.cuts))
            for place in range(bins):
                work.order[place] = place
        offers.gains[turn], below = _best_division(work, bins, price, node.terms == 0)
        if below and node.terms:
            node.threshold = work.cuts[below - 1]
        elif below:
            first, last = (0, below) if 2 * below <= bins else (below, bins)
            for place in range(first, last):
                members[work.order[place]] = 1
            node.threshold, node.cost = 0.5, 1 + last - first
            offers.gains[turn] -= _CHANCE_GAIN * (bins - 2)


@step
def cut_by_wishes(
    offers: Offers, count: int, cells: Cells, rows: Ints, wishes: Singles, work: Scratch
) -> int:
    """Give some offers a cut above which the rows' `wishes` add up to about the most, and that sum.

    The cut is as in `cut_by_errors`. Returns the count of rows that it left in `work.picks`.
    """
    for i in range(len(rows)):
        work.picked[i] = abs(wishes[i]) + np.float32(1e-12)
    n_picks, sums = _pick_rows(work.picked[: len(rows)], work.picks), work.sums[: len(rows)]
    for turn in range(count):
        node = offers.splits.nodes[offers.listed[turn]]
        sum_terms(node, cells, rows, work)
        offers.gains[turn], best = _grant_wishes(sums, wishes, n_picks, work)
        node.threshold = work.cuts[best]
    return n_picks


@step
def regroup(
    members: np.ndarray, codes: Ints, rows: Ints, wishes: Singles, price: float, work: Scratch
) -> int:
    """Let categories join or leave a set by their rows' wishes to be in it, and count its members.

    One that joins must pay for its number. One without rows stays as it is, and so does the last.
    """
    count = 0
    for code in range(len(members)):
        work.counts[code], count = 0, count + members[code]
    for i in range(len(rows)):
        work.counts[narrow(codes[narrow(rows[i])])] += wishes[i]
    for code in range(len(members)):
        if not members[code] and work.counts[code] > price:
            members[code], count = 1, count + 1
        elif members[code] and work.counts[code] < 0 and count > 1:
            members[code], count = 0, count - 1
    return count


@step
def refine_cut(
    node: Any, cells: Cells, rows: Ints, wishes: Singles, n_picks: int, work: Scratch
) -> float:
    """After `cut_by_wishes`, try the rows that lie nearest to a cut. Returns the new sum."""
    sum_terms(node, cells, rows, work)
    sums = work.sums[: len(rows)]
    _draw_cuts(sums, n_picks, work)
    best = _bin_of(node.threshold, work.cuts) - 1
    low, high = work.cuts[best - 1] if best else np.float32(-np.inf), work.cuts[best + 1]
    for i in range(len(rows)):
        work.picked[i] = (abs(wishes[i]) + np.float32(1e-12)) * (
            (sums[i] >= low) & (sums[i] <= high)
        )
    gain, best = _grant_wishes(sums, wishes, _pick_rows(work.picked[: len(rows)], work.picks), work)
    node.threshold = work.cuts[best]
    return gain


@routine
def _grant_wishes(sums: Singles, wishes: Singles, n_picks: int, work: Scratch) -> tuple[float, int]:
    """The largest sum of the wishes at or above a cut, and that cut's place."""
    count = _draw_cuts(sums, n_picks, work)
    for place in range(count + 1):
        work.counts[place] = 0
    for i in range(len(sums)):
        work.counts[unsigned(_bin_of(sums[i], work.cuts))] += wishes[i]
    most, best, above = -np.inf, 0, 0.0
    for place in range(count - 1, -1, -1):
        above += work.counts[place + 1]
        if above > most:
            most, best = above, place
    return most, best


@routine
def sum_terms(node: Any, cells: Cells, rows: Ints, work: Scratch) -> None:
    """Like `tree.project`, into `work.sums`. Offers share axes, so each is gathered only once."""
    sums = work.sums[: len(rows)]
    for i in range(len(rows)):
        sums[i] = 0
    for term in range(node.terms):
        index, weight = node.axes[term], node.weights[term]
        axis, line = cells.axes[index], work.lines[index]
        if not work.lined_up[index]:
            work.lined_up[index] = True
            for i in range(len(rows)):
                line[i] = axis[narrow(rows[i])]
        for i in range(len(rows)):
            sums[i] += weight * line[i]


@step
def _stake(errors: Singles, row: int) -> np.float32:
    stake, width = np.float32(0), errors.shape[1] * BAND
    for at in range(0, width, BAND):
        stake += total(load(errors, row * width + at, BAND))
    return stake


@step
def _bin_of(value: float, cuts: Singles) -> int:
    """The count of cuts at or below a value."""
    return count_bits(as_bits(load(cuts, 0, _BINS) <= value))


@routine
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


@routine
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


@routine
def _sort_cuts(cuts: Singles, drawn: int) -> tuple[int, np.float32]:
    """Move the distinct ones of the drawn values to the front of `cuts`, in rising order.

    Returns their count, and the value that over half of the drawn ones have, or else NaN.
    """
    for place in range(_BINS):
        cuts[place] = np.inf
        cuts[_BINS + place] = cuts[_BINS + place] if place < drawn else np.inf
    for place in range(drawn):  # Equal values fall on the last of their places.
        value = cuts[_BINS + place]
        cuts[max(0, _bin_of(value, cuts[_BINS:]) - 1)] = value
    count, last, common = 0, -1, np.float32(np.nan)
    for place in range(drawn):
        value, cuts[place] = cuts[place], np.inf
        if value < np.inf:
            cuts[count] = value
            common = value if 2 * (place - last) > drawn else common
            count, last = count + 1, place
    return count, common


@step
def place_threshold(node: Any, sums: Singles) -> None:
    """Put a split's threshold halfway from its cut to the highest sum below that."""
    cut, lowest = node.threshold, np.float32(_LOWEST)
    low = lowest
    for value in sums:
        low = max(low, value if value < cut else lowest)
    middle = np.float32(0.5) * low + np.float32(0.5) * cut
    node.threshold = middle if middle < cut else low


@step
def _sort_categories(
    codes: Ints, rows: Ints, errors: Singles, members: np.ndarray, work: Scratch
) -> int:
    """Sum the errors by category, and count those that occur.

    `work.order` lists them by their vote for the class in which they differ most.
    """
    bins, order, keys = work.bins, work.order, work.counts
    count, width = 0, bins.shape[1] * BAND
    for code in range(len(members)):
        members[code] = 0
    for row in rows:
        code = codes[narrow(row)]
        if not members[narrow(code)]:  # Of thousands of categories, a small node has few.
            members[narrow(code)], order[count], count = 1, code, count + 1
            for at in range(code * width, (code + 1) * width, BAND):
                store(bins, at, spread(np.float32(0), BAND))
        add_errors(errors, row, bins, code)
    sums = work.running
    clear_errors(sums, 1)
    for code in order[:count]:
        members[code] = 0
        add_errors(bins, code, sums, 0)
    most = -np.inf
    for band in range(bins.shape[1]):
        for lane in range(LANES):
            excess, lack, apart = sums[0, band, 0, lane] + 1e-9, sums[0, band, 1, lane] + 1e-9, 1e-9
            for code in order[: count * (excess + lack > 1e-8)]:  # In some lanes no class votes.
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
    clear_errors(running, 2)
    for place in range(count):
        add_errors(work.bins, work.order[place], running, 1)
    best, best_net, best_below = -np.inf, -np.inf, 0
    for below in range(1, count):
        add_errors(work.bins, work.order[below - 1], running, 0)
        if below == 1 and _stake(running, 0) == 0:
            continue  # The lowest cut may have no row below it.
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
