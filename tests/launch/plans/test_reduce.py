"""What a reduction promises: its size, its included rows, its rare classes and its weights."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from imblearn.ensemble import BalancedBaggingClassifier
from scipy.special import expit
from sklearn.datasets import make_classification
from sklearn.ensemble import HistGradientBoostingClassifier, RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.metrics import log_loss
from sklearn.naive_bayes import GaussianNB
from sklearn.neighbors import KNeighborsClassifier, KNeighborsRegressor
from sklearn.svm import SVC

from ateam import ATeamSelector, CNNSelector, InputError, load_model
from ateam.dataset import Dataset
from ateam_launch.coordinator.search import search
from ateam_launch.plans import Training, make_plan
from ateam_launch.plans.reduction import batches
from ateam_launch.settings import Settings
from made_up import awkward, mixed

QUICK = ("--agents", 0, "--seed", 1, "--effort", 0.1)
X, y = make_classification(4000, 8, n_informative=5, n_clusters_per_class=3, random_state=1)
LEARNERS = pytest.mark.parametrize("learner", ["any", "c45", "knn", GaussianNB()], ids=str)


def select(keep="auto", **options):
    return ATeamSelector(keep, **{"effort": 0.1, "n_agents": 0, "random_state": 0} | options)


def test_the_default_rows_serve_four_families_of_learner():
    rows = select(100, effort=1).fit(X[:2000], y[:2000]).sample_indices_
    draws = [rows, *np.arange(300).reshape(3, 100)]
    judges = RandomForestClassifier(30, random_state=0), SVC(), KNeighborsClassifier()
    for judge, lead in zip([*judges, LogisticRegression()], [0.03, 0.03, 0.03, 0], strict=True):
        ours, *random = (judge.fit(X[r], y[r]).score(X[2000:], y[2000:]) for r in draws)
        assert ours > np.mean(random) + lead


def test_every_kind_of_agent_improves_rows_that_leave_room(monkeypatch):
    monkeypatch.setattr(batches, "grow_rows", lambda lesson, keep, *_: np.arange(keep))
    data = Dataset(X[:2000].copy(), y[:2000].astype(np.int32), np.zeros(8, np.int32), 2)
    plan = make_plan(Training(data), Settings("reduce", 200, learner="any"))
    assert list(search(plan).improvements.values()) == [1, 1, 1, 1]


def test_the_count_of_agents_changes_nothing(ateam):
    pd.DataFrame(X).assign(label=y).add_prefix("c").to_csv("wide.csv", index=False)
    job = "reduce", "wide.csv", "--keep", 320, "--seed", 0, "--json", "--out"
    here, there = (json.loads(ateam(*job, n, "--agents", n).stdout) for n in (0, 2))
    assert Path("0/prototypes.csv").read_bytes() == Path("2/prototypes.csv").read_bytes()
    assert here["improvements"] == there["improvements"] and any(here["improvements"].values())
    assert [score["learner"] for score in here["results"]] == ["A forest", "A linear model"]
    kept = pd.read_csv("0/prototypes.csv")
    assert load_model("0").score(kept, kept["clabel"].astype(str)) > 0.98


@pytest.mark.parametrize("seed", range(4))
def test_awkward_tables_give_exactly_so_many_rows_of_every_class(seed):
    data = awkward(seed, 40)
    for keep in data.n_classes, 17, 39, 40:
        rows = select(keep, effort=1).fit(data.values, data.labels).sample_indices_
        assert len(set(rows)) == keep and set(data.labels[rows]) == set(data.labels)


def test_a_rare_class_is_learned():
    rng = np.random.default_rng(0)
    rare = rng.random(16_000) < 0.004
    values = rng.normal(size=(16_000, 4)) + 2.2 * rare[:, None]
    small = select(100).fit_resample(values[:8000], rare[:8000])
    alarms = RandomForestClassifier(30, random_state=0).fit(*small).predict(values[8000:])
    hits = (alarms & rare[8000:]).sum()
    assert hits >= rare[8000:].sum() / 2 and hits >= alarms.sum() / 2


@LEARNERS
def test_included_rows_stay_while_copies_and_weightless_rows_do_not(learner):
    rows = np.arange(1200) % 300
    weights, include = rows >= 100, [1, 5, 750]
    selector = select(60, learner=learner)
    selector.fit_resample(X[rows], y[rows], weights, groups=rows // 10, include=include)
    kept = selector.sample_indices_
    assert set(include) < set(kept) and len(set(rows[kept])) == 60
    assert set(kept[~weights[kept]]) == {1, 5}


def test_weights_decide_between_rows_that_disagree():
    values = np.random.default_rng(0).normal(size=(1000, 2))
    first = np.arange(1000) < 500
    labels = (values[:, 0] > 0) == first
    for trusted in first, ~first:
        selector = select(40).fit(values, labels, sample_weight=np.where(trusted, 20, 1))
        assert trusted[selector.sample_indices_].mean() > 0.85


@pytest.mark.parametrize("parts", [1, 2])
def test_last_months_rows_stay(ateam, parts):
    frame = pd.concat(mixed(300), axis=1)
    frame = pd.concat([frame, frame]).assign(name=[f"person {row}" for row in range(600)])
    names = [f"{number}.csv" for number in range(parts)]
    for number, name in enumerate(names):
        frame[number::parts].to_csv(name, index=False)
    frame[400:425].to_csv("old.csv", index=False)
    ateam("reduce", *names, "--keep", 30, "--include", "old.csv", "-o", "new.csv", *QUICK)
    kept = pd.read_csv("new.csv")["name"]
    assert len(kept) == 30 and set(frame["name"][400:425]) < set(kept)


@pytest.mark.parametrize(
    ("options", "words"),
    [
        ("--keep 10 --include some.csv", "20 are included"),
        ("--include strangers.csv", "5 of its 5 rows are not in the table"),
        ("--within 1 --keep 50", "Leave out --keep"),
        ("--within -1", "within"),
        ("--method enn --include some.csv", "cannot honour --include"),
    ],
)
def test_bad_requests_get_one_line(ateam, options, words):
    pd.read_csv("data.csv")[:20].to_csv("some.csv", index=False)
    pd.concat(mixed(5, seed=9), axis=1).to_csv("strangers.csv", index=False)
    refusal = ateam("reduce", "data.csv", *options.split(), code=2).stderr
    assert words in refusal and len(refusal.splitlines()) == 1


@pytest.mark.parametrize(
    "arguments",
    [{"include": [4000]}, {"include": y > 0}, {"sample_weight": -y}, {"groups": [1]}],
    ids=["outside", "mask", "negative", "groups"],
)
def test_bad_arguments_are_refused(arguments):
    with pytest.raises(InputError, match=next(iter(arguments))):
        select(50).fit_resample(X, y, **arguments)


def test_within_keeps_a_size_that_is_enough_and_shows_the_curve(ateam):
    run = ateam("reduce", "data.csv", "--within", 4, "--out", "run", *QUICK)
    summary = json.loads(Path("run/summary.json").read_text())
    curve, kept = summary["within"], summary["kept_rows"]
    scores = {size["rows"]: size["chosen"] for size in curve["sizes"]}
    assert curve["reached"] and kept < 200 and scores[kept] >= curve["all_rows"] - 0.04
    assert curve["validation_rows"] == 96 and "96 validation rows" in run.stdout
    ateam("report", "run")
    assert "Score against size" in Path("run/report.html").read_text("utf-8")


def test_a_score_that_no_size_reaches_keeps_all_rows():
    # Each row's only teacher is its twin, so every row that is dropped costs accuracy.
    rng = np.random.default_rng(0)
    values = np.repeat(rng.normal(size=(100, 3)), 2, axis=0)
    labels = np.repeat(rng.integers(20, size=100), 2)
    selector = select(within=0, learner=KNeighborsClassifier(1), effort=0.01)
    with pytest.warns(UserWarning, match="No size up to 120 rows"):
        selector.fit(values + 0.01 * rng.normal(size=values.shape), labels)
    assert len(selector.sample_indices_) == 200 and len(selector.curve_.sizes) == 3


def test_a_search_that_did_nothing_is_not_shown_as_a_gain(ateam):
    printed = ateam("reduce", "data.csv", *QUICK, "--effort", 0).stdout
    assert "almost no evaluations" in printed and "as many random rows" not in printed


@pytest.mark.parametrize("sampler", [select(40), CNNSelector()], ids=["ateam", "cnn"])
def test_a_selector_samples_for_balanced_bagging(sampler):
    bagging = BalancedBaggingClassifier(n_estimators=2, sampler=sampler, random_state=0)
    assert bagging.fit(X[:500], y[:500]).score(X[500:], y[500:]) > 0.6


def test_compare_takes_a_learner_by_its_dotted_name(ateam):
    pd.DataFrame(X[:400]).assign(label=y[:400]).add_prefix("c").to_csv("wide.csv", index=False)
    methods = ",".join(f"{rows}sklearn.svm.SVC" for rows in ("reduce+", "random+", ""))
    job = "--methods", methods, "--keep", 20, "--cv", 2, "--jobs", 1, "--effort", 0.05, "--json"
    chosen, random, whole = json.loads(ateam("compare", "wide.csv", *job).stdout)
    assert chosen["kept"] == random["kept"] < whole["kept"]
    assert chosen["accuracy"] > random["accuracy"]
    assert "--allow os" in ateam("compare", "wide.csv", "--methods", "os.system", code=2).stderr


def noisy(rows, share=-2.5):
    rng = np.random.default_rng(0)
    values = rng.normal(size=(rows, 4))
    return values, rng.random(rows) < expit(share + values[:, 0] + values[:, 1] * values[:, 2] / 2)


@pytest.mark.parametrize("keep", [150, 700])
def test_kept_rows_of_a_noisy_table_give_honest_probabilities(keep):
    values, labels = noisy(6000)
    selector = select(keep).fit(values[:3000], labels[:3000])
    rows = selector.sample_indices_
    models = (
        HistGradientBoostingClassifier(max_iter=50).fit(values[some], labels[some])
        for some in (rows, slice(keep))
    )
    ours, random = (model.predict_proba(values[3000:])[:, 1] for model in models)
    assert log_loss(labels[3000:], ours) < log_loss(labels[3000:], random)
    linear = LogisticRegression().fit(values[rows], labels[rows])
    assert linear.predict_proba(values)[:, 1].mean() == pytest.approx(labels.mean(), abs=0.02)
    assert selector.class_weights_ is None


def test_a_class_too_rare_for_its_share_comes_with_weights_that_restore_it(ateam):
    values, labels = noisy(3000, share=-5.5)
    pd.DataFrame(values).assign(label=labels * 1).add_prefix("c").to_csv("rare.csv", index=False)
    printed = ateam("reduce", "rare.csv", "--keep", 80, "--out", "run", *QUICK).stdout
    summary = json.loads(Path("run/summary.json").read_text())
    rare, weight = summary["class_shares"][1], summary["class_weights"]["1"]
    assert "over-represent '1'" in printed and rare["after"] > 10 * rare["before"]
    restored = weight * rare["after"] / (1 - rare["after"])
    assert restored == pytest.approx(rare["before"] / (1 - rare["before"]))
    frame = pd.read_csv("rare.csv")
    assert load_model("run").predict_proba(frame)[:, 1].mean() < 3 * rare["before"]


def test_within_does_not_stop_at_rows_that_only_match_the_commonest_class():
    selector = select(within=2, learner=LogisticRegression(), effort=0.01).fit(*noisy(1500))
    curve = selector.curve_
    (found,) = (size for size in curve.sizes if size.rows == len(selector.sample_indices_))
    assert curve.auc > 0.7 and found.auc >= curve.auc - 0.02 and found.rows > 10


def prices(rows):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame(rng.normal(size=(rows, 3)), columns=list("abc"))
    return frame.assign(price=1e6 * (9 + np.sin(2 * frame.a) + frame.b + rng.normal(0, 0.4, rows)))


@pytest.mark.parametrize("learner", ["any", KNeighborsRegressor()], ids=str)
def test_rows_for_a_numeric_target_beat_random_ones(learner):
    table = prices(2000).to_numpy()
    values, targets = table[:, :3], table[:, 3]
    rows = (
        select(80, learner=learner).fit(values[:1000], targets[:1000], include=[7]).sample_indices_
    )
    ours, *random = (
        KNeighborsRegressor().fit(values[r], targets[r]).score(values[1000:], targets[1000:])
        for r in (rows, *np.arange(240).reshape(3, 80))
    )
    assert len(rows) == 80 and 7 in rows and 1 - ours < 0.8 * (1 - np.mean(random))


def test_whole_numbers_are_classes_unless_the_selector_is_told():
    counts = np.rint(X[:300, 0]).astype(int)
    assert len(select(30).fit(X[:300], counts).classes_) == len(set(counts))
    assert len(select(30, numeric_target=True).fit(X[:300], counts).classes_) == 0
    for learner in "knn", SVC():
        with pytest.raises(InputError, match="the target is numeric"):
            select(30, learner=learner, numeric_target=True).fit(X[:300], counts)


def test_a_numeric_target_is_reduced_in_parts_and_within_a_share_of_its_error(ateam):
    for number in range(2):
        prices(600)[number::2].to_csv(f"{number}.csv", index=False)
    summary = json.loads(ateam("reduce", "0.csv", "1.csv", "--keep", 60, "--json", *QUICK).stdout)
    assert summary["kept_rows"] == 60 and summary["r2"] > 0.5
    printed = ateam("reduce", "0.csv", "--within", 30, "--out", "run", *QUICK).stdout
    summary = json.loads(Path("run/summary.json").read_text())
    scores = {size["rows"]: size["chosen"] for size in summary["within"]["sizes"]}
    assert scores[summary["kept_rows"]] <= 1.3 * summary["within"]["all_rows"]
    assert "within 30% of the error" in printed
    assert "for classes" in ateam("reduce", "0.csv", "--method", "cnn", code=2).stderr
