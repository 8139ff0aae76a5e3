"""scikit-learn's boosted trees on encoded rows, as a baseline."""

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.system.threads import one_thread

MOST_CATEGORIES = 255  # scikit-learn's limit. A column with more is taken as numbers.


class BoostedTrees:
    """Fitted on construction. With fewer than 100 rounds, each takes a longer step."""

    def __init__(self, train: Dataset, weights: Floats, rounds: int, seed: int) -> None:
        from sklearn.ensemble import HistGradientBoostingClassifier  # It takes a second to load.

        self._n_classes = train.n_classes
        self._empty = np.isnan(train.values).all(axis=0)
        self._model = HistGradientBoostingClassifier(
            learning_rate=min(0.3, 10 / rounds),
            max_iter=rounds,
            l2_regularization=1,  # Without it, boosting diverges on rare classes.
            categorical_features=(train.arity > 0) & (train.arity <= MOST_CATEGORIES),
            early_stopping=False,
            random_state=seed,
        )
        relative = weights / weights.mean() if np.ptp(weights) else None
        with one_thread():
            self._model.fit(self._cells(train.values), train.labels, relative)
        # The trees have no public form. A node is a vote, a cut, or a set of categories as bits.
        trees = [tree for of_round in self._model._predictors for tree in of_round]
        leaves = sum(int(tree.nodes["is_leaf"].sum()) for tree in trees)
        sets = np.bitwise_count(np.concatenate([tree.raw_left_cat_bitsets for tree in trees]))
        self.n_nodes = 2 * leaves - len(trees)
        self.size = 3 * leaves - 2 * len(trees) - len(sets) + int(sets.sum())

    def predict_proba(self, values: Floats) -> Floats:
        shares, classes = np.zeros((len(values), self._n_classes)), self._model.classes_
        with one_thread():
            shares[:, classes] = self._model.predict_proba(self._cells(values))[:, : len(classes)]
        return shares

    def _cells(self, values: Floats) -> Floats:
        """scikit-learn cannot bin a column of only gaps."""
        return np.where(self._empty, 0.0, values) if self._empty.any() else values
