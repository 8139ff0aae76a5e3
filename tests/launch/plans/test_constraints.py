"""`--rising`, `--falling`, `--plain` and `--max-columns`, as a user meets them."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from sklearn.ensemble import HistGradientBoostingClassifier, HistGradientBoostingRegressor

from ateam import ATeamClassifier, ATeamRegressor, InputError
from ateam.models.files import read_model
from export_runners import MISSING, run

QUICK = {"effort": 0.05, "n_agents": 0, "n_folds": 2}
LAUNCH = "launch", "--effort", 0.05, "--agents", 0, "--folds", 2, "--seed", 1, "--holdout", 0
SIGNS = {"debt": 1, "income": -1}
FORMS = [form for form in ("c", "onnx", "sqlite") if not MISSING[form]]


def applicants(seed, rows=500):
    """Each constrained column pulls both ways, and beside other columns. Returns X and a risk."""
    rng = np.random.default_rng(seed)
    debt, income, age, noise = rng.normal(size=(4, rows))
    home = rng.choice(["own", "rent", "other"], rows)
    risk = debt - income + 2 * np.sin(3 * debt) + income * (income + 2 * age)
    risk += np.where(home == "own", 1 - 3 * debt, 0) + rng.normal(size=rows) / 2
    X = pd.DataFrame({"debt": debt, "income": 4e4 + 1e4 * income, "age": age, "noise": noise})
    X = X.round(2).mask(rng.random(X.shape) < [0.08, 0, 0.08, 0])
    X.loc[:2, "debt"] = -9999999
    return X.assign(home=pd.Categorical(home)), risk - np.median(risk)


def probes(column, count=25):
    """Rows with gaps, wild cells and a new category, each at a rising series of one column."""
    rng, X = np.random.default_rng(0), applicants(99, count)[0].astype({"home": object})
    numbers = X.columns[:4]
    X[numbers] *= rng.choice([1, 1, 1, 1, 1, 1, np.nan, -1e6, 1e6], (count, 4))
    X.loc[:3, "home"] = [None, "boat", None, "boat"]
    series = np.sort([*applicants(98, 30)[0][column].dropna(), -1e30, -1e9, 1e9, 1e30])
    rows = X.loc[X.index.repeat(len(series))].reset_index(drop=True)
    return rows.assign(**{column: np.tile(series, count)}), count


def assert_monotone(model, folder, forms=()):
    """For the positive class or the number. Some constrained column must have an effect."""
    moved = 0
    for column, sign in SIGNS.items():
        rows, count = probes(column, 8 if forms else 25)
        values = model.schema.encode(rows)
        found = [model.ensemble.outputs(values)[:, model.positive or 0]]
        for form in forms:
            predictions, probabilities = run(form, model, rows, folder)
            found.append(probabilities[:, model.positive] if len(model.classes) else predictions)
        steps = sign * np.diff(np.reshape(found, (len(found), count, -1)))
        assert steps.min() > -1e-12, column
        moved = max(moved, steps.max())
    assert moved > 1e-3


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    "case",
    ["alone", "prune", "pruned", "plain", "vote", "bytes", "columns", "teacher", "init", "no time"],
)
def test_no_row_violates_a_constraint(tmp_path, case, numeric):
    seed = sum(case.encode()) + numeric
    X, risk = applicants(seed)
    kind, y = (ATeamRegressor, risk) if numeric else (ATeamClassifier, risk > 0)
    teacher = HistGradientBoostingRegressor if numeric else HistGradientBoostingClassifier
    settings = {"size": 80, "random_state": seed, **QUICK}
    if case in ("init", "no time"):  # The earlier model breaks every rule.
        settings["init"] = kind(**settings).fit(X, y)
    settings |= {
        "prune": {"prune": True},
        "plain": {"plain": True},
        "vote": {"combine": "weighted", "size": "auto"},
        "bytes": {"size": "600B"},
        "columns": {"max_columns": 2},
        "teacher": {"teacher": teacher(max_iter=15)},
        "no time": {"max_seconds": 0, "plain": True, "combine": "majority", "size": "auto"},
    }.get(case, {})
    model = kind(monotonic_cst=SIGNS, **settings).fit(X, y)
    if case == "pruned":  # on rows where debt pulls the wrong way
        turned = X.assign(debt=-X["debt"])
        model = model.pruned(turned, y, model.ensemble_.n_trees)
    assert_monotone(model.to_model(), tmp_path, FORMS if case in ("alone", "bytes") else ())
    if settings.get("plain"):
        assert "±" not in model.describe() and "Derived" not in model.describe()


@pytest.mark.parametrize("labels", [("bad", "good"), ("late", "early")])
def test_constraints_speak_of_the_positive_class(ateam, tmp_path, labels):
    X, risk = applicants(0)
    X.assign(label=np.where(risk > 0, *labels)).to_csv("loans.csv", index=False)
    command = *LAUNCH, "loans.csv", "--size", 60, "--rising", "debt", "--falling", "income"
    assert "--positive LABEL" in ateam(*command, code=2).stderr
    ateam(*command, "--positive", labels[0], "--out", "run")
    model = read_model("run")
    assert model.classes[model.positive] == labels[0]
    assert_monotone(model, tmp_path, FORMS[-1:])


def test_a_plain_model_can_be_checked_by_hand():
    X, risk = applicants(0)
    model = ATeamRegressor(plain=True, size=60, random_state=0, **QUICK).fit(X, risk)
    ensemble = model.ensemble_
    assert len(ensemble.terms) == ensemble.n_features and not len(ensemble.fills.terms)
    assert not ensemble.splits["width"].any() and model.score(X, risk) > 0.3
    assert all(float(f"{cut:.7g}") == cut for cut in ensemble.splits["threshold"])


@pytest.mark.parametrize("size", [60, "500B"])
def test_predict_and_the_exports_need_only_the_chosen_columns(ateam, tmp_path, size):
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.normal(size=(500, 8)).round(2), columns=[*"abcdefgh"])
    X["g"] = np.where(X["g"] > 0, "up", "down")
    score = X["c"] + 2 * (X["g"] == "up") + 0.3 * X["a"]
    X.assign(label=score > 1).to_csv("wide.csv", index=False)
    ateam(*LAUNCH, "wide.csv", "--max-columns", 2, "--size", size, "--out", "run")
    model, two = read_model("run"), X[["g", "c"]].astype({"g": object})
    two.to_csv("two.csv", index=False)
    ateam("predict", "run", "two.csv", "--proba", "--reasons", 2, "-o", "out.csv")
    whole = model.predict_proba(X)
    assert_allclose(pd.read_csv("out.csv").filter(like="proba_"), whole, atol=1e-4)
    assert_allclose(model.predict_proba(two), whole)
    for form in FORMS:  # A row in C keeps its places, and the other cells are not read.
        rows = two.assign(**dict.fromkeys("abdefh", np.nan)) if form == "c" else two
        assert_allclose(run(form, model, rows, tmp_path)[1], whole, atol=1e-5)


@pytest.mark.parametrize(
    ("options", "line"),
    [
        ("--target x --rising colour", "'colour' holds categories"),
        ("--target x --ignore y --falling y", "'y' is ignored"),
        ("--rising x", "two classes, and there are 3"),
        ("--target x --rising y --falling y", "'y' is named as rising and as falling"),
        ("--target x --rising z", "'z' is no column"),
        ("--target x --rising x", "'x' is the target"),
        ("--target x --rising 4", "'colour' holds categories"),
        ("--max-columns 0", "max_columns"),
        ("--plain --preset abis", "only for the default model"),
    ],
)
def test_bad_input_gets_one_line_before_the_search(ateam, options, line):
    said = ateam("launch", "data.csv", "--out", "run", *options.split(), code=2).stderr
    assert line in said.splitlines()[-1] and "seed" not in said and not Path("run").exists()


@pytest.mark.parametrize(
    ("given", "line"),
    [
        ([1, 0], "one value for each of 5 columns"),
        ([2, 0, 0, 0, 0], "only -1, 0 and 1"),
        ({"home": 1}, "holds categories"),
        ({"salary": 1}, "names 'salary'"),
        ({1: 1}, "names '1'"),
    ],
)
def test_bad_constraints_in_python(given, line):
    X, risk = applicants(0)
    with pytest.raises(InputError, match=line):
        ATeamRegressor(monotonic_cst=given, size=8, **QUICK).fit(X, risk)
