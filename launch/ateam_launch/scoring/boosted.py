"""scikit-learn's boosted trees on encoded rows, as a baseline.

They are not the booster of `ateam.teaching`, since a baseline must be what a user would fit.
"""

from functools import cached_property

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.system.threads import one_thread

MOST_CATEGORIES = 255  # scikit-learn's limit. A column with more is taken as numbers.
_LEAF_ROWS = 20  # scikit-learn's default, which would leave a tiny table without a split
_COUNTED_ROWS = 10_000  # by which the leaves are counted


class BoostedBaseline:
    """Fitted on construction. With fewer than 100 rounds, each takes a longer step."""

    def __init__(
        self, train: Dataset, weights: Floats, rounds: int, seed: int, median: bool = False
    ) -> None:
        """With `median`, the trees fit that of a numeric target, and not its mean."""
        from sklearn import ensemble  # It takes a second to load.

        self._train, self._empty = train, np.isnan(train.values).all(axis=0)
        options = {
            "learning_rate": min(0.3, 10 / rounds),
            "max_iter": rounds,
            "l2_regularization": 1,  # Without it, boosting diverges on rare classes.
            "categorical_features": (train.arity > 0) & (train.arity <= MOST_CATEGORIES),
            "early_stopping": False,
            "random_state": seed,
        }
        y: np.ndarray = train.labels
        if train.targets is None:
            self._model = ensemble.HistGradientBoostingClassifier(**options)
        else:
            # Gradients are float32, so targets near 1e-30 or far from 0 would lose their digits.
            self._centre, self._scale = train.targets.mean(), train.targets.std() or 1.0
            y = (train.targets - self._centre) / self._scale
            self._model = ensemble.HistGradientBoostingRegressor(
                "absolute_error" if median else "squared_error",
                min_samples_leaf=min(_LEAF_ROWS, 1 + len(y) // 10),
                **options,
            )
        relative = weights / weights.mean() if np.ptp(weights) else None
        with one_thread():
            self._model.fit(self._cells(train.values), y, relative)

    def outputs(self, values: Floats) -> Floats:
        """Class probabilities, or one column of numeric predictions."""
        with one_thread():
            if self._train.targets is not None:
                return (
                    self._centre + self._scale * self._model.predict(self._cells(values))[:, None]
                )
            found, classes = np.zeros((len(values), self._train.n_classes)), self._model.classes_
            found[:, classes] = self._model.predict_proba(self._cells(values))[:, : len(classes)]
            return found

    @property
    def n_nodes(self) -> int:
        return int(np.sum(2 * self._leaves - 1))

    @property
    def size(self) -> int:
        """A lower bound, in which every split counts as one on a number."""
        return int(np.sum(3 * self._leaves - 2))

    @cached_property
    def _leaves(self) -> np.ndarray:
        """Each tree's count of leaves that some training rows reach.

        The trees have no public form, but each leaf moves the scores by a step of its own.
        """
        values, model = self._train.values, self._model
        cells = self._cells(values[:: 1 + len(values) // _COUNTED_ROWS])
        staged = getattr(model, "staged_decision_function", model.staged_predict)
        counts, before = [], 0.0
        with one_thread():
            for scores in staged(cells):
                steps = np.sort((scores - before).reshape(len(cells), -1), axis=0)
                counts.append(1 + np.count_nonzero(np.diff(steps, axis=0) > 1e-12, axis=0))
                before = scores
        return np.concatenate(counts)

    def _cells(self, values: Floats) -> Floats:
        """scikit-learn cannot bin a column of only gaps."""
        return np.where(self._empty, 0.0, values) if self._empty.any() else values
