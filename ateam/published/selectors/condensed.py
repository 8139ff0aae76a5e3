"""Hart's condensed nearest neighbour rule, and Aha's IB2, which is one pass of it."""

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Flags, Ints, Singles
from ateam.neighbours.hvdm import Embedding, distances_from
from ateam.neighbours.searching import Neighbours
from ateam.neighbours.voting import commonest_class


def cnn(embedding: Embedding, labels: Ints, k: int) -> Flags:
    """Start with a row of each class, and add misclassified rows until none is left.

    Hart's rule is about the one nearest neighbour, so `k` plays no part: 1-NN on the kept rows
    classifies every other row rightly.
    """
    return _condense(embedding, labels, 1, passes=len(labels))


def ib2(embedding: Embedding, labels: Ints, k: int) -> Flags:
    """Start with a row of each class, and add each row that k-NN gets wrong at its one turn."""
    return _condense(embedding, labels, k, passes=1)


def _condense(embedding: Embedding, labels: Ints, k: int, passes: int) -> Flags:
    found, kept = Neighbours.sized(len(labels), k), np.zeros(len(labels), bool)
    kept[np.unique(labels, return_index=True)[1]] = True
    _add_errors(embedding, labels, passes, kept, found, np.empty(len(labels), np.float32))
    return kept


@kernel
def _add_errors(
    embedding: Embedding, labels: Ints, passes: int, kept: Flags, found: Neighbours, buffer: Singles
) -> None:
    """`found` holds every row's nearest kept rows, so only an addition costs any distances."""
    k = found.rows.shape[1]
    for done in range(passes + 1):  # Pass 0 takes in the rows that are kept from the start.
        added = False
        for row in range(len(labels)):
            if done:
                add = (
                    not kept[row] and commonest_class(found.rows[row], labels, k, -1) != labels[row]
                )
            else:
                add = kept[row]
            if add:
                kept[row] = added = True
                distances_from(embedding, row, embedding, buffer)
                for other in range(len(labels)):
                    if buffer[other] <= found.distances[other, -1]:
                        _offer(found.rows[other], found.distances[other], row, buffer[other])
        if not added:
            break


@step
def _offer(rows: Ints, distances: Singles, row: int, distance: float) -> None:
    """Put a row into a sorted list of neighbours, if it is near enough."""
    i = len(rows)
    while i and (
        distance < distances[i - 1] or (distance == distances[i - 1] and row < rows[i - 1])
    ):
        i -= 1
        if i + 1 < len(rows):
            rows[i + 1], distances[i + 1] = rows[i], distances[i]
    if i < len(rows):
        rows[i], distances[i] = row, distance
