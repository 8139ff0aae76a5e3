"""A run's scores against scikit-learn's, its baselines, and its verdict."""

import json
import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats
from sklearn import metrics

from ateam import load_model
from ateam.dataset import Dataset
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.runs.outputs.verdict import verdict
from ateam_launch.runs.records.results import read_summary
from ateam_launch.runs.stages import scoring
from ateam_launch.scoring.answers import Answers, Entrant
from ateam_launch.scoring.boosted import BoostedBaseline
from ateam_launch.scoring.measures import auc_noise, mean_and_noise, mean_auc
from ateam_launch.scoring.records import Score
from ateam_launch.scoring.scores import Judged, score
from ateam_launch.scoring.strong import strong_model
from made_up import awkward, mixed, write_mixed

QUICK = ("--agents", 0, "--seed", 1, "--effort", 0.1, "--out", "run")


def summary():
    return json.loads(Path("run/summary.json").read_text())


def test_a_summary_has_scikit_learns_figures(ateam):
    write_mixed("test.csv", 300, seed=5)
    printed = ateam("launch", "data.csv", "--test", "test.csv", *QUICK).stdout
    model, (X, y), found = load_model("run"), mixed(300, seed=5), summary()
    shares, said = model.predict_proba(X), model.predict(X)
    assert found["size"] == model.size_
    assert found["log_loss"] == pytest.approx(metrics.log_loss(y, shares), 1e-5)
    assert found["auc"] == pytest.approx(metrics.roc_auc_score(y, shares, multi_class="ovr"), 1e-3)
    assert found["balanced_accuracy"] == pytest.approx(metrics.balanced_accuracy_score(y, said))
    precisions, recalls, _, sizes = metrics.precision_recall_fscore_support(y, said)
    assert [[c["precision"], c["recall"], c["rows"]] for c in found["classes"]] == pytest.approx(
        np.column_stack([precisions, recalls, sizes])
    )
    random, strong, majority = found["baselines"]
    assert (random["draws"], strong["rows"], majority["name"]) == (3, 600, "Always 'low'")
    assert majority["accuracy"] == pytest.approx(np.mean(y == "low")) and majority["auc"] == 0.5
    assert strong["lead"] == pytest.approx(found["accuracy"] - strong["accuracy"])
    assert strong["loss_lead"] == pytest.approx(strong["log_loss"] - found["log_loss"], abs=1e-6)
    assert printed.startswith(f"This model has an accuracy of {found['accuracy']:.1%}")
    assert printed.index("precision") < printed.index("The search made")
    assert isinstance(found["settings"]["keep"], int) and found["settings"]["width"]


def test_a_model_that_learned_nothing_is_called_that(ateam):
    frame = mixed(1000)[0].assign(label=np.where(np.arange(1000) % 50, "fine", "fraud"))
    frame.assign(x=1, y=2, noise=3).to_csv("noise.csv", index=False)
    printed = ateam("launch", "noise.csv", *QUICK).stdout
    assert "In log loss, the result is within the noise of giving every row" in printed
    assert "never predicts 'fraud'" in printed


def test_a_class_that_no_held_out_row_has_is_called_untested(ateam):
    pd.read_csv("data.csv").query("`class` != 'odd'").to_csv("test.csv", index=False)
    printed = ateam("launch", "data.csv", "--test", "test.csv", "--size", 30, *QUICK).stdout
    assert "No held-out row is of 'odd'" in printed


def test_the_verdict_tells_differences_from_noise():
    def baseline(kind, name, **leads):
        return Score(kind, name, 900, 100, 0.9, 0.9, size=5000, noise=0.02, loss_noise=0.1, **leads)

    stored = read_summary(RunFolder(Path(__file__).parents[2] / "stored" / "format-1" / "run"))
    baselines = [
        baseline("random", "The same", lead=0.031, loss_lead=0.2),
        baseline("all", "Boosted trees on all rows", lead=-0.019, loss_lead=-0.11),
        baseline("majority", "Always 'no'", lead=0.4),
        baseline("teacher", "Its teacher", lead=-0.03, agreement=0.951),
    ]
    own = Score("kept", "This model", 90, 100, 0.9, 0.9, size=100, noise=0.06)
    assert list(verdict(replace(stored, results=[own], baselines=baselines))) == [
        "This model has an accuracy of 90.0% (give or take 6.0 points) on 100 held-out rows.",
        "That is within the noise of boosted trees on all rows, at 1/50 of the size, "
        "but its probabilities are worse.",
        "It is 3.0 points below its teacher, and gives the same class for 95.1% of the rows.",
        "It is 3.1 points above the same method on random rows, unsearched.",
    ]


def test_held_out_rows_count_by_their_weights(ateam):
    frame = pd.read_csv("data.csv")
    frame.assign(w=np.where(frame["class"] == "high", 1e6, 1)).to_csv("heavy.csv", index=False)
    ateam("launch", "heavy.csv", "--weight", "w", *QUICK)
    assert summary()["accuracy"] == pytest.approx(summary()["classes"][0]["recall"], abs=1e-4)


def test_random_rows_are_stratified_as_the_search_is(ateam, monkeypatch):
    counts, entrant = [], scoring._judge_entrant

    def noting(kind, what, judge, train):
        counts.extend([np.bincount(train.labels).tolist()] * (kind == "random"))
        return entrant(kind, what, judge, train)

    monkeypatch.setattr(scoring, "_judge_entrant", noting)
    ateam("reduce", "data.csv", "--keep", 60, "--learner", "c45", "--metric", "balanced", *QUICK)
    assert counts == [[20, 20, 20]] * 3


def test_a_large_random_sample_is_larger_than_the_kept_rows(ateam, monkeypatch):
    monkeypatch.setattr("ateam_agents.learners.c45._BASELINE_CELLS", 1)
    write_mixed("large.csv", 2000)
    ateam("reduce", "large.csv", "--keep", 1200, "--learner", "c45", *QUICK, "--effort", 0)
    assert [found["kind"] for found in summary()["baselines"]] == ["random", "majority"]


def test_the_report_opens_with_the_verdict_and_ends_with_the_search(ateam):
    ateam("launch", "data.csv", *QUICK)
    page = Path(ateam("report", "run").stdout.strip()).read_text()
    titles = re.findall("<h[23]>(.*?)</h", page)
    assert page.index("This model has an accuracy") < page.index("<h3>")
    wanted = ["Scores", "ROC curve", "Calibration", "The effect of x", "The search"]
    assert [title for title in titles if title in wanted] == wanted


def write_rare(path, rows, seed, labels=("no", "yes")):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame(rng.normal(size=(rows, 2)).round(3), columns=["risk", "noise"])
    happened = rng.random(rows) < 1 / (1 + np.exp(4.5 - 1.5 * frame["risk"]))
    frame.assign(label=np.take(labels, happened.astype(int))).to_csv(path, index=False)
    return happened


def test_a_rare_class_leads_with_auc_and_has_thresholds_that_predict_repeats(ateam):
    _, truth = write_rare("rare.csv", 3000, 0), write_rare("test.csv", 6000, 1)
    printed = ateam("launch", "rare.csv", "--test", "test.csv", "--size", 20, *QUICK).stdout
    found = summary()
    assert printed.startswith(f"This model has an AUC of {found['auc']:.3f} (give or take 0.0")
    assert (found["headline"], found["positive"]) == ("log_loss", "yes")
    assert len(found["thresholds"]) >= 3 and "`predict --threshold yes=0." in printed
    for line in found["thresholds"]:
        option = f"yes={line['threshold']}"
        ateam("predict", "run", "test.csv", "--threshold", option, "-o", "out.csv")
        flagged = pd.read_csv("out.csv")["prediction"] == "yes"
        assert line["flagged"] == pytest.approx(flagged.mean())
        assert line["recall"] == pytest.approx(flagged[truth].mean())
        assert line["precision"] == (
            pytest.approx(truth[flagged].mean()) if flagged.any() else None
        )
    figures = json.loads(Path("run/figures.json").read_text())
    (calibration,), effect = figures["curves"]["calibration"], figures["effects"][0]
    assert sum(x < 0.1 for x in calibration["x"]) >= 2 and min(calibration["y"]) > 0
    heights = effect["curves"][0]["y"]
    assert effect["column"] == "risk" and heights[-1] > 5 * heights[0]
    page = Path(ateam("report", "run").stdout.strip()).read_text()
    assert "<h3>Thresholds" in page and "<h3>Accuracy" not in page


def test_contributions_speak_for_the_positive_class_in_every_row(ateam):
    write_rare("rare.csv", 1500, 0, ("good", "bad"))
    assert (
        "give one of 'bad', 'good'" in ateam("launch", "rare.csv", "--positive", "x", code=2).stderr
    )
    assert "has 3 classes" in ateam("launch", "data.csv", "--positive", "low", code=2).stderr
    ateam("launch", "rare.csv", "--positive", "bad", "--size", 20, *QUICK)
    options = "--explain", "--proba", "--threshold", "bad=0.05", "-o", "out.csv"
    assert "speaks for 'bad'" in ateam("predict", "run", "rare.csv", *options).stderr
    out = pd.read_csv("out.csv")
    assert out["prediction"].nunique() == 2
    half_log_odds = out.filter(regex="base_score|contribution").sum(axis=1)
    assert np.allclose(1 / (1 + np.exp(-2 * half_log_odds)), out["proba_bad"], atol=1e-5)
    raised = out["contribution_risk"] > out["contribution_noise"].clip(1e-9)
    for label, expected in ("bad", raised), ("good", out["contribution_risk"] < -0.2):
        options = ("--positive", label) * (label == "good")
        ateam("predict", "run", "rare.csv", "--reasons", 2, *options, "-o", "reasons.csv")
        reasons = pd.read_csv("reasons.csv")
        assert list(reasons) == ["prediction", "reason_1", "reason_2"] and expected.any()
        assert reasons["reason_1"][expected].eq("risk").mean() > 0.95


def test_the_noise_of_an_auc_is_its_spread_over_new_rows():
    rng, truth = np.random.default_rng(0), np.arange(2000) < 200
    draws = (rng.normal(size=(200, 2000)) + truth).round(1)
    spread = np.std([stats.mannwhitneyu(d[truth], d[~truth])[0] / 200 / 1800 for d in draws])
    assert auc_noise(truth, draws[0], np.ones(2000), None) == pytest.approx(1.96 * spread, 0.2)


@pytest.mark.parametrize("unit", [1e-9, 1e12])
@pytest.mark.parametrize("metric", ["rmse", "mae"])
def test_numeric_scores_are_scikit_learns_and_their_noise_is_their_spread(metric, unit):
    rng, found = np.random.default_rng(0), []
    for _ in range(200):
        truth, weights = unit * rng.normal(size=500), rng.random(500)
        ours, theirs = truth + unit * rng.normal(size=(2, 500)) * [[0.3], [0.5]]
        judged = Judged(truth, weights, None, ours, None)
        own, rival = (
            score([Entrant(kind, "", 1, None)], [Answers(truth, said)], judged, metric)
            for kind, said in (("kept", ours), ("teacher", theirs))
        )
        found.append([own.figure(metric), rival.lead, own.noise, rival.noise])
    oracles = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [oracle(truth, theirs, sample_weight=weights) for oracle in oracles]
    assert np.allclose([rival.rmse, rival.mae, rival.r2], expected, atol=0)
    assert np.isclose(rival.lead, rival.figure(metric) - own.figure(metric), atol=0)
    assert rival.agreement == pytest.approx(metrics.r2_score(theirs, ours, sample_weight=weights))
    assert np.allclose(1.96 * np.std(found, axis=0)[:2], np.mean(found, axis=0)[2:], 0.15, 0)


def test_the_mean_auc_is_that_of_each_class_against_the_rest():
    rng = np.random.default_rng(0)
    labels, shares = rng.integers(3, size=200), rng.multinomial(4, [1 / 3] * 3, 200) / 4
    weights = rng.random(200)
    expected = metrics.roc_auc_score(labels, shares, multi_class="ovr", sample_weight=weights)
    assert mean_auc(shares, labels, weights) == pytest.approx(expected)


@pytest.mark.parametrize(("wins", "losses"), [(0, 0), (5, 0), (6, 0), (30, 20), (40, 20)])
def test_a_difference_is_beyond_the_noise_when_the_sign_test_says_so(wins, losses):
    outcomes = np.repeat([1, -1, 0], [wins, losses, 1000 - wins - losses])
    lead, noise = mean_and_noise(outcomes, np.full(1000, 1e-3), None)
    assert (lead > noise) == (wins > 0 and stats.binomtest(wins, wins + losses).pvalue < 0.05)
    copies = np.repeat(outcomes, 10), np.full(10_000, 1e-4), np.arange(10_000) // 10
    assert mean_and_noise(*copies)[1] == pytest.approx(noise, abs=0.003)


@pytest.mark.parametrize(("rows", "title"), [(150, "A forest"), (5000, "Boosted trees")])
def test_the_strong_model_takes_gaps_empty_columns_and_unseen_categories(rows, title):
    data, test = awkward(1, rows + 100), slice(rows, None)
    data.values[:rows, -1] = np.nan
    data.values[-1] = data.arity
    rng, train = np.random.default_rng(0), data.take(np.arange(rows))
    found = strong_model(train, np.ones(rows), data.values[test], 0, 1.0, rng)
    assert found.title.startswith(title) and found.rows == rows
    assert np.allclose(found.outputs.sum(axis=1), 1)
    right = np.mean(found.outputs.argmax(axis=1) == data.labels[test])
    assert right > np.bincount(data.labels[test]).max() / 100


def test_the_strong_model_finds_a_rare_class_under_the_balanced_metric():
    rng = np.random.default_rng(0)
    labels = (np.arange(7000) % 200 == 0).astype(np.int32)
    data = Dataset(rng.normal(size=(7000, 2)) + 2 * labels[:, None], labels, np.zeros(2, "i4"), 2)
    rare = rng.normal(size=(200, 2)) + 2
    found = strong_model(data, np.ones(7000), rare, 0, 0.1, rng)
    balanced = found.balanced(np.bincount(labels))
    assert balanced.outputs.argmax(axis=1).mean() > found.outputs.argmax(axis=1).mean() + 0.2


@pytest.mark.parametrize("numeric", [False, True])
def test_boosted_trees_are_sized_by_their_own_leaves(numeric):
    data = awkward(2, 800)
    data = data._replace(arity=0 * data.arity, targets=data.values.sum(1) ** 2 if numeric else None)
    model = BoostedBaseline(data, np.ones(800), 10, 0)
    leaves = [tree.get_n_leaf_nodes() for trees in model._model._predictors for tree in trees]
    exact = sum(3 * count - 2 for count in leaves)
    assert 0.9 * exact < model.size <= exact
