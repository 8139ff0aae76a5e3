"""Features that point from some classes towards others."""

import numpy as np

from ateam.dataset import Floats
from ateam.spaces.basis import Basis
from ateam.spaces.space import Space

P: dict = {}


def draw_by_odds(odds: Floats, count: int, rng: np.random.Generator) -> np.ndarray:
    """At most `count` distinct places, the likelier the higher their odds."""
    return np.argsort(rng.exponential(size=len(odds)) / odds)[:count]


def discriminant_space(
    basis: Basis, odds: Floats, weights: Floats, count: int, rng: np.random.Generator
) -> Space:
    """Fisher's directions, each on a few axes and between two classes.

    Axes are drawn by their `odds`, and classes by the `weights` of the basis's sample.
    """
    terms = min(P.get("terms", 8), basis.axes.size)
    axes, directions = np.empty((count, terms), np.int64), np.zeros((count, terms))
    class_odds = np.bincount(basis.labels, weights) + 1e-12
    for feature in range(count):
        axes[feature] = draw_by_odds(odds, terms, rng)
        pair = draw_by_odds(class_odds, 2, rng)
        scatter, means = P.get("ridge", 0.1) * np.eye(terms), []
        for label in pair:
            rows = np.flatnonzero(basis.labels == label)
            cells, shares = basis.sample[np.ix_(rows, axes[feature])], weights[rows]
            shares = shares / (shares.sum() or 1)
            means.append(shares @ cells)
            scatter += ((cells - means[-1]).T * shares) @ (cells - means[-1]) / 2
        direction = np.linalg.solve(scatter, means[0] - means[-1])
        directions[feature] = direction / (np.linalg.norm(direction) or 1)
    return basis.mix(axes, directions)
