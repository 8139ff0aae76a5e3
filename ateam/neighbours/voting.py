"""The class that a row's nearest neighbours vote for."""

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Dataset, Floats, Ints
from ateam.neighbours.hvdm import Hvdm, embed, fit_hvdm
from ateam.neighbours.index import nearest


def knn_predict(train: Dataset, values: Floats, k: int = 1, hvdm: Hvdm | None = None) -> Ints:
    """The class that most of each row's k nearest training rows have.

    A tied vote goes to the class of the nearest among them. The HVDM defaults to `train`'s own.
    """
    hvdm = fit_hvdm(train) if hvdm is None else hvdm
    found = nearest(embed(hvdm, values), embed(hvdm, train.values), k)
    return commonest_classes(found.rows, train.labels)


def commonest_classes(neighbours: Ints, labels: Ints) -> Ints:
    """The `commonest_class` of each row of `neighbours` (queries, k)."""
    out = np.empty(len(neighbours), np.int32)
    _commonest_classes(neighbours, labels, out)
    return out


@step
def commonest_class(neighbours: Ints, labels: Ints, k: int, ignored: int) -> int:
    """The commonest class among the first k neighbours other than `ignored`, or -1 with none."""
    stop = min(k, len(neighbours))
    for i in range(stop):
        if neighbours[i] == ignored:
            stop = min(k + 1, len(neighbours))
    best, most = -1, 0
    for i in range(stop):
        if neighbours[i] >= 0 and neighbours[i] != ignored:
            label, count = labels[neighbours[i]], 0
            for other in neighbours[i:stop]:
                count += other >= 0 and other != ignored and labels[other] == label
            if count > most:
                best, most = label, count
    return best


@kernel
def _commonest_classes(neighbours: Ints, labels: Ints, out: Ints) -> None:
    for query in range(len(out)):
        out[query] = commonest_class(neighbours[query], labels, neighbours.shape[1], -1)
