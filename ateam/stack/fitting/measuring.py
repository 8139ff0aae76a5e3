"""A draft's loss, and how that would change with each of its parts, to second order.

Curvatures are those of the Gauss-Newton matrix's diagonal. They come from a second backward pass,
whose gradients are the roots of the hessians, with random signs.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.compiled.lanes import LANES, block, filled, magnitude
from ateam.compiled.vectors import load, root, store, total, where
from ateam.dataset import Flags, Floats, Ints, Singles
from ateam.objectives.losses import derive
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.passes import Network, Numbers, backward, forward
from ateam.stack.fitting.task import Blocks, Task, vote_penalties

_SIGNS = (np.random.default_rng(0).integers(2, size=1021 + LANES) * 2 - 1).astype(np.float32)
# A sure prediction has no curvature, though it would suffer if its votes went. So hessians are
# taken where the scores are only this share as far from the baseline.
_BOLDNESS = 0.75
_TINY = 1e-12


class Outputs(NamedTuple):
    """What a draft gives on some blocks. The arrays are (blocks, outputs, LANES)."""

    loss: float  # weighted and summed
    stakes: Floats  # (nodes,): the summed size of the gradients of the rows that reach each
    scores: Singles
    gradients: Singles
    hessians: Singles


class Sensitivity(NamedTuple):
    """The loss's derivatives by each weight and each vote, as if on all fitted blocks.

    When one of those changes, its *anchor* makes up for the mean effect: the thresholds of a term's
    feature, or the nearest vote above for the same output. The derivatives take that in.
    """

    term_gradients: Floats
    term_curvatures: Floats
    term_means: Floats  # of the input: how far the thresholds move for each unit of weight
    vote_gradients: Floats
    vote_curvatures: Floats
    vote_means: Floats  # likewise
    anchors: Ints  # of the votes
    ramp_gains: Floats  # (splits,): by how much the loss would rise with a step in its place
    gate_gains: Floats  # (splits,): and with a constant in place of its gate
    gate_means: Floats  # the best such constant


class _Moments(NamedTuple):
    """Sums over the rows of the curvature, times an input or a reach and times its square."""

    terms: Floats  # (terms, 2)
    features: Floats  # (features,): of the curvature alone
    votes: Floats  # (votes, 2): the first is times the anchor's reach too
    ramps: Floats  # (splits,)
    gates: Floats  # (splits, 3): of the curvature alone, times the gate, and times its square


def outputs_of(draft: Draft, task: Task, blocks: Ints, keep: bool = True) -> Outputs:
    """Unless `keep`, only the loss is worked out."""
    arrays = np.empty((3, len(blocks) * keep, *task.rows.targets.shape[1:]), np.float32)
    stakes = np.zeros(draft.n_nodes)
    loss = _score(Network.of(draft, task), task.rows, blocks, arrays, stakes)
    return Outputs(loss, stakes, *arrays)


def penalised_loss(draft: Draft, task: Task, blocks: Ints) -> float:
    """The loss on some of the fitted blocks, as if on all, with the regularisation."""
    loss = outputs_of(draft, task, blocks, keep=False).loss * len(task.fitted) / len(blocks)
    values = draft.votes["value"][draft.votes["node"] > 0].astype(np.float64)
    return loss + task.regularisation / 2 * float(
        np.cumsum(np.append(values * values * vote_penalties(values), 0))[-1]
    )


def sensitivity(
    draft: Draft,
    task: Task,
    blocks: Ints,
    anchoring: Flags | None = None,
    sets: Flags | None = None,
) -> Sensitivity:
    """Only the votes that are flagged as `anchoring` can be anchors; by default all can."""
    terms, splits, votes = draft
    net, sets = Network.of(draft, task), draft.sets() if sets is None else sets
    gradients, anchors = Numbers.zeros(draft), np.empty(len(votes), np.int32)
    moments = _Moments(
        np.zeros((len(terms), 2)),
        np.zeros(draft.n_features),
        np.zeros((len(votes), 2)),
        np.zeros(len(splits)),
        np.zeros((len(splits), 3)),
    )
    nodes = np.ascontiguousarray(votes["node"])
    anchoring = np.ones(len(votes), np.bool_) if anchoring is None else anchoring
    _find_anchors(net, nodes, anchoring, anchors)
    spare = Numbers.zeros(draft)
    _measure(net, task.rows, blocks, sets, nodes[anchors], _SIGNS, gradients, spare, moments)
    scale, features = len(task.fitted) / len(blocks), terms["feature"]
    term_means = moments.terms[:, 0] / (moments.features[features] + _TINY) * ~sets[features]
    by_sum = -np.bincount(splits["feature"], gradients.thresholds, draft.n_features)
    vote_means = moments.votes[:, 0] / (moments.votes[anchors, 1] + _TINY) * (nodes > 0)
    gate_means = (moments.gates[:, 1] / (moments.gates[:, 0] + _TINY)).clip(0, 1)
    return Sensitivity(
        scale * (gradients.weights - term_means * by_sum[features]),
        scale * np.maximum(moments.terms[:, 1] - term_means * moments.terms[:, 0], 0),
        term_means,
        scale * (gradients.votes - vote_means * gradients.votes[anchors]),
        scale * np.maximum(moments.votes[:, 1] - vote_means * moments.votes[:, 0], 0),
        vote_means,
        anchors,
        scale * moments.ramps / 2,
        scale * (moments.gates[:, 2] - gate_means * moments.gates[:, 1]) / 2,
        gate_means,
    )


@kernel
def _score(net: Network, rows: Blocks, blocks: Ints, arrays: Singles, stakes: Floats) -> float:
    loss = 0.0
    for place in range(len(blocks)):
        loss += forward(net, rows, blocks[place])
        if arrays.shape[1] == 0:
            continue
        sizes = filled(0)
        for output in range(arrays.shape[2]):
            sizes += magnitude(block(net.at.gradients, output))
            for kind in range(3):
                store(arrays[kind, place], LANES * output, block(net.at[kind], output))
        for node in range(len(stakes)):
            if net.reached[node]:
                stakes[node] += total(block(net.reach, node) * sizes)
    return loss


@kernel
def _find_anchors(net: Network, nodes: Ints, anchoring: Flags, anchors: Ints) -> None:
    for vote in range(len(nodes)):
        node, output = np.int64(nodes[vote]), net.outputs[vote]
        anchors[vote] = output  # which is the place of node 0's vote
        while node > 0 and anchors[vote] == output:
            node = np.int64(net.parents[(node - 1) // 2])
            for other in range(net.first_votes[node], net.first_votes[node + 1] if node else 0):
                if net.outputs[other] == output and anchoring[other]:
                    anchors[vote] = other


@kernel
def _measure(
    net: Network,
    rows: Blocks,
    blocks: Ints,
    sets: Flags,
    anchor_nodes: Ints,
    signs: Singles,
    gradients: Numbers,
    spare: Numbers,
    moments: _Moments,
) -> None:
    for number in blocks:
        forward(net, rows, number)
        backward(net, gradients, sets)
        for output in range(len(net.at.scores)):
            beyond = block(net.at.scores, output) - rows.baseline[output]
            store(net.at.scores, LANES * output, beyond * _BOLDNESS + rows.baseline[output])
        derive(rows.loss, rows.targets[number], block(rows.weights, number), net.at)
        for output in range(len(net.at.hessians)):
            flips = load(signs, (67 * number + 131 * output) % (len(signs) - LANES), LANES)
            store(net.at.gradients, LANES * output, root(block(net.at.hessians, output)) * flips)
        for node in range(len(net.reached)):
            store(net.node_gradients, LANES * node, filled(0))
        backward(net, spare, sets)
        _add_moments(net, anchor_nodes, moments)


@step
def _add_moments(net: Network, anchor_nodes: Ints, moments: _Moments) -> None:
    for node in range(len(net.reached)):
        if net.reached[node]:
            for vote in range(net.first_votes[node], net.first_votes[node + 1]):
                weighted = block(net.at.hessians, net.outputs[vote]) * block(net.reach, node)
                moments.votes[vote, 0] += total(weighted * block(net.reach, anchor_nodes[vote]))
                moments.votes[vote, 1] += total(weighted * block(net.reach, node))
    for split in range(len(net.parents)):
        if net.reached[net.parents[split]]:
            gate, by_reach = block(net.gates, split), net.node_gradients
            rise = block(by_reach, 2 * split + 2) - block(by_reach, 2 * split + 1)
            rise = rise * block(net.reach, net.parents[split])
            curvature, change = rise * rise, where(gate > 0.5, gate - 1, gate)
            moments.ramps[split] += total(curvature * change * change)
            moments.gates[split, 0] += total(curvature)
            moments.gates[split, 1] += total(curvature * gate)
            moments.gates[split, 2] += total(curvature * gate * gate)
    for feature in range(len(net.sloped)):
        if net.sloped[feature]:
            curvature = block(net.sum_gradients, feature) * block(net.sum_gradients, feature)
            moments.features[feature] += total(curvature)
            for term in range(net.first_terms[feature], net.first_terms[feature + 1]):
                cells = block(net.cells, net.term_inputs[term])
                moments.terms[term, 0] += total(curvature * cells)
                moments.terms[term, 1] += total(curvature * cells * cells)
