"""Clusters within each class, from which the prototypes are chosen."""

from collections.abc import Callable, Iterator

import numpy as np

from ateam.dataset import Dataset, Ints
from ateam.errors import InputError
from ateam.neighbours.hvdm import fit_hvdm
from ateam.published.clustering.kernel import kernel_clusters
from ateam.published.clustering.parts import (
    ClusteringTask,
    KernelOptions,
    gapless_embedding,
    members_of,
)
from ateam.published.clustering.similarity import similarity_clusters
from ateam.sampling import share_out

__all__ = ["METHODS", "cluster_classes", "members_of"]

# For each class in turn, a method gives its rows' clusters, numbered from 0.
METHODS: dict[str, Callable[[ClusteringTask], Iterator[Ints]]] = {
    "kernel": kernel_clusters,
    "similarity": similarity_clusters,
}


def cluster_classes(
    dataset: Dataset,
    method: str = "kernel",
    n_clusters: int | None = None,
    seed: int = 0,
    delta: float = 1.0,
    width: float | None = None,
    fuzziness: float = 1.1,
) -> Ints:
    """Each row's cluster. Clusters are numbered from 0, class by class, and none is empty.

    `n_clusters` is the total, which `share_out` divides among the classes; with None the method
    decides. `delta`, `width` (a multiple of the median squared distance, 1 by default) and
    `fuzziness` are the kernel method's.
    """
    if method not in METHODS:
        raise InputError(f"there is no clustering {method!r}; choose from {', '.join(METHODS)}")
    options = KernelOptions(delta, 1.0 if width is None else width, fuzziness)
    classes = [rows for rows in members_of(dataset.labels) if len(rows)]
    sizes = np.array([len(rows) for rows in classes])
    counts = [None] * len(sizes) if n_clusters is None else share_out(sizes, n_clusters).tolist()
    embedding = gapless_embedding(fit_hvdm(dataset), dataset.values)
    wanted = list(zip(classes, counts, strict=True))
    task = ClusteringTask(dataset, embedding, wanted, options, np.random.default_rng(seed))
    clusters, first = np.empty(len(dataset.labels), np.int32), 0
    for rows, found in zip(classes, METHODS[method](task), strict=True):
        clusters[rows] = first + found
        first += found.max() + 1
    return clusters
