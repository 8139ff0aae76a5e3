"""A user's classifier is fitted as its user would fit it."""

import json
import os
import warnings
from typing import ClassVar

import numpy as np
import pandas as pd
import pytest
from sklearn.compose import ColumnTransformer, make_column_selector
from sklearn.dummy import DummyClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.naive_bayes import GaussianNB
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer, OneHotEncoder, StandardScaler

from ateam import ATeamSelector
from ateam_agents.learners import recipe_of
from ateam_agents.learners.recipes import build_learner
from made_up import mixed

QUICK = {"effort": 0.03, "n_agents": 0, "random_state": 0}


class Spy(DummyClassifier):
    seen: ClassVar[list] = []

    def fit(self, X, y):
        assert not hasattr(self, "classes_")
        print("from Python")
        os.write(1, b"from compiled code\n")
        self.seen.append(X)
        return super().fit(X, y)


@pytest.fixture
def table():
    Spy.seen.clear()
    frame, labels = mixed(300)
    rng = np.random.default_rng(0)
    frame.insert(0, "name", [f"person {row}" for row in range(300)])
    more = {
        "member": rng.random(300) < 0.5,
        "floor": pd.Categorical(rng.choice([10, 2, 3], 300), [10, 3, 2, 99], ordered=True),
        "visits": rng.integers(50, size=300).astype(np.int16),
        "joined": pd.Timestamp("2020-01-01") + pd.to_timedelta(rng.integers(90, size=300), "D"),
    }
    return frame.assign(**more), labels


@pytest.mark.filterwarnings("ignore:not used as features")
def test_a_fresh_clone_sees_the_callers_own_cells_but_not_the_ignored_ones(table, capfd):
    frame, labels = table
    rows = ATeamSelector(300, learner=Spy(), **QUICK).fit(frame, labels).sample_indices_
    assert len(rows) == 300 and len(Spy.seen) > 1
    pd.testing.assert_frame_equal(Spy.seen[-1], frame.assign(name=0.0))
    assert capfd.readouterr().out == ""


def test_a_file_gives_booleans_and_integer_categories_and_printing_spares_the_json(ateam, table):
    pd.concat(table, axis=1).to_csv("people.csv", index=False)
    learner = "--learner", f"{__name__}.Spy", "--allow", __name__, "--nominal", "floor"
    run = ateam("reduce", "people.csv", *learner, "--agents", 0, "--effort", 0.03, "--json")
    assert json.loads(run.stdout)["kept_rows"] == 60
    seen = Spy.seen[-1]
    assert list(seen) == list(table[0]) and not seen["name"].any()
    assert seen["member"].dtype == bool and seen["floor"].cat.categories.tolist() == [2, 3, 10]


def awkward_pipeline(function):
    numbers = make_pipeline(
        FunctionTransformer(function, feature_names_out="one-to-one"), StandardScaler()
    )
    parts = [
        ("numbers", numbers, slice(0, 1)),
        ("others", "passthrough", make_column_selector("noise", dtype_include=np.number)),
        ("text", OneHotEncoder(sparse_output=False, dtype=np.float32), np.array(["colour"])),
    ]
    by_name = ColumnTransformer([("some", "passthrough", make_column_selector("numbers|text"))])
    steps = ColumnTransformer(parts), by_name, GaussianNB(priors=np.array([0.3, 0.5, 0.2]))
    return make_pipeline(*steps).set_output(transform="pandas")


def test_a_pipeline_travels_as_plain_data():
    (frame, labels), pipeline = mixed(200), awkward_pipeline(np.tanh)
    rebuilt = build_learner(json.loads(json.dumps(recipe_of(pipeline))))
    shares = [model.fit(frame, labels).predict_proba(frame) for model in (pipeline, rebuilt)]
    np.testing.assert_array_equal(*shares)


def test_a_learner_that_cannot_travel_runs_here_with_the_same_result():
    def rows(function, agents):
        selector = ATeamSelector(30, learner=awkward_pipeline(function), **QUICK)
        return selector.set_params(n_agents=agents).fit(*mixed(300)).sample_indices_.tolist()

    with pytest.warns(UserWarning, match="cannot travel to agents"):
        here = rows(lambda cells: np.tanh(cells), 2)
    with warnings.catch_warnings(action="error", category=UserWarning):
        assert here == rows(np.tanh, 0)


def test_a_warm_start_changes_nothing():
    frame, labels = mixed(300)
    forests = (RandomForestClassifier(3, warm_start=warm) for warm in (False, True))
    cold, warm = (
        ATeamSelector(30, learner=f, **QUICK).fit(frame[["x", "y"]], labels) for f in forests
    )
    assert cold.sample_indices_.tolist() == warm.sample_indices_.tolist()


def test_every_part_of_a_learner_is_seeded_and_has_one_thread():
    learner = make_pipeline(StandardScaler(), RandomForestClassifier(n_jobs=-1))
    forest = build_learner(recipe_of(learner))[-1]
    assert (forest.n_jobs, forest.random_state, learner[-1].n_jobs) == (1, 0, -1)
    assert build_learner(recipe_of(LogisticRegression(random_state=7))).random_state == 7
