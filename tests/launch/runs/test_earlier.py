"""`--from` and `init`."""

import json
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from ateam import ATeamClassifier, ATeamRegressor, C45Classifier, InputError, load_model
from ateam.tables.learning import learn_schema
from ateam.training import Training
from ateam_launch.runs.inputs.earlier import start_from
from made_up import mixed, write_mixed

QUICK = {"effort": 0.05, "n_agents": 0, "n_folds": 2, "random_state": 0}
LAUNCH = "launch", "--effort", 0.05, "--agents", 0, "--folds", 2


@pytest.fixture(scope="module")
def old():
    return ATeamClassifier(size=40, **QUICK).fit(*mixed())


def test_columns_categories_and_classes_go_by_name(old):
    X = mixed(seed=1)[0].iloc[:, ::-1].replace({"colour": {"blue": "a new one"}})
    schema, values = learn_schema(X)
    start = start_from(old.to_model(), Training(None, None, schema, old.classes_[[1, 2, 0]]))
    assert_allclose(start.outputs(values), old.predict_proba(X)[:, [1, 2, 0]])


def test_with_no_time_to_search_the_earlier_model_stays(old):
    (X, y), new = mixed(seed=1), mixed(seed=2)[0]
    X.loc[:5, "colour"], X.loc[6, "x"] = "amber", 1e6
    model = ATeamClassifier(init=old, max_seconds=0, **QUICK).fit(X.iloc[:, ::-1], y)
    assert model.size_ <= old.size_
    assert (model.predict(new) == old.predict(new)).mean() > 0.95


def test_a_regressor_follows_new_rows():
    X = mixed()[0].fillna({"y": 0})
    first = ATeamRegressor(size=30, **QUICK).fit(X, 100 * X["x"])
    y = 100 * X["x"] + 80 * X["y"] + 500
    second = ATeamRegressor(init=first, **QUICK).fit(X, y)
    assert second.score(X, y) > 0.9 and second.size_ <= 30


def test_a_column_that_the_lesson_drops_leaves_the_others_in_place(old):
    X, y = mixed()
    X.insert(0, "shop", pd.Categorical(np.random.default_rng(0).integers(200, size=len(X))))
    first = ATeamClassifier(size=40, **QUICK).fit(X, y)
    assert 0 not in first.ensemble_.columns_read
    second = ATeamClassifier(init=first, max_seconds=0, **QUICK).fit(X, y)
    assert (second.predict(X) == first.predict(X)).mean() > 0.97


def test_other_tables_and_models_are_refused(old):
    X, y = mixed()
    for init, table, labels, line in [
        (old, X.drop(columns="x"), y, "other columns: the table lacks 'x'"),
        (old, X.assign(z=X["x"]), y, "other columns: it lacks 'z'"),
        (old, X.to_numpy()[:, :2], y, "has 4 columns, but the table has 2"),
        (old, X.assign(x=X["colour"]), y, "'x' holds categories, but .* reads numbers"),
        (old, X, y.replace("odd", "even"), "has the classes .*'odd', but .*'even'"),
        (C45Classifier().fit(X, y), X, y, "only from a default model"),
        (ATeamClassifier(), X, y, "must be a fitted model"),
    ]:
        with pytest.raises(InputError, match=line):
            ATeamClassifier(init=init).fit(table, labels)
    with pytest.raises(InputError, match="but the table has a numeric target"):
        ATeamRegressor(init=old).fit(X, X["x"])
    with pytest.raises(InputError, match="init is only for the default model"):
        ATeamClassifier(init=old, preset="abis").fit(X, y)


def test_the_summary_counts_held_out_rows_that_any_earlier_run_saw(ateam):
    def seen(out, *arguments):
        done = ateam(*LAUNCH, *arguments, "--out", out, "--json")
        return json.loads(done.stdout)["earlier"]["seen_test_rows"]

    ateam(*LAUNCH, "data.csv", "--size", 30, "--holdout", 0, "--out", "a")
    pd.read_csv("data.csv").iloc[:50, ::-1].to_csv("some.csv", index=False)
    write_mixed("later.csv", seed=1)
    assert seen("b", "later.csv", "--from", "a") == 0
    assert seen("c", "later.csv", "--from", "b", "--test", "some.csv") == 50
    assert "trained on 50 of the held-out rows" in ateam("resume", "c").stdout


def test_a_run_from_format_2_resumes_after_that_is_deleted(ateam):
    shutil.copytree(Path(__file__).parents[2] / "stored/format-2/run", "old")
    table = "old/prototypes.csv"
    shutil.copy(table, "rows.csv")
    command = *LAUNCH, "rows.csv", "--from", "old", "--seed", 1, "--out"
    assert "may have been trained on some" in ateam(*command, "whole").stdout
    ateam(*command, "cut", "--time", 0)
    shutil.rmtree("old")
    ateam("resume", "cut")
    assert load_model("cut").describe() == load_model("whole").describe()
    assert "no model file" in ateam(*command, "late", code=2).stderr
    assert not Path("late").exists()
