import numpy as np
import pytest
from sklearn.neighbors import KNeighborsClassifier, NearestNeighbors
from sklearn.preprocessing import StandardScaler

from ateam.errors import ProtocolError
from ateam.neighbours.hvdm import check_hvdm, embed, fit_hvdm, squared_distances
from ateam.neighbours.index import enemy_distances, nearest
from ateam.neighbours.voting import knn_predict
from hvdm_oracle import mixed_table, squared_hvdm


def all_distances(train, left, right):
    metric = fit_hvdm(train)
    return squared_distances(embed(metric, left), embed(metric, right))


@pytest.mark.parametrize("n_classes", [2, 3, 9])
def test_distances_follow_the_definition(n_classes):
    train = mixed_table(0, arity=(0, 0, 0, 0, 2, 3, 7, 40, 2), n_classes=n_classes)
    train.values[:, 0], train.values[:, 1], train.values[:, 8] = 0.1, np.nan, 1
    new = mixed_table(1, 30, train.arity).values
    new[:5, 4:] = train.arity[4:]
    expected = squared_hvdm(train, new, train.values)
    np.testing.assert_allclose(all_distances(train, new, train.values), expected, 1e-5, 1e-6)


def test_without_classes_categories_are_one_apart():
    train = mixed_table(1, arity=(7,), n_classes=1, gaps=0)
    distances = all_distances(train, train.values, train.values)
    np.testing.assert_allclose(distances, train.values != train.values.T, atol=1e-6)


def test_the_bits_depend_on_the_two_rows_alone():
    train = mixed_table(2, 131)
    full = all_distances(train, train.values, train.values)
    assert np.array_equal(full, full.T)
    assert np.array_equal(all_distances(train, train.values, train.values[5:8]), full[:, 5:8])


@pytest.mark.parametrize(("factor", "shift"), [(1e300, 0), (1e-300, 0), (1, 1e9)])
def test_units_do_not_matter(factor, shift):
    train = mixed_table(3, arity=(0, 0, 0))
    other = train._replace(values=train.values * factor + shift)
    np.testing.assert_allclose(
        all_distances(other, other.values, other.values),
        all_distances(train, train.values, train.values),
        atol=1e-5,
    )


def test_thousands_of_categories_take_little_room():
    train = mixed_table(4, 20_000, arity=(5000, 0))
    assert len(fit_hvdm(train).points) == 5001 * 2
    some = train.values[:20]
    np.testing.assert_allclose(
        all_distances(train, some, some), squared_hvdm(train, some, some), atol=1e-5
    )


def test_numeric_tables_give_standardised_euclidean_neighbours():
    train, new = (mixed_table(s, 1500, (0,) * 6, n_classes=2, gaps=0) for s in (5, 6))
    for table in (train, new):
        table.values[:] *= 10.0 ** np.arange(6)
    scale = StandardScaler().fit(train.values).transform
    metric = fit_hvdm(train)
    found = nearest(embed(metric, new.values), embed(metric, train.values), 3)
    peer = NearestNeighbors(n_neighbors=3).fit(scale(train.values))
    assert np.array_equal(found.rows, peer.kneighbors(scale(new.values))[1])
    peer = KNeighborsClassifier(3).fit(scale(train.values), train.labels)
    assert np.array_equal(knn_predict(train, new.values, 3), peer.predict(scale(new.values)))


@pytest.mark.parametrize("gaps", [0, 0.1])
@pytest.mark.parametrize("arity", [(2, 3), (0, 0, 4, 3, 0), ()])
def test_ties_go_to_the_lower_row(arity, gaps):
    train = mixed_table(7, 1200, arity, gaps=gaps)
    full = all_distances(train, train.values, train.values)
    np.fill_diagonal(full, np.inf)
    embedding = embed(fit_hvdm(train), train.values)
    found = nearest(embedding, embedding, 4, skip_self=True)
    assert np.array_equal(found.rows, full.argsort(axis=1, kind="stable")[:, :4])


@pytest.mark.parametrize("gaps", [0, 0.02])
@pytest.mark.parametrize("power", [1, 9])
def test_a_long_table_gives_the_bits_of_a_plain_scan(power, gaps):
    train = mixed_table(9, 9000, (0, 0, 0, 0, 0, 3), gaps=gaps)
    train.values[:, :5] **= power  # Heavy tails pass the range of a sketch, and crowd its middle.
    embedding, some = embed(fit_hvdm(train), train.values), np.arange(0, 9000, 30)
    full = squared_distances(embedding.take(some), embedding)
    found = nearest(embedding.take(some), embedding, 9)
    assert np.array_equal(found.rows, full.argsort(axis=1, kind="stable")[:, :9])
    assert np.array_equal(found.distances, np.sort(full)[:, :9])
    among = np.arange(9000) % 7 != 1
    enemies = np.where(among & (train.labels != train.labels[some, None]), full, np.inf)
    measured = enemy_distances(embedding, train.labels, among, among)[some]
    assert np.array_equal(measured, np.where(among[some], enemies.min(axis=1), np.inf))


def test_a_tied_vote_goes_to_the_nearest_and_short_lists_are_padded():
    train = mixed_table(0, 2, (0,))._replace(
        values=np.array([[0.0], [1.0]]), labels=np.array([0, 1], np.int32)
    )
    assert knn_predict(train, np.array([[0.1], [0.9]]), k=5).tolist() == [0, 1]


def test_a_damaged_metric_is_refused():
    train = mixed_table(8)
    metric = fit_hvdm(train)
    check_hvdm(metric, train.arity)
    for damage in [
        {"points": metric.points[:-1]},
        {"points": metric.points * np.nan},
        {"widths": metric.widths + 1},
        {"widths": -metric.widths},
        {"widths": metric.widths.astype(np.int64)},
        {"sigmas": metric.sigmas * 0},
        {"centres": metric.centres[:-1]},
        {"arity": metric.arity + 1},
    ]:
        with pytest.raises(ProtocolError):
            check_hvdm(metric._replace(**damage), train.arity)
