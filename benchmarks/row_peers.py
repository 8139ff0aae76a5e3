"""Ways to choose rows that a user could write in a few lines, or install."""

import numpy as np
from sklearn.cluster import KMeans
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import pairwise_distances_argmin

from ateam.sampling import share_out, stratified_sample

_MOST_ROWS_OF_A_CLASS = 4000  # Facility location holds all their pairs.


def medoids(features: np.ndarray, labels: np.ndarray, keep: int, seed: int) -> np.ndarray:
    """The rows nearest to the k-means centres of each class."""
    found = []
    for label, count in enumerate(share_out(np.bincount(labels), keep)):
        rows = np.flatnonzero(labels == label)
        centres = KMeans(count, max_iter=30, random_state=seed).fit(features[rows]).cluster_centers_
        found.append(rows[pairwise_distances_argmin(centres, features[rows])])
    return np.unique(np.concatenate(found))


def margin_sampling(features: np.ndarray, labels: np.ndarray, keep: int, seed: int) -> np.ndarray:
    """A random fifth, then eight rounds of the rows on which a forest is least sure."""
    kept = stratified_sample(labels, keep // 5, np.random.default_rng(seed))
    for left in range(8, 0, -1):
        forest = RandomForestClassifier(30, random_state=seed).fit(features[kept], labels[kept])
        shares = np.sort(forest.predict_proba(features), axis=1)
        margins = shares[:, -1] - shares[:, -2]
        margins[kept] = np.inf
        kept = np.union1d(kept, np.argsort(margins)[: (keep - len(kept)) // left])
    return kept


def facility_location(features: np.ndarray, labels: np.ndarray, keep: int, seed: int) -> np.ndarray:
    """apricot's greedy choice within each class."""
    from apricot import FacilityLocationSelection

    found, rng = [], np.random.default_rng(seed)
    for label, count in enumerate(share_out(np.bincount(labels), keep)):
        rows = rng.permutation(np.flatnonzero(labels == label))[:_MOST_ROWS_OF_A_CLASS]
        found.append(rows[FacilityLocationSelection(int(count)).fit(features[rows]).ranking])
    return np.concatenate(found)


PEERS = {"medoids": medoids, "margin": margin_sampling, "facility location": facility_location}
