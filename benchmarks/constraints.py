"""Constraints, plain models, few columns, a user's teacher, and starting from an earlier model.

`python -m benchmarks.constraints DATA_FOLDER [--parts ...] [--sets ...] [--repeats N]`
Every fit has one core, and times are CPU seconds.
"""

import argparse
import warnings
from collections.abc import Callable
from pathlib import Path
from typing import Any

import joblib
import numpy as np
import pandas as pd
from catboost import CatBoostClassifier, CatBoostRegressor
from sklearn.base import is_classifier
from sklearn.metrics import log_loss, roc_auc_score, root_mean_squared_error
from sklearn.model_selection import train_test_split
from threadpoolctl import threadpool_limits

from benchmarks.fitting import estimator
from benchmarks.peers import best_lightgbm, default_lightgbm, lightgbm
from benchmarks.suites import (
    SUITES,
    Figures,
    Split,
    cpu_seconds,
    geometric_mean,
    shared_tenth,
    splits,
    verdict,
)

BUSINESS, NUMERIC = SUITES["business"], SUITES["numeric"]
# The columns, by position, with which the risk or the price must rise, and those with which it
# must fall. The risk is the class of that label.
CONSTRAINTS = {
    "credit-risk": ([0, 2, 6, 8], [1, 4], "1"),
    "heloc": ([14, 15, 16, 20], [0, 1, 3, 4, 7, 13], "0"),
    "lending-club": ([2, 8, 9, 10, 16], [6], "bad"),
    "house-sales": ([1, 2, 3, 4, 5, 12], [], None),
}


def fit(split: Split, seed: int, **settings: Any) -> Any:
    return estimator(split.y, n_agents=0, random_state=seed, **settings).fit(split.X, split.y)


def loss(model: Any, split: Split) -> float:
    """Log loss or RMSE."""
    if is_classifier(model):
        return log_loss(split.y_test, model.predict_proba(split.X_test), labels=model.classes_)
    return root_mean_squared_error(split.y_test, model.predict(split.X_test))


def output(model: Any, X: pd.DataFrame) -> np.ndarray:
    return model.predict_proba(X)[:, 1] if is_classifier(model) else model.predict(X)


def monotone(name: str, split: Split, seed: int) -> Figures:
    rising, falling, risk = CONSTRAINTS[name]
    signs = np.zeros(split.X.shape[1], int)
    signs[rising], signs[falling] = 1, -1
    if risk:
        split = split._replace(y=split.y == risk, y_test=split.y_test == risk)
    model, rng, violations = fit(split, seed, monotonic_cst=signs), np.random.default_rng(seed), 0
    for place in np.flatnonzero(signs):
        name = split.X.columns[place]
        others = rng.choice(split.X[name], len(split.X_test)) * rng.choice(
            [1, 1, 1, -1e3, 1e3], len(split.X_test)
        )
        change = output(model, split.X_test.assign(**{name: others})) - output(model, split.X_test)
        violations += (change * signs[place] * np.sign(others - split.X_test[name]) < -1e-12).sum()
    peer = lightgbm(split, monotone_constraints=signs.tolist())
    peer.fit(split.X, split.y)
    return {"violations": violations, "loss": loss(model, split), "LightGBM": loss(peer, split)}


def judge_monotone(table: pd.DataFrame) -> None:
    verdict("Violations", table["violations"].sum(), most=0)
    for name, ratio in (table["loss"] / table["LightGBM"]).items():
        verdict(f"{name}: loss over monotone LightGBM's", ratio, most=1)


def plain(name: str, split: Split, seed: int) -> Figures:
    models = {"AUC": fit(split, seed, plain=True, size=100), "LightGBM": best_lightgbm(split, 100)}
    found = {
        title: 100 * roc_auc_score(split.y_test, output(model, split.X_test))
        for title, model in models.items()
    }
    return found | {"most lines": len(models["AUC"].describe().splitlines())}


def judge_plain(table: pd.DataFrame) -> None:
    verdict("AUC", table["AUC"].mean(), least=table["LightGBM"].mean())
    verdict("Lines of show", table["most lines"].max(), most=60)


def columns(name: str, split: Split, seed: int) -> Figures:
    model, seconds = cpu_seconds(lambda: fit(split, seed, max_columns=4))
    chosen, peer_seconds = cpu_seconds(lambda: forward_selection(split, 4))
    narrow = on_columns(split, chosen)
    return {
        "most columns": len(model.ensemble_.columns_read),
        "accuracy": split.score(model),
        "LightGBM": narrow.score(default_lightgbm(narrow)),
        "seconds": seconds,
        "selection's seconds": peer_seconds,
    }


def on_columns(split: Split, names: list[str]) -> Split:
    return split._replace(X=split.X[names], X_test=split.X_test[names])


def forward_selection(split: Split, count: int) -> list[str]:
    """The columns that add most to LightGBM's accuracy on a quarter of the training rows."""
    inner = Split(*train_test_split(split.X, split.y, stratify=split.y, random_state=0))
    chosen: list[str] = []
    for _ in range(count):
        trials = {name: on_columns(inner, [*chosen, name]) for name in inner.X.drop(columns=chosen)}
        scores = {name: own.score(default_lightgbm(own)) for name, own in trials.items()}
        chosen.append(max(scores, key=scores.__getitem__))
    return chosen


def judge_columns(table: pd.DataFrame) -> None:
    verdict("Columns read", table["most columns"].max(), most=4)
    verdict("Accuracy", table["accuracy"].mean(), least=table["LightGBM"].mean())
    ratio = geometric_mean(table["seconds"] / table["selection's seconds"])
    verdict("Time over the selection's", ratio, most=1)


def teacher(name: str, split: Split, seed: int) -> Figures:
    kind = CatBoostRegressor if name in NUMERIC else CatBoostClassifier
    nominal = split.X.select_dtypes("category").columns.tolist()
    boosted = kind(cat_features=nominal, thread_count=1, verbose=0, allow_writing_files=False)
    boosted.fit(split.X, split.y)
    count = len(split.y) // 10
    tenth = split.sample(count, seed) if name in NUMERIC else split.stratified(count, seed)
    return {
        "alone": loss(fit(tenth, seed, size=500), split),
        "taught": loss(fit(tenth, seed, size=500, teacher=boosted), split),
        "CatBoost": loss(boosted, split),
    }


def judge_teacher(table: pd.DataFrame) -> None:
    numeric = table.index.isin(NUMERIC)
    for suite, own in ("business", table[~numeric]), ("numeric", np.log(table[numeric])):
        if len(own):
            alone, taught, best = own.mean()
            won = (alone - taught) / (alone - best)
            verdict(f"{suite}: the share of the teacher's lead won back", won, least=1 / 3)


def later_tables(split: Split, seed: int) -> tuple[Split, Split, Split]:
    """A table of loans, the same with 5% of its rows replaced, and that after a drift.

    In the drift, one in eight of the good loans with the lowest quarter of incomes goes bad.
    """
    split = split._replace(y=split.y == "bad", y_test=split.y_test == "bad")
    rng, count = np.random.default_rng(seed), round(len(split.y) / 1.05)
    rows = rng.permutation(len(split.y))
    later, low = split.take(rows[-count:]), split.X["x6"].quantile(0.25)
    y, y_test = (
        bad | ((X["x6"].to_numpy() < low) & (rng.random(len(X)) < 1 / 8))
        for X, bad in ((later.X, later.y), (later.X_test, later.y_test))
    )
    return split.take(rows[:count]), later, later._replace(y=y, y_test=y_test)


def earlier(name: str, split: Split, seed: int) -> Figures:
    first, later, drifted = later_tables(split, seed)
    old, found = fit(first, seed), {}
    for title, own in ("", later), ("drift: ", drifted):
        new, new_seconds = cpu_seconds(lambda own=own: fit(own, seed + 100))
        model, seconds = cpu_seconds(lambda own=own: fit(own, seed + 100, init=old))
        risks = output(old, own.X_test)
        found |= {
            f"{title}shared": shared_tenth(risks, output(model, own.X_test)),
            f"{title}shared by a new fit": shared_tenth(risks, output(new, own.X_test)),
            f"{title}time ratio": seconds / new_seconds,
            f"{title}loss": loss(model, own),
            f"{title}new fit's loss": loss(new, own),
        }
    return found


def judge_earlier(table: pd.DataFrame) -> None:
    means = table.mean()
    verdict("Of the riskiest tenth, shared with the earlier model", means["shared"], least=85)
    for title in "", "drift: ":
        verdict(f"{title}time over a new fit's", means[f"{title}time ratio"], most=0.5)
        ratio = means[f"{title}loss"] / means[f"{title}new fit's loss"]
        verdict(f"{title}log loss over a new fit's", ratio, most=1.01)


PARTS = {
    "monotone": (monotone, judge_monotone, list(CONSTRAINTS)),
    "plain": (plain, judge_plain, BUSINESS),
    "columns": (columns, judge_columns, SUITES["medium"]),
    "teacher": (teacher, judge_teacher, BUSINESS + NUMERIC),
    "earlier": (earlier, judge_earlier, ["lending-club"]),
}


def on_one_core(measure: Callable[..., Figures], name: str, split: Split, seed: int) -> Figures:
    with warnings.catch_warnings(action="ignore"), threadpool_limits(1):
        fit(split.sample(300, 0), 0, size=150, effort=0.01)  # This loads the compiled code.
        return measure(name, split, seed)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--sets", nargs="+", help="only these data sets")
    parser.add_argument("--repeats", type=int, default=5)
    parser.add_argument("--jobs", type=int, default=-1)
    options = parser.parse_args()
    for part in options.parts:
        measure, judge, names = PARTS[part]
        work = [
            (name, split, seed)
            for name in names
            if name in (options.sets or names)
            for seed, split in enumerate(splits(options.folder, name, options.repeats))
        ]
        if work:
            tasks = (joblib.delayed(on_one_core)(measure, *own) for own in work)
            found = joblib.Parallel(options.jobs, max_nbytes=None)(tasks)
            table = pd.DataFrame(found, [name for name, _, _ in work])
            kinds = {title: "max" if title.startswith("most") else "mean" for title in table}
            table = table.groupby(level=0, sort=False).agg(kinds)
            print(f"\n{part}\n{table.T.to_string(float_format=lambda x: f'{x:.5g}')}", flush=True)
            judge(table)


if __name__ == "__main__":
    main()
