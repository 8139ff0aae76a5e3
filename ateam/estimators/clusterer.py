"""Kernel fuzzy c-means as a scikit-learn estimator."""

from numbers import Integral
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, ClusterMixin
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted

from ateam.checks import seed_from
from ateam.dataset import Dataset, Floats, Ints
from ateam.estimators.sampler import fit_dataset
from ateam.neighbours.hvdm import Embedding, fit_hvdm, squared_distances
from ateam.published.clustering import cluster_classes, members_of
from ateam.published.clustering.cmeans import gaussian_kernel, pre_image
from ateam.published.clustering.kernel import LANDMARKS, nearest_centroids, sample_of
from ateam.published.clustering.parts import gapless_embedding
from ateam.tables.columns import Column


class KernelFuzzyCMeans(ClusterMixin, BaseEstimator):
    """Fuzzy c-means in the space of a Gaussian kernel, within each class if `y` is given.

    Columns may hold numbers, text and gaps, and their units do not matter.

    Parameters
    ----------
    n_clusters : the total over all classes, each of which gets at least one. With None, a class
        gets one for each eigenvalue of its kernel matrix above `delta`, and 1,000 at most.
    delta : a lower one gives more clusters.
    width : of the kernel, as a multiple of the median squared distance. None means 1.
    fuzziness : the exponent m. Near 2, clusters tend to collapse into one another.

    Attributes
    ----------
    labels_ : (rows,) each training row's cluster. No cluster is empty.
    n_clusters_ : the count of clusters.
    cluster_centers_ : (clusters, used columns) the pre-image centroid of each cluster's rows, in
        the table's units. For a nominal column it holds the weightiest category's name.
    cluster_classes_ : (clusters,) each cluster's class, which is 0 without `y`.
    """

    def __init__(
        self,
        n_clusters: int | None = None,
        *,
        delta: float = 1.0,
        width: float | None = None,
        fuzziness: float = 1.1,
        random_state: Any = None,
    ) -> None:
        self.n_clusters = n_clusters
        self.delta = delta
        self.width = width
        self.fuzziness = fuzziness
        self.random_state = random_state

    def fit(self, X: Any, y: Any = None) -> Self:
        """Cluster the rows."""
        dataset = fit_dataset(self, X, y)
        seed, total = seed_from(self.random_state), self.n_clusters
        if isinstance(total, Integral) and total > 0:
            total = max(total, dataset.n_classes)
        self.labels_ = cluster_classes(
            dataset, "kernel", total, seed, self.delta, self.width, self.fuzziness
        )
        self._place_centroids(dataset, np.random.default_rng(seed))
        return self

    def fit_predict(self, X: Any, y: Any = None) -> Ints:
        """Cluster the rows, and return `labels_`."""
        return self.fit(X, y).labels_

    def predict(self, X: Any) -> Ints:
        """Each row's nearest centroid, of any class. At a border this can differ from `labels_`."""
        return nearest_centroids(self._embed(X), self._centroids)

    def memberships(self, X: Any) -> Floats:
        """(rows, clusters), summing to 1 in each row: equation 7, with the centroids as centres."""
        squares = squared_distances(self._embed(X), self._centroids).astype(np.float64)
        in_kernel_space = np.maximum(-np.expm1(-self._gamma * squares), 1e-300)
        ratios = in_kernel_space.min(axis=1, keepdims=True) / in_kernel_space
        shares = ratios ** (1 / (self.fuzziness - 1))
        return shares / shares.sum(axis=1, keepdims=True)

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = tags.input_tags.sparse = True
        return tags

    def _place_centroids(self, dataset: Dataset, rng: np.random.Generator) -> None:
        # One kernel serves all classes here, so that memberships can be compared across them.
        self._hvdm = fit_hvdm(dataset)
        embedding = gapless_embedding(self._hvdm, dataset.values)
        landmarks = embedding.take(sample_of(np.arange(len(dataset.labels)), LANDMARKS, rng))
        _, self._gamma = gaussian_kernel(landmarks, self.width or 1.0)
        members, points, centres = members_of(self.labels_), [], []
        for rows in members:
            point, shares = pre_image(embedding.take(rows), np.ones(len(rows), "f4"), self._gamma)
            points.append(point)
            columns = zip(self.schema_.features, dataset.values[rows].T, strict=True)
            centres.append([_typical(column, cells, shares) for column, cells in columns])
        self._centroids = Embedding(np.column_stack(points), embedding.gap_costs)
        self.cluster_centers_ = np.array(centres, object if dataset.arity.any() else float)
        self.cluster_classes_ = self.classes_[dataset.labels[[rows[0] for rows in members]]]
        self.n_clusters_ = len(members)

    def _embed(self, X: Any) -> Embedding:
        check_is_fitted(self, "labels_")
        return gapless_embedding(self._hvdm, self.schema_.encode(X))


def _typical(column: Column, cells: Floats, shares: Floats) -> float | str:
    known = ~np.isnan(cells)
    if not known.any():
        return np.nan
    if column.categories:
        return column.categories[np.bincount(cells[known].astype(int), shares[known]).argmax()]
    return (cells[known] * shares[known]).sum() / shares[known].sum()
