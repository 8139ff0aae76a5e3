"""An ONNX graph: tensor operators make the values, and one TreeEnsemble adds up the votes."""

import json
from collections import defaultdict
from typing import Any

import numpy as np
from onnx import ModelProto, TensorProto, helper, numpy_helper

from ateam import __version__
from ateam.models.export.lowering import Program, Terms, spellings

_ML = "ai.onnx.ml"
_OPSETS = {"": 21, _ML: 5}
_IR_VERSION = 10  # the oldest with these opsets
_OUTPUTS = ("label", "probabilities")
_BRANCH_LEQ = 0


def onnx_model(program: Program, name: str) -> ModelProto:
    graph = _Graph([column.name for column in program.columns])
    values = _values(program, graph)
    trees = graph.add("TreeEnsemble", values, domain=_ML, **_tree_attributes(program))
    scores = graph.add("Add", trees, np.array(program.base))
    classes = np.array(program.classes.tolist())
    classes = classes.astype(object) if classes.dtype.kind == "U" else classes
    graph.add("Gather", classes, graph.add("ArgMax", scores, axis=1, keepdims=0), output="label")
    graph.add("Softmax", scores, axis=1, output="probabilities")
    declare, double = helper.make_tensor_value_info, TensorProto.DOUBLE
    inputs = [
        declare(own, TensorProto.STRING if column.categories else double, ["n", 1])
        for own, column in zip(graph.inputs, program.columns, strict=True)
    ]
    outputs = [
        declare("label", helper.np_dtype_to_tensor_dtype(classes.dtype), ["n"]),
        declare("probabilities", double, ["n", len(classes)]),
    ]
    model = helper.make_model(
        helper.make_graph(graph.nodes, name, inputs, outputs, graph.constants),
        opset_imports=[helper.make_opsetid(*opset) for opset in _OPSETS.items()],
        ir_version=_IR_VERSION,
        producer_name="ateam",
        producer_version=__version__,
    )
    helper.set_model_props(model, {"classes": json.dumps(program.classes.tolist())})
    return model


class _Graph:
    """Inputs, outputs and inner tensors share one set of names."""

    def __init__(self, columns: list[str]) -> None:
        self.nodes: list[Any] = []
        self.constants: list[TensorProto] = []
        self._taken, self._count = {*columns, *_OUTPUTS, ""}, 0
        self.inputs = [self._unused(name) if name in (*_OUTPUTS, "") else name for name in columns]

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
    if program.gaps:
        chosen = graph.add("Gather", gaps, _indices(program.gaps), axis=1)
        parts.append(graph.add("Cast", chosen, to=TensorProto.DOUBLE))
    if program.sets:
        parts.append(_memberships(program, graph))
    if not parts:  # A model with no split still needs the count of rows.
        equal = graph.add("Equal", graph.inputs[0], graph.inputs[0])
        parts.append(graph.add("Cast", equal, to=TensorProto.DOUBLE))
    values = graph.add("Concat", *parts, axis=1)
    if not program.sums:
        return values
    sums = _sums(graph, values, program.sums, np.zeros(len(program.sums)))
    return graph.add("Concat", values, sums, axis=1)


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


def _tree_attributes(program: Program) -> dict[str, Any]:
    """ONNX's leaves vote for one class, so a tree is written once for each of its classes."""
    lists = defaultdict[str, list[Any]](list)

    def add_branch(side: str, split: int | None, label: int, vote: float) -> None:
        lists[f"nodes_{side}leafs"].append(int(split is None))
        lists[f"nodes_{side}nodeids"].append(len(lists["leaf_weights"]) if split is None else split)
        if split is None:
            lists["leaf_targetids"].append(label)
            lists["leaf_weights"].append(vote)

    for label, trees in enumerate(program.votes):
        for votes in trees:
            first = len(lists["nodes_splits"])
            kept = sorted({(passed - 1) // 2 for node in votes for passed in program.path(node)})
            below = {program.splits[split].parent: first + at for at, split in enumerate(kept)}
            lists["tree_roots"].append(first)
            # onnxruntime 1.22 takes a root for a leaf if its two branches have the same number,
            # even where one numbers a leaf and the other a split. A spare leaf keeps them apart.
            if len(lists["leaf_weights"]) == first + 1:
                lists["leaf_targetids"].append(label)
                lists["leaf_weights"].append(0.0)
            for split in kept:
                lists["nodes_featureids"].append(program.splits[split].value)
                lists["nodes_splits"].append(program.splits[split].threshold)
                for side, node in ("true", 2 * split + 1), ("false", 2 * split + 2):
                    add_branch(side, below.get(node), label, program.total(votes, node))
    if not lists:  # The operator needs a tree.
        lists.update(tree_roots=[0], nodes_featureids=[0], nodes_splits=[0.0])
        for side in "true", "false":
            add_branch(side, None, 0, 0.0)
    tensors = {name: np.array(lists[name]) for name in ("nodes_splits", "leaf_weights")}
    tensors["nodes_modes"] = np.full(len(lists["nodes_splits"]), _BRANCH_LEQ, np.uint8)
    packed = {name: numpy_helper.from_array(array) for name, array in tensors.items()}
    return {**lists, **packed, "n_targets": len(program.classes)}


def _indices(places: Any) -> np.ndarray:
    return np.array(places, np.int64)
