import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.utils.estimator_checks import check_estimator

from ateam import ATeamRegressor, InputError, load_model, save_model
from made_up import priced

QUICK = {"effort": 0.1, "n_agents": 0, "random_state": 0}


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass():
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    drawn = dict.fromkeys(checks, "rows are drawn at random")
    check_estimator(ATeamRegressor(size=30, n_folds=2, **QUICK), expected_failed_checks=drawn)


@pytest.fixture(scope="module")
def model():
    return ATeamRegressor(size=60, **QUICK).fit(*priced(3000))


def test_intervals_hold_their_level_and_widen_with_the_prediction(model):
    X, y = priced(10_000, seed=1)
    order = np.argsort(model.predict(X))
    (low, high), y = model.predict_interval(X, 0.9)[order].T, y.to_numpy()[order]
    inside, widths = ((low <= y) & (y <= high)).reshape(5, -1), (high - low).reshape(5, -1)
    assert inside.mean() == pytest.approx(0.9, abs=0.02)
    assert inside.mean(axis=1) == pytest.approx(0.9, abs=0.05)
    assert widths[-1].mean() > 2 * widths[0].mean() and low.min() > 0
    for level in 0, 1, 90, "0.9":
        with pytest.raises(InputError, match="level"):
            model.predict_interval(X, level)


def test_a_saved_regressor_predicts_bounds_and_explains_the_same(model, tmp_path):
    X = priced(200, seed=1)[0]
    save_model(model, tmp_path / "model.ateam")
    loaded = load_model(tmp_path / "model.ateam")
    assert type(loaded) is ATeamRegressor and not hasattr(loaded, "classes_")
    assert_array_equal(loaded.predict_interval(X), model.predict_interval(X))
    assert loaded.explain(X).shape == (200, 2 + X.shape[1])
    assert_allclose(loaded.explain(X).sum(axis=1), model.predict(X), 1e-5)


def test_a_pruned_regressor_takes_its_intervals_from_the_new_rows(model):
    smaller, (X, y) = model.pruned(*priced(2000, seed=2), n_trees=1), priced(5000, seed=1)
    low, high = smaller.predict_interval(X, 0.8).T
    assert np.mean((low <= y) & (y <= high)) == pytest.approx(0.8, abs=0.03)


@pytest.mark.parametrize(
    ("y", "options", "words"),
    [
        (["a", "b"] * 20, {}, "numbers only"),
        ([1.0, np.inf] * 20, {}, "infinity"),
        (range(40), {"metric": "balanced"}, "rmse or mae"),
        (range(40), {"preset": "abis"}, "classes"),
    ],
)
def test_what_is_for_classes_is_refused(y, options, words):
    with pytest.raises(InputError, match=words):
        ATeamRegressor(**options).fit(pd.DataFrame({"x": np.arange(40.0) % 7}), list(y))
