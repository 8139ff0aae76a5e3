"""From an earlier model to a draft on a table's axes: the inverse of `assemble`."""

from collections import defaultdict
from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats, Records, Rows
from ateam.stack.fitting.assembling import OutputScale
from ateam.stack.fitting.axes import Axes
from ateam.stack.fitting.constraints import vote_signs
from ateam.stack.fitting.draft import SPLIT, TERM, VOTE, Draft, joined, summed
from ateam.stack.fitting.start import Start
from ateam.stack.fitting.task import Task
from ateam.stack.model.nodes import gate_at_zero
from ateam.stack.model.records import GAP, NUMBER

_STEP_SLOPE = 100.0  # of the ramp that stands for a step on a sum, which a draft cannot hold
_STEEPEST, _FARTHEST = 1e6, 1e12  # as far as a draft's slopes and thresholds go
# For a column and a category of the model, or NUMBER or GAP: the input that stands for it.
_Places = dict[tuple[int, int], int]


class _Gate(NamedTuple):
    """A split's test on the table's inputs: `weights @ inputs` against the threshold."""

    inputs: Rows  # rising; none if the gate is the same for all rows
    weights: Floats
    threshold: float
    width: float
    is_set: bool


def disassemble(start: Start, task: Task, axes: Axes, outputs: OutputScale) -> Draft:
    """A draft that predicts as the model does, as far as the table and the task's rules allow.

    It keeps every rule but the bound on its size. A column that it may not read is held at its
    mean, and a gate that is then constant gives way to the mean of its two sides.
    """
    start = start.on_strongest(task.most_columns)
    ensemble, places = start.ensemble, _places_of_inputs(start, task.inputs, axes)
    terms: list[tuple[int, int, float]] = []
    splits: list[tuple[float, ...]] = []
    features: dict[int, tuple[int, int]] = {}  # each one's number, and its first split's
    nodes = np.arange(len(ensemble.shares))  # the draft's number for each of the model's
    constants = np.full(len(ensemble.splits), np.nan)
    for at, split in enumerate(ensemble.splits):
        gate = _on_axes(_gate_of(start, split, ensemble.named_categories[at], places), task, axes)
        if not len(gate.inputs):  # Any input holds its place until it is taken out.
            constants[at] = _constant_gate(start, at, gate)
            gate = gate._replace(inputs=np.zeros(1, np.intp), weights=np.zeros(1))
        # The constrained inputs of a feature must raise it, so its sign may have to change.
        sign = -1 if gate.weights @ task.inputs["direction"][gate.inputs] < 0 else 1
        nodes[2 * at + 1 : 2 * at + 3] = (2 * at + np.array([1, 2]))[::sign]
        is_sum = len(gate.inputs) > 1 and not gate.is_set
        key = split["feature"] if is_sum and task.shared else -1 - at
        feature, origin = features.setdefault(key, (len(features), at))
        if origin == at:
            weights = sign * gate.weights
            terms += [(feature, *term) for term in zip(gate.inputs, weights, strict=True)]
        slope = min(1 / gate.width, _STEEPEST) if gate.width else _STEP_SLOPE * is_sum
        splits.append(
            (nodes[split["parent"]], feature, sign * gate.threshold, slope, 0, at, origin)
        )
    draft = Draft(np.array(terms, TERM), np.array(splits, SPLIT), _votes(start, outputs, nodes))
    draft = draft.with_constant_gates(constants)
    return _made_monotone(draft.without_splits(draft.depths()[1::2] > task.deepest), task)


def _places_of_inputs(start: Start, inputs: Records, axes: Axes) -> _Places:
    places = {}
    for place, (column, axis, code) in enumerate(inputs[["column", "axis", "category"]].tolist()):
        if (own := start.columns[column]) >= 0:
            kind = GAP if axes.gaps[axis] else NUMBER if code < 0 else start.codes[column][code]
            # New categories share a code with gaps, whose input comes last and so takes it.
            places[own, kind] = place
    return places


def _gate_of(start: Start, split: np.void, named: Rows, places: _Places) -> _Gate:
    """In the table's own units."""
    ensemble, is_set = start.ensemble, bool(len(named))
    if is_set:
        terms, threshold = [(split["column"], code, 1.0, 0.0) for code in named], 0.5
    else:
        own = ensemble.terms[ensemble.terms["feature"] == split["feature"]]
        terms = own[["column", "category", "weight", "mean"]].tolist()
        threshold = split["threshold"]
    weights: dict[int, float] = defaultdict(float)
    for column, kind, weight, mean in terms:
        if (column, kind) in places:
            weights[places[column, kind]] += weight
        elif kind == NUMBER or column not in start.columns:  # A lost gap or category is just 0.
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


def _constant_gate(start: Start, split: int, gate: _Gate) -> float:
    """The value of a gate that has no inputs, or its mean if the table lacks a column of it."""
    ensemble, own = start.ensemble, start.ensemble.splits[split]
    columns = ensemble.terms["column"][ensemble.terms["feature"] == own["feature"]]
    if not np.isin(own["column"] if gate.is_set else columns, start.columns).all():
        return float(ensemble.shares[2 * split + 2] / (ensemble.shares[own["parent"]] or 1))
    return float(gate_at_zero(gate.threshold, ensemble.slopes[split]))


def _votes(start: Start, outputs: OutputScale, nodes: Rows) -> Records:
    """On the draft's nodes and in its units. Two classes have one output: their difference."""
    own, count = start.ensemble.votes, outputs.n_classes
    labels, values = start.labels[own["label"]], own["value"]
    if count == 2:
        labels, values, count = 0 * labels, values * (2 * labels - 1), 1
    # The centre comes off in float64, and node 0 has a vote for every output.
    roots = own["node"] == 0
    base = np.bincount(labels[roots], values[roots], count) - outputs.centre
    votes = np.zeros(len(own), VOTE)
    votes["node"], votes["output"] = nodes[own["node"]], labels
    votes["value"] = np.where(roots, 0, values / outputs.unit)
    return summed(joined(Draft.constant(base / outputs.unit).votes, votes))


def _made_monotone(draft: Draft, task: Task) -> Draft:
    """With 0 for each weight and vote that has the wrong sign."""
    terms, _, votes = draft
    terms["weight"][terms["weight"] * task.inputs["direction"][terms["input"]] < 0] = 0
    may_fall, may_rise = vote_signs(draft, task)[votes["node"]].T
    votes["value"][~np.where(votes["value"] < 0, may_fall, may_rise)] = 0
    return draft
