"""`--teacher` and `teacher`."""

import json
import sys
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.base import clone
from sklearn.compose import make_column_transformer
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import OneHotEncoder
from sklearn.svm import LinearSVC

from ateam import ATeamClassifier, ATeamRegressor, InputError, load_model, save_model
from made_up import mixed

QUICK = {"size": 40, "effort": 0.05, "n_agents": 0, "n_folds": 2, "random_state": 0}
LAUNCH = "launch", "data.csv", "--effort", 0.05, "--folds", 2, "--size", 40, "--seed", 1


class Backwards:
    """It has no `fit`, lists its classes backwards, and goes by a column that the labels ignore."""

    classes_ = np.array(["odd", "low", "high"])

    def predict_proba(self, X):
        assert X["name"].str.startswith("row").all()
        return np.where(X[["noise"]] > 0, [0.9, 0.05, 0.05], [0.1, 0.2, 0.7])

    predict = None


def test_a_fitted_teacher_is_copied_as_it_is(tmp_path):
    X, y = mixed()
    X["name"] = [f"row {at}" for at in X.index]
    with pytest.warns(UserWarning, match="not used as features: 'name'"):
        model = clone(ATeamClassifier(teacher=Backwards(), **QUICK)).fit(X, y)
    assert np.abs(model.predict_proba(X) - Backwards().predict_proba(X)[:, ::-1]).mean() < 0.03
    save_model(model, tmp_path / "copy.ateam")
    assert_allclose(load_model(tmp_path / "copy.ateam").predict_proba(X), model.predict_proba(X))


def test_an_unfitted_teacher_is_left_unfitted_and_gets_only_codes_that_it_knows():
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.normal(size=300), "code": rng.choice([10, 20, 70], 300)})
    y = 50 * X["x"] + 200 * (X["code"] == 20) + 60 * X["x"] ** 2
    codes = make_column_transformer((OneHotEncoder(), ["code"]), remainder="passthrough")
    teacher = make_pipeline(codes, LinearRegression())
    model = ATeamRegressor(teacher=teacher, **QUICK).fit(X, y)
    assert not hasattr(teacher[-1], "coef_")
    assert model.score(X, teacher.fit(X, y).predict(X)) > 0.98 > 0.7 > model.score(X, y)


@pytest.mark.parametrize("class_weight", [None, "balanced"])
def test_a_balanced_copy_is_balanced_once(class_weight):
    rng = np.random.default_rng(0)
    y = rng.random(1500) < 0.08
    X = rng.normal(size=(1500, 1)) + 1.5 * y[:, None]
    teacher = LogisticRegression(class_weight=class_weight)
    model = ATeamClassifier(teacher=teacher, metric="balanced", **QUICK).fit(X, y)
    assert model.predict_proba([[0.75]])[0, 1] == pytest.approx(0.5, abs=0.08)


def test_bad_teachers_are_refused():
    X, y = mixed()
    numbers = X[["x", "noise"]]
    for teacher, table, line in [
        (LinearSVC(), numbers, "LinearSVC gives no probabilities"),
        (LinearRegression(), numbers, "gives no probabilities"),
        (LogisticRegression().fit(numbers, y == "low"), numbers, "has the classes 'False', 'True'"),
        (LogisticRegression().fit(numbers, y), X[["x"]], "failed: The feature names"),
        (LogisticRegression(), X, "LogisticRegression failed: could not convert"),
        (LogisticRegression, numbers, "is no model"),
    ]:
        with pytest.raises(InputError, match=line):
            ATeamClassifier(teacher=teacher).fit(table, y)
    with pytest.raises(InputError, match="is a classifier, but the target is numeric"):
        ATeamRegressor(teacher=LogisticRegression()).fit(numbers, X["x"])


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ("--teacher lightgbm.LGBMClassifier", "pass --allow lightgbm"),
        ("--teacher sklearn.Nothing", "no teacher 'sklearn.Nothing'"),
        ("--teacher sklearn.svm.LinearSVC", "no probabilities"),
        ("--teacher sklearn.naive_bayes.GaussianNB", "GaussianNB failed"),
        ("--teacher sklearn.svm.SVC --params []", "JSON object"),
        ("--teacher sklearn.svm.SVC --preset abis", "only for the default model"),
        ("--params {}", "is for a teacher"),
    ],
)
def test_a_bad_teacher_gets_one_line_before_the_search(ateam, options, line):
    said = ateam("launch", "data.csv", "--out", "run", *options.split(), code=2).stderr
    assert line in said.splitlines()[-1] and "seed" not in said and not Path("run").exists()


@pytest.mark.parametrize(
    ("name", "target"),
    [("lightgbm.LGBMRegressor", "x"), ("catboost.CatBoostClassifier", "class")],
)
def test_boosters_take_categories_and_gaps(ateam, name, target):
    package = pytest.importorskip(name.partition(".")[0]).__name__
    table = pd.read_csv("data.csv")
    table.loc[::20, "colour"] = None
    table.to_csv("data.csv", index=False)
    teacher = "--teacher", name, "--allow", package, "--params", '{"n_estimators": 30}'
    done = ateam(*LAUNCH, *teacher, "--target", target, "--agents", 0, "--out", "run", "--json")
    (score,) = [own for own in json.loads(done.stdout)["baselines"] if own["kind"] == "teacher"]
    assert score["agreement"] > 0.85
    assert "its teacher" in ateam("resume", "run").stdout
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "run"]


def test_neither_agents_nor_a_resume_need_the_teacher(ateam, monkeypatch):
    Path("here").mkdir()
    Path("here/own.py").write_text(
        "from sklearn.ensemble import HistGradientBoostingClassifier as Base\n"
        "class Mine(Base): pass"
    )
    monkeypatch.syspath_prepend("here")  # only for this process
    command = *LAUNCH, "--teacher", "own.Mine", "--allow", "own", "--params", '{"max_iter": 9}'
    ateam(*command, "--agents", 1, "--out", "whole")
    ateam(*command, "--agents", 0, "--out", "cut", "--time", 0)
    monkeypatch.setitem(sys.modules, "own", None)
    assert "Its teacher" in ateam("resume", "cut").stdout
    assert load_model("cut").describe() == load_model("whole").describe()
    del sys.modules["own"]
