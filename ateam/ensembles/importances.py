"""How much each of the table's columns matters to an ensemble."""

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.published.spaces.space import COPY, Space, join_spaces
from ateam.published.trees.arrays import LEAF
from ateam.published.voting.ensemble import Ensemble, Member
from ateam.stack.model.ensemble import SparseEnsemble

_WORK = (
    1.5e8  # rows times numbers times columns that shuffling may take: some hundredths of a second
)
_FEWEST_ROWS, _MOST_ROWS = 128, 4096
_TINY = 1e-9  # keeps the logarithm of a probability finite
# Of the largest harm. Smaller ones are mostly noise that the model has fitted.
_NEGLIGIBLE = 0.003


def shuffled_importances(
    ensemble: SparseEnsemble, data: Dataset, weights: Floats | None, rng: np.random.Generator
) -> Floats:
    """Each column's share of the harm that shuffling it does. All 0 if there is no split.

    The harm is the Kullback-Leibler divergence of the probabilities on a sample of the rows. If
    they are calibrated, that is the expected rise of the log loss, with less noise than the labels
    would give.
    """
    splits, harms = ensemble.splits, np.zeros(len(data.arity))
    used = np.unique(
        np.concatenate(
            [
                ensemble.terms["column"],
                splits["column"][splits["named"] > 0],
                ensemble.fills.terms["source"],
            ]
        )
    )
    row_work = ensemble.size + 10 * len(data.arity) + 50 * data.n_classes
    count = int(np.clip(_WORK / (row_work * (1 + len(used))), _FEWEST_ROWS, _MOST_ROWS))
    odds = None if weights is None else weights / weights.sum()
    values = data.values[rng.choice(len(data.values), count, p=odds)]
    before = ensemble.predict_proba(values)
    for column in used:
        cells = values[:, column].copy()
        values[:, column] = np.roll(cells, 1)  # The rows are in random order already.
        after = ensemble.predict_proba(values)
        harms[column] = np.sum(before * np.log((before + _TINY) / (after + _TINY)))
        values[:, column] = cells
    harms[harms < _NEGLIGIBLE * max(0, harms.max())] = 0
    return harms / (harms.sum() or 1.0)


def column_importances(ensemble: Ensemble | SparseEnsemble, n_columns: int) -> Floats:
    """Each column's share of the importance. All 0 if there is no split.

    The default ensemble holds its `shuffled_importances`. Of other trees it is the information
    that the splits gain, with a derived feature's divided among its columns by squared loadings.
    """
    if isinstance(ensemble, SparseEnsemble):
        return ensemble.importances
    space = join_spaces(*(member.space for member in ensemble.members))
    gains = np.concatenate([_feature_gains(member) for member in ensemble.members])
    owners, squares = space.owners(), _loadings(space, n_columns) ** 2
    parts = squares / np.maximum(np.bincount(owners, squares), 1e-300)[owners]
    totals = np.bincount(space.columns, gains[owners] * parts, minlength=n_columns)
    return totals / (totals.sum() or 1.0)


def _feature_gains(member: Member) -> np.ndarray:
    nodes, counts = member.tree
    entropy = _xlogx(counts.sum(axis=1)) - _xlogx(counts).sum(axis=1)
    running = np.concatenate([[0], np.cumsum(entropy)])
    at = np.flatnonzero(nodes["column"] != LEAF)
    first = nodes["first"][at]
    gains = entropy[at] - (running[first + nodes["children"][at]] - running[first])
    return np.bincount(nodes["column"][at], np.maximum(gains, 0), minlength=member.space.size)


def _loadings(space: Space, n_columns: int) -> Floats:
    """Coefficients freed of their columns' units, by the largest that any tree gives a column."""
    copies = space.categories == COPY
    sizes = np.where(copies, 0, np.abs(space.coefficients))
    largest = np.full(n_columns, np.finfo(float).tiny)
    np.maximum.at(largest, space.columns, sizes)
    return np.where(copies, 1, sizes / largest[space.columns])


def _xlogx(x: Floats) -> Floats:
    return x * np.log2(np.where(x > 0, x, 1))
