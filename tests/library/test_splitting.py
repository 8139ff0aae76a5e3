import numpy as np
import pytest

from ateam.dataset import Dataset
from ateam.splitting import hold_out, make_folds, recordings
from ateam.training import Training

RNG = np.random.default_rng(0)


def rows_of(labels, order, targets=None, **more):
    labels = np.asarray(labels, np.int32)
    data = Dataset(np.zeros((len(labels), 1)), labels, np.zeros(1, np.int32), 3, targets)
    return Training(data, order=np.asarray(order, float), **more)


@pytest.mark.parametrize("moments", [5, 40, 10**6])
def test_folds_and_held_out_rows_are_spans_of_time(moments):
    rng = np.random.default_rng(1)
    training = rows_of(rng.integers(3, size=1000), order := rng.integers(moments, size=1000))
    folds, held = make_folds(training, 4, RNG), hold_out(training, 0.2, RNG)
    assert all(order[folds == f].max() < order[folds == f + 1].min() for f in range(3))
    assert order[~held].max() < order[held].min() and 0.15 < held.mean() < 0.25
    assert not hold_out(training, 0, RNG).any()


def test_no_fold_is_empty_with_fewer_moments_than_folds():
    training = rows_of(np.arange(100) % 2, np.arange(100) // 50)
    assert np.bincount(make_folds(training, 4, RNG)).tolist() == [25] * 4


def test_classes_recorded_in_turn_each_give_their_latest_rows_or_recordings():
    once = rows_of(np.arange(300) // 100, np.arange(300))
    assert (hold_out(once, 0.2, RNG) == (np.arange(300) % 100 >= 80)).all()
    assert (make_folds(once, 4, RNG) == np.arange(300) % 100 // 25).all()
    thrice = rows_of(np.arange(900) // 100 % 3, np.arange(900))
    assert (hold_out(thrice, 0.2, RNG) == (np.arange(900) >= 600)).all()


def test_a_rare_class_a_trend_and_classes_sorted_within_days_are_no_recordings():
    rows = np.arange(3000)
    assert recordings(rows_of(rows % 500 == 7, rows)) is None
    assert recordings(rows_of(rows // 1000, rows, targets=rows * 1.0)) is None
    assert recordings(rows_of(rows // 150 % 2, rows // 300)) is None


def test_groups_stay_whole_and_included_rows_and_a_late_class_stay_in():
    rows = np.arange(200)
    labels = np.where(rows == 185, 2, rows % 2)
    training = rows_of(labels, rows, groups=rows // 10, included=np.array([171]))
    assert set(training.groups[hold_out(training, 0.2, RNG)]) == {16, 19}
    taken = training.take(rows[:100:-1])
    assert taken.order[taken.included] == 171 and taken.groups[0] == 19
