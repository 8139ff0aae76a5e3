"""The default ensemble's accuracy and size beside LightGBM's.

`python -m benchmarks.ensemble DATA [PART...] [--repeats N]`, with parts from `PARTS`.
"""

import argparse
from functools import partial
from pathlib import Path
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from ateam import ATeamClassifier
from benchmarks.peers import best_lightgbm, default_lightgbm, lightgbm_size
from benchmarks.suites import Split, geometric_mean, measure_all, verdict

SIZES = 125, 250, 500, 1500, 4000
PLOT = Path(__file__).parents[1] / "docs" / "accuracy-against-size.png"


def fitted(split: Split, seed: int, **settings: Any) -> ATeamClassifier:
    return ATeamClassifier(n_agents=0, random_state=seed, **settings).fit(split.X, split.y)


def held_out_loss(split: Split, model: Any) -> float:
    return log_loss(split.y_test, model.predict_proba(split.X_test), labels=model.classes_)


def beside_lightgbm(split: Split, seed: int) -> dict[str, float]:
    ours, theirs = fitted(split, seed), default_lightgbm(split)
    return {
        "ateam": split.score(ours),
        "LightGBM": split.score(theirs),
        "ateam loss": held_out_loss(split, ours),
        "LightGBM loss": held_out_loss(split, theirs),
        "ateam size": ours.size_,
        "LightGBM size": lightgbm_size(theirs),
        "kept, %": 100 * len(ours.sample_indices_) / len(split.y),
    }


def defaults(folder: Path, repeats: int | None) -> None:
    tables = []
    for suite in "medium", "mixed", "hard":
        tables.append(table := measure_all(beside_lightgbm, folder, suite, repeats))
        gains, losses = (
            table["ateam"] - table["LightGBM"],
            table["ateam loss"] - table["LightGBM loss"],
        )
        verdict(f"{suite}, points above LightGBM", gains.mean(), least=0)
        verdict(f"{suite}, the same on the worst set", gains.min(), least=-1.5)
        verdict(f"{suite}, log loss above LightGBM's", losses.mean(), most=0)
    whole = pd.concat(tables)
    verdict(
        "Share of its size", geometric_mean(whole["ateam size"] / whole["LightGBM size"]), most=0.25
    )


def at_size_500(split: Split, seed: int) -> dict[str, float]:
    return {
        "ateam at 500": split.score(fitted(split, seed, size=500)),
        "LightGBM at 500": split.score(best_lightgbm(split, 500)),
        "LightGBM at 1,500": split.score(best_lightgbm(split, 1500)),
    }


def bounded(folder: Path, repeats: int | None) -> None:
    mean = measure_all(at_size_500, folder, "medium", repeats).mean()
    verdict("Size 500", mean["ateam at 500"], least=round(mean["LightGBM at 1,500"], 2))


def on_small(split: Split, seed: int) -> dict[str, float]:
    ours = fitted(split, seed)
    forest = split.one_hot().accuracy(RandomForestClassifier(random_state=seed))
    return {"ateam": split.score(ours), "size": ours.size_, "forest": forest}


def small(folder: Path, repeats: int | None) -> None:
    verdict(
        "Small suite", measure_all(on_small, folder, "small", repeats).mean()["ateam"], least=84
    )


def forest_on_kept_rows(split: Split, seed: int) -> dict[str, float]:
    """The rows are chosen before the search, so the least effort gives the same ones."""
    rows, forest = (
        fitted(split, seed, keep=0.1, effort=0).sample_indices_,
        RandomForestClassifier(random_state=seed),
    )
    figures = {"kept rows": split.take(rows).accuracy(forest)}
    for name, times in ("as many random", 1), ("twice as many", 2):
        draws = [split.stratified(times * len(rows), draw).accuracy(forest) for draw in range(3)]
        figures[name] = sum(draws) / len(draws)
    return figures


def kept_rows(folder: Path, repeats: int | None) -> None:
    mean = measure_all(forest_on_kept_rows, folder, "medium", repeats).mean()
    verdict("The forest on the kept rows", mean["kept rows"], least=round(mean["twice as many"], 2))


def at_size(size: int, split: Split, seed: int) -> dict[str, float]:
    ours, theirs = fitted(split, seed, size=size), best_lightgbm(split, size)
    return {
        "ateam": split.score(ours),
        "ateam size": ours.size_,
        "LightGBM's best": split.score(theirs),
        "LightGBM's best size": lightgbm_size(theirs),
    }


def plot(folder: Path, repeats: int | None) -> None:
    means = pd.DataFrame(
        [measure_all(partial(at_size, n), folder, "medium", repeats).mean() for n in SIZES]
    )
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes = figure.subplots()
    for name in "ateam", "LightGBM's best":
        axes.plot(means[f"{name} size"], means[name], "o-", label=name)
    axes.set(xscale="log", xlabel="numbers in the model", ylabel="accuracy on the medium suite, %")
    axes.set_xticks(SIZES, [f"{size:,}" for size in SIZES])
    axes.legend(frameon=False)
    figure.savefig(PLOT, dpi=110)


PARTS = {part.__name__: part for part in (defaults, bounded, small, kept_rows, plot)}

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("parts", nargs="*")
    parser.add_argument("--repeats", type=int, help="only the first so many of the protocol's")
    arguments = parser.parse_args()
    for name in arguments.parts or PARTS:
        PARTS[name](arguments.folder, arguments.repeats)
