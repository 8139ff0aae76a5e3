"""One C4.5 tree as a scikit-learn classifier."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np

from ateam.checks import flag, number, row_weights
from ateam.dataset import Dataset, Floats
from ateam.estimators.base import EnsembleClassifier
from ateam.published.trees.arrays import TreeOptions
from ateam.published.trees.growing import grow_tree
from ateam.published.voting.ensemble import Ensemble

_MOST_WEIGHT = 1e9  # In larger sums, rounding would exceed the grower's tolerance.


class C45Classifier(EnsembleClassifier):
    """Quinlan's C4.5 decision tree, with the defaults of Weka's J48.

    Parameters
    ----------
    confidence : float in (0, 0.5]
        The lower, the harder the tree is pruned.
    min_leaf : float
        Two branches of a split must each get this many rows.
    unpruned : bool
        Keep the tree as it grew.
    subtree_raising : bool
        Let pruning replace a split by its largest branch.
    nominal : list of names or positions, optional
        Columns of numbers that stand for categories. Text and pandas categories need no mention.
    """

    def __init__(
        self,
        *,
        confidence: float = 0.25,
        min_leaf: float = 2,
        unpruned: bool = False,
        subtree_raising: bool = True,
        nominal: Sequence[str | int] | None = None,
    ) -> None:
        self.confidence = confidence
        self.min_leaf = min_leaf
        self.unpruned = unpruned
        self.subtree_raising = subtree_raising
        self.nominal = nominal

    def fit(self, X: Any, y: Any, sample_weight: Any = None) -> Self:
        """Grow the tree. A row of weight 3 counts as three rows, and one of weight 0 as none.

        Weights that average less than 1, such as AdaBoost's, are scaled up to average 1.
        """
        return self._fit(X, y, sample_weight=sample_weight)

    def _grow(self, data: Dataset, sample_weight: Any = None) -> Ensemble:
        options = TreeOptions(
            min_leaf=number("min_leaf", self.min_leaf, 1e-300, _MOST_WEIGHT),
            prune=not flag("unpruned", self.unpruned),
            confidence=max(number("confidence", self.confidence, 1e-300, 0.5), 1e-15),
            subtree_raising=flag("subtree_raising", self.subtree_raising),
        )
        weights = None
        if sample_weight is not None:
            weights = _as_counts(sample_weight, len(data.labels))
            # C4.5 cuts at a value of the table, which a row that counts for nothing must not give.
            rows = np.flatnonzero(weights)
            data, weights = data.take(rows), weights[rows]
        return Ensemble.of_tree(grow_tree(data, options, weights), len(data.arity))


def _as_counts(sample_weight: Any, n_rows: int) -> Floats:
    """Weights on the scale of rows, which is the scale of `min_leaf` and of the pruning."""
    weights = row_weights(sample_weight, n_rows)
    largest = float(weights.max())
    relative = weights / largest
    relative[relative < 1e-100] = 0  # Shares of such a weight could vanish altogether.
    total = float(relative.sum())
    scale = min(max(largest, np.count_nonzero(relative) / total), _MOST_WEIGHT / total)
    return np.where(relative > 0, weights, 0) if scale == largest else relative * scale
