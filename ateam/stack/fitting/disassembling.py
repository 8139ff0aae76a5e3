"""From an earlier model to a draft on a table's axes: the inverse of `assemble`."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats, Records, Rows
from ateam.stack.fitting.assembling import Outputs
from ateam.stack.fitting.axes import Axes
from ateam.stack.fitting.constraints import vote_signs
from ateam.stack.fitting.draft import SPLIT, TERM, VOTE, Draft
from ateam.stack.fitting.start import Start
from ateam.stack.fitting.task import Task
from ateam.stack.model.records import GAP, NUMBER

_STEP_SLOPE = 100.0  # of the ramp that stands for a step on a sum, which a draft cannot hold
_STEEPEST, _FARTHEST = 1e6, 1e12  # as far as a draft's slopes and thresholds go


class _Gate(NamedTuple):
    """A split's test on the table's inputs: `weights @ inputs` against the threshold."""

    inputs: Rows  # rising; none if the gate is the same for all rows
    weights: Floats
    threshold: float
    width: float
    is_set: bool


def disassemble(start: Start, task: Task, axes: Axes, outputs: Outputs) -> Draft:
    """A draft that predicts as the model does, as far as the table and the task's rules allow.

    It keeps every rule but the bound on its size. A column that it may not read is held at its
    mean, and a gate that is then constant gives way to the mean of its two sides.
    """
    start = start.on_strongest(task.most_columns)
    ensemble, places = start.ensemble, _places_of_inputs(start, task.inputs, axes)
    terms: list[tuple[int, int, float]] = []
    splits: list[tuple[float, ...]] = []
    features: dict[int, tuple[int, int]] = {}  # each one's number, and its first split's
    # For each of the model's nodes: the draft's node, and the share of that one's reach.
    nodes, factors = np.zeros(len(ensemble.shares), np.int64), np.ones(len(ensemble.shares))
    named = np.split(ensemble.categories, np.cumsum(ensemble.splits["named"]))
    for at, split in enumerate(ensemble.splits):
        gate = _on_axes(_gate_of(start, split, named[at], places), task, axes)
        parent, children = split["parent"], slice(2 * at + 1, 2 * at + 3)
        if not (len(gate.inputs) and factors[parent]):
            opening = _opening(start, at, gate)
            nodes[children] = nodes[parent]
            factors[children] = factors[parent] * np.array([1 - opening, opening])
            continue
        # The constrained inputs of a feature must raise it, so its sign may have to change.
        sign = -1 if gate.weights @ task.inputs["direction"][gate.inputs] < 0 else 1
        is_sum, birth = len(gate.inputs) > 1 and not gate.is_set, len(splits)
        key = split["feature"] if is_sum and task.shared else -1 - at
        feature, origin = features.setdefault(key, (len(features), birth))
        if origin == birth:
            weights = sign * gate.weights
            terms += [(feature, *term) for term in zip(gate.inputs, weights, strict=True)]
        slope = min(1 / gate.width, _STEEPEST) if gate.width else _STEP_SLOPE * is_sum
        splits.append((nodes[parent], feature, sign * gate.threshold, slope, 0, birth, origin))
        nodes[children] = (2 * birth + np.array([1, 2]))[::sign]
        factors[children] = factors[parent]
    votes = _votes(start, outputs, nodes, factors)
    draft = Draft(np.array(terms, TERM), np.array(splits, SPLIT), votes)
    return _made_monotone(draft.without_splits(draft.depths()[1::2] > task.deepest), task)


def _places_of_inputs(
    start: Start, inputs: Records, axes: Axes
) -> dict[tuple[int, int], list[int]]:
    """For a column and a category of the model, or NUMBER or GAP, the inputs that stand for it.

    A category that the model never saw counts as the one with which it fills gaps.
    """
    ensemble, places = start.ensemble, defaultdict(list)
    for place, (column, axis, code) in enumerate(inputs[["column", "axis", "category"]].tolist()):
        own, kind = start.columns[column], GAP if axes.gaps[axis] else NUMBER
        if own >= 0 and code >= 0:
            kind = start.codes[column][code]
            kind = int(ensemble.fills.constants[own]) if kind == ensemble.arity[own] else kind
        places[own, kind].append(place)
    return places


def _gate_of(
    start: Start, split: Records, named: Rows, places: dict[tuple[int, int], list[int]]
) -> _Gate:
    """In the table's own units."""
    ensemble, is_set = start.ensemble, bool(len(named))
    if is_set:
        terms, threshold = [(split["column"], code, 1.0, 0.0) for code in named], 0.5
    else:
        own = ensemble.terms[ensemble.terms["feature"] == split["feature"]]
        terms, threshold = (
            own[["column", "category", "weight", "mean"]].tolist(),
            split["threshold"],
        )
    weights: dict[int, float] = defaultdict(float)
    for column, kind, weight, mean in terms:
        for place in places[column, kind]:
            weights[place] += weight
        # A gap or a category that the table no longer has is 0 in every row.
        if not places[column, kind] and (kind == NUMBER or column not in start.columns):
            threshold -= weight * mean
    inputs = np.array(sorted(place for place in weights if weights[place]), np.intp)
    found = np.array([weights[place] for place in inputs])
    return _Gate(inputs, found, threshold, split["width"], is_set)


def _on_axes(gate: _Gate, task: Task, axes: Axes) -> _Gate:
    """In standard units, with 1 as its largest weight. A plain model keeps only that term."""
    if gate.is_set or not len(gate.inputs):
        return gate
    own = task.inputs["axis"][gate.inputs]
    weights = gate.weights / axes.scales[own]
    largest = np.abs(weights).argmax()
    length = abs(weights[largest])
    threshold = (gate.threshold - gate.weights @ axes.centres[own]) / length
    kept = [largest] if task.plain else slice(None)
    width = 0.0 if task.plain else gate.width / length
    threshold = np.clip(threshold, -_FARTHEST, _FARTHEST)
    return _Gate(gate.inputs[kept], weights[kept] / length, threshold, width, False)


def _opening(start: Start, split: int, gate: _Gate) -> float:
    """The value of a gate that has no inputs, or its mean if the table lacks a column of it."""
    ensemble, own = start.ensemble, start.ensemble.splits[split]
    columns = ensemble.terms["column"][ensemble.terms["feature"] == own["feature"]]
    if not np.isin(own["column"] if gate.is_set else columns, start.columns).all():
        return float(ensemble.shares[2 * split + 2] / (ensemble.shares[own["parent"]] or 1))
    if gate.width:
        return float(np.clip(0.5 - gate.threshold / gate.width, 0, 1))
    return float(gate.threshold < 0)


def _votes(start: Start, outputs: Outputs, nodes: Rows, factors: Floats) -> Records:
    """On the draft's nodes and in its units. Two classes have one output: their difference."""
    own = start.ensemble.votes
    labels, values = start.labels[own["label"]], own["value"] * factors[own["node"]]
    count = outputs.n_classes
    if count == 2:
        labels, values, count = 0 * labels, values * (2 * labels - 1), 1
    # Node 0 has a vote for every output.
    keys = np.concatenate([np.arange(count), nodes[own["node"]] * count + labels])
    values = np.concatenate([np.full(count, -outputs.centre), values]) / outputs.unit
    keys, places = np.unique(keys, return_inverse=True)
    votes = np.zeros(len(keys), VOTE)
    votes["node"], votes["output"] = np.divmod(keys, count)
    votes["value"] = np.bincount(places, values)
    return votes


def _made_monotone(draft: Draft, task: Task) -> Draft:
    """With 0 for each weight and vote that has the wrong sign."""
    terms, _, votes = draft
    terms["weight"][terms["weight"] * task.inputs["direction"][terms["input"]] < 0] = 0
    may_fall, may_rise = vote_signs(draft, task)[votes["node"]].T
    votes["value"][~np.where(votes["value"] < 0, may_fall, may_rise)] = 0
    return draft
