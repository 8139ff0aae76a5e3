"""An ONNX graph of plain tensor operators: the values, the gates, and reaches level by level."""

import json
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from ateam import __version__
from ateam.models.export.lowering import Program, Terms, spellings
from ateam.stack.model.integer import FULL

_ML = "ai.onnx.ml"  # only for the names of categories
_OPSETS = {"": 19, _ML: 2}
_IR_VERSION = 9  # the oldest with these opsets


def onnx_model(program: Program, name: str) -> ModelProto:
    classes, names = program.classes.tolist(), [column.name for column in program.columns]
    graph = _Graph(names, ("label", "probabilities") if classes else ("prediction",))
    read = program.ensemble.columns_read.tolist() or [0]  # Any model needs the count of rows.
    equal = graph.add("Equal", graph.inputs[read[0]], graph.inputs[read[0]])
    ones = graph.add("Where", equal, np.ones(1), np.ones(1))
    scores = _scores(program, graph, _reaches(program, graph, ones))
    declare, double = helper.make_tensor_value_info, TensorProto.DOUBLE
    inputs = [
        declare(
            graph.inputs[at],
            TensorProto.STRING if program.columns[at].categories else double,
            ["n", 1],
        )
        for at in read
    ]
    if ends := program.ensemble.prediction_range:
        clipped = _clip(graph, scores, *np.array(ends))
        graph.add("Squeeze", clipped, _indices([1]), output="prediction")
        outputs = [declare("prediction", double, ["n"])]
    else:
        labels = np.array(classes, object if isinstance(classes[0], str) else None)
        graph.add("Softmax", scores, axis=1, output="probabilities")
        if program.threshold:
            own = np.arange(len(classes)) == program.threshold.number
            above = graph.add("Greater", "probabilities", np.array(program.threshold.bound))
            forced = graph.add("Where", above, np.array(np.inf), np.array(-np.inf))
            scores = graph.add("Where", own, forced, scores)
        graph.add("Gather", labels, graph.add("ArgMax", scores, axis=1, keepdims=0), output="label")
        outputs = [
            declare("label", helper.np_dtype_to_tensor_dtype(labels.dtype), ["n"]),
            declare("probabilities", double, ["n", len(classes)]),
        ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="ateam",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"classes": json.dumps(classes)})
    return model


class _Graph:
    """Inputs, outputs and inner tensors share one set of names."""

    def __init__(self, columns: list[str], outputs: tuple[str, ...]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []
        self._taken, self._count = {*columns, *outputs, ""}, 0
        self.inputs = [self._unused(name) if name in (*outputs, "") else name for name in columns]

    def add(self, operator: str, *operands: str | np.ndarray, output: str = "", **more: Any) -> str:
        """Add an operator on named tensors and constant arrays, and name its result."""
        names = [x if isinstance(x, str) else self._constant(x) for x in operands]
        self.nodes.append(helper.make_node(operator, names, [output or self._inner()], **more))
        return self.nodes[-1].output[0]

    def _constant(self, array: np.ndarray) -> str:
        self.constants.append(numpy_helper.from_array(array, self._inner()))
        return self.constants[-1].name

    def _inner(self) -> str:
        self._count += 1
        return self._unused(f"t{self._count}")

    def _unused(self, name: str) -> str:
        while name in self._taken:
            name += "_"
        self._taken.add(name)
        return name


def _values(program: Program, graph: _Graph) -> str:
    """The program's values, of shape (n, values)."""
    numbers, parts = program.numbers, []
    if numbers:
        cells = graph.add("Concat", *(graph.inputs[number.column] for number in numbers), axis=1)
        gaps, constants = graph.add("IsNaN", cells), np.array([n.constant for n in numbers])
        filled = graph.add("Where", gaps, constants, cells)
        if any(number.terms for number in numbers):
            offsets = graph.add("Sub", filled, constants)
            estimates = _sums(graph, offsets, [number.terms for number in numbers], constants)
            filled = graph.add("Where", gaps, estimates, cells)
        parts.append(filled)
    if program.clipped:
        places, lows, highs = map(np.array, zip(*program.clipped, strict=True))
        parts.append(_clip(graph, graph.add("Gather", filled, places, axis=1), lows, highs))
    if program.inputs:
        parts.append(_integer_inputs(program, graph, cells))
    if program.gaps:
        chosen = graph.add("Gather", gaps, _indices(program.gaps), axis=1)
        parts.append(graph.add("Cast", chosen, to=TensorProto.DOUBLE))
    if program.sets:
        parts.append(_memberships(program, graph))
    values = graph.add("Concat", *parts, axis=1)
    if not program.sums:
        return values
    sums = _sums(graph, values, program.sums, np.zeros(len(program.sums)))
    return graph.add("Concat", values, sums, axis=1)


def _integer_inputs(program: Program, graph: _Graph, numbers: str) -> str:
    places, offsets, scales, lows, highs, fills, shifts = np.array(program.inputs).T
    given = graph.add("Gather", numbers, _indices(places), axis=1)
    cells = graph.add("Floor", graph.add("Mul", graph.add("Sub", given, offsets), scales))
    cells = graph.add("Sub", _clip(graph, cells, lows, highs), fills)
    inputs = graph.add("Floor", graph.add("Mul", cells, 2 ** (shifts - 1)))
    return graph.add("Where", graph.add("IsNaN", given), np.zeros(1), inputs)


def _memberships(program: Program, graph: _Graph) -> str:
    """A table for each nominal column says which of the column's sets hold each category."""
    parts, order = [], []
    for at, nominal in enumerate(program.nominals):
        column = program.columns[nominal.column]
        own = [place for place, each in enumerate(program.sets) if each.nominal == at]
        table, texts = np.zeros((len(column.categories) + 1, len(own)), bool), spellings(column)
        for members, place in zip(table.T, own, strict=True):
            members[list(program.sets[place].codes)] = True
        codes = graph.add(
            "LabelEncoder",
            graph.inputs[nominal.column],
            domain=_ML,
            keys_strings=list(texts),
            values_int64s=list(texts.values()),
            default_int64=nominal.fill,
        )
        parts.append(graph.add("Gather", table, graph.add("Squeeze", codes, _indices([1]))))
        order += own
    flags = graph.add("Concat", *parts, axis=1)
    ordered = graph.add("Gather", flags, _indices(np.argsort(order)), axis=1)
    return graph.add("Cast", ordered, to=TensorProto.DOUBLE)


def _sums(graph: _Graph, values: str, sums: list[Terms], start: np.ndarray) -> str:
    """All first terms are added, then all second ones, so each sum rounds as in `predict`."""
    total = graph.add("Identity", start)
    for turn in range(max(map(len, sums))):
        places, weights = zip(
            *(own[turn] if turn < len(own) else (0, 0.0) for own in sums), strict=True
        )
        chosen = graph.add("Gather", values, _indices(places), axis=1)
        total = graph.add("Add", total, graph.add("Mul", chosen, np.array(weights)))
    return total


def _reaches(program: Program, graph: _Graph, ones: str) -> str:
    """The reach of every node, of shape (n, nodes)."""
    full = FULL if program.integer else 1
    level = graph.add("Mul", ones, np.array(float(full)))
    if not program.splits:
        return level
    parents, places, thresholds, slopes = np.array(program.splits).T
    tested = graph.add("Gather", _values(program, graph), _indices(places), axis=1)
    ramps = graph.add("Mul", graph.add("Sub", tested, thresholds), slopes)
    if program.integer:
        ramps = graph.add("Div", graph.add("Floor", ramps), np.array(float(FULL)))
    else:
        ramps = graph.add("Add", ramps, np.array(0.5))
    steps = graph.add("Cast", graph.add("Greater", tested, thresholds), to=TensorProto.DOUBLE)
    gates = graph.add("Where", slopes > 0, _clip(graph, ramps, np.zeros(1), np.ones(1)), steps)
    levels, nodes = [level], [np.zeros(1, np.int64)]
    for splits in program.ensemble.levels:
        place = {node: at for at, node in enumerate(nodes[-1])}
        here = graph.add(
            "Gather", levels[-1], _indices([place[n] for n in parents[splits]]), axis=1
        )
        above = graph.add("Mul", here, graph.add("Gather", gates, _indices(splits), axis=1))
        above = graph.add("Floor", above) if program.integer else above
        levels.append(graph.add("Concat", graph.add("Sub", here, above), above, axis=1))
        nodes.append(np.concatenate([2 * splits + 1, 2 * splits + 2]))
    order = _indices(np.argsort(np.concatenate(nodes)))
    return graph.add("Gather", graph.add("Concat", *levels, axis=1), order, axis=1)


def _scores(program: Program, graph: _Graph, reaches: str) -> str:
    """Each output's votes are a row of a table, which votes of 0 fill up."""
    votes = program.votes
    nodes, values = np.zeros((2, len(votes), max(1, *map(len, votes))))
    for label, own in enumerate(votes):
        nodes[label, : len(own)], values[label, : len(own)] = list(own), list(own.values())
    cast = graph.add("Mul", graph.add("Gather", reaches, _indices(nodes), axis=1), values)
    totals = graph.add("ReduceSum", cast, _indices([2]), keepdims=0)
    if not program.integer:
        return totals
    scaled = graph.add("Mul", totals, np.array(program.integer.step))
    return graph.add("Add", scaled, np.array(program.integer.origin))


def _clip(graph: _Graph, values: str, lows: np.ndarray, highs: np.ndarray) -> str:
    """ONNX's own Clip takes only one pair of bounds. NaN becomes the lower, as in `predict`."""
    raised = graph.add(
        "Where", graph.add("Greater", values, np.array(lows)), values, np.array(lows)
    )
    return graph.add("Min", raised, np.array(highs))


def _indices(places: Any) -> np.ndarray:
    return np.array(places, np.int64)
