"""From a draft to the model that predicts, which has the table's own columns and units."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Records, Rows
from ateam.stack.fitting.axes import Axes
from ateam.stack.fitting.draft import Draft
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.nodes import gate_at_zero, take_splits
from ateam.stack.model.records import GAP, NUMBER, SPLIT, TERM, VOTE

_CLEARANCE = 1e-6  # of a threshold: several times float32's rounding


class OutputScale(NamedTuple):
    """How a draft's scores become the model's. Two classes have one score, for the second."""

    n_classes: int  # 1 for a numeric target
    centre: float = 0.0
    unit: float = 1.0
    bounds: tuple[float, float] | None = None  # of a numeric target


def assemble(
    draft: Draft, inputs: Records, axes: Axes, outputs: OutputScale
) -> tuple[SparseEnsemble, list[Rows]]:
    """The model, with no statistics yet, and the prototypes of each of its trees."""
    draft = _tree_after_tree(_tidied(_with_clear_steps(draft, inputs)))
    own, sources = draft.terms, inputs.take(draft.terms["input"])
    features, counts = own["feature"], draft.term_counts()
    terms = np.zeros(len(own), TERM)
    terms["column"] = sources["column"]
    terms["category"] = np.where(axes.gaps[sources["axis"]], GAP, sources["category"])
    weights = own["weight"] * axes.scales[sources["axis"]]
    firsts, tested = np.cumsum(counts) - counts, draft.splits["feature"]
    leads, columns = weights[firsts], terms["column"][firsts][tested]
    # The first term gets the weight 1, so it costs no number. The rest keep float32's digits.
    mantissas, exponents = np.frexp(weights / leads[features])
    terms["weight"] = np.ldexp(mantissas.astype(np.float32).astype(float), exponents)
    shifts = np.bincount(features, terms["weight"] * axes.centres[sources["axis"]])

    splits, slopes = np.zeros(len(tested), SPLIT), draft.splits["slope"].astype(float)
    splits["threshold"] = draft.splits["threshold"] / leads[tested] + shifts[tested]
    np.divide(1 / np.abs(leads[tested]), slopes, splits["width"], where=slopes > 0)
    # A threshold on a single column moves to within that column's range.
    lone = ((counts == 1) & (terms["category"][firsts] == NUMBER))[tested]
    splits["threshold"][lone] = splits["threshold"][lone].clip(*axes.ranges[columns[lone]].T)
    nodes = np.arange(draft.n_nodes)  # A negative first weight swaps a split's children.
    nodes[1:] += np.outer(leads[tested] < 0, [1, -1]).ravel()

    sets = draft.sets()
    named, numbers = sets[tested], np.cumsum(~sets) - 1
    members = [terms["category"][features == feature] for feature in tested[named]]
    splits["parent"], terms["feature"] = nodes[draft.splits["parent"]], numbers[features]
    splits["feature"] = np.where(named, -1, numbers[tested])
    splits["column"] = np.where(named, columns, -1)
    splits["named"], splits["threshold"][named] = counts[tested] * named, 0

    votes = np.zeros(len(draft.votes), VOTE)
    votes["node"], votes["value"] = nodes[draft.votes["node"]], draft.votes["value"]
    votes["label"] = draft.votes["output"] + (outputs.n_classes == 2)
    votes["value"] *= outputs.unit
    base = votes["value"][: np.count_nonzero(votes["node"] == 0)]
    base += -base[0] if len(base) > 1 else outputs.centre
    votes = np.sort(votes[votes["value"] != 0], order=["node", "label"])
    ensemble = SparseEnsemble(
        axes.arity,
        outputs.n_classes,
        axes.fills,
        terms[~sets[features]],
        splits,
        np.concatenate([np.empty(0, np.int32), *members]),
        votes,
        np.ones(draft.n_nodes),
        np.zeros(len(axes.arity)),
        axes.bounds,
        outputs.bounds,
    )
    prototypes = np.split(draft.splits["prototype"], np.flatnonzero(splits["parent"] == 0))[1:]
    return ensemble.with_splits(np.ones(len(splits), np.bool_)), prototypes


def _with_clear_steps(draft: Draft, inputs: Records) -> Draft:
    """No step on one number stands right on a value, and no step on one input beyond them all.

    Many rows may share a value. Other units, or a flipped sign, must not change their side.
    """
    draft, counts = draft.copy(), draft.term_counts()
    thresholds, features = draft.splits["threshold"], draft.splits["feature"]
    lone = (draft.splits["slope"] == 0) & (counts[features] == 1)
    terms = draft.terms[(np.cumsum(counts) - 1)[features]]
    moved = lone & (inputs["category"][terms["input"]] == NUMBER)
    thresholds += moved * np.float32(_CLEARANCE) * (np.abs(thresholds) + np.float32(1e-3))
    ends = [inputs[end][terms["input"]] * terms["weight"] for end in ("least", "most")]
    always, never = thresholds < np.minimum(*ends), thresholds >= np.maximum(*ends)
    return draft.with_constant_gates(np.where(lone & (always | never), always, np.nan))


def _tidied(draft: Draft) -> Draft:
    """Without the terms and votes that a constraint has held at 0, and splits that then idle."""
    emptied = np.bincount(draft.terms["feature"], draft.terms["weight"] != 0) == 0
    gates = gate_at_zero(draft.splits["threshold"], draft.splits["slope"])
    draft = draft.with_constant_gates(np.where(emptied[draft.splits["feature"]], gates, np.nan))
    terms, splits = draft.terms["weight"] != 0, draft.splits
    draft = draft._replace(
        votes=draft.votes[(draft.votes["value"] != 0) | (draft.votes["node"] == 0)]
    )
    useful = np.bincount(draft.votes["node"], minlength=draft.n_nodes) > 0
    for split in range(len(splits) - 1, -1, -1):
        useful[splits["parent"][split]] |= useful[2 * split + 1] | useful[2 * split + 2]
    return draft.without_splits(~useful[1::2] & ~useful[2::2], terms)


def _tree_after_tree(draft: Draft) -> Draft:
    above = (draft.splits["parent"] - 1) // 2
    roots = np.where(above < 0, np.arange(len(above)), above)
    while (roots != roots[roots]).any():
        roots = roots[roots]
    splits, votes, _ = take_splits(draft.splits, draft.votes, np.argsort(roots, kind="stable"))
    return Draft(draft.terms, splits, votes)
