import numpy as np
import pytest
from scipy.spatial.distance import cdist
from sklearn.ensemble import RandomForestClassifier
from sklearn.kernel_ridge import KernelRidge

from ateam.compiled.portable import logarithm, softmax
from ateam.dataset import Dataset
from ateam.reduction import panel
from ateam.reduction.growth import choose_rows
from ateam.reduction.lesson import prepare_lesson
from ateam.reduction.panel import Panel
from ateam.training import Training


def rings(rows, classes=3, seed=0):
    values = np.random.default_rng(seed).normal(size=(rows, 4))
    radii = np.hypot(values[:, 0], values[:, 1])
    labels = ((1 - np.exp(-(radii**2) / 2)) * classes).astype(np.int32)
    return Dataset(values, labels, np.zeros(4, np.int32), classes)


def chosen(data, keep, importance=None):
    importance = np.ones(len(data.labels)) if importance is None else importance
    return choose_rows(data, keep, importance, np.random.default_rng(0))


def test_softmax_and_logarithm_are_near_the_true_ones():
    shares = np.array([[0.7], [0.25], [0.05]], np.float32)
    assert logarithm(shares) == pytest.approx(np.log(shares), rel=0.01)
    assert softmax(np.log(shares)) == pytest.approx(shares, abs=0.005)


def test_grown_rows_beat_as_many_random_ones():
    data, test = rings(4000), rings(3000, seed=1)

    def accuracy(rows):
        forest = RandomForestClassifier(30, random_state=0).fit(*data.take(rows)[:2])
        return forest.score(*test[:2])

    rows = chosen(data, 300)
    assert np.array_equal(rows, chosen(data, 300))
    assert accuracy(rows) > np.mean([accuracy(np.arange(300) + 300 * i) for i in range(3)])


@pytest.mark.parametrize(
    ("rows", "classes", "keep"),
    [(2, 2, 2), (7, 3, 4), (300, 3, 300), (900, 60, 60), (900, 60, 200)],
)
def test_grown_rows_are_as_many_as_asked_and_hold_every_class(rows, classes, keep):
    data = rings(rows, classes)
    data.labels[:classes] = np.arange(classes)
    found = chosen(data, keep)
    assert len(set(found)) == len(found) == keep
    assert len(set(data.labels[found])) == classes


def test_copies_and_weightless_rows_are_kept_only_when_nothing_else_is_left():
    data = rings(200).take(np.arange(1000) % 200)
    importance = (np.arange(1000) % 200 >= 50).astype(float)
    assert set(chosen(data, 150, importance) % 200) == set(range(50, 200))
    assert importance[chosen(data, 700, importance)].all()
    assert len(set(chosen(data, 900, importance))) == 900


@pytest.mark.parametrize("numeric", [False, True])
def test_the_panels_prices_add_up_to_the_loss_of_stand_ins_fitted_from_scratch(numeric):
    data, rng = rings(300), np.random.default_rng(0)
    data = data._replace(targets=np.hypot(*data.values.T[:2]) if numeric else None)
    lesson = prepare_lesson(Training(data), rng.uniform(0.5, 1, 300), 20, rng)
    rows, others, weights = np.arange(61), np.arange(70, 75), lesson.weights / lesson.weights.max()
    distances = cdist(lesson.features, lesson.features[rows])
    kernel = (1 + distances / 4) ** -8
    says = (1 - distances.argsort(axis=1).argsort(axis=1) / 24).clip(0) ** 2
    marks = lesson.table.targets[rows, None] if numeric else np.eye(3)[data.labels[rows]]
    targets = lesson.teaching.expected(3)
    mean = np.average(targets, axis=0, weights=weights)

    def loss(on):
        ridge = KernelRidge(0.3, kernel="precomputed").fit(kernel[on][:, on], marks[on] - mean)
        votes = (says[:, on] @ marks[on] + 0.3 * mean) / (says[:, on].sum(axis=1)[:, None] + 0.3)
        answers = ridge.predict(kernel[:, on]) + mean, votes
        errors = [weights @ ((said - targets) ** 2).sum(axis=1) for said in answers]
        imbalance = (
            weights.sum() * (lesson.gradients[[*on, *others]].sum(axis=0) ** 2).sum() / 20 / 25
        )
        terms = panel._REGRESSION_WEIGHT, panel._VOTE_WEIGHT, panel._BALANCE_WEIGHT
        return np.dot(terms, [*errors, imbalance])

    jury = Panel(lesson.take(rows), lesson, lesson.take(others), 20, 61)
    jury.switch(60)
    expected = loss([60])
    for row in [*range(30), *range(0, 30, 3), 3, 45]:
        expected -= jury.gains()[row]
        jury.switch(row)
        assert loss(np.flatnonzero(jury.on)) == pytest.approx(expected, rel=0.01)
