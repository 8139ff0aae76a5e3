"""The search for one split: prototypes propose the cuts, and a sample of rows judges them."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.bits import narrow
from ateam.compiled.jit import kernel, routine, step
from ateam.compiled.lanes import LANES, block, filled
from ateam.compiled.vectors import Vector, load, spread, store, total, where
from ateam.dataset import Floats, Ints, Records, Singles
from ateam.stack.fitting.nodes import OUTPUTS, Sample
from ateam.stack.fitting.passes import read_input

CUTS = 16  # prototypes for one split
MOST_NAMED = 12  # categories in a new set
_WIDE = 2 * OUTPUTS
_LONGEST = 12  # Newton steps are damped to this, which is about a sure vote for a rare class.
_WIDTHS = 0.0, 1 / 16, 1 / 4, 1.0, 2.0, 4.0, 8.0  # as multiples of the mean distance from the cut


class Bench(NamedTuple):
    """A node's rows side by side. The first block holds its prototypes, and the rest its sample."""

    cells: Singles  # (axes, places): only those of the offered inputs are filled
    sums: Singles  # (places,): the feature at hand
    residuals: Singles  # (places,)
    curvatures: Singles  # (places,)
    cuts: Singles  # (CUTS,)
    bins: Singles  # (LANES,)
    histogram: Singles  # (bins or categories, 2 * OUTPUTS)
    whole: Singles  # (2 * OUTPUTS,): the sample's summed derivatives

    @classmethod
    def sized(cls, axes: int, rows: int, categories: int) -> "Bench":
        places = 2 * LANES + rows
        shapes = (axes, places), places, places, places, CUTS, LANES
        histogram = (max(CUTS + 1, categories), _WIDE)
        return cls._make(np.zeros(shape, np.float32) for shape in (*shapes, histogram, _WIDE))


@kernel
def lay_out(cells: Singles, axes: Ints, prototypes: Ints, sample: Sample, bench: Bench) -> None:
    flat, stride = cells.reshape(-1), cells.shape[1] * LANES
    for axis in axes:
        line, start = bench.cells[axis], axis * LANES
        for place in range(CUTS):
            row = prototypes[place % len(prototypes)]
            line[place] = flat[row // LANES * stride + start + row % LANES]
        for place in range(len(sample.rows)):
            row = narrow(sample.rows[place])
            line[LANES + place] = flat[np.uint64(row // LANES * stride + start + row % LANES)]
    whole = spread(np.float32(0), _WIDE)
    for place in range(len(sample.rows)):
        whole += load(sample.derivatives, _WIDE * place, _WIDE)
    store(bench.whole, 0, whole)


@kernel
def pursue(inputs: Records, offered: Ints, sample: Sample, bench: Bench, terms: Records) -> int:
    """A direction in which the first output should rise, by matching pursuit. Counts its terms."""
    blocks, count = 1 + -(-len(sample.rows) // LANES), 0
    shift = bench.whole[0] / (bench.whole[OUTPUTS] + 1e-9)
    for place in range(LANES * (blocks - 1)):
        inside = place < len(sample.rows)
        curvature = sample.derivatives[place, OUTPUTS] if inside else 0
        bench.curvatures[LANES + place] = curvature
        bench.residuals[LANES + place] = (
            shift * curvature - sample.derivatives[place, 0] if inside else 0
        )
    for _ in range(len(terms)):
        best, best_gain, best_weight, best_mean = -1, 0.0, 0.0, 0.0
        for number in offered:
            source = inputs[number]
            pull, first, second = 0.0, 0.0, 0.0
            for at in range(1, blocks):
                cells = read_input(block(bench.cells[source.axis], at), source)
                pull += total(cells * block(bench.residuals, at))
                first += total(cells * block(bench.curvatures, at))
                second += total(cells * cells * block(bench.curvatures, at))
            mean = first / (bench.whole[OUTPUTS] + 1e-9)
            weight = pull / (second * 1.001 - first * mean + 1e-3)
            if pull * weight > best_gain and weight * source.direction >= 0:
                best, best_gain, best_weight, best_mean = number, pull * weight, weight, mean
        if best < 0:
            break
        for at in range(1, blocks):
            cells = read_input(block(bench.cells[inputs[best].axis], at), inputs[best]) - best_mean
            fitted = cells * best_weight * block(bench.curvatures, at)
            store(bench.residuals, LANES * at, block(bench.residuals, at) - fitted)
        place = 0
        while place < count and terms[place].input != best:
            place += 1
        terms[place].weight = best_weight + (terms[place].weight if place < count else 0)
        terms[place].input, count = best, max(count, place + 1)
    return count


@kernel
def judge_features(
    inputs: Records,
    terms: Records,
    first_terms: Ints,
    sample: Sample,
    bench: Bench,
    regularisation: float,
    gains: Floats,
) -> None:
    """The gain of each feature's best cut at a prototype."""
    for feature in range(len(gains)):
        own = terms[first_terms[feature] : first_terms[feature + 1]]
        rising = _sum_terms(inputs, own, len(sample.rows), bench)
        gains[feature], _ = _best_cut(sample, bench, regularisation, rising)


@kernel
def place_split(
    inputs: Records,
    terms: Records,
    sample: Sample,
    bench: Bench,
    regularisation: float,
    ramps: tuple[bool, bool],
    votes: Floats,
) -> tuple[float, float, int]:
    """A feature's threshold, slope and prototype. It writes the best votes, (4, OUTPUTS).

    `ramps` says whether the split may be a step, and whether a ramp. The votes are those of the
    two children; then come each output's gain, and the mean of the gate.
    """
    count, sums = len(sample.rows), bench.sums[LANES:]
    rising = _sum_terms(inputs, terms, count, bench)
    _, at = _best_cut(sample, bench, regularisation, rising)
    cut, prototype = bench.cuts[at], 0
    for place in range(CUTS):
        prototype = place if bench.sums[place] == cut else prototype
    for _ in range(2):  # Rows between the neighbouring cuts take their turn as cuts.
        low, high, found = np.float32(-np.inf), np.float32(np.inf), 1
        for other in bench.cuts:
            low = other if low < other < cut else low
            high = other if cut < other < high else high
        for place in range(CUTS):
            bench.sums[place] = cut
        for place in range(count):
            if low <= sums[place] < high and sums[place] != cut and found < CUTS:
                bench.sums[found], found = sums[place], found + 1
        _, at = _best_cut(sample, bench, regularisation, rising)
        cut = bench.cuts[at]
    above, distance, weight = np.float32(np.inf), 0.0, 1e-9
    for place in range(count):
        above = sums[place] if cut < sums[place] < above else above
        distance += sample.derivatives[place, OUTPUTS] * min(abs(sums[place] - cut), 4.0)
        weight += sample.derivatives[place, OUTPUTS]
    middle = np.float32(cut + min(above - cut, 1.0) / 2)
    threshold, best_slope, best = float(middle if middle < above else cut), 0.0, -1.0
    for width in _WIDTHS:
        slope = 1 / (width * distance / weight + 1e-6) if width else 0.0
        if ramps[1 if width else 0]:
            gain = _fit_votes(sample, bench, threshold, slope, regularisation, votes)
            if gain > best:
                best_slope, best = slope, gain * (1 if width else 0.9)
    _fit_votes(sample, bench, threshold, best_slope, regularisation, votes)
    return threshold, best_slope, prototype


@kernel
def judge_sets(
    axes: Ints,
    arities: Ints,
    sample: Sample,
    bench: Bench,
    regularisation: float,
    overhead: float,
    named: Ints,
    gains: Floats,
) -> None:
    """Each axis's set of categories with the most gain for its size, (axes, MOST_NAMED), then -1.

    A set takes the categories that pull one output furthest one way. `overhead` is the price of a
    split with one category, in those of a further one.
    """
    for place in range(len(axes)):
        codes, histogram = bench.cells[axes[place], LANES:], bench.histogram
        for code in range(arities[place]):
            store(histogram, _WIDE * code, spread(np.float32(0), _WIDE))
        for row in range(len(sample.rows)):
            _add_row(histogram, min(narrow(codes[row]), narrow(arities[place] - 1)), sample, row)
        gains[place], taken = 0.0, bench.bins
        shift = bench.whole[0] / (bench.whole[OUTPUTS] + 1e-9)
        for sign in (-1.0, 1.0):
            inside, last = spread(np.float32(0), _WIDE), np.inf
            for count in range(min(MOST_NAMED, arities[place] - 1)):
                best, strongest = -1, 0.0
                for code in range(arities[place]):
                    curvature = histogram[code, OUTPUTS]
                    pull = sign * (histogram[code, 0] - shift * curvature)
                    pull /= np.sqrt(curvature + regularisation + 1)
                    if strongest < pull < last:
                        best, strongest = code, pull
                if best < 0:
                    break
                taken[count], last = best, strongest
                inside += load(histogram, _WIDE * best, _WIDE)
                gain = _gain(inside, bench, regularisation, False) * overhead / (overhead + count)
                if gain > gains[place]:
                    gains[place] = gain
                    for at in range(MOST_NAMED):
                        named[place, at] = taken[at] if at <= count else -1


@routine
def _sum_terms(inputs: Records, terms: Records, count: int, bench: Bench) -> bool:
    """Write a feature to `bench.sums`, and return whether a constraint binds it."""
    constrained = False
    for at in range(1 + -(-count // LANES)):
        sums = filled(0)
        for term in terms:
            source = inputs[term.input]
            raw = block(bench.cells[source.axis], at)
            lone = len(terms) == 1 and source.category < 0
            sums += (raw if lone else read_input(raw, source)) * term.weight
            constrained |= source.direction != 0
        store(bench.sums, LANES * at, sums)
    return constrained


@routine
def _best_cut(
    sample: Sample, bench: Bench, regularisation: float, rising: bool
) -> tuple[float, int]:
    """The gain of the best of the cuts at the first sums, and its place in `bench.cuts`."""
    cuts, histogram = bench.cuts, bench.histogram
    for count in range(CUTS):
        at = count
        while at > 0 and cuts[at - 1] > bench.sums[count]:
            cuts[at], at = cuts[at - 1], at - 1
        cuts[at] = bench.sums[count]
    for at in range(CUTS + 1):
        store(histogram, _WIDE * at, spread(np.float32(0), _WIDE))
    for start in range(0, len(sample.rows), LANES):
        sums, bins = load(bench.sums, LANES + start, LANES), filled(0)
        for cut in cuts:
            bins += where(sums > cut, filled(1), 0)
        store(bench.bins, 0, bins)
        for lane in range(min(LANES, len(sample.rows) - start)):
            _add_row(histogram, narrow(np.int32(bench.bins[lane])), sample, start + lane)
    best, best_at, below = 0.0, CUTS // 2, spread(np.float32(0), _WIDE)
    for at in range(CUTS):
        below += load(histogram, _WIDE * at, _WIDE)
        gain = _gain(below, bench, regularisation, rising)
        if gain > best:
            best, best_at = gain, at
    return best, best_at


@step
def _add_row(histogram: Singles, at: int, sample: Sample, row: int) -> None:
    derivatives = load(sample.derivatives, _WIDE * row, _WIDE)
    store(histogram, _WIDE * at, load(histogram, _WIDE * at, _WIDE) + derivatives)


@step
def _gain(below: Vector, bench: Bench, regularisation: float, rising: bool) -> float:
    """Twice the fall in the loss, if some rows get other votes than the rest."""
    store(bench.residuals, 0, below)
    gain = 0.0
    for output in range(OUTPUTS):
        low, low_curvature = bench.residuals[output], bench.residuals[OUTPUTS + output]
        whole, curvature = bench.whole[output], bench.whole[OUTPUTS + output] + 1e-9
        pull = low - whole * low_curvature / curvature
        variance = max(0.0, low_curvature * (1 - low_curvature / curvature))
        gain += (
            pull
            * pull
            / (variance + regularisation + abs(pull) / _LONGEST)
            * (pull > 0 or not rising)
        )
    return gain


@routine
def _fit_votes(
    sample: Sample,
    bench: Bench,
    threshold: float,
    slope: float,
    regularisation: float,
    votes: Floats,
) -> float:
    """A damped Newton step for the votes of a split on `bench.sums`, and its gain."""
    first = second = spread(np.float32(0), _WIDE)
    for row in range(len(sample.rows)):
        distance = bench.sums[LANES + row] - threshold
        gate = min(max(distance * slope + 0.5, 0.0), 1.0) if slope else 1.0 * (distance > 0)
        gated = load(sample.derivatives, _WIDE * row, _WIDE) * gate
        first, second = first + gated, second + gated * gate
    store(bench.residuals, 0, first)
    store(bench.residuals, _WIDE, second)
    gain = 0.0
    for output in range(OUTPUTS):
        whole, curvature = bench.whole[output], bench.whole[OUTPUTS + output] + 1e-9
        mean = bench.residuals[OUTPUTS + output] / curvature
        pull = mean * whole - bench.residuals[output]
        variance = max(0.0, bench.residuals[_WIDE + OUTPUTS + output] - mean * mean * curvature)
        rise = pull / (variance + regularisation + abs(pull) / _LONGEST)
        votes[0, output] = (
            -whole / (curvature + regularisation + abs(whole) / _LONGEST) - mean * rise
        )
        votes[1, output], votes[2, output] = votes[0, output] + rise, pull * rise
        votes[3, output] = mean
        gain += pull * rise
    return gain
