"""The forward and the backward pass of a draft over one block of rows.

A node that no row of the block reaches is skipped, with all that lies beneath it.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.jit import routine, step
from ateam.compiled.lanes import LANES, any_above_zero, block, clipped, filled
from ateam.compiled.simd import aligned
from ateam.compiled.vectors import Vector, store, total, where
from ateam.dataset import Flags, Records, Singles
from ateam.objectives.derivatives import Derivatives
from ateam.objectives.losses import derive
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.task import Blocks, Task

Places = NDArray[np.uint32]  # An unsigned index spares numba's test for a negative one.


class Numbers(NamedTuple):
    """One value for each of a draft's numbers. The last four are views of the first."""

    flat: Singles
    weights: Singles
    thresholds: Singles
    slopes: Singles
    votes: Singles

    @classmethod
    def zeros(cls, draft: Draft) -> "Numbers":
        terms, splits = len(draft.terms), len(draft.splits)
        # Whole blocks, so that vector code may run past the end.
        flat = np.zeros(-(-(terms + 2 * splits + len(draft.votes)) // LANES) * LANES, np.float32)
        slopes, votes = terms + splits, terms + 2 * splits
        return cls(
            flat,
            flat[:terms],
            flat[terms:slopes],
            flat[slopes:votes],
            flat[votes : votes + len(draft.votes)],
        )


class Network(NamedTuple):
    """A draft as flat arrays, and room for what the passes work out on one block."""

    numbers: Numbers
    inputs: Records  # of INPUT: those that the terms use
    term_inputs: Places
    first_terms: Places  # (features + 1,)
    parents: Places
    features: Places  # of the splits
    first_votes: Places  # (nodes + 1,)
    outputs: Places  # of the votes
    cells: Singles  # (inputs, LANES)
    sums: Singles  # (features, LANES)
    gates: Singles  # (splits, LANES)
    reach: Singles  # (nodes, LANES)
    node_gradients: Singles  # (nodes, LANES): of the loss, by the node's reach
    sum_gradients: Singles  # (features, LANES)
    reached: Flags  # (nodes,): by any row
    summed: Flags  # (features,): whether `sums` holds this block's
    sloped: Flags  # (features,): whether `sum_gradients` does
    at: Derivatives

    @classmethod
    def of(cls, draft: Draft, task: Task) -> "Network":
        terms, splits, votes = draft
        numbers, counts = Numbers.zeros(draft), draft.term_counts()
        numbers.weights[:], numbers.votes[:] = terms["weight"], votes["value"]
        numbers.thresholds[:], numbers.slopes[:] = splits["threshold"], splits["slope"]
        lone = counts[terms["feature"]] == 1
        used, term_inputs = np.unique(2 * terms["input"] + lone, return_inverse=True)
        inputs, unclipped = task.inputs.take(used // 2), used % 2 == 1
        inputs["low"][unclipped], inputs["high"][unclipped] = -np.inf, np.inf
        places = (
            term_inputs,
            np.concatenate([[0], np.cumsum(counts)]),
            splits["parent"],
            splits["feature"],
            np.searchsorted(votes["node"], np.arange(draft.n_nodes + 1)),
            votes["output"],
        )
        features, nodes, outputs = len(counts), draft.n_nodes, task.rows.targets.shape[1]
        ends = np.cumsum(
            [0, len(used), features, len(splits), nodes, nodes, features, *[outputs] * 3]
        ).tolist()
        room = aligned(ends[-1], LANES // 2).view(np.float32)
        lanes = [room[ends[place] : ends[place + 1]] for place in range(9)]
        flags = [np.zeros(count, np.bool_) for count in (nodes, features, features)]
        parts = [*(array.astype(np.uint32) for array in places), *lanes[:6], *flags]
        return cls._make([numbers, inputs, *parts, Derivatives(*lanes[6:])])

    def written_to(self, draft: Draft) -> Draft:
        """The draft from which this was made, with the present numbers."""
        terms, splits, votes = draft = draft.copy()
        _, terms["weight"], splits["threshold"], splits["slope"], votes["value"] = self.numbers
        return draft


@step
def read_input(cells: Vector, source: np.record) -> Vector:
    if source.category >= 0:
        return where(cells == source.category, filled(1), 0)
    return clipped(cells, source.low, source.high)


@step
def gate_of(sums: Vector, threshold: float, slope: float) -> Vector:
    if slope == 0:
        return where(sums > threshold, filled(1), 0)
    return clipped((sums - threshold) * slope + 0.5, 0, 1)


@routine
def forward(net: Network, rows: Blocks, number: int) -> float:
    """Work out one block's scores and their derivatives, and return its weighted loss."""
    cells, numbers = rows.cells[number], net.numbers
    for place in range(len(net.inputs)):
        source = net.inputs[place]
        store(net.cells, LANES * place, read_input(block(cells, source.axis), source))
    for feature in range(len(net.summed)):
        net.summed[feature] = False
    for output in range(len(net.at.scores)):
        store(net.at.scores, LANES * output, filled(0))
    _arrive(net, 0, filled(1))
    for split in range(len(net.parents)):
        parent, feature = net.parents[split], net.features[split]
        if not net.reached[parent]:
            net.reached[2 * split + 1] = net.reached[2 * split + 2] = False
            continue
        if not net.summed[feature]:
            sums = filled(0)
            for term in range(net.first_terms[feature], net.first_terms[feature + 1]):
                sums += block(net.cells, net.term_inputs[term]) * numbers.weights[term]
            store(net.sums, LANES * feature, sums)
            net.summed[feature] = True
        gate = gate_of(block(net.sums, feature), numbers.thresholds[split], numbers.slopes[split])
        store(net.gates, LANES * split, gate)
        _arrive(net, 2 * split + 2, block(net.reach, parent) * gate)
        _arrive(net, 2 * split + 1, block(net.reach, parent) - block(net.reach, 2 * split + 2))
    weights = block(rows.weights, number)
    return total(derive(rows.loss, rows.targets[number], weights, net.at) * weights)


@step
def _arrive(net: Network, node: int, reach: Vector) -> None:
    store(net.reach, LANES * node, reach)
    store(net.node_gradients, LANES * node, filled(0))
    net.reached[node] = any_above_zero(reach)
    if net.reached[node]:
        for vote in range(net.first_votes[node], net.first_votes[node + 1]):
            output, value = net.outputs[vote], net.numbers.votes[vote]
            store(net.at.scores, LANES * output, block(net.at.scores, output) + reach * value)


@routine
def backward(net: Network, gradients: Numbers, stepped: Flags) -> None:
    """Add the block's gradients. A step passes its gate's on to its feature if that is flagged."""
    numbers = net.numbers
    for feature in range(len(net.sloped)):
        net.sloped[feature] = False
    for split in range(len(net.parents) - 1, -1, -1):
        parent, feature = net.parents[split], net.features[split]
        if not net.reached[parent]:
            continue
        low = _through_votes(net, 2 * split + 1, gradients)
        rise = _through_votes(net, 2 * split + 2, gradients) - low
        gate, slope = block(net.gates, split), numbers.slopes[split]
        store(
            net.node_gradients,
            LANES * parent,
            block(net.node_gradients, parent) + low + gate * rise,
        )
        by_sum = rise * block(net.reach, parent)
        if slope != 0:
            inside = gate - gate * gate
            if not any_above_zero(inside):
                continue
            by_sum = where(inside > 0, by_sum, 0)
            gradients.slopes[split] += total(by_sum * (gate - 0.5)) / slope
            by_sum = by_sum * slope
            gradients.thresholds[split] -= total(by_sum)
        elif not stepped[feature]:
            continue
        if net.sloped[feature]:
            by_sum += block(net.sum_gradients, feature)
        store(net.sum_gradients, LANES * feature, by_sum)
        net.sloped[feature] = True
    _through_votes(net, 0, gradients)
    for feature in range(len(net.sloped)):
        if net.sloped[feature]:
            by_sum = block(net.sum_gradients, feature)
            for term in range(net.first_terms[feature], net.first_terms[feature + 1]):
                gradients.weights[term] += total(by_sum * block(net.cells, net.term_inputs[term]))


@step
def _through_votes(net: Network, node: int, gradients: Numbers) -> Vector:
    """Add the gradients of a node's votes, and complete the gradient by its reach."""
    by_reach = block(net.node_gradients, node)
    if net.reached[node]:
        for vote in range(net.first_votes[node], net.first_votes[node + 1]):
            by_score = block(net.at.gradients, net.outputs[vote])
            gradients.votes[vote] += total(by_score * block(net.reach, node))
            by_reach += by_score * net.numbers.votes[vote]
        store(net.node_gradients, LANES * node, by_reach)
    return by_reach
