"""Seconds of each class and command on tables of awkward shapes, then at ten times the rows.

`python -m benchmarks.shapes DATA [SHAPE|keep]...`. `keep` sets 300 kept rows beside 3,000.
"""

import sys
import tempfile
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.ensemble import RandomForestClassifier

import ateam
from benchmarks.commands import run_ateam
from benchmarks.suites import timed

# Rows, numeric columns, classes, and the categories of one more column.
SHAPES = {
    "tiny": (30, 4, 2, 0),
    "wide": (200, 5000, 2, 0),
    "classes": (2000, 20, 100, 0),
    "categories": (10_000, 5, 2, 5000),
    "long": (20_000, 10, 3, 0),
}
ESTIMATORS = {
    "ATeamClassifier": ateam.ATeamClassifier(random_state=0),
    "ATeamSelector any": ateam.ATeamSelector(random_state=0),
    "ATeamSelector c45": ateam.ATeamSelector(learner="c45", random_state=0),
    "ATeamSelector knn": ateam.ATeamSelector(learner="knn", random_state=0),
    "C45Classifier": ateam.C45Classifier(),
    "RotationForestClassifier": ateam.RotationForestClassifier(10),
    "FastRotationForestClassifier": ateam.FastRotationForestClassifier(10),
    "ExtendedSpaceForestClassifier": ateam.ExtendedSpaceForestClassifier(10),
    "scikit-learn's forest": RandomForestClassifier(10),
    "KernelFuzzyCMeans": ateam.KernelFuzzyCMeans(random_state=0),
    "CNNSelector": ateam.CNNSelector(),
    "DROP3Selector": ateam.DROP3Selector(),
}
COMMANDS = [
    "inspect data.csv",
    "launch data.csv --seed 0 --out run",
    "predict run data.csv -o said.csv",
    "show run",
    "export run -o model.h",
    "report run",
    "reduce data.csv --seed 0",
    "compare data.csv --methods c45,random --cv 1x2",
]


def make_table(rows: int, columns: int, n_classes: int, categories: int) -> pd.DataFrame:
    rng = np.random.default_rng(0)
    labels, values = np.arange(rows) % n_classes, rng.normal(size=(rows, columns))
    values[:, :10] += 1.5 * rng.normal(size=(n_classes, min(10, columns)))[labels]
    table = pd.DataFrame(values.round(3)).add_prefix("x")
    if categories:
        table["kind"] = pd.Categorical([f"k{code}" for code in rng.integers(categories, size=rows)])
    return table.assign(**{"class": labels})


def measure(table: pd.DataFrame) -> dict[str, float]:
    X, y, seconds = table.drop(columns="class"), table["class"], {}
    for name, estimator in ESTIMATORS.items():
        own = X.select_dtypes("float") if name.startswith("scikit") else X
        seconds[name] = timed(partial(estimator.fit, own, y))
    with tempfile.TemporaryDirectory() as scratch:
        table.to_csv(Path(scratch, "data.csv"), index=False)
        for command in map(str.split, COMMANDS):
            seconds[f"ateam {command[0]}"] = run_ateam(scratch, *command, every=60).seconds
    return seconds


def by_keep(keep: int) -> dict[str, float]:
    table = make_table(100_000, *SHAPES["long"][1:])
    X, y = table.drop(columns="class"), table["class"]
    return {
        name: timed(partial(clone(estimator).set_params(keep=keep).fit, X, y))
        for name, estimator in ESTIMATORS.items()
        if name.startswith("ATeam")
    }


if __name__ == "__main__":
    measure(make_table(*SHAPES["tiny"]))  # loads the compiled code
    for shape in sys.argv[2:] or [*SHAPES, "keep"]:
        if shape == "keep":
            found = {keep: by_keep(keep) for keep in (300, 3000)}
        else:
            rows, *rest = SHAPES[shape]
            found = {size: measure(make_table(size, *rest)) for size in (rows, 10 * rows)}
        print(f"\n{shape}\n{pd.DataFrame(found).round(2).to_string()}", flush=True)
