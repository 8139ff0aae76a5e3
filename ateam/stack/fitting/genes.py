"""A draft as whole numbers for the wire, and back, with every index checked."""

import numpy as np

from ateam.compiled.lanes import LANES
from ateam.dataset import Ints
from ateam.ensembles.reading import all_below
from ateam.errors import ProtocolError
from ateam.stack.fitting.draft import SPLIT, TERM, VOTE, Draft
from ateam.stack.fitting.task import Task

_KINDS = TERM, SPLIT, VOTE
_WORDS = np.array([kind.itemsize // 4 for kind in _KINDS])
_LARGEST = 1e13  # of any number, so that no sum overflows


def count_genes(task: Task, start: Draft) -> int:
    """Enough for the draft that a search starts from, and for any that is within the bound."""
    prices, outputs, (term, split, vote) = task.prices, task.rows.targets.shape[1], _WORDS
    free_votes = 2 * outputs * vote * (prices.vote == 0)
    densest = max(
        (split + term * (not task.shared or prices.feature == 0) + free_votes) / prices.split,
        term / min(prices.term, prices.category),
        vote / (prices.vote or np.inf),
    )
    needed = max(densest * task.bound + vote * outputs, _WORDS @ [len(part) for part in start])
    return len(_KINDS) + int(np.ceil(needed))


def to_genes(draft: Draft, length: int) -> Ints:
    """The counts of terms, splits and votes, then their records, then zeros."""
    counts = np.array([len(part) for part in draft], np.int32)
    genes = np.concatenate([counts, *(part.view(np.int32) for part in draft)])
    return np.pad(genes, (0, length - len(genes)))


def from_genes(genes: Ints, task: Task) -> Draft:
    """Raises ProtocolError unless the kernels can safely run the draft."""
    counts = genes[: len(_KINDS)].astype(np.int64)
    _require(len(counts) == len(_KINDS) and (counts >= 0).all())
    ends = len(_KINDS) + np.cumsum([0, *(counts * _WORDS)])
    _require(ends[-1] <= len(genes))
    terms, splits, votes = draft = Draft._make(
        genes[ends[at] : ends[at + 1]].astype(np.int32).view(kind) for at, kind in enumerate(_KINDS)
    )
    outputs = task.rows.targets.shape[1]
    numbers = terms["weight"], splits["threshold"], splits["slope"], votes["value"]
    _require(
        all((np.abs(part) < _LARGEST).all() for part in numbers)
        and (splits["slope"] >= 0).all()
        and all_below(np.diff(terms["feature"].astype(np.int64), prepend=-1), 2)
        and not terms["feature"][:1].any()
        and all_below(terms["input"], len(task.inputs))
        and _rising(terms["feature"], terms["input"])
        and all_below(splits["parent"], 2 * np.arange(len(splits)) + 1)
        and np.array_equal(np.unique(splits["feature"]), np.arange(draft.n_features))
        and all_below(splits["prototype"], LANES * len(task.rows.cells))
        and all_below(votes["node"], draft.n_nodes)
        and all_below(votes["output"], outputs)
        and _rising(votes["node"], votes["output"])
        and np.count_nonzero(votes["node"] == 0) == outputs
    )
    sets = draft.sets()
    members = terms[sets[terms["feature"]]]
    tests, inputs = splits[sets[splits["feature"]]], task.inputs.take(members["input"])
    _require(
        (members["weight"] == 1).all()
        and (inputs["category"] >= 0).all()
        and not np.diff(inputs["axis"])[np.diff(members["feature"]) == 0].any()
        and not tests["slope"].any()
        and (tests["threshold"] == 0.5).all()
    )
    return draft


def _rising(major: Ints, minor: Ints) -> bool:
    return bool((np.diff(major.astype(np.int64) << 32 | minor) > 0).all())


def _require(condition: bool | np.bool_) -> None:
    if not condition:
        raise ProtocolError("an individual is no sound model")
