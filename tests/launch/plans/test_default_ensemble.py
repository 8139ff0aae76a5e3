"""What the default ensemble promises: its size, its rows, its weights and its rule for gaps."""

import json

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from sklearn.datasets import load_digits, make_classification
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from ateam import ATeamClassifier, C45Classifier, InputError
from ateam.dataset import Dataset
from ateam.protocol.jobs import STRATEGIES
from ateam.stack.fitting.layout import REAL
from ateam.training import Training
from ateam_launch.coordinator.search import search
from ateam_launch.plans import make_plan
from ateam_launch.settings import Settings
from made_up import awkward, mixed

X, y = make_classification(3000, 8, n_informative=5, n_clusters_per_class=3, random_state=1)
TRAIN, TEST = (X[:1000], y[:1000]), (X[1000:], y[1000:])


def quick(**settings):
    return ATeamClassifier(**{"effort": 0.3, "n_agents": 0, "random_state": 0} | settings)


@pytest.mark.parametrize("seed", range(6))
def test_the_model_gives_the_probabilities_and_the_size_that_its_draft_was_fitted_to(seed):
    data = awkward(seed, 300)
    data.values[:, data.arity == 0] *= [1e-3, -1, 1e9][seed % 3]
    plan = make_plan(Training(data), Settings(effort=0.2, seed=seed, size=80))
    fit, shop, (draft, _) = plan.finish(search(plan)), plan._workshop, plan._course.result()
    rows, scores = shop._scores(draft, shop.lesson.layout.blocks((REAL,)))
    fitted = shop.as_outputs(scores[np.argsort(rows)], 300)[shop.lesson.rows]
    model = shop._assembled(draft, None)[0]
    predicted = model.predict_proba(data.values[shop.lesson.rows])
    # A row right on a cut may fall on the other side in float32.
    assert np.mean(np.abs(predicted - fitted).max(axis=1) < 1e-3) > 0.99
    assert model.size <= draft.size(shop.problem(draft, 80).task)
    assert 0 < fit.ensemble.size <= 80
    for choice in fit.choices:
        assert np.isin(choice.rows, fit.rows).all()


@pytest.mark.parametrize("combine", ["learned", "majority"])
def test_a_team_grows_on_kept_rows_outside_its_fold_and_predicts_that_fold(combine):
    settings = Settings(keep=90, folds=4, combine=combine, effort=0.2)
    plan = make_plan(Training(awkward(1, 600)), settings)
    fit, shop = plan.finish(search(plan)), plan._workshop
    lesson, sources = shop.lesson, shop.lesson.layout.sources
    assert len(fit.rows) <= 90
    for team, draft in enumerate(plan._course.rung.best):
        prototypes = sources.flat[draft.splits["prototype"]]
        assert len(prototypes) and np.isin(lesson.rows[prototypes], fit.rows).all()
        assert (lesson.folds[prototypes] != team).all()
        fitted = np.intersect1d(sources[shop.problem(draft, 80, team).task.fitted], range(600))
        assert_array_equal(fitted[fitted < len(lesson.rows)], np.flatnonzero(lesson.folds != team))
        omitted = lesson.rows[lesson.folds == team]
        said = shop._assembled(draft, None)[0].predict_proba(plan.data.values[omitted])
        assert np.mean(np.abs(fit.out_of_fold[omitted] - said).max(axis=1) < 1e-3) > 0.95


def test_the_population_and_the_strategy_steer_the_search():
    choices = [{"population": 2}, *({"population": 5, "strategy": name} for name in STRATEGIES)]
    models = [
        quick(size=30, n_folds=2, width=2, iterations=5, **choice).fit(*TRAIN) for choice in choices
    ]
    assert len({model.predict_proba(TEST[0]).tobytes() for model in models}) == len(models)
    assert min(model.score(*TEST) for model in models) > 0.7


def test_a_larger_size_buys_a_better_model():
    models = [quick(size=size).fit(*TRAIN) for size in (4, 30, 300)]
    assert [model.size_ <= model.size for model in models] == [True] * 3
    losses = [log_loss(TEST[1], model.predict_proba(TEST[0])) for model in models]
    assert losses[0] > losses[1] > losses[2]


def test_an_easy_table_gets_a_smaller_model_than_a_hard_one():
    easy = quick().fit(TRAIN[0], TRAIN[0][:, 0] > 0)
    assert easy.score(TEST[0], TEST[0][:, 0] > 0) > 0.99
    assert 2 * easy.size_ < quick().fit(*TRAIN).size_


def test_the_kept_rows_depend_on_the_features():
    noise = np.random.default_rng(0).normal(size=TRAIN[0].shape)
    real, noisy = (quick(keep=100, effort=0.1).fit(x, TRAIN[1]) for x in (TRAIN[0], noise))
    assert len(real.sample_indices_) == 100
    assert len(np.intersect1d(real.sample_indices_, noisy.sample_indices_)) < 40


def test_a_size_that_cannot_be_met_is_refused(ateam):
    with pytest.raises(InputError, match="give at least 8"):
        quick(size=7).fit(*mixed())
    for option in ("--preset", "abis"), ("--combine", "majority"):
        assert (
            "only the default" in ateam("launch", "data.csv", "--size", 99, *option, code=2).stderr
        )
    assert "give numbers" in ateam("launch", "data.csv", "--size", "big", code=2).stderr
    job = "--size", 40, "--effort", 0.2, "--agents", 0, "--json"
    assert 8 < json.loads(ateam("launch", "data.csv", *job).stdout)["size"] <= 40


@pytest.mark.parametrize("heavy", ["a", "b"])
def test_the_heavier_of_two_equal_rows_wins(heavy):
    values, labels = np.tile([[1.0], [1.0], [2.0]], (30, 1)), np.tile(["a", "b", "b"], 30)
    weights = np.where((labels == heavy) & (values[:, 0] == 1), 100, 1)
    model = quick().fit(values, labels, sample_weight=weights)
    assert model.predict([[1], [2]]).tolist() == [heavy, "b"]
    assert model.predict_proba([[2]])[0, 1] > 0.8  # Light rows are evidence too.


def test_rows_of_weight_zero_teach_nothing():
    values, labels = np.vstack([TRAIN[0], TEST[0]]), np.concatenate([TRAIN[1], 1 - TEST[1]])
    model = quick().fit(values, labels, sample_weight=np.arange(3000) < 1000)
    assert model.score(*TEST) > 0.8 and model.sample_indices_.max() < 1000


def test_folds_take_whole_groups():
    data, groups = awkward(2, 600), np.arange(600, dtype=np.int32) // 6
    plan = make_plan(Training(data, groups), Settings())
    lesson = plan._workshop.lesson
    assert set(lesson.folds) == set(range(plan.rules.teams))
    assert pd.Series(lesson.folds).groupby(groups[lesson.rows]).nunique().max() == 1
    with pytest.raises(InputError, match="groups"):
        quick().fit(*TRAIN, groups=[1, 2])


def test_gaps_that_only_prediction_meets_cost_little():
    images, digits = load_digits(return_X_y=True)
    model, rows = quick().fit(images[::2], digits[::2]), images[1::2]
    gappy = np.where(np.random.default_rng(0).random(rows.shape) < 0.2, np.nan, rows)
    assert model.score(gappy, digits[1::2]) > model.score(rows, digits[1::2]) - 0.05 > 0.85


def test_a_column_of_many_categories_is_learned_and_an_unseen_one_gets_an_answer():
    rng = np.random.default_rng(0)
    shops = rng.integers(200, size=3000)
    frame, labels = pd.DataFrame({"shop": [f"s{shop}" for shop in shops], "x": X[:, 0]}), shops % 2
    model = quick(nominal=["shop"]).fit(frame[:2400], labels[:2400])
    assert model.score(frame[2400:], labels[2400:]) > 0.97
    with pytest.warns(UserWarning, match="never saw"):
        unseen = model.predict_proba(frame[:5].assign(shop="new"))
    assert_array_equal(unseen, model.predict_proba(frame[:5].assign(shop=None)))


def test_classes_beyond_one_tree_are_learned():
    rng = np.random.default_rng(0)
    labels = rng.integers(50, size=1500)
    values = 3 * rng.normal(size=(50, 6))[labels] + rng.normal(size=(1500, 6)) / 2
    assert quick().fit(values[:1000], labels[:1000]).score(values[1000:], labels[1000:]) > 0.9


def test_hundreds_of_classes_are_learned_as_well_as_by_a_forest():
    rng = np.random.default_rng(0)
    labels = np.arange(5000) % 250
    values = 1.5 * rng.normal(size=(250, 12))[labels] + rng.normal(size=(5000, 12))
    ours, forest = (
        model.fit(values[:3500], labels[:3500]).score(values[3500:], labels[3500:])
        for model in (quick(), RandomForestClassifier(40, random_state=0))
    )
    assert ours > forest


@pytest.mark.parametrize(
    "settings", [{}, {"preset": "abdrste", "combine": "learned", "effort": 0.02}]
)
def test_pruning_refits_the_vote_and_drops_rows(settings):
    model, (aside, judged) = quick(**settings).fit(*TRAIN), np.split(np.arange(2000), 2)
    smaller = model.pruned(TEST[0][aside], TEST[1][aside], n_trees=2)
    assert smaller.ensemble_.n_trees == 2 and smaller.size_ < model.size_
    assert set(smaller.sample_indices_) < set(model.sample_indices_)
    shares = smaller.predict_proba(TEST[0][aside])
    assert_allclose(shares[:, 1].mean(), TEST[1][aside].mean(), atol=0.005)
    assert smaller.score(TEST[0][judged], TEST[1][judged]) > 0.7


def test_a_rare_class_of_a_long_table_is_found():
    rng = np.random.default_rng(1)
    values, rare = rng.normal(size=(60_000, 6)), rng.random(60_000) < 0.002
    values[rare, rng.integers(6, size=rare.sum())] += 5
    model = ATeamClassifier(effort=0.5, random_state=0).fit(values[:30_000], rare[:30_000])
    alarms, truth = model.predict(values[30_000:]), rare[30_000:]
    assert (alarms & truth).sum() > 0.6 * max(truth.sum(), alarms.sum())


def test_small_categories_are_ignored_only_if_they_tell_nothing():
    rng = np.random.default_rng(0)
    codes = rng.integers(150, size=(2, 600))
    frame = pd.DataFrame({"chance": codes[0], "shop": codes[1], "x": X[:600, 0]})
    labels = (codes[1] % 2 == 1) ^ (rng.random(600) < 0.1)
    chance, shop, _ = quick(nominal=["chance", "shop"]).fit(frame, labels).feature_importances_
    assert chance == 0 and shop > 0.8


def test_a_wide_table_is_learned_from_the_columns_that_matter():
    rng = np.random.default_rng(0)
    values = rng.normal(size=(400, 1500))
    values[:, 1300] = values[:, 1400] + rng.normal(size=400) / 5
    labels = values[:, 1400] > 0
    model = quick(effort=0.1).fit(values[:120], labels[:120])
    assert model.feature_importances_[[1300, 1400]].sum() > 0.8
    values[300:, 1400] = np.nan
    assert model.score(values[120:], labels[120:]) > 0.9


@pytest.mark.parametrize("constant", [False, True])
def test_the_baseline_fits_in_a_model_that_has_few_numbers(constant):
    """Filling the gaps of all these columns would take more numbers than the model has."""
    rng = np.random.default_rng(0)
    labels = np.arange(40, dtype=np.int32) % 2
    values = np.column_stack([labels, rng.normal(size=(40, 200))]) * (1 - constant)
    plan = make_plan(
        Training(Dataset(values, labels, np.zeros(201, np.int32), 2)), Settings(effort=0.1)
    )
    fit = plan.finish(search(plan))
    assert plan.on_random_sample(fit).ensemble.size <= max(1, fit.ensemble.size) < 200


def test_an_effect_of_each_of_many_small_categories_is_learned_as_well_as_by_c45():
    rng = np.random.default_rng(0)
    shops, x = rng.integers(300, size=6000), rng.normal(size=6000)
    frame, labels = pd.DataFrame({"shop": shops, "x": x}), 2 * rng.normal(size=300)[shops] + x > 0
    ours, tree = (
        model.fit(frame[:4000], labels[:4000]).score(frame[4000:], labels[4000:])
        for model in (quick(nominal=["shop"], effort=1), C45Classifier(nominal=["shop"]))
    )
    assert ours > tree - 0.02
