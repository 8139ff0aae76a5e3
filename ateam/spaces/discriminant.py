"""Features that point from one class towards another."""

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.sampling import draw_by_odds
from ateam.spaces.basis import Basis
from ateam.spaces.space import Space

_RIDGE = 0.1  # added to the variance of every standardised axis, so that the scatter inverts


def discriminant_space(
    basis: Basis, axes: np.ndarray, data: Dataset, weights: Floats, rng: np.random.Generator
) -> Space:
    """Fisher's direction between two classes, for each line of `axes` (features, terms).

    The more weight a class has, the likelier it is to be one of the two.
    """
    used, places = np.unique(axes, return_inverse=True)
    cloud = basis.axes.pick(used).project(data.values).clip(-1e3, 1e3)
    class_weights, directions = np.bincount(data.labels, weights), np.zeros(axes.shape)
    for feature, terms in enumerate(places.reshape(axes.shape)):
        scatter, means = _RIDGE * np.eye(len(terms)), []
        for label in draw_by_odds(class_weights, 2, rng):
            rows = np.flatnonzero(data.labels == label)
            cells, shares = cloud[rows][:, terms], weights[rows] / class_weights[label]
            means.append(shares @ cells)
            cells -= means[-1]
            scatter += (cells.T * shares) @ cells / 2
        direction = np.linalg.solve(scatter, means[0] - means[-1])
        directions[feature] = direction / (np.linalg.norm(direction) or 1)
    return basis.mix(axes, directions)
