"""Seconds of each feature, as a command and in Python, on tables of three lengths.

`python -m benchmarks.features DATA_FOLDER [PART]... [--shape SHAPE] [--rows N...]`. The tables are
generated. A command's time includes its start and its files; Python's is for a frame in memory.
Each feature has one core and no agents. The growth is that between the last two lengths, so one
above 10 is worse than linear. On a first run, the shortest table's commands may still compile.
"""

import argparse
import multiprocessing
import os
import tempfile
import warnings
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from sklearn.ensemble import HistGradientBoostingRegressor
from threadpoolctl import threadpool_limits

import ateam
from benchmarks.commands import run_ateam
from benchmarks.suites import timed

EFFORT = 0.05
SEARCH = {"effort": EFFORT, "n_agents": 0, "random_state": 0}
LAUNCH, REDUCE = (f"{verb} --effort {EFFORT} --agents 0 --seed 0" for verb in ("launch", "reduce"))
TEACHER = f"sklearn.ensemble.{HistGradientBoostingRegressor.__name__}"


class Shape(NamedTuple):
    lengths: tuple[int, ...]
    numbers: int  # columns
    classes: int
    categories: int  # in the larger of two columns of them


SHAPES = {
    "mixed": Shape((300, 10_000, 100_000), 10, 3, 20),
    "wide": Shape((200, 2000), 5000, 2, 20),
    "classes": Shape((2000, 20_000), 20, 100, 20),
    "categories": Shape((10_000, 100_000), 5, 2, 5000),
}


class Tables:
    """One set of rows with two targets: in `classes.csv` and `amounts.csv`, and as a frame."""

    def __init__(self, folder: Path, shape: Shape, rows: int) -> None:
        rng = np.random.default_rng(0)
        values, kinds = rng.normal(size=(rows, shape.numbers)), rng.zipf(1.3, rows)
        kinds %= shape.categories
        signal = values[:, 0] + values[:, 1] * values[:, 2] + np.sin(2 * values[:, 3]) + kinds % 3
        self.amounts = (signal + rng.normal(0, 0.5, rows)).round(3)
        self.classes = self.amounts.argsort().argsort() * shape.classes // rows
        values[:, 1::2][rng.random(values[:, 1::2].shape) < 0.05] = np.nan
        self.X = pd.DataFrame(values.round(3)).add_prefix("x")
        self.X["kind"] = pd.Categorical([f"k{kind}" for kind in kinds])
        self.X["colour"] = pd.Categorical(rng.choice(np.array(["red", "blue", None]), rows))
        self.X["age"] = rng.integers(1000, size=rows)
        for name, y in ("classes", self.classes), ("amounts", self.amounts):
            self.X.assign(target=y).to_csv(folder / f"{name}.csv", index=False)
        self.folder = folder

    def classifier(self, **settings: Any) -> Any:
        return ateam.ATeamClassifier(**SEARCH | settings).fit(self.X, self.classes)

    def regressor(self, order: str | None = None, **settings: Any) -> Any:
        return ateam.ATeamRegressor(**SEARCH | settings).fit(self.X, self.amounts, order=order)

    def selector(self, **settings: Any) -> Any:
        return ateam.ATeamSelector(**SEARCH | settings).fit(self.X, self.classes)

    def model(self, run: str) -> Any:
        return ateam.load_model(self.folder / run)

    def export(self, name: str) -> None:
        ateam.export_model(self.model("classes"), self.folder / name)


class Feature(NamedTuple):
    command: str | None
    python: Callable[[Tables], object] | None = None


def _fitting(kind: Callable[..., Any], *settings: Any) -> Feature:
    return Feature(None, lambda t: kind(*settings).fit(t.X, t.classes))


# These always run, since other parts use the folders that they leave.
RUNS = {
    "launch, classes": Feature(f"{LAUNCH} classes.csv --out classes", Tables.classifier),
    "launch, amounts": Feature(f"{LAUNCH} amounts.csv --out amounts", Tables.regressor),
}
PARTS = {
    "read": {
        "inspect": Feature(
            "inspect classes.csv", lambda t: ateam.read_table(t.folder / "classes.csv")
        ),
    },
    "options": {
        "--size 1KB": Feature(
            f"{LAUNCH} classes.csv --size 1KB", lambda t: t.classifier(size="1KB")
        ),
        "--plain": Feature(f"{LAUNCH} classes.csv --plain", lambda t: t.classifier(plain=True)),
        "--max-columns": Feature(
            f"{LAUNCH} classes.csv --max-columns 3", lambda t: t.classifier(max_columns=3)
        ),
        "--from": Feature(
            f"{LAUNCH} classes.csv --from classes", lambda t: t.classifier(init=t.model("classes"))
        ),
        "--rising": Feature(
            f"{LAUNCH} amounts.csv --rising x0", lambda t: t.regressor(monotonic_cst={"x0": 1})
        ),
        "--teacher": Feature(
            f"{LAUNCH} amounts.csv --teacher {TEACHER}",
            lambda t: t.regressor(teacher=HistGradientBoostingRegressor()),
        ),
        "--order-by": Feature(f"{LAUNCH} amounts.csv --order-by age", lambda t: t.regressor("age")),
    },
    "predict": {
        "predict": Feature(
            "predict classes classes.csv --proba -o proba.csv",
            lambda t: t.model("classes").predict_proba(t.X),
        ),
        "--explain": Feature(
            "predict classes classes.csv --explain -o parts.csv",
            lambda t: t.model("classes").explain(t.X),
        ),
        "--reasons": Feature("predict amounts amounts.csv --reasons 3 -o reasons.csv"),
        "--interval": Feature(
            "predict amounts amounts.csv --interval 0.9 -o bounds.csv",
            lambda t: t.model("amounts").predict_interval(t.X, 0.9),
        ),
    },
    "results": {
        "show": Feature("show classes", lambda t: t.model("classes").describe()),
        "report": Feature("report classes"),
        "logs": Feature("logs classes"),
        "status": Feature("status classes"),
        "load and save": Feature(
            None, lambda t: ateam.save_model(t.model("classes"), t.folder / "saved.ateam")
        ),
    },
    "export": {
        name: Feature(f"export classes -o {name}", partial(Tables.export, name=name))
        for name in ("model.h", "model.sql", "model.onnx")
    },
    "reduce": {
        "reduce": Feature(f"{REDUCE} classes.csv --keep 3%", lambda t: t.selector(keep=0.03)),
        **{
            f"--learner {name}": Feature(
                f"{REDUCE} classes.csv --learner {name}", partial(Tables.selector, learner=name)
            )
            for name in ("c45", "knn")
        },
    },
    "published": {
        "--preset abis": Feature(
            f"{LAUNCH} classes.csv --preset abis", lambda t: t.classifier(preset="abis")
        ),
        "compare": Feature("compare classes.csv --methods c45,random --cv 1x2"),
    },
    "estimators": {
        "C4.5": _fitting(ateam.C45Classifier),
        "Rotation Forest": _fitting(ateam.RotationForestClassifier, 10),
        "Fast Rotation Forest": _fitting(ateam.FastRotationForestClassifier, 10),
        "Extended Space Forest": _fitting(ateam.ExtendedSpaceForestClassifier, 10),
        "kernel clustering": _fitting(ateam.KernelFuzzyCMeans),
        "CNN": _fitting(ateam.CNNSelector),
        "DROP3": _fitting(ateam.DROP3Selector),
    },
}
FEATURES = RUNS | {name: own for part in PARTS.values() for name, own in part.items()}


def seconds(feature: Feature, tables: Tables) -> dict[str, float]:
    found = {}
    if feature.command:
        found["command"] = run_ateam(tables.folder, *feature.command.split(), every=60).seconds
    if feature.python:
        found["Python"] = timed(partial(feature.python, tables))
    return found


def measure(name: str, lengths: list[Tables]) -> str:
    """A feature's lines of the result."""
    feature, lines = FEATURES[name], []
    if feature.python:
        feature.python(lengths[0])  # compiles or loads the code
    for way, times in pd.DataFrame([seconds(feature, tables) for tables in lengths]).items():
        figures = *times, times.iloc[-1] / times.iloc[-2]
        lines.append(f"{name:24}{way:8}" + "".join(f"{figure:14.2f}" for figure in figures))
    return "\n".join(lines)


def prepare_worker(cores: Any) -> None:
    os.sched_setaffinity(0, {cores.get()})
    threadpool_limits(1)
    warnings.filterwarnings("ignore", "not used as features")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="is not read")
    parser.add_argument("parts", nargs="*", default=list(PARTS), help=", ".join(PARTS))
    parser.add_argument("--shape", choices=SHAPES, default="mixed")
    parser.add_argument("--rows", type=int, nargs="+", help="two lengths or more")
    given = parser.parse_args()
    shape, cores = SHAPES[given.shape], os.sched_getaffinity(0)
    free: Any = multiprocessing.SimpleQueue()
    for core in cores:
        free.put(core)
    with (
        tempfile.TemporaryDirectory() as scratch,
        ProcessPoolExecutor(len(cores), initializer=prepare_worker, initargs=(free,)) as pool,
    ):
        counts = given.rows or shape.lengths
        lengths = [Tables(Path(tempfile.mkdtemp(dir=scratch)), shape, rows) for rows in counts]
        print(" " * 32 + "".join(f"{rows:9,} rows" for rows in counts) + f"{'growth':>14}")
        for names in RUNS, [name for part in given.parts for name in PARTS[part]]:
            for lines in pool.map(partial(measure, lengths=lengths), names):
                print(lines, flush=True)


if __name__ == "__main__":
    main()
