"""From summed votes to probabilities."""

import numpy as np

from ateam.compiled.jit import kernel
from ateam.dataset import Floats

# Probabilities are rounded to this grid, so that the order of a sum cannot break a tie.
GRID = 2.0**36


@kernel
def normalise(scores: Floats, logits: bool) -> None:
    """Turn summed votes into probabilities, in place. It is compiled, to be quick on one row."""
    for row in scores:
        top, total = row[0], 0.0
        for score in row:
            top = max(top, score)
        for label in range(len(row)):
            row[label] = np.exp(row[label] - top) if logits else row[label]
            total += row[label]
        for label in range(len(row)):
            probability = row[label] / total if total > 0 else 1 / len(row)
            row[label] = np.rint(probability * GRID) / GRID
