"""Each column's part of the default model's scores.

A split changes the expected scores by `lead * (gate - odds)` times its parent's reach. `lead` is
how much more the second child is worth than the first, and `odds` the training rows' mean gate.
"""

from collections import defaultdict
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ateam.dataset import Floats
from ateam.ensembles.explaining import term_shares

if TYPE_CHECKING:
    from ateam.stack.model.ensemble import SparseEnsemble


class Expectations(NamedTuple):
    base: Floats  # (outputs,): the scores before any split is asked
    leads: Floats  # (splits, outputs)
    odds: Floats  # (splits,)


def expectations(ensemble: "SparseEnsemble") -> Expectations:
    expected = ensemble.vote_table(ensemble.votes["value"])
    first, second = ensemble.shares[1::2] + 1e-300, ensemble.shares[2::2] + 1e-300
    odds = second / (first + second)
    for split, parent in reversed(list(enumerate(ensemble.splits["parent"]))):
        below, above = expected[2 * split + 1], expected[2 * split + 2]
        expected[parent] += (1 - odds[split]) * below + odds[split] * above
    return Expectations(expected[0], expected[2::2] - expected[1::2], odds)


def score_parts(ensemble: "SparseEnsemble", values: Floats) -> Floats:
    splits, terms, (base, leads, odds) = ensemble.splits, ensemble.terms, expectations(ensemble)
    parts = np.zeros((1 + values.shape[1], len(values), ensemble.n_classes))
    parts[0] = base
    # The splits that each column takes part in, and by which term. A split on categories has none.
    nominal, through = defaultdict[int, list[int]](list), defaultdict[int, list[list[int]]](list)
    starts = ensemble.term_starts
    for split, (_, feature, column, named, *_) in enumerate(splits.tolist()):
        if named:
            nominal[column].append(split)
        for term in () if named else range(starts[feature], starts[feature + 1]):
            through[terms["column"][term]].append([split, term])
    pairs = {column: np.transpose(own) for column, own in through.items()}
    for rows, reach, cells in ensemble.trace(values):
        moves = reach[:, 2::2] - odds * reach[:, splits["parent"]]
        for column, own in nominal.items():
            parts[1 + column, rows] = moves[:, own] @ leads[own]
        pushes = terms["weight"] * (cells - terms["mean"])
        up, down = (term_shares(side * pushes, terms["feature"]) for side in (1, -1))
        for column, (tested, summed) in pairs.items():
            shares = np.where(moves[:, tested] > 0, up[:, summed], down[:, summed])
            parts[1 + column, rows] += shares * moves[:, tested] @ leads[tested]
    return parts.transpose(1, 0, 2)
