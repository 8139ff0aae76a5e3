"""Choosing a node's split, by Quinlan's rules for C4.5 release 8."""

from typing import Any

import numpy as np

from ateam.compiled.bits import lowest_bit, narrow, scramble, signed, unsigned
from ateam.compiled.jit import step
from ateam.dataset import Floats, Ints
from ateam.published.trees.arrays import (
    CLASS_MASK,
    GAP_RANK,
    LEAF,
    RANK_SHIFT,
    ROW_BITS,
    ROW_MASK,
    Presorted,
    Scan,
    Sides,
    TreeOptions,
    Workspace,
)

# Tolerances apply to weights and to bits of information, never to the values of a column.
TINY = 1e-6
_AVERAGE_SLACK = 1e-3
_MANY_CATEGORIES = 0.3  # per row of the table


@step
def prepare_columns(table: Presorted, work: Workspace) -> None:
    """Leave columns with very many categories out of the average gain, unless all are such."""
    scan, limit = work.scan, _MANY_CATEGORIES * len(table.labels)
    salt = 0
    for column in range(len(table.arity)):
        scan.columns[column] = column
        seen, previous = 0, GAP_RANK
        if table.arity[column] >= limit:
            for key in table.keys[column]:
                seen += previous != key >> RANK_SHIFT != GAP_RANK
                previous = key >> RANK_SHIFT
        scan.averaged[column] = seen < limit
        if seen >= limit:
            salt += scramble(~column)
    any_averaged = False
    for column in range(len(table.arity)):
        any_averaged |= scan.averaged[column]
    for column in range(len(table.arity)):
        scan.averaged[column] |= not any_averaged
    work.state[0].salt = salt


@step
def split_node(
    table: Presorted, options: TreeOptions, work: Workspace, index: int, start: int, end: int
) -> None:
    """Give a node its column and threshold, if some split is worth making."""
    name = work.state[0].salt
    for i in range(unsigned(start), unsigned(end)):
        name += table.marks[narrow(work.rows[i])] * (signed(work.weights[i] * 2.0**40) | 1)
    # Replacing one row of the table changes only the nodes that it reaches. The others are
    # found here, and cost no scan.
    split = work.scan.memo[scramble(name) & (len(work.scan.memo) - 1)]
    if split.name != name or options.tried_columns > 0:
        split.name = name
        _choose(table, options, work, index, start, end, split)
    node = work.nodes[index]
    node.column = split.column
    node.threshold = np.nan
    if split.column != LEAF and table.arity[split.column] == 0:
        node.threshold = _threshold(table, options, split)


@step
def _threshold(table: Presorted, options: TreeOptions, split: Any) -> float:
    # The nudge keeps a value that lies just halfway on one side, whatever the column's unit.
    middle = split.low * (0.5 - 1e-9) + split.high * (0.5 + 1e-9)
    if not split.low <= middle < split.high:
        middle = split.low
    if options.midpoints:
        return middle
    keys = table.keys[split.column]
    at, span = 0, len(keys)
    while span > 1:
        half = span >> 1
        at += half * (table.values[keys[at + half] & ROW_MASK, split.column] <= middle)
        span -= half
    return table.values[keys[at] & ROW_MASK, split.column]


@step
def _choose(
    table: Presorted,
    options: TreeOptions,
    work: Workspace,
    index: int,
    start: int,
    end: int,
    split: Any,
) -> None:
    scan, n_columns = work.scan, len(table.arity)
    total = work.nodes[index].weight
    whole = total < len(scan.xlogx)
    for i in range(start, end):
        scan.weighed.weights[work.rows[i]] = work.weights[i]
        scan.counted.weights[work.rows[i]] = work.weights[i]
        whole &= work.weights[i] == np.floor(work.weights[i])
    counts, present = work.counts[index], 0
    for label in range(len(counts)):
        scan.labels[present], present = label, present + (counts[label] > 0)
    labels, tried, best = scan.labels[:present], 0, LEAF
    while best == LEAF and tried < n_columns:
        first, tried = tried, min(n_columns, tried + (options.tried_columns or n_columns))
        if options.tried_columns > 0:
            _draw_columns(work, first, tried)
        _mark_rows(table, work, start, end, first, tried)
        for turn in range(first, tried):
            size = _line_up(table, scan, turn, counts, labels)
            scan.offers[turn].gain = -1.0
            if size < 2 or scan.run[0] >> RANK_SHIFT == scan.run[size - 1] >> RANK_SHIFT:
                continue
            if table.arity[scan.columns[turn]] > 0:
                _offer_categories(options, scan, labels, size, total, whole, scan.offers[turn])
            elif whole:  # Spelled out, so that each case gets a loop without the test.
                _offer_cut(
                    options, scan, labels, scan.counted, size, total, True, scan.offers[turn]
                )
            else:
                _offer_cut(
                    options, scan, labels, scan.weighed, size, total, False, scan.offers[turn]
                )
        best = _best_offer(options, scan, first, tried)
    split.column = LEAF if best == LEAF else scan.columns[best]
    if best != LEAF and table.arity[split.column] == 0:
        split.low = table.values[scan.offers[best].below, split.column]
        split.high = table.values[scan.offers[best].above, split.column]


@step
def _draw_columns(work: Workspace, first: int, last: int) -> None:
    columns, state = work.scan.columns, work.state[0]
    for turn in range(first, last):
        state.random += 1
        other = turn + (scramble(state.random) >> 16) % (len(columns) - turn)
        columns[turn], columns[other] = columns[other], columns[turn]


@step
def _mark_rows(
    table: Presorted, work: Workspace, start: int, end: int, first: int, last: int
) -> None:
    """Set a bit at each row's position in each column. Reading the bits back sorts the rows."""
    scan, words = work.scan, work.scan.bits.shape[1]
    sparse = end - start < words
    for i in range(unsigned(start), unsigned(end)):
        positions = table.positions[narrow(work.rows[i])]
        for turn in range(unsigned(first), unsigned(last)):
            at = signed(narrow(positions[narrow(scan.columns[turn])]))
            scan.bits[turn, at >> 6] |= 1 << (at & 63)
            if sparse:
                scan.busy[turn, at >> 12] |= 1 << ((at >> 6) & 63)
    if not sparse:
        for turn in range(first, last):
            for group in range(scan.busy.shape[1]):
                left = words - 64 * group
                scan.busy[turn, group] = -1 if left >= 64 else (1 << left) - 1


@step
def _line_up(table: Presorted, scan: Scan, turn: int, counts: Floats, labels: Ints) -> int:
    """Put the marked rows' keys in `run`, less the gaps, and return their count."""
    keys, size = table.keys[scan.columns[turn]], 0
    for group in range(scan.busy.shape[1]):
        busy = scan.busy[turn, group]
        scan.busy[turn, group] = 0
        while busy:
            word = unsigned(64 * group + lowest_bit(busy))
            busy &= busy - 1
            bits = scan.bits[turn, word]
            scan.bits[turn, word] = 0
            while bits:
                scan.run[unsigned(size)] = keys[unsigned(64 * signed(word) + lowest_bit(bits))]
                bits &= bits - 1
                size += 1
    for label in labels:
        scan.known[narrow(label)] = counts[narrow(label)]
    while size > 0 and scan.run[size - 1] >> RANK_SHIFT == GAP_RANK:
        size -= 1
        key = scan.run[size]
        scan.known[(key >> ROW_BITS) & CLASS_MASK] -= scan.weighed.weights[key & ROW_MASK]
    scan.run[size] = -1
    return size


@step
def _xlogx(scan: Scan, x: float, whole: bool) -> float:
    if whole:
        return scan.xlogx[unsigned(signed(x))]
    return x * np.log2(x) if x > TINY else 0.0


@step
def _start_scan(scan: Scan, labels: Ints, whole: bool) -> tuple[float, float]:
    """Put every row on the right. Return their weight, and the sum of the class terms."""
    known, terms = 0.0, 0.0
    for listed in labels:
        label = narrow(listed)
        scan.terms[label] = _xlogx(scan, scan.known[label], whole)
        known += scan.known[label]
        terms += scan.terms[label]
    return known, terms


@step
def _offer_cut(
    options: TreeOptions,
    scan: Scan,
    labels: Ints,
    sides: Sides,
    size: int,
    total: float,
    whole: bool,
    offer: Any,
) -> None:
    """The best cut of a numeric column. Entropies here are in bits times weight."""
    known, terms = _start_scan(scan, labels, whole)
    before = _xlogx(scan, known, whole) - terms
    least = options.min_leaf
    if options.cautious:
        least = max(least, min(0.1 * known / len(scan.known), 25.0))
    # The bounds take the sides' type of number, which spares the loop a conversion.
    number, slack = sides.weights.dtype.type, TINY * total
    fewest = number(np.ceil(least - TINY) if whole else least - TINY)
    most = number(known - fewest)
    bar, after, best, cuts = before - slack, before, -1, 0
    left = moving = best_left = right = zero = number(0)
    for listed in labels:
        own = narrow(listed)
        sides.left[own], sides.right[own] = zero, scan.known[own]
        right += sides.right[own]
    following = scan.run[0]
    for i in range(unsigned(1), unsigned(size)):
        key, following = following, scan.run[i]
        moving += sides.weights[key & ROW_MASK]
        if (key ^ following) >> ROW_BITS == 0:
            continue  # Rows of one value and class move together.
        label = (key >> ROW_BITS) & CLASS_MASK
        moved, staying = sides.left[label] + moving, sides.right[label] - moving
        term = _xlogx(scan, moved, whole) + _xlogx(scan, staying, whole)
        terms += term - scan.terms[label]
        sides.left[label], sides.right[label], scan.terms[label] = moved, staying, term
        left, right, moving = left + moving, right - moving, zero
        allowed = ((key ^ following) >> RANK_SHIFT != 0) & (left >= fewest) & (left <= most)
        cuts += allowed
        entropy = _xlogx(scan, left, whole) + _xlogx(scan, right, whole) - terms
        if allowed & (entropy < bar):
            bar, after, best, best_left = entropy - slack, entropy, signed(i) - 1, left
    if best < 0:
        return
    gain = before - after
    if options.cautious:
        gain -= (scan.xlogx[cuts] / cuts) if cuts < len(scan.xlogx) else np.log2(cuts)
    if gain > slack:
        parts = _xlogx(scan, best_left, whole) + _xlogx(scan, known - best_left, whole)
        _rate(scan, offer, gain, parts, known, total, whole)
        offer.below, offer.above = scan.run[best] & ROW_MASK, scan.run[best + 1] & ROW_MASK


@step
def _offer_categories(
    options: TreeOptions, scan: Scan, labels: Ints, size: int, total: float, whole: bool, offer: Any
) -> None:
    """The split of a nominal column into a branch per category."""
    known, terms = _start_scan(scan, labels, whole)
    gain = _xlogx(scan, known, whole) - terms
    branch, cell, sides, large = 0.0, 0.0, 0.0, 0
    for i in range(size):
        key, following = scan.run[i], scan.run[i + 1]
        cell += scan.weighed.weights[key & ROW_MASK]
        if (key ^ following) >> ROW_BITS != 0:
            gain += _xlogx(scan, cell, whole)
            branch += cell
            cell = 0.0
            if (key ^ following) >> RANK_SHIFT != 0:
                sides += _xlogx(scan, branch, whole)
                large += branch >= options.min_leaf - TINY
                branch = 0.0
    if large >= 2:
        gain -= sides
        _rate(scan, offer, gain if gain > TINY else 0.0, sides, known, total, whole)


@step
def _rate(
    scan: Scan, offer: Any, gain: float, sides: float, known: float, total: float, whole: bool
) -> None:
    """Fill in the gain and the gain ratio, in which the gaps count as one more branch."""
    information = _xlogx(scan, total, whole) - sides - _xlogx(scan, total - known, whole)
    offer.gain = gain / total
    offer.ratio = gain / information if information > TINY else 0.0


@step
def _best_offer(options: TreeOptions, scan: Scan, first: int, last: int) -> int:
    """The turn with the best gain ratio among those with at least the average gain."""
    gains, count = 0.0, 0
    for turn in range(first, last):
        if scan.offers[turn].gain >= 0 and scan.averaged[scan.columns[turn]]:
            gains += scan.offers[turn].gain
            count += 1
    if count == 0:
        return LEAF
    enough = max(0.0, gains / count - _AVERAGE_SLACK)
    best, merit = LEAF, 0.0
    for turn in range(first, last):
        offer = scan.offers[turn]
        value = offer.ratio if options.cautious else offer.gain
        if offer.gain >= enough and value > merit + TINY:
            best, merit = turn, value
    return best
