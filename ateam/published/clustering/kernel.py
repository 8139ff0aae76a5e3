"""Kernel fuzzy c-means: Algorithm 1 of the stacking paper, at any size.

A class of up to `LANDMARKS` rows is clustered whole. In a larger one, a random sample of
landmarks is clustered and every row joins the nearest pre-image centroid. Where the landmarks are
too few for the clusters wanted, that gives coarse parts, and each part is clustered in turn.
"""

from collections.abc import Iterator

import numpy as np

from ateam.compiled.jit import kernel
from ateam.dataset import Ints, Rows, Singles
from ateam.neighbours.hvdm import Embedding, distances_to_span
from ateam.published.clustering.cmeans import gaussian_kernel, kernel_c_means, pre_image
from ateam.published.clustering.parts import ClusteringTask, members_of, split_up_to
from ateam.sampling import share_out
from ateam.system.threads import one_thread

LANDMARKS = 512
EIGEN_LANDMARKS = 1000  # and so the most clusters that the eigenvalues can ask of one class
_BRANCHES = 24  # the most clusters that one set of landmarks is trusted to place
_BLOCK = 1024  # rows that stay in the cache while each centroid is tried


def kernel_clusters(task: ClusteringTask) -> Iterator[Ints]:
    """With no count, there is a cluster for each eigenvalue of the kernel matrix above delta."""
    for rows, count in task.classes:
        yield _cluster_class(task, rows, count or _count_eigenvalues(task, rows))


def _cluster_class(task: ClusteringTask, rows: Rows, count: int) -> Ints:
    clusters, first = np.empty(len(rows), np.int32), 0
    waiting: list[tuple[Rows, int]] = [(np.arange(len(rows)), count)]
    while waiting:
        places, wanted = waiting.pop()
        if wanted in (1, len(places)):
            found = np.arange(len(places), dtype=np.int32) % wanted
        elif len(places) <= LANDMARKS or wanted <= _BRANCHES:
            found = _partition(task, rows[places], wanted)
        else:
            n_parts = min(_BRANCHES, 1 + 2 * min(wanted // _BRANCHES, len(places) // LANDMARKS))
            found = _partition(task, rows[places], n_parts)
            shares = share_out(np.bincount(found), wanted).tolist()
            waiting += zip([places[part] for part in members_of(found)], shares, strict=True)
            continue
        clusters[places] = first + found
        first += wanted
    return clusters


def nearest_centroids(embedding: Embedding, centroids: Embedding) -> Ints:
    """The number of each row's nearest centroid."""
    out = np.zeros(embedding.features.shape[1], np.int32)
    _assign(embedding, centroids, out, np.empty(_BLOCK, np.float32), np.empty(_BLOCK, np.float32))
    return out


def sample_of(rows: Rows, size: int, rng: np.random.Generator) -> Rows:
    """At most `size` of the rows. Unlike `plain_sample`, it draws nothing if all of them fit."""
    return rows if len(rows) <= size else np.sort(rng.choice(rows, size, replace=False))


def _partition(task: ClusteringTask, rows: Rows, count: int) -> Ints:
    """Exactly `count` clusters, from one run of c-means."""
    embedding, n_rows = task.embedding.take(rows), len(rows)
    landmarks = embedding.take(sample_of(np.arange(n_rows), LANDMARKS, task.rng))
    matrix, gamma = gaussian_kernel(landmarks, task.options.width)
    weights = kernel_c_means(matrix, count, task.options.fuzziness, task.rng)
    if n_rows <= LANDMARKS:
        return split_up_to(embedding, weights.argmax(axis=0), count)
    points = [pre_image(landmarks, row, gamma)[0] for row in weights if row.any()]
    centroids = Embedding(np.column_stack(points), embedding.gap_costs)
    return split_up_to(embedding, nearest_centroids(embedding, centroids), count)


def _count_eigenvalues(task: ClusteringTask, rows: Rows) -> int:
    """Count the kernel matrix's eigenvalues above delta.

    In a large class they are estimated as Nystrom does: a sample's, times the rows per landmark.
    """
    landmarks = sample_of(rows, EIGEN_LANDMARKS, task.rng)
    matrix, _ = gaussian_kernel(task.embedding.take(landmarks), task.options.width)
    with one_thread():  # The rounding depends on the count of threads.
        eigenvalues = np.linalg.eigvalsh(matrix.astype(np.float64))
    # A lone row gives an eigenvalue of exactly 1, which rounding must not lift over delta = 1.
    threshold = task.options.delta * len(landmarks) / len(rows) + 1e-5
    return max(1, int((eigenvalues > threshold).sum()))


@kernel
def _assign(
    embedding: Embedding, centroids: Embedding, out: Ints, best: Singles, buffer: Singles
) -> None:
    for start in range(0, len(out), _BLOCK):
        block = out[start : start + _BLOCK]
        for i in range(len(block)):
            best[i] = np.inf
        for centroid in range(centroids.features.shape[1]):
            distances_to_span(centroids, centroid, embedding, start, len(block), buffer)
            for i in range(len(block)):
                block[i] = centroid if buffer[i] < best[i] else block[i]
                best[i] = min(best[i], buffer[i])
