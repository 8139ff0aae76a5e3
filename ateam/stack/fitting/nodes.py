"""The rows that reach one node of a draft that is being grown, and a sample of them."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.compiled.lanes import LANES, any_above_zero, block, filled, magnitude
from ateam.compiled.vectors import Vector, store, total, where
from ateam.dataset import Floats, Ints, Records, Singles
from ateam.stack.fitting.passes import gate_of, read_input

OUTPUTS = 4  # that the search for one split looks at


class Paths(NamedTuple):
    """The splits of a draft, and all that their gates need."""

    cells: Singles
    inputs: Records
    terms: Records
    first_terms: Ints  # (features + 1,)
    splits: Records


class Residuals(NamedTuple):
    """Some blocks, and what the draft still gets wrong on them."""

    blocks: Ints
    gradients: Singles  # (blocks, outputs, LANES)
    hessians: Singles
    reach: Singles  # (blocks, LANES): of the node at hand
    stakes: Singles  # (blocks, LANES)


class Sample(NamedTuple):
    rows: Ints  # places among the rows of all blocks
    derivatives: Singles  # (rows, 2 * OUTPUTS): gradients, then hessians, weighted to be unbiased

    @classmethod
    def sized(cls, rows: int) -> "Sample":
        return cls(np.empty(rows, np.int32), np.empty((rows, 2 * OUTPUTS), np.float32))


@step
def _gate(paths: Paths, split: int, number: int) -> Vector:
    own, cells = paths.splits[split], paths.cells[number]
    first, end = paths.first_terms[own.feature], paths.first_terms[own.feature + 1]
    sums = filled(0)
    for term in paths.terms[first:end]:
        source = paths.inputs[term.input]
        raw = block(cells, source.axis)
        lone = end - first == 1 and source.category < 0
        sums += (raw if lone else read_input(raw, source)) * term.weight
    return gate_of(sums, own.threshold, own.slope)


@kernel
def find_reach(paths: Paths, node: int, rows: Residuals, energies: Floats) -> None:
    """Write the node's reach, and add up each output's squared gradients there."""
    for place in range(len(rows.blocks)):
        reach, at = filled(1), node
        while at > 0 and any_above_zero(reach):
            gate = _gate(paths, (at - 1) // 2, rows.blocks[place])
            reach = reach * (gate if at % 2 == 0 else filled(1) - gate)
            at = paths.splits[(at - 1) // 2].parent
        store(rows.reach, LANES * place, reach)
        for output in range(len(energies) if any_above_zero(reach) else 0):
            gradients = block(rows.gradients[place], output)
            energies[output] += total(gradients * gradients * reach)


@kernel
def draw_sample(rows: Residuals, outputs: Ints, offset: float, sample: Sample) -> tuple[int, float]:
    """Draw the node's rows by their stakes, systematically. Returns their count and total stake."""
    whole = 0.0
    for place in range(len(rows.blocks)):
        stakes = filled(0)
        for output in outputs:
            stakes += magnitude(block(rows.gradients[place], output))
            stakes += block(rows.hessians[place], output)
        stakes = stakes * block(rows.reach, place)
        store(rows.stakes, LANES * place, where(stakes > 1e-9, stakes, 0))
        whole += total(stakes)
    interval = whole / len(sample.rows)
    count, left = 0, offset * interval
    for place in range(len(rows.blocks)):
        together = total(block(rows.stakes, place))
        if together <= left:
            left -= together
            continue
        for lane in range(LANES):
            stake = rows.stakes[place, lane]
            left -= min(stake, interval)
            if left < 0 and count < len(sample.rows):
                left += interval
                weight = rows.reach[place, lane] * max(1.0, interval / stake)
                sample.rows[count] = LANES * rows.blocks[place] + lane
                for at in range(OUTPUTS):
                    output, used = outputs[at % len(outputs)], weight * (at < len(outputs))
                    sample.derivatives[count, at] = used * rows.gradients[place, output, lane]
                    sample.derivatives[count, OUTPUTS + at] = (
                        used * rows.hessians[place, output, lane]
                    )
                count += 1
    return count, whole


@kernel
def take_in_votes(paths: Paths, split: int, rows: Residuals, outputs: Ints, votes: Floats) -> None:
    """Update the gradients, to first order, for the votes (2, outputs) of a split of the node."""
    for place in range(len(rows.blocks)):
        reach = block(rows.reach, place)
        if any_above_zero(reach):
            gate = _gate(paths, split, rows.blocks[place])
            for at in range(len(outputs)):
                change = (gate * (votes[1, at] - votes[0, at]) + votes[0, at]) * reach
                gradients = block(rows.gradients[place], outputs[at])
                gradients += block(rows.hessians[place], outputs[at]) * change
                store(rows.gradients[place], LANES * outputs[at], gradients)
