import numpy as np
import pytest
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor
from sklearn.metrics import log_loss, roc_auc_score

from ateam.dataset import Dataset
from ateam.teaching.binning import Binning
from ateam.teaching.blending import make_blends
from ateam.teaching.teacher import fit_teacher


def table(values, labels=None, targets=None, arity=0):
    labels = np.zeros(len(values)) if labels is None else labels
    arity = np.broadcast_to(arity, values.shape[1]).astype(np.int32)
    return Dataset(values * 1.0, labels.astype(np.int32), arity, int(labels.max()) + 1, targets)


def taught(data, weights=None):
    weights = np.ones(len(data.labels)) if weights is None else weights
    return fit_teacher(data, weights, np.arange(len(weights)) % 4, np.random.default_rng(0))


def test_bins_keep_the_order_of_numbers_and_set_gaps_apart():
    values = np.random.default_rng(0).normal(size=(2000, 2))
    values[:50, 0] = np.nan
    binning = Binning(table(values), np.random.default_rng(0))
    codes = binning.table.codes.astype(int)
    assert set(codes[:50, 0]) == {0} and codes[50:, 0].min() == 1
    assert (np.diff(codes[50:, 0][np.argsort(values[50:, 0])]) >= 0).all()
    assert np.array_equal(binning.codes(values), codes)
    assert binning.codes(np.full((1, 2), np.nan))[0] == pytest.approx(
        [0, np.median(codes[:, 1])], 0.1
    )


@pytest.mark.parametrize("numeric", [False, True])
def test_random_labels_cannot_be_read_from_many_small_categories(numeric):
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=2000)
    data = table(rng.integers(600, size=(2000, 3)), labels, labels * 1.0 if numeric else None, 600)
    found = taught(data).out_of_fold[:, -1]
    assert roc_auc_score(labels, found) == pytest.approx(0.5, abs=0.04)
    assert found.std() < 0.05


def test_small_categories_that_matter_are_learned():
    rng = np.random.default_rng(0)
    values = rng.integers(200, size=(3000, 2))
    labels = rng.integers(2, size=200)[values[:, 0]]
    assert np.mean(taught(table(values, labels, arity=200)).out_of_fold.argmax(1) == labels) > 0.98


def test_it_beats_boosted_trees_on_a_smooth_border_and_knows_its_folds():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(4000, 6))
    labels = np.digitize(values[:, :4].sum(axis=1) + rng.normal(0, 0.5, 4000), [-1, 1])
    teacher = taught(table(values[:1000], labels[:1000]))
    peer = HistGradientBoostingClassifier(max_iter=50).fit(values[:1000], labels[:1000])
    losses = [
        log_loss(labels[1000:], f(values[1000:])) for f in (teacher.predict, peer.predict_proba)
    ]
    assert losses[0] < 0.8 * losses[1]
    assert teacher.predict(values[1:1000:4], 1) == pytest.approx(
        teacher.out_of_fold[1::4], abs=1e-3
    )
    assert log_loss(labels[:1000], teacher.out_of_fold) == pytest.approx(losses[0], rel=0.2)


@pytest.mark.parametrize("numeric", [False, True])
def test_the_answers_for_a_fold_do_not_depend_on_its_labels(numeric, monkeypatch):
    # The count of trees and the members' weights are chosen on all folds, so both are fixed here.
    monkeypatch.setattr("ateam.teaching.teacher._MOST_STAGES", 1)
    monkeypatch.setattr("ateam.teaching.teacher._HOLD", 1e30)
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.normal(size=(400, 2)), rng.integers(60, size=400)])
    labels = np.digitize(values[:, 0] + rng.normal(0, 0.5, 400), [-0.5, 0.5])
    shuffled, fold = labels.copy(), np.arange(400) % 4 == 0
    shuffled[fold] = rng.permutation(labels[fold])
    before, after = (
        taught(table(values, own, own * 1.0 if numeric else None, [0, 0, 60])).out_of_fold
        for own in (labels, shuffled)
    )
    assert np.array_equal(before[fold], after[fold])
    assert np.abs(before[~fold] - after[~fold]).mean() > 0.02


@pytest.mark.parametrize(("scale", "shift"), [(1e-9, 0), (1, 1e12)])
def test_it_beats_boosted_trees_on_a_numeric_target_of_any_size(scale, shift):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(2000, 4))
    targets = np.sin(values[:, 0] + values[:, 1]) + (values[:, 2] > 0) + rng.normal(0, 0.1, 2000)
    teacher = taught(table(values[:800], targets=targets[:800] * scale + shift))
    peer = HistGradientBoostingRegressor().fit(values[:800], targets[:800])
    found = (teacher.predict(values[800:])[:, 0] - shift) / scale
    assert np.std(found - targets[800:]) < np.std(peer.predict(values[800:]) - targets[800:])


def test_weights_set_the_shares():
    rng = np.random.default_rng(0)
    labels = rng.integers(2, size=1500)
    found = taught(table(rng.normal(size=(1500, 3)), labels), 1.0 + 8 * labels).out_of_fold
    assert found[:, 1].mean() == pytest.approx(0.9, abs=0.02)


@pytest.mark.parametrize("rows", [1, 2, 5, 40])
@pytest.mark.parametrize("numeric", [False, True])
def test_tiny_tables_with_empty_constant_and_wild_columns_give_finite_answers(rows, numeric):
    values = np.random.default_rng(0).normal(size=(rows, 5))
    values[:, 0], values[:, 1], values[0, 2], values[:, 4] = np.nan, 3, 1e300, 0
    labels = np.arange(rows) % 3
    data = table(values, labels, labels * 1.0 if numeric else None, [0, 0, 0, 0, 2])
    blends = make_blends(data, 20, np.random.default_rng(0))[0]
    found = taught(data).predict(np.vstack([blends, [1e308, -1e308, np.nan, 0, 2]]))
    assert found.shape == (21, 1 if numeric else data.n_classes)
    assert found.min() >= 0 and found.max() <= (labels.max() if numeric else 1)


def test_blends_lie_near_their_parents_within_the_columns_ranges():
    rng = np.random.default_rng(0)
    values = np.column_stack([rng.exponential(size=(500, 2)), rng.integers(3, size=500)])
    weights = 1.0 * (np.arange(500) >= 100)
    blends, parents = make_blends(table(values, arity=[0, 0, 3]), 1000, rng, weights)
    first, second = values[parents.T]
    assert parents.min() >= 100 and blends.min() >= 0
    for column, cells in enumerate(blends.T[:2]):
        # A cell moves to its column's nearest value, which keeps the order of cells.
        known, own, other = values[100:, column], first[:, column], second[:, column]
        ends = np.sort([1.5 * own - 0.5 * other, 1.5 * other - 0.5 * own], axis=0)
        low, high = known[abs(ends[..., None] - known).argmin(axis=2)]
        assert np.isin(cells, known).all() and ((low <= cells) & (cells <= high)).all()
        assert np.mean((cells != own) & (cells != other)) > 0.5
    assert ((blends == first) | (blends == second))[:, 2].all()
    assert abs(first - second).mean() < 0.4 * abs(first - first[::-1]).mean()
