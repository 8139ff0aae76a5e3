"""The three models that the teacher fits for each fold."""

from collections.abc import Iterator

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Singles
from ateam.sampling import draw_by_odds, sample_by_importance, unit_weight
from ateam.teaching.binning import Binning
from ateam.teaching.boosting import Booster, TreeShape
from ateam.teaching.forest import grow_trees
from ateam.teaching.kernel_regression import KernelRegression
from ateam.teaching.trees import leaf_values

LANDMARKS = 500
_KERNEL_ROWS = 10_000
_MOST_CELLS = 1 << 22  # rows times padded outputs, that the trees learn from
_STAGE_WORK = 1e7  # visits to a cell, in one stage of boosting
_FOREST_WORK = 3e5  # rows times trees


class Members:
    """`boost` and then `finish` fit them. Their work is bounded, whatever the table's shape.

    They do the share `care` of the usual work.
    """

    def __init__(
        self, data: Dataset, weights: Floats, care: float, rng: np.random.Generator
    ) -> None:
        self._outputs, self._care = data.n_outputs, care
        rows, weights = sample_by_importance(weights, _MOST_CELLS // (self._outputs + 8), rng)
        order = rng.permutation(len(rows))
        self._weights, self._rng = weights[order] / unit_weight(data.labels[rows], weights), rng
        self._data, self._kernel_rows = data, rows[order[: int(care * _KERNEL_ROWS)]]
        self._binning = Binning(data, rng, rows[order])

    def boost(self, held: Floats) -> Iterator[Singles]:
        """Add one stage of trees after another, and yield the scores of the held rows."""
        table, codes, outputs = self._binning.table, self._binning.codes(held), self._outputs
        (rows, columns), free = table.codes.shape, max(1, outputs - 1)
        # Uneven classes have small hessians, which a fixed ridge would drown, and less to learn.
        even = _evenness(table.labels, self._weights) if table.targets is None else 1
        leaves = int(np.clip(np.sqrt(rows * free * even) / 3, 4, 128))
        leaf_rows = 4 / max(1, self._weights.mean())  # Light rows may have a leaf of their own.
        shape = TreeShape(leaves, leaf_rows, ridge=4 * even / np.sqrt(free), row_share=0.7)
        self._booster = Booster(table, self._weights, shape, self._rng)
        work = rows * (min(columns, 96) + 2 * outputs + 30)
        trees = int(np.clip(self._care * _STAGE_WORK / work, 1 + 80 // (outputs + 16), 16))
        scores = self._booster.model.scores(codes)
        while True:
            self._booster.add_trees(trees, learning_rate=min(0.3, 2.5 / (trees + 4)))
            scores += self._booster.model.last_scores(codes)
            yield scores[:, :outputs]

    def finish(self, held: Floats) -> Singles:
        """Fit the other members, and give all opinions of the held rows."""
        self._boosted, relevance = self._booster.model, self._booster.gains + 1e-20
        del self._booster
        rng, table, count = self._rng, self._binning.table, len(self._weights)
        trees = int(np.clip(self._care * _FOREST_WORK / count, 16, 100))
        size = min(count, int(3 * self._care * _FOREST_WORK / trees))
        samples = np.array([rng.choice(count, size, replace=False) for _ in range(trees)])
        self._forest = grow_trees(table, samples, rng)

        data, first = self._data.take(self._kernel_rows), slice(len(self._kernel_rows))
        truth, weights = ideal_outputs(data), self._weights[first]
        scores = self._boosted.scores(table.codes[first])
        boosted = probabilities(scores[:, : self._outputs]) if data.targets is None else scores
        errors = np.abs(truth - boosted).sum(axis=1)  # Landmarks do most good where those are.
        odds = weights * (errors + 0.3 * errors.mean() + 1e-12)
        landmarks = draw_by_odds(odds, int(self._care * LANDMARKS), rng)
        self._mean = np.average(truth, axis=0, weights=weights).astype(np.float32)
        truth -= self._mean
        self._kernel = KernelRegression(data, truth, weights, relevance, landmarks, rng)
        blocks = np.array_split(held, 1 + len(held) // 2000)
        return np.concatenate([self.opinions(block) for block in blocks], axis=1)

    def opinions(self, values: Floats) -> Singles:
        """(opinions, rows, outputs): predictions, or logarithms of odds. The last is constant."""
        table, codes, outputs = self._binning.table, self._binning.codes(values), self._outputs
        boosted, voters = self._boosted.scores(codes)[:, :outputs], leaf_values(self._forest, codes)
        says, smooth = self._weights[voters], self._kernel.predict(values)
        if table.targets is not None:
            voted = np.average(table.targets[voters], axis=0, weights=says)[:, None]
            blind = np.broadcast_to(self._mean, boosted.shape)
            return np.array([boosted, voted, *(blind + own for own in smooth), blind], np.float32)
        cells = table.labels[voters] + outputs * np.arange(len(values))
        votes = np.bincount(cells.ravel(), says.ravel(), len(values) * outputs).reshape(-1, outputs)
        blind = np.broadcast_to(self._boosted.start[:outputs], boosted.shape)
        voted = np.log(votes.astype(np.float32) + np.exp(blind[:1]))
        smooth = [(2 + 2 * np.log(outputs)) * own + blind / 2 for own in smooth]
        return np.array([boosted, voted, *smooth, blind], np.float32)


def _evenness(labels: Ints, weights: Floats) -> float:
    """The classes' mean hessian before any tree, as a share of that of equally common classes."""
    shares = np.bincount(labels, weights) / weights.sum()
    return float(max(1e-4, 1 - shares @ shares) / (1 - 1 / max(2, len(shares))))


def ideal_outputs(data: Dataset) -> Singles:
    """(rows, outputs): what a model that is always right would predict."""
    if data.targets is not None:
        return data.targets[:, None].astype(np.float32)
    return (data.labels[:, None] == np.arange(data.n_classes)).astype(np.float32)


def probabilities(scores: Singles) -> Singles:
    """The softmax of (rows, classes), for the many rows that a teacher labels.

    `objectives.softmax.link` is the plain form. Jobs use `compiled.portable.softmax`, which is
    less exact, but the same on every machine.
    """
    powers = np.ascontiguousarray(scores.T)  # numpy is slow along a short last axis.
    powers = np.exp(powers - powers.max(axis=0))
    return np.ascontiguousarray((powers / powers.sum(axis=0)).T)
