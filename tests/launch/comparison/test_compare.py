import io
import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from ateam_launch.comparison import methods
from ateam_launch.comparison.standings import corrected_p_value
from made_up import mixed, write_mixed

QUICK = ("--json", "--jobs", 1, "--effort", 0.05)
EVERY = ",".join(
    name
    for name in methods.all_methods()
    if not name.endswith("+c45") and not methods.is_preset(name.partition("random+")[2])
)


def test_with_shuffled_labels_every_method_scores_at_chance(ateam):
    frame = mixed(1200)[0]
    frame["class"] = np.random.default_rng(0).permutation(1200) % 2
    frame.to_csv("noise.csv", index=False)
    lines = json.loads(
        ateam("compare", "noise.csv", "--methods", EVERY, "--cv", "1x2", *QUICK).stdout
    )
    assert len(lines) == EVERY.count(",") + 1
    failed = {line["method"] for line in lines if line["error"]}
    assert failed <= {
        "adaboost"
    }  # scikit-learn refuses to boost a tree that is no better than chance
    scores = [line["accuracy"] for line in lines if not line["error"]]
    # 3.4 standard deviations. The two folds' scores move together, so they count as 600 rows.
    assert np.abs(np.array(scores) - 0.5).max() < 0.07
    assert np.mean(scores) == pytest.approx(0.5, abs=0.03)


def test_with_real_labels_every_method_learns(ateam):
    lines = json.loads(
        ateam("compare", "data.csv", "--methods", EVERY, "--cv", "1x2", *QUICK).stdout
    )
    assert {line["method"]: line["error"] for line in lines if (line["accuracy"] or 0) < 0.7} == {}
    kept = {line["method"]: line["kept"] for line in lines}
    assert kept["random"] == kept["default"] <= 0.25 and kept["c45"] == 1
    assert sum(line["mean_rank"] for line in lines) == sum(range(len(lines) + 1))


def test_an_interrupted_comparison_does_only_what_is_missing(ateam):
    write_mixed("more.csv", 200, seed=1)
    command = "compare", "data.csv", "more.csv", "--methods", "abdrste,c45", "--folds", "2..3"
    command += ("--cv", "2x2", "--effort", 0.02, "--jobs", 2, "--csv")
    first = pd.read_csv(io.StringIO(ateam(*command).stdout))
    assert first.label[:3].tolist() == ["abdrste, 2 folds", "abdrste, 3 folds", "c45"]
    (trials,) = Path("ateam-runs").glob("*/trials.jsonl")
    text = trials.read_text()
    trials.write_text(text[: text.index('{"dataset', len(text) // 2) + 30])
    done = trials.read_text().count("}\n")
    again = ateam(*command)
    assert f"{done} of 24 trials are already done" in again.stderr
    assert trials.read_text().count("}\n") == 24
    pd.testing.assert_series_equal(pd.read_csv(io.StringIO(again.stdout)).accuracy, first.accuracy)


def test_a_method_that_fails_is_shown_as_failed(ateam):
    write_mixed("few.csv", 40)
    printed = ateam(
        "compare", "data.csv", "few.csv", "--methods", "reduce,c45", "--keep", 50, *QUICK[1:]
    )
    assert "reduce failed on few: keep asks for 50 rows" in printed.stdout
    assert printed.stdout.count("failed") == 3 and "c45  " in printed.stdout


def test_the_corrected_test_widens_students_by_nadeau_and_bengios_factor():
    gains = np.random.default_rng(0).normal(0.01, 0.03, 100)
    t = stats.ttest_1samp(gains, 0).statistic / np.sqrt(1 + 100 / 9)
    assert corrected_p_value(gains, 10) == pytest.approx(2 * stats.t.sf(t, 99))


def test_random_rows_get_the_model_of_the_method_that_they_stand_beside(ateam):
    def compare(names):
        printed = ateam("compare", "data.csv", "--methods", names, "--cv", "1x2", *QUICK).stdout
        return {line["label"]: line for line in json.loads(printed)}

    lines = compare("c45,abdrste,random,random+c45")
    assert list(lines) == ["c45", "abdrste", "random+abdrste", "random+c45"]
    assert (
        lines["abdrste"]["kept"] == lines["random+abdrste"]["kept"] == lines["random+c45"]["kept"]
    )
    assert lines["random+abdrste"]["kappa"] and lines["random+c45"]["kappa"] is None
    assert list(compare("cnn,random")) == ["cnn", "random+c45"]


def test_a_numeric_target_is_ranked_by_its_error(ateam):
    x = np.random.default_rng(0).normal(size=(400, 3))
    pd.DataFrame({"a": x[:, 0], "b": x[:, 1], "y": 9 * x[:, 0] + x[:, 2]}).to_csv(
        "n.csv", index=False
    )
    names = "boosted-trees,random-forest"
    command = "compare", "n.csv", "--methods", names, "--cv", "1x3", "--out", "c"
    lines = json.loads(ateam(*command, *QUICK).stdout)
    assert 1 < min(lines, key=lambda line: line["rank"])["rmse"] == min(x["rmse"] for x in lines)
    assert all(line["r2"] > 0.9 and line["accuracy"] is None for line in lines)
    assert "RMSE" in ateam(*command, *QUICK[1:]).stdout
    assert "RMSE against size" in Path(ateam("report", "c").stdout.strip()).read_text()
    assert "is for classes" in ateam("compare", "n.csv", "--methods", "drop3", code=2).stderr


def test_with_a_clock_every_split_tests_later_rows(ateam):
    rng, time = np.random.default_rng(0), np.arange(1200)
    labels = rng.integers(2, size=200)[time // 6]
    frame = pd.DataFrame({"x": rng.permutation(200)[time // 6], "time": time, "class": labels})
    frame.to_csv("t.csv", index=False)

    def auc(*options):
        printed = ateam("compare", "t.csv", "--methods", "knn", "--cv", "1x4", *options, *QUICK)
        return json.loads(printed.stdout)[0]["auc"]

    assert auc() < 0.6 < 0.8 < auc("--order-by", "none")
