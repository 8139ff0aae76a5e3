import numpy as np
import pandas as pd
import polars as pl
import pytest
from imblearn.pipeline import make_pipeline
from sklearn.datasets import load_wine, make_blobs
from sklearn.metrics import adjusted_rand_score
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import ateam
from ateam import CNNSelector, DROP3Selector, InputError, KernelFuzzyCMeans

NAMES = [f"{rule}Selector" for rule in ("CNN", "SNN", "IB2", "ENN", "DROP3", "DROP4")]


@pytest.fixture
def frame():
    rng = np.random.default_rng(0)
    kind = rng.integers(2, size=90)
    columns = {
        "size": np.where(rng.random(90) < 0.1, np.nan, rng.normal(size=90) + 3 * kind),
        "count": pd.array(rng.choice([1, 2, 3, None], 90), "Int64"),
        "colour": np.where(rng.random(90) < 0.1, None, np.array(["red", "blue"])[kind]),
        "shape": pd.Categorical(rng.choice(["round", "flat"], 90)),
        "class": np.array(["no", "yes"])[kind],
    }
    return pd.DataFrame(columns, index=[f"r{row // 2}" for row in range(90)])


@pytest.mark.filterwarnings("ignore::sklearn.exceptions.SkipTestWarning")
@pytest.mark.parametrize("name", [*NAMES, "KernelFuzzyCMeans"])
def test_scikit_learns_checks_pass(name):
    check_estimator(getattr(ateam, name)())


@pytest.mark.parametrize("name", NAMES)
def test_a_frame_comes_back_as_its_own_rows(name, frame):
    y, selector = frame.pop("class"), getattr(ateam, name)(random_state=0)
    X_small, y_small = selector.fit_resample(frame, y)
    assert 2 <= len(X_small) < 90
    pd.testing.assert_frame_equal(X_small, frame.iloc[selector.sample_indices_])
    pd.testing.assert_series_equal(y_small, y.iloc[selector.sample_indices_])


def test_other_containers_come_back_in_kind():
    X, y = load_wine(return_X_y=True)
    selector = CNNSelector(random_state=0)
    rows = selector.fit(X, y).sample_indices_
    assert selector.fit_resample(X.tolist(), tuple(y)) == (X[rows].tolist(), tuple(y[rows]))
    X_small, y_small = selector.fit_resample(pl.DataFrame(X), pl.Series(y))
    assert X_small.equals(pl.DataFrame(X[rows])) and y_small.equals(pl.Series(y[rows]))
    assert selector.fit_resample(X.astype("f4"), y)[0].dtype == "f4"
    with pytest.raises(InputError, match="178 rows but y has 177"):
        selector.fit_resample(X, y[1:])


def test_a_selector_is_a_step_of_an_imbalanced_learn_pipeline():
    X, y = load_wine(return_X_y=True)
    steps = make_pipeline(StandardScaler(), DROP3Selector(random_state=0), KNeighborsClassifier(3))
    assert steps.fit(X, y).score(X, y) > 0.9
    assert steps[-1].n_samples_fit_ == len(steps[1].sample_indices_) < 60


def test_centroids_are_in_the_tables_units():
    centres = np.array([[0, 1000], [10, 1000], [0, 1020]])
    X, blobs = make_blobs(900, centers=centres, random_state=0)
    model = KernelFuzzyCMeans(3, random_state=0).fit(X)
    assert adjusted_rand_score(blobs, model.labels_) == 1
    assert np.array_equal(model.predict(X), model.labels_)
    np.testing.assert_allclose(model.cluster_centers_[model.predict(centres)], centres, atol=0.3)
    memberships = model.memberships(X)
    np.testing.assert_allclose(memberships.sum(axis=1), 1)
    assert np.array_equal(memberships.argmax(axis=1), model.labels_)


def test_clusters_of_a_frame_stay_within_classes(frame):
    y, model = frame.pop("class"), KernelFuzzyCMeans(6, random_state=0)
    clusters = model.fit_predict(frame, y)
    assert model.n_clusters_ == 6 and np.array_equal(model.cluster_classes_[clusters], y)
    assert np.array_equal(model.predict(frame.iloc[:, ::-1]), model.predict(frame))
    assert model.memberships(frame.assign(colour="green")).shape == (90, 6)


def test_text_alone_is_clustered_without_classes():
    X = pd.DataFrame({"a": list("xyz") * 10, "b": list("pqr") * 10})
    model = KernelFuzzyCMeans(3, random_state=0).fit(X)
    assert model.cluster_centers_[model.labels_].tolist() == X.to_numpy().tolist()
