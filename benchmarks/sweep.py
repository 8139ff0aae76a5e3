"""Made-up tables that change in one way, step by step: the default model must show no jump.

A jump is the change in a score from one step to the next, beyond that in LightGBM's. The scores are
the accuracy, and the share of a constant's log loss that the model saves, both in points.
The data folder is not read. `--sets` takes steps, such as classes-32, and `--repeats` is 1.
"""

from functools import partial
from typing import Any

import joblib
import numpy as np
import pandas as pd
from sklearn.metrics import log_loss

from ateam import ATeamClassifier
from benchmarks.harness import Harness, main, show
from benchmarks.peers import lightgbm
from benchmarks.suites import Figures, Split, verdict

STEPS: dict[str, list[Any]] = {
    "rows": [12, 15, 18, 21, 30, 60, 120, 300, 1000, 3000],
    "classes": [2, 3, 4, 5, 12, 32, 33, 40],
    "categories": [2, 8, 30, 33, 100, 300],
    "rarity": [0.3, 0.1, 0.03, 0.01, 0.005, 0.002],  # the share of the rare class
    "weights": [0, 0.5, 1, 2],  # the standard deviation of their logarithms
}
MOST_JUMPS = {"accuracy": 3, "saved loss": 5}
_COLUMNS, _TEST_ROWS, _MOST_ROWS, _MOST_KINDS = 6, 20_000, 10_000, 1000


def make_table(
    seed: int,
    rows: int = 1500,
    classes: int = 3,
    categories: int = 0,
    rarity: float | None = None,
    weights: float = 0,
) -> tuple[Split, np.ndarray]:
    """A split and its training weights. With one seed, all tables share their random numbers."""
    rng, count = np.random.default_rng(seed), _TEST_ROWS + _MOST_ROWS
    centres, noise = rng.normal(size=(_MOST_KINDS, _COLUMNS)), rng.normal(size=(count, _COLUMNS))
    (chance, kinds), logarithms = rng.random((2, count)), rng.normal(size=count)
    y = np.arange(count) % classes
    if rarity:
        y, rows = (chance < rarity).astype(int), _MOST_ROWS
    X = pd.DataFrame(1.2 * centres[y] + noise).add_prefix("x")
    if categories:  # Each category shifts a column, which tells little without it.
        codes = (kinds * categories).astype(int)
        X = X.assign(x0=X["x0"] + 2 * centres[codes, -1], kind=pd.Categorical(codes))
    split = Split(X[:rows], X[_MOST_ROWS:], y[:rows], y[_MOST_ROWS:])
    return split, np.exp(weights * logarithms[:rows] - weights**2 / 2)


def measure(way: str, step: Any, seed: int, effort: float) -> Figures:
    split, weights = make_table(seed, **{way: step})
    shares = np.bincount(split.y_test) / len(split.y_test)
    constant, found = -shares @ np.log(shares), {}
    models = {
        "ateam": ATeamClassifier(effort=effort, random_state=seed),
        # With its default of 20 rows to a leaf, it would not split the shortest tables.
        "LightGBM": lightgbm(split, min_child_samples=min(20, len(split.y) // 6)),
    }
    for name, model in models.items():
        model.fit(split.X, split.y, sample_weight=weights)
        loss = log_loss(split.y_test, model.predict_proba(split.X_test))
        found[f"{name} accuracy"] = split.score(model)
        found[f"{name} saved loss"] = 100 * (1 - loss / constant)
    return found | {"size": models["ateam"].size_}


def sweep(way: str, harness: Harness) -> None:
    steps = {f"{way}-{step}": step for step in STEPS[way]}
    work = [(n, seed) for n in harness.chosen(list(steps)) for seed in range(harness.repeats or 1)]
    results = joblib.Parallel(harness.jobs, return_as="generator")(
        joblib.delayed(measure)(way, steps[name], seed, harness.effort_for()) for name, seed in work
    )
    found = []
    for figures, (name, seed) in zip(results, work, strict=True):
        show(f"{name} {seed}", figures)
        found.append(figures)
    table = pd.DataFrame(found, [name for name, _ in work]).groupby(level=0, sort=False).mean()
    changes = table.diff().abs()[1:]
    for score, most in MOST_JUMPS.items() if len(changes) else ():
        jumps = changes[f"ateam {score}"] - changes[f"LightGBM {score}"]
        verdict(f"The largest jump in {score}, on to {jumps.idxmax()}", jumps.max(), most=most)


if __name__ == "__main__":
    main(__doc__, {way: partial(sweep, way) for way in STEPS})
