"""Both papers' experiments through `ateam compare`, and a figure for each of their claims.

The trials are kept under ./ateam-runs, so a second call only prints. `--cv` of the stacking
paper's experiments may follow the data folder. The default is the paper's own 10x10, which takes
about three hours of one core; 1x10 takes a tenth of that.
"""

import json
import sys
from pathlib import Path

import pandas as pd

from benchmarks.commands import run_ateam
from benchmarks.suites import CODED, SUITES

STACKING = "abdrkfste,abdrste,abis,abdre-rr,abdre-rw,default,c45,adaboost,bagging,subspace"
SELECTORS = "drop4,cnn,snn,ib2,drop4+knn,cnn+knn,snn+knn,ib2+knn"
FORESTS = (
    "fast-rotation-forest,rotation-forest,fast-random-forest,extended-space-forest,random-forest,"
    "fast-rotation-forest+prune,fast-random-forest+prune,rotation-forest+prune"
)


def compare(folder: Path, names: list[str], methods: str, *options: str) -> pd.DataFrame:
    lines = []
    for name in names:
        (file,) = (folder / "paper").glob(f"{name}.csv*")
        nominal = [word for at in CODED.get(name, ()) for word in ("--nominal", at + 1)]
        given = file, "--methods", methods, "--json", *nominal, *options
        lines += json.loads(run_ateam(".", "compare", *given, every=60).printed)
    return pd.DataFrame(lines)


def show(title: str, lines: pd.DataFrame, *means: str) -> None:
    table = 100 * lines.pivot_table("accuracy", "label", "dataset", sort=False)
    table["mean"] = table.mean(axis=1)
    by_method = lines.groupby("label", sort=False)
    table = table.round(1).join(by_method[list(means)].mean().round(3))
    table["p < 0.05"] = by_method["p_value"].agg(lambda p: (p < 0.05).sum())
    print(f"\n{title}\n{table.to_string()}", flush=True)


def main(folder: Path, cv: str = "10x10") -> None:
    small = SUITES["small"]
    show(
        f"Stacking, {cv}",
        compare(folder, small, f"{STACKING},{SELECTORS}", "--cv", cv),
        "kept",
        "rank",
    )
    forests = compare(folder, small, FORESTS, "--cv", "5x2")
    show("Forests, 5x2", forests, "auc", "kappa", "tree_accuracy", "nodes", "fit_seconds")
    sweep = compare(
        folder, ["heart", "sonar", "wbc"], "abdrkfste", "--cv", "1x5", "--folds", "3..10"
    )
    show("Folds, 1x5", sweep, "kept")
    for name, own in sweep.groupby("dataset"):
        print(
            f"{name}: the correlation of folds and accuracy is {own.folds.corr(own.accuracy):.2f}"
        )
    shuttle = compare(folder, ["shuttle"], f"{STACKING},{SELECTORS},{FORESTS}", "--cv", "1x2")
    print(f"\nShuttle, 1x2\n{shuttle[['label', 'accuracy', 'kept', 'fit_seconds']].to_string()}")


if __name__ == "__main__":
    main(Path(sys.argv[1]).absolute(), *sys.argv[2:])
