"""Contributions, importances and the text of a model."""

from dataclasses import replace

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy.special import softmax
from sklearn.metrics import log_loss

from ateam import ATeamClassifier, C45Classifier, RotationForestClassifier
from ateam.dataset import Dataset
from ateam.ensembles.explaining import contributions
from ateam.ensembles.pruning import prune_trees
from ateam.models.describe import tree_lines
from ateam.models.model import Model
from ateam.stack.model.ensemble import SparseEnsemble, unbounded
from ateam.stack.model.gaps import FILL_TERM, Fills
from ateam.stack.model.records import NUMBER, SPLIT, TERM, VOTE
from ateam.tables.columns import Column
from ateam.tables.schema import Schema
from made_up import mixed
from sparse_models import random_ensemble, random_rows

ARITY = np.array([0, 3, 0, 0, 70, 0], np.int32)


def loan_model():
    """Two trees: `income - 2 * debt > 10`, with a split on `job` beneath it; and `debt > 5.5`."""
    columns = (
        Column("id", "ignored"),
        Column("income", "numeric"),
        Column("debt", "numeric"),
        Column("job", "nominal", ("cook", "nurse", "vet")),
        Column("age", "numeric"),
    )
    ensemble = SparseEnsemble(
        Schema(columns).arity,
        2,
        Fills(np.array([20.0, 5, 3, 40]), np.array([(1, 0, 0.25)], FILL_TERM)),
        np.array([(0, 0, NUMBER, 1, 20), (0, 1, NUMBER, -2, 5), (1, 1, NUMBER, 1, 5)], TERM),
        np.array([(0, 0, -1, 0, 10, 0), (2, -1, 2, 2, 0, 0), (0, 1, -1, 0, 5.50000003, 0)], SPLIT),
        np.array([1, 3], np.int32),
        np.array([(0, 1, -1), (2, 1, 2), (4, 1, 1), (6, 1, -0.5)], VOTE),
        np.array([1, 0.5, 0.5, 0.25, 0.25, 0.8, 0.2]),
        np.array([0.5, 0.3, 0.2, 0]),
        unbounded(4),
    )
    model = Model(ensemble, Schema(columns), np.array(["no", "yes"]), "loan")
    return ATeamClassifier.from_model(model)


def test_contributions_worked_by_hand():
    model = loan_model()
    parts = model.explain([[7, 26, 3, "nurse", 30], [8, 32, 7, "vet", 30]])
    assert_allclose(parts[:, :, 0], -parts[:, :, 1])
    odds = parts[:, :, 1] - parts[:, :, 0]
    # The first split raises the expected score by 1.25. In the first row, income and debt push by
    # 6 and 4. In the second, income pushes by 12 and debt pushes back by 4.
    assert_allclose(odds[0], [0.15, 0, 0.75, 0.5 + 0.1, 0.5, 0])
    assert_allclose(odds[1], [0.15, 0, 1.25 * 9 / 8, -1.25 / 8 - 0.4, -0.5, 0])
    assert model.feature_importances_.tolist() == [0, 0.5, 0.3, 0.2, 0]
    assert model.size_ == 2 + 3 + 2 + 2 + 2 + 4


def test_the_text_gives_the_votes_that_the_model_uses():
    assert loan_model().describe().splitlines()[4:] == [
        "all rows: yes -1",
        "",
        "Derived features, where [...] is 1 if it holds and else 0",
        "z1 = income - 2.0 * debt",
        "",
        "Tree 1 (5 nodes)",
        "z1 > 10 (50%): yes +2",
        "|   job in {nurse, (missing or unseen)} (25%): yes +1",
        "",
        "Tree 2 (3 nodes)",
        "debt > 5.5 (20%): yes -0.5",
        "",
        "A missing value, or a category that training never saw, counts as",
        "income = 20",
        "debt = 5 + 0.25 * (income - 20)",
        "job = (missing or unseen)",
    ]


@pytest.mark.parametrize("seed", range(3))
def test_contributions_add_up_to_the_scores(seed):
    rng = np.random.default_rng(seed)
    ensemble, rows = random_ensemble(ARITY, 3, rng), random_rows(ARITY, 150, rng)
    for model in (ensemble, ensemble.subset([])):
        scores = contributions(model, rows).sum(axis=1)
        assert_allclose(softmax(scores, axis=1), model.predict_proba(rows), atol=1e-9)


def test_a_numeric_prediction_is_its_contributions_with_the_clipping():
    rng = np.random.default_rng(0)
    ensemble, rows = random_ensemble(ARITY, 1, rng), random_rows(ARITY, 2000, rng)
    ensemble = ensemble.with_statistics(rows, None, rng)
    parts, predictions = contributions(ensemble, rows)[:, :, 0], ensemble.predict(rows)
    assert_allclose(parts.sum(axis=1), predictions, atol=1e-9)
    assert_allclose(parts[:, 0], ensemble.scores(rows).mean())
    assert (parts[:, -1] != 0).tolist() == np.isin(predictions, ensemble.output_range).tolist()
    assert parts[:, -1].any() and np.isclose(ensemble.importances.sum(), 1)


def test_pruning_a_numeric_model_keeps_the_trees_that_made_the_target():
    rng = np.random.default_rng(1)
    ensemble, rows = random_ensemble(ARITY, 1, rng), random_rows(ARITY, 2000, rng)
    ensemble = replace(ensemble, output_range=(-1e9, 1e9))
    spreads = [ensemble.tree_scores(tree, rows).std() for tree in range(ensemble.n_trees)]
    strongest = sorted(np.argsort(spreads)[-2:])
    targets = 1e6 + 1.5 * ensemble.subset(strongest).predict(rows)
    data = Dataset(rows, np.zeros(len(rows), np.int32), ARITY, 1, targets)
    smaller, trees = prune_trees(ensemble, data, None, 2)
    assert trees == strongest and ensemble.n_trees > 3
    assert_allclose(smaller.predict(rows), targets, rtol=0, atol=0.02)


def rules_model(splits, **changes):
    """The loan model's votes on other splits, of a date and a percentage."""
    model = loan_model().to_model()
    day, rate = Column("day", "numeric", temporal="date"), Column("rate", "numeric", unit="%")
    ensemble = replace(
        model.ensemble,
        fills=Fills.constant(np.array([19_000, 0.05, 1, 40])),
        terms=np.array([(0, 0, NUMBER, 1, 19_000), (1, 1, NUMBER, 1, 0.05)], TERM),
        splits=np.array(splits, SPLIT),
        categories=np.array([1] * sum(split[3] for split in splits), np.int32),
        **changes,
    )
    return replace(model, ensemble=ensemble, schema=Schema((day, rate, *model.schema.columns[3:])))


def test_steps_on_single_columns_show_as_one_rule_for_each_vote():
    model = rules_model(
        [(0, 0, -1, 0, 19_358.4321, 0), (2, -1, 2, 1, 0, 0), (0, 1, -1, 0, 0.0416, 0)]
    )
    rows = np.array([[19_358, 0.037, 0, 1], [19_359, 0.046, 1, 2]])
    tidy = model.ensemble.with_round_thresholds(rows)
    assert tidy.scores(rows).tolist() == model.ensemble.scores(rows).tolist()
    assert list(tree_lines(replace(model, ensemble=tidy)))[3:] == [
        "As numbers, the columns count: day (days since 1970-01-01); "
        "rate (a share, so 50% is 0.5).",
        "",
        "all rows: yes -1",
        "Tree 1: day > 2023-01-01 12:00:00 (50%): yes +2",
        "Tree 1: day > 2023-01-01 12:00:00 and job in {nurse, (missing or unseen)} (25%): yes +1",
        "Tree 2: (rate > 4% or missing) (20%): yes -0.5",
    ]


def test_a_rule_leaves_out_a_test_that_a_later_one_implies():
    model = rules_model([(0, 1, -1, 0, 0.1, 0), (2, 1, -1, 0, 0.2, 0), (4, 1, -1, 0, 0.15, 0)])
    assert [line.split(" (")[0] for line in tree_lines(model)][-2:] == [
        "Tree 1: rate > 20%",
        "Tree 1: rate > 20% and rate > 15%",
    ]


def test_ramps_a_numeric_target_and_a_date_beyond_all_calendars_show():
    votes = np.array([(0, 0, 100), (2, 0, 20), (4, 0, 1), (6, 0, -5)], VOTE)
    splits = [(0, 0, -1, 0, 1e40, 0), (2, -1, 2, 1, 0, 0), (2, 1, -1, 0, 0.04, 0.01)]
    model = rules_model(splits, votes=votes, n_classes=1, output_range=(0.0, 110.0))
    lines = list(tree_lines(replace(model, classes=np.empty(0))))
    assert "The prediction is the sum of the votes, kept from 0 to 110." in lines
    assert lines[lines.index("Tree 1 (7 nodes)") + 1 :][:3] == [
        "day > 1e+40 (50%): +20",
        "|   job = nurse (25%): +1",
        "|   rate > 4% ± 0.5% (20%): -5",
    ]


@pytest.mark.parametrize("model", [C45Classifier(), RotationForestClassifier(3, random_state=0)])
def test_other_models_are_explained_too(model):
    X, y = mixed()
    model.fit(X, y)
    X.loc[:20, "colour"], X.loc[10:30, "x"] = "mauve", np.nan
    parts = model.explain(X)
    assert_allclose(parts.sum(axis=1), model.ensemble_.scores(model.schema_.encode(X)), atol=1e-9)
    assert np.abs(parts[:, 1:]).mean(axis=(0, 2)).argmin() == X.columns.get_loc("noise")


def test_a_tree_counts_two_for_a_split_and_one_for_a_vote():
    assert C45Classifier().fit(np.arange(40)[:, None], np.arange(40) // 10).size_ == 3 * 2 + 4


def test_importances_are_the_rise_of_the_log_loss_under_shuffling():
    rng = np.random.default_rng(0)
    ensemble, rows = random_ensemble(ARITY, 2, rng), random_rows(ARITY, 100_000, rng)
    labels = rng.random(len(rows)) < ensemble.predict_proba(rows)[:, 1]
    losses = []
    for column in [[], *range(len(ARITY))]:
        shuffled = rows.copy()
        shuffled[:, column] = rng.permutation(rows[:, column])
        losses.append(log_loss(labels, ensemble.predict_proba(shuffled)))
    rises, alike = np.array(losses[1:]) - losses[0], np.arange(len(rows)) == 0
    found = ensemble.with_statistics(rows, None, rng).importances
    assert_allclose(found, rises / rises.sum(), atol=0.03)
    assert not ensemble.subset([]).with_statistics(rows, None, rng).importances.any()
    assert not ensemble.with_statistics(rows, alike, rng).importances.any()
