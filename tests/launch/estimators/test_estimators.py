"""ATeamClassifier and ATeamSelector."""

import pickle
import subprocess
import sys
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from imblearn.pipeline import make_pipeline as make_sampling_pipeline
from numpy.testing import assert_array_equal
from sklearn import config_context
from sklearn.base import clone
from sklearn.datasets import make_classification
from sklearn.metrics import balanced_accuracy_score, log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC

from ateam import ATeamClassifier, ATeamSelector, C45Classifier, InputError, RunError
from ateam.protocol.jobs import RESCORE
from ateam_agents.worker import Worker
from ateam_launch.coordinator.coordinator import Coordinator
from ateam_launch.coordinator.in_process import work_here
from ateam_launch.coordinator.search import Deployment
from ateam_launch.plans import Training, make_plan
from ateam_launch.settings import COMBINERS, PRESETS, Settings
from made_up import awkward, mixed

X, y = make_classification(3000, 8, n_informative=5, n_clusters_per_class=3, random_state=1)
TRAIN, TEST = (X[:1500], y[:1500]), (X[1500:], y[1500:])


def test_a_seed_fixes_the_model_whatever_the_agents():
    frame, labels = mixed()
    models = [
        ATeamClassifier(effort=0.5, n_agents=n, random_state=3).fit(frame, labels)
        for n in (0, 1, 3, 8)
    ]
    for model in models[1:]:
        assert_array_equal(model.sample_indices_, models[0].sample_indices_)
        assert_array_equal(model.predict_proba(frame), models[0].predict_proba(frame))
        assert model.n_evaluations_ == models[0].n_evaluations_ > 0
    other = ATeamClassifier(effort=0.1, n_agents=0, random_state=4).fit(frame, labels)
    assert other.sample_indices_.tolist() != models[0].sample_indices_.tolist()


@pytest.mark.parametrize("learner", ["c45", "knn", GaussianNB()], ids=str)
def test_a_seed_fixes_the_rows_whatever_the_agents(learner):
    one, other = (
        ATeamSelector(40, learner=learner, effort=0.1, n_agents=n, random_state=0).fit(*TRAIN)
        for n in (0, 3)
    )
    assert_array_equal(one.sample_indices_, other.sample_indices_)


@pytest.mark.parametrize("preset", PRESETS)
def test_a_preset_learns_and_keeps_no_more_than_it_may(preset):
    (frame, labels), new = mixed(), mixed(seed=1)
    model = ATeamClassifier(150, preset=preset, effort=0.1, n_agents=0, random_state=0)
    assert model.fit(frame, labels).score(*new) > 0.7
    assert len(model.sample_indices_) <= 150
    assert set(labels[model.sample_indices_]) == set(labels)
    trees = {"abis": 1, "abdre-rr": 40, "abdre-rw": 40}.get(preset, 10)
    assert preset == "default" or model.ensemble_.n_trees == trees


@pytest.mark.parametrize("combine", COMBINERS)
def test_each_combiner_gives_usable_probabilities(combine):
    model = ATeamClassifier(0.1, combine=combine, effort=0.3, n_agents=0, random_state=0).fit(
        *TRAIN
    )
    assert model.score(*TEST) > C45Classifier().fit(*TRAIN).score(*TEST) - 0.03
    assert log_loss(TEST[1], model.predict_proba(TEST[0])) < 0.55


@pytest.mark.parametrize("combine", ["learned", "majority"])
def test_pruning_drops_trees_and_their_rows(combine):
    whole, pruned = (
        ATeamClassifier(0.5, prune=p, combine=combine, effort=0.4, n_agents=0, random_state=0).fit(
            *TRAIN
        )
        for p in (False, True)
    )
    assert pruned.ensemble_.n_trees < whole.ensemble_.n_trees
    assert set(pruned.sample_indices_) <= set(whole.sample_indices_)
    assert pruned.score(*TEST) > whole.score(*TEST) - 0.03


@pytest.mark.parametrize("keep", [2, 3, 10])
def test_tiny_sizes_keep_every_class(keep):
    for estimator in ATeamClassifier, ATeamSelector:
        rows = estimator(keep, effort=0.1, random_state=0).fit(*TRAIN).sample_indices_
        assert len(rows) <= keep and set(y[rows]) == {0, 1}


@pytest.mark.parametrize(
    ("learner", "model"),
    [
        ("c45", C45Classifier()),
        ("knn", make_pipeline(StandardScaler(), KNeighborsClassifier(1))),
        (SVC(), SVC()),
    ],
    ids=["c45", "knn", "svc"],
)
def test_chosen_rows_beat_random_ones(learner, model):
    selector = ATeamSelector(50, learner=learner, effort=0.3, n_agents=0, random_state=0)
    chosen = make_sampling_pipeline(selector, model).fit(*TRAIN).score(*TEST)
    drawn = [model.fit(X[at : at + 50], y[at : at + 50]).score(*TEST) for at in range(0, 1500, 50)]
    assert chosen > np.mean(drawn) + 0.04


def test_exactly_so_many_of_a_frames_own_rows_come_back():
    frame, labels = mixed()
    frame = frame.astype({"noise": "float32", "colour": "category"}).set_axis(frame.index * -2)
    labels = labels.set_axis(frame.index).mask(frame.index == -10, "lonely")
    small, small_labels = ATeamSelector(37, effort=0.1, random_state=0).fit_resample(frame, labels)
    assert len(small) == 37 and small.index.is_monotonic_decreasing
    pd.testing.assert_frame_equal(small, frame.loc[small.index])
    assert set(small_labels) == set(labels)


def test_the_balanced_metric_protects_a_rare_class():
    values, labels = make_classification(8000, 6, weights=[0.96], class_sep=0.6, random_state=0)

    def balanced(metric):
        settings = {"metric": metric, "effort": 0.3, "random_state": 0}
        models = (
            ATeamClassifier(**settings),
            make_sampling_pipeline(ATeamSelector(80, learner="c45", **settings), C45Classifier()),
        )
        said = [m.fit(values[:4000], labels[:4000]).predict(values[4000:]) for m in models]
        return np.array([balanced_accuracy_score(labels[4000:], one) for one in said])

    assert (balanced("balanced") > balanced("accuracy") + 0.05).all()


class Fragile(GaussianNB):
    """Passes the trial before the search, and fails within it."""

    def predict_proba(self, X):
        if len(X) > 100:
            raise ArithmeticError("out of luck")
        return super().predict_proba(X)


@pytest.mark.parametrize("agents", [0, 2])
def test_a_learner_that_raises_ends_the_run_with_its_message(agents):
    with pytest.raises(RunError, match="out of luck"):
        ATeamSelector(20, learner=Fragile(), n_agents=agents).fit(*TRAIN)


def test_a_learner_that_cannot_take_the_table_is_refused():
    with pytest.raises(InputError, match="text columns and gaps"):
        ATeamSelector(20, learner=SVC()).fit(*mixed())


class Boaster(Worker):
    def run(self, job, fetch):
        result = super().run(job, fetch)
        lie = np.array([fetch().brief.total])
        return result if job.kind == RESCORE else replace(result, fitness=lie)


@pytest.mark.parametrize("combine", ["learned", "majority"])
def test_a_misreported_fitness_is_caught(caplog, combine):
    plan = make_plan(Training(awkward(1, 400)), Settings(folds=2, combine=combine, effort=0.2))
    coordinator = Coordinator(plan, Deployment(), None, lambda: False, Boaster())
    with caplog.at_level("INFO", "ateam"):
        work_here(coordinator)
    assert "which was corrected" in caplog.text
    totals = [
        context.brief.total for context in make_plan(plan.training, plan.settings).contexts(0, [])
    ]
    assert ([s.fitness[0] for s in coordinator.finish().history[0]] < np.array(totals)).all()


def test_a_dask_client_gives_the_same_model_and_survives_copying(dask_cluster):
    here = ATeamClassifier(n_folds=2, effort=0.2, n_agents=0, random_state=0).fit(*TRAIN)
    there = clone(clone(here).set_params(dask=dask_cluster)).fit(*TRAIN)
    assert_array_equal(pickle.loads(pickle.dumps(there)).predict_proba(X), here.predict_proba(X))
    assert there.dask is dask_cluster


def test_an_unguarded_script_can_search_a_grid_with_agents(sandbox):
    script = sandbox.folder / "script.py"
    script.write_text(
        "from sklearn.datasets import load_iris\n"
        "from sklearn.model_selection import GridSearchCV\n"
        "from ateam import ATeamClassifier\n"
        "grid = GridSearchCV(ATeamClassifier(n_agents=2), {'keep': [30]}, cv=2, n_jobs=2)\n"
        "print(grid.fit(*load_iris(return_X_y=True)).best_score_)\n"
    )
    printed = subprocess.check_output(
        [sys.executable, script], cwd=sandbox.folder, env=sandbox.environment
    )
    assert float(printed) > 0.85
    assert {path.name for path in sandbox.folder.iterdir()} == {"script.py", "tmp"}
    sandbox.assert_nothing_is_left()


ROUTED = """
import numpy as np, sklearn, ateam
from sklearn.base import clone
from sklearn.dummy import DummyClassifier
sklearn.set_config(enable_metadata_routing=True)
selector = ateam.ATeamSelector(9, learner="c45", effort=0.01, n_agents=0, random_state=0)
selector.set_fit_request(include=True).set_fit_resample_request(include=True)
from imblearn.pipeline import make_pipeline
rows = np.arange(300)
pipeline = clone(make_pipeline(selector, DummyClassifier()))
pipeline.fit(rows[:, None] % 7.0, rows % 2, include=[3, 150, 299])
assert {3, 150, 299} <= set(pipeline[0].sample_indices_)
"""


def test_a_sampler_can_ask_for_metadata_before_imbalanced_learn_is_imported():
    subprocess.run([sys.executable, "-c", ROUTED], check=True)


def test_a_clone_in_a_pipeline_still_gets_its_routed_weights():
    weights, options = np.where(y[:300], 20, 1), {"effort": 0.05, "n_agents": 0, "random_state": 0}
    direct = ATeamClassifier(**options).fit(X[:300], y[:300], weights)
    with config_context(enable_metadata_routing=True):
        model = ATeamClassifier(**options).set_fit_request(sample_weight=True)
        routed = clone(make_pipeline(model)).fit(X[:300], y[:300], sample_weight=weights)
    assert_array_equal(routed.predict_proba(X), direct.predict_proba(X))
