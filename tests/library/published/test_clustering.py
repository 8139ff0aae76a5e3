import tracemalloc

import numpy as np
import pytest
from scipy.spatial.distance import pdist, squareform
from sklearn.cluster import KMeans
from sklearn.datasets import load_breast_cancer, make_blobs
from sklearn.metrics import adjusted_rand_score
from threadpoolctl import threadpool_limits

from ateam.dataset import Dataset
from ateam.errors import InputError
from ateam.neighbours.hvdm import fit_hvdm
from ateam.published.clustering import METHODS, cluster_classes, members_of
from ateam.published.clustering.cmeans import gaussian_kernel, kernel_c_means, pre_image
from ateam.published.clustering.parts import gapless_embedding
from ateam.sampling import share_out
from hvdm_oracle import mixed_table


def numeric(values, labels=None):
    labels = np.zeros(len(values), np.int32) if labels is None else np.array(labels, np.int32)
    values = np.array(values, float, order="C")
    return Dataset(values, labels, np.zeros(values.shape[1], np.int32), labels.max() + 1)


def layout_of(table):
    return gapless_embedding(fit_hvdm(table), table.values)


def scatter(table, clusters):
    points = layout_of(table).features.T
    return sum(points[rows].var(axis=0).sum() * len(rows) for rows in members_of(clusters))


def assert_valid(table, clusters, count):
    assert clusters.dtype == np.int32
    assert np.array_equal(np.unique(clusters), np.arange(count))
    assert len(set(zip(clusters, table.labels, strict=True))) == count


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize("seed", range(12))
def test_any_total_is_met_on_awkward_tables(method, seed):
    rng = np.random.default_rng(seed)
    arity = [(0, 0, 3), (2,), (0,) * 50, (0,)][seed % 4]
    table = mixed_table(
        seed, [9, 60, 1500][seed % 3], arity, n_classes=2, gaps=rng.choice([0, 0.5])
    )
    table.values[: rng.choice([0, len(table.labels) // 2, len(table.labels)])] = table.values[0]
    table = table._replace(n_classes=5)
    table.labels[0] = 3
    least, most = len(set(table.labels)), len(table.labels)
    for total in (least, least + 1, rng.integers(least, most), most - 1, most):
        assert_valid(table, cluster_classes(table, method, total, seed), total)
    free = cluster_classes(table, method)
    assert_valid(table, free, free.max() + 1)


@pytest.mark.parametrize("method", METHODS)
@pytest.mark.parametrize(
    "table", [numeric(*load_breast_cancer(return_X_y=True)), mixed_table(0, 4000)]
)
def test_clusters_are_tighter_than_a_random_partition(method, table):
    clusters = cluster_classes(table, method, 100)
    shuffled = clusters.copy()
    for rows in members_of(table.labels):
        shuffled[rows] = np.random.default_rng(0).permutation(clusters[rows])
    bound = 0.6 if method == "kernel" else 0.9
    assert scatter(table, clusters) < bound * scatter(table, shuffled)


@pytest.mark.parametrize(("n_rows", "count"), [(400, 30), (5000, 15), (5000, 100)])
def test_kernel_clusters_are_nearly_as_tight_as_k_means(n_rows, count):
    table = numeric(np.random.default_rng(0).normal(size=(n_rows, 8)))
    peer = KMeans(count, n_init=1, max_iter=20, random_state=0).fit_predict(table.values)
    assert scatter(table, cluster_classes(table, n_clusters=count)) < 1.25 * scatter(table, peer)


@pytest.mark.parametrize("n_rows", [300, 3000])
def test_the_eigenvalues_count_the_blobs(n_rows):
    values, blobs = make_blobs(n_rows, centers=np.eye(5) * 50, random_state=0)
    clusters = cluster_classes(numeric(values), delta=n_rows / 100)
    assert adjusted_rand_score(blobs, clusters) == 1


def test_the_count_is_that_of_the_eigenvalues_above_delta():
    values = np.random.default_rng(1).normal(size=(60, 6))
    squares = pdist(values / values.std(axis=0), "sqeuclidean")
    for delta, width in [(1, 1), (0.2, 1), (1, 0.3)]:
        matrix = np.exp(-squareform(squares) / (width * np.median(squares)))
        clusters = cluster_classes(numeric(values), delta=delta, width=width)
        assert clusters.max() + 1 == (np.linalg.eigvalsh(matrix) > delta).sum()


@pytest.mark.parametrize("m", [1.1, 1.3, 2.0])
def test_the_result_solves_the_papers_equations(m):
    embedding = layout_of(numeric(make_blobs(90, centers=np.eye(3) * 6, random_state=0)[0]))
    matrix, gamma = gaussian_kernel(embedding, 1.0)
    weights = kernel_c_means(matrix, 3, m, np.random.default_rng(0))
    v = weights / weights.sum(axis=1, keepdims=True)
    squares = 1 - 2 * v @ matrix + np.diag(v @ matrix @ v.T)[:, None]
    memberships = 1 / ((squares[:, None] / squares) ** (1 / (m - 1))).sum(axis=1)
    np.testing.assert_allclose(weights ** (1 / m), memberships, atol=0.03)
    points, centroid = embedding.features.T, pre_image(embedding, weights[0], gamma)[0]
    pull = weights[0] * np.exp(-gamma * ((points - centroid) ** 2).sum(axis=1))
    np.testing.assert_allclose(centroid, pull @ points / pull.sum(), atol=1e-4)


def test_equal_similarity_coefficients_form_a_cluster():
    # The column sums of the bits are 3, 2 and 1, so the coefficients are 3, 5, 3, 3 and 0.
    values = [[9, 0, 0], [8, 1, 0], [0, 1, 1], [7, 0.2, 0.4], [1, 0, 0]]
    assert cluster_classes(numeric(values), "similarity").tolist() == [1, 2, 1, 1, 0]


def test_a_seed_fixes_the_result_whatever_the_threads():
    table = mixed_table(1, 1200)
    with threadpool_limits(1):
        first = cluster_classes(table, seed=5)
    with threadpool_limits(2):
        assert np.array_equal(cluster_classes(table, seed=5), first)
    assert not np.array_equal(cluster_classes(table, seed=6), first)


def test_memory_stays_near_the_size_of_the_table():
    table = mixed_table(2, 100_000, (0,) * 10)
    cluster_classes(mixed_table(2, 3000), n_clusters=9)
    tracemalloc.start()
    cluster_classes(table, n_clusters=300)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 2 * table.values.nbytes


def test_shares_are_proportional_and_within_bounds():
    assert share_out([600, 0, 300, 100], 10).tolist() == [6, 0, 3, 1]
    assert share_out([1000, 1, 1], 4).tolist() == [2, 1, 1]
    rng = np.random.default_rng(0)
    for _ in range(300):
        sizes = rng.choice([1, 2, 5, 40, 1000], rng.integers(1, 9))
        total = rng.integers(len(sizes), sizes.sum() + 1)
        shares = share_out(sizes, total)
        assert shares.sum() == total and (shares >= 1).all() and (shares <= sizes).all()


@pytest.mark.parametrize(
    ("setting", "message"),
    [
        ({"method": "ward"}, "kernel, similarity"),
        ({"n_clusters": 2}, "one for each class"),
        ({"n_clusters": 121}, "one for each row"),
        ({"fuzziness": 1}, "fuzziness must be"),
        ({"width": 0}, "width must be"),
        ({"delta": float("nan")}, "delta must be"),
    ],
)
def test_bad_settings_are_named(setting, message):
    with pytest.raises(InputError, match=message):
        cluster_classes(mixed_table(0), **setting)
