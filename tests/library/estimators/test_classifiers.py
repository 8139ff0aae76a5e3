"""What all classifiers promise."""

import random
import zipfile

import joblib
import numpy as np
import pandas as pd
import polars as pl
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.base import clone
from sklearn.model_selection import cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.utils.estimator_checks import check_estimator

import ateam
from ateam import InputError, load_model, save_model
from made_up import mixed

CLASSIFIERS = {
    "c45": ateam.C45Classifier(),
    "rotation": ateam.RotationForestClassifier(10, random_state=0),
    "fast-rotation": ateam.FastRotationForestClassifier(10, random_state=0),
    "fast-random": ateam.FastRotationForestClassifier(10, rotate=False, random_state=0),
    "extended": ateam.ExtendedSpaceForestClassifier(10, random_state=0),
    "ateam": ateam.ATeamClassifier(n_folds=2, effort=0.25, random_state=0),
}


@pytest.fixture(params=CLASSIFIERS)
def model(request):
    return clone(CLASSIFIERS[request.param])


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks_pass(model):
    # As with scikit-learn's own forests, repeating a row changes the random draws.
    checks = (f"check_sample_weight_equivalence_on_{kind}_data" for kind in ("dense", "sparse"))
    drawn = dict.fromkeys(checks, "rows are drawn at random")
    check_estimator(model, expected_failed_checks=drawn if "random_state" in vars(model) else None)


def test_it_learns_from_text_and_gaps_and_survives_storage(model, tmp_path):
    (X, y), (X_new, y_new) = mixed(), mixed(seed=1)
    assert model.fit(X, y).score(X_new, y_new) > 0.85
    assert model.feature_importances_.argmin() == 2
    assert model.feature_importances_.sum() == pytest.approx(1)
    save_model(model, tmp_path / "model.ateam")
    joblib.dump(model, tmp_path / "model.joblib")
    for copy in load_model(tmp_path / "model.ateam"), joblib.load(tmp_path / "model.joblib", "r"):
        assert type(copy) is type(model) and copy.get_params() == model.get_params()
        assert_array_equal(copy.predict_proba(X_new.iloc[:, ::-1]), model.predict_proba(X_new))
    assert_array_equal(model.predict_proba(X_new[:1]), model.predict_proba(X_new)[:1])


def test_polars_gives_what_pandas_gives(model):
    X, y = mixed(200)
    polars = pl.DataFrame({name: cells.to_numpy() for name, cells in X.items()})
    theirs = clone(model).fit(polars, pl.Series(y.tolist())).predict_proba(polars)
    assert_array_equal(theirs, model.fit(X, y).predict_proba(X))


@pytest.mark.parametrize("labels", [(7, 3), ("b", "a"), (True, False)])
def test_labels_keep_their_type_in_a_pipeline(model, labels):
    X = np.random.default_rng(0).normal(size=(150, 3))
    y, pipeline = np.where(X[:, 0] > 0, *labels), make_pipeline(StandardScaler(), model)
    assert cross_val_score(pipeline, X, y, cv=2).mean() > 0.8
    assert pipeline.fit(X, y).predict(X).dtype == y.dtype


@pytest.mark.parametrize("shape", [(2, 1), (3, 40), (12, 300), (60, 4)])
def test_degenerate_tables_give_finite_probabilities(model, shape):
    X = np.random.default_rng(0).normal(size=shape)
    X = np.column_stack([X, X[:, 0] * 1e300, np.ones(len(X)), np.full(len(X), np.nan)])
    y = np.arange(len(X)) % 2
    y[-1] = 2  # a class of one row
    shares = model.fit(np.vstack([X, X[:1]]), [*y, y[0]]).predict_proba(np.vstack([X, X * -1e5]))
    assert_allclose(shares.sum(axis=1), 1)


def test_bad_tables_are_named(model):
    X, y = mixed(50)
    with pytest.raises(ValueError, match=r"'noise' contains infinity"):
        model.fit(X.assign(noise=np.inf), y)
    with pytest.raises(ValueError, match="no usable column"):
        model.fit(pd.DataFrame({"id": [f"row-{at}" for at in range(50)]}), y)
    with pytest.raises(ValueError, match=r"lacks columns.*'colour'"):
        model.fit(X, y).predict(X.drop(columns="colour"))


@pytest.mark.parametrize(
    ("name", "setting"),
    [
        ("c45", {"confidence": 0.9}),
        ("rotation", {"n_estimators": 0}),
        ("fast-rotation", {"n_jobs": 0}),
        ("extended", {"prune": "yes"}),
        *(
            ("ateam", {k: v})
            for k, v in {"keep": 1.5, "n_folds": 0, "combine": "x", "effort": -1, "size": 0}.items()
        ),
    ],
)
def test_a_setting_out_of_range_is_named(name, setting):
    with pytest.raises(ValueError, match=next(iter(setting))):
        clone(CLASSIFIERS[name]).set_params(**setting).fit(*mixed(50))


def test_a_damaged_model_file_loads_and_predicts_or_is_refused(tmp_path):
    (X, y), path, rng = mixed(150), tmp_path / "model.ateam", random.Random(0)
    save_model(ateam.ExtendedSpaceForestClassifier(2, random_state=0).fit(X, y), path)
    whole, loaded = path.read_bytes(), 0
    with zipfile.ZipFile(path) as archive:
        entries = {name: archive.read(name) for name in archive.namelist()}
    for turn in range(1500):
        name = rng.choice(list(entries))
        data = bytearray(entries[name] if turn % 5 else whole)
        at = rng.randrange(len(data))
        data[at : at + rng.choice([1, 1, 1, 4])] = rng.choice(
            [b"\0", b"\1", b"\xff", b"\x7f", b"9"]
        )
        if turn % 5:  # with a right checksum, as a faulty writer would leave it
            with zipfile.ZipFile(path, "w") as archive:
                for key, content in (entries | {name: bytes(data)}).items():
                    archive.writestr(key, content)
        else:
            path.write_bytes(data)
        try:
            assert np.isfinite(load_model(path).predict_proba(X)).all()
            loaded += 1
        except InputError as error:
            assert str(error).isprintable()
    assert 0 < loaded < 1500
