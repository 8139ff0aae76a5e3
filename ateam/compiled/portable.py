"""Stand-ins for `exp` and `log` that every machine rounds alike."""

import numpy as np

from ateam.dataset import Singles


def softmax(scores: np.ndarray) -> Singles:
    """Probabilities from scores (classes, rows), with exp(x) taken as (1 + x / 64) ** 64."""
    powers = scores - scores.max(axis=0)
    np.maximum(powers, -20, out=powers)
    powers *= 1 / 64
    powers += 1
    for _ in range(6):
        powers *= powers
    powers /= powers.sum(axis=0)
    return powers


def logarithm(positive: np.ndarray) -> np.ndarray:
    """Nearly the natural logarithm, from square roots, which every machine rounds alike."""
    root = np.sqrt(np.sqrt(np.sqrt(np.sqrt(positive))))
    return 8 * (root - 1 / root)
