"""Kernel ridge regression on some landmark rows. It finds smooth borders that trees only step."""

import numpy as np

from ateam.dataset import Dataset, Floats, Singles
from ateam.teaching.binning import categories_of

_MOST_DIMENSIONS = 64
_RIDGES = 0.01, 1.0  # Each gives an opinion of its own.
_PROBED_ROWS, _PROBED_OUTPUTS = 500, 4  # on which the slopes of the first fit are measured


def unit_codes(count: int, most: int, rng: np.random.Generator) -> Singles:
    """`count` vectors of length 1: at right angles, or nearly so if they outnumber `most`."""
    if count <= most:
        return np.eye(count, dtype=np.float32)
    return ((2 * rng.integers(2, size=(count, most)) - 1) / np.sqrt(most)).astype(np.float32)


class Coordinates:
    """Rows as points: standardised numbers and indicators of categories, each times its scale.

    A gap stands at the mean, and far cells are drawn in. If the dimensions are too many, a random
    projection keeps the distances, roughly.
    """

    def __init__(self, data: Dataset, scales: Floats, rng: np.random.Generator) -> None:
        self._arity, cells = data.arity, np.sort(data.values[:, data.arity == 0], axis=0)
        counts = (~np.isnan(cells)).sum(axis=0)
        # Half a percent of wild cells on either side cannot set the scale.
        ends = np.take_along_axis(cells, counts * np.array([[1], [199]]) // 200, axis=0)
        ends = np.nan_to_num(np.where(ends[0] < ends[1], ends, [cells[0], np.fmax.reduce(cells)]))
        self._low, self._range = ends[0], np.where(ends[0] < ends[1], ends[1] - ends[0], np.inf)
        unit = self._unit(cells)
        self._mean = np.nansum(unit, axis=0) / counts.clip(1)
        self._spread = np.sqrt(np.nansum((unit - self._mean) ** 2, axis=0) / counts.clip(1)) + 1e-9
        widths = data.arity + 1
        codes = unit_codes(widths.sum(), _MOST_DIMENSIONS, rng) * np.repeat(scales, widths)[:, None]
        self._starts, self._codes = np.cumsum(widths) - widths, codes.astype(np.float32)

    def __call__(self, values: Floats) -> Singles:
        numeric = self._arity == 0
        scores = np.nan_to_num((self._unit(values[:, numeric]) - self._mean) / self._spread)
        scores = 2 * np.arcsinh(scores.astype(np.float32) / 2)
        points = scores @ self._codes[self._starts[numeric]]
        for column in np.flatnonzero(self._arity):
            categories = categories_of(values[:, column], self._arity[column])
            points += self._codes[self._starts[column] + categories]
        return points

    def _unit(self, cells: Floats) -> Floats:
        with np.errstate(over="ignore", invalid="ignore"):
            return ((cells - self._low) / self._range).clip(-0.25, 1.25)


class KernelRegression:
    """Laplace's kernel, in a metric that stretches the directions in which a first fit changes.

    That is one step of a recursive feature machine (Radhakrishnan and others).
    """

    def __init__(
        self,
        data: Dataset,
        outputs: Singles,
        weights: Floats,
        relevance: Floats,
        landmarks: np.ndarray,
        rng: np.random.Generator,
    ) -> None:
        """The rows come in random order. `relevance` is that of each column."""
        self._coordinates = Coordinates(data, np.sqrt(relevance / relevance.max()), rng)
        points, roots = self._coordinates(data.values), np.sqrt(weights / weights.mean())
        roots = roots.astype(np.float32)[:, None]
        self._centre = points.mean(axis=0)
        points -= self._centre
        self._metric = _normalised(np.eye(points.shape[1], dtype=np.float32), points)
        few, half = slice(5 * len(landmarks)), landmarks[: len(landmarks) // 2 + 1]
        probed = outputs[few] @ unit_codes(outputs.shape[1], _PROBED_OUTPUTS, rng)
        self._fit(points[few], probed, roots[few], points[half], _RIDGES[-1:])
        self._metric = _normalised(self._metric @ self._stretch(points[:_PROBED_ROWS]), points)
        self._fit(points, outputs, roots, points[landmarks], _RIDGES)

    def predict(self, values: Floats) -> list[Singles]:
        """For each ridge, (rows, outputs)."""
        likeness = self._likeness(self._coordinates(values) - self._centre)
        return np.hsplit(likeness @ self._coefficients, len(_RIDGES))

    def _fit(
        self,
        points: Singles,
        outputs: Singles,
        roots: Singles,
        landmarks: Singles,
        ridges: tuple[float, ...],
    ) -> None:
        self._landmarks, self._mean = landmarks @ self._metric, np.float32(0)
        among, design = self._likeness(landmarks), self._likeness(points)
        self._mean = design.mean(axis=0)
        design -= self._mean
        design *= roots
        gram = (design.T @ design).astype(np.float64)
        gram.flat[:: len(gram) + 1] += 1e-5 * gram.diagonal().mean() + 1e-6  # for its rounding
        moments = design.T @ (outputs * roots)
        found = [np.linalg.solve(gram + ridge * among, moments) for ridge in ridges]
        self._coefficients = np.hstack(found, dtype=np.float32)

    def _distances(self, points: Singles) -> Singles:
        points, landmarks = points @ self._metric, self._landmarks
        left = np.column_stack([points, (points * points).sum(axis=1), np.ones_like(points[:, 0])])
        right = [-2 * landmarks, np.ones_like(landmarks[:, 0]), (landmarks * landmarks).sum(axis=1)]
        squares = left @ np.column_stack(right).T
        return np.sqrt(np.abs(squares, out=squares), out=squares)

    def _likeness(self, points: Singles) -> Singles:
        found = self._distances(points)
        np.exp(np.negative(found, out=found), out=found)
        found -= self._mean
        return found

    def _stretch(self, points: Singles) -> Singles:
        """A root of the mean outer product of the fit's gradients."""
        distances, here = self._distances(points), points @ self._metric
        slopes = np.exp(-distances) / (distances + 0.05)
        gradients = np.vstack(
            [
                slopes @ (own[:, None] * self._landmarks) - here * (slopes @ own)[:, None]
                for own in self._coefficients.T
            ]
        )
        sizes, directions = np.linalg.eigh(gradients.T @ gradients)
        return directions * (sizes.clip(0) + 0.01 * sizes.mean() + 1e-20) ** 0.25


def _normalised(metric: Singles, points: Singles) -> Singles:
    """The metric, scaled so that two random rows are about 1 apart."""
    metric = metric / np.abs(metric).max()
    return metric / (np.sqrt(2 * np.square(points @ metric).sum(axis=1).mean()) + 1e-4)
