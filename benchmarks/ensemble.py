"""The default ensemble beside scikit-learn's 100-tree random forest, and LightGBM."""

import sys
from functools import partial
from pathlib import Path

import numpy as np
from lightgbm import LGBMClassifier
from sklearn.ensemble import RandomForestClassifier
from sklearn.metrics import log_loss

from ateam import ATeamClassifier, C45Classifier
from benchmarks.suites import Split, geometric_mean, measure_all, timed, verdict


def beside_a_sample(keep: float | str, split: Split, seed: int) -> dict[str, float]:
    ours = ATeamClassifier(keep, n_agents=0, random_state=seed)
    seconds = timed(lambda: ours.fit(split.X, split.y))
    sample = split.one_hot().sample(len(ours.sample_indices_), seed)
    return {
        "ateam": split.score(ours),
        "forest on as many rows": sample.accuracy(RandomForestClassifier(random_state=seed)),
        "rows": len(ours.sample_indices_),
        "rows, %": 100 * len(ours.sample_indices_) / len(split.y),
        "nodes": ours.n_nodes_,
        "seconds": seconds,
    }


def on_small(split: Split, seed: int) -> dict[str, float]:
    return beside_a_sample("auto", split, seed) | {
        "forest": split.one_hot().accuracy(RandomForestClassifier(random_state=seed)),
        "C4.5": split.accuracy(C45Classifier()),
    }


def on_medium(split: Split, seed: int) -> dict[str, float]:
    ours = ATeamClassifier(0.1, n_agents=0, random_state=seed)
    forest = RandomForestClassifier(random_state=seed)
    figures, many = {}, split.X_test.sample(100_000, replace=True, random_state=0)
    for name, model in {"ateam": ours, "forest": forest}.items():
        figures[f"{name} fit"] = timed(partial(model.fit, split.X, split.y))
        figures[name] = split.score(model)
        figures[f"{name} log loss"] = log_loss(split.y_test, model.predict_proba(split.X_test))
        figures[f"{name} one row"] = timed(partial(model.predict, many[:1]), 20)
        figures[f"{name} 100,000"] = timed(partial(model.predict, many), 2)
    figures["ateam nodes"] = ours.n_nodes_
    figures["forest nodes"] = sum(tree.tree_.node_count for tree in forest.estimators_)
    figures["ateam rows, %"] = 100 * len(ours.sample_indices_) / len(split.y)
    figures["forest on 10%"] = split.sample(len(split.y) // 10, seed).accuracy(forest)
    return figures | {"LightGBM": lightgbm(split, ours.n_nodes_)}


def lightgbm(split: Split, nodes: int) -> float:
    """On all rows, with trees of 8 leaves, and a high rate that suits so few of them."""
    n_classes = len(np.unique(split.y))
    rounds = max(1, round(nodes / 15 / (1 if n_classes == 2 else n_classes)))
    model = LGBMClassifier(
        n_estimators=rounds, num_leaves=8, learning_rate=0.3, n_jobs=1, verbose=-1
    )
    return split._replace(X=split.X.to_numpy(), X_test=split.X_test.to_numpy()).accuracy(model)


def at_other_sizes(split: Split, seed: int) -> dict[str, float]:
    sizes = {f"{keep:.0%}": beside_a_sample(keep, split, seed) for keep in (0.01, 0.05, 0.25)}
    return {f"{size} {name}": x for size, figures in sizes.items() for name, x in figures.items()}


def main(folder: Path) -> None:
    table = measure_all(on_medium, folder, "medium")
    mean = table.mean()

    def forest_over_ours(what: str) -> float:
        return geometric_mean(table[f"forest {what}"] / table[f"ateam {what}"])

    verdict("Medium, points below the forest", mean["forest"] - mean["ateam"], most=1.5)
    verdict("Medium, points above it on 10%", mean["ateam"] - mean["forest on 10%"], least=2)
    verdict("Times fewer nodes", forest_over_ours("nodes"), least=50)
    verdict("Times the forest's fit time", 1 / forest_over_ours("fit"), most=10)
    for what in "one row", "100,000":
        verdict(f"Times faster to predict {what}", forest_over_ours(what), least=10)
    mean = measure_all(on_small, folder, "small").mean()
    verdict("Small, points below the forest", mean["forest"] - mean["ateam"], most=1)
    verdict("Small, points above C4.5", mean["ateam"] - mean["C4.5"], least=3)
    for suite in "mixed", "large":
        mean = measure_all(partial(beside_a_sample, "auto"), folder, suite).mean()
        gain = mean["ateam"] - mean["forest on as many rows"]
        verdict(f"{suite}, points above the forest on as many rows", gain, least=0)
    measure_all(at_other_sizes, folder, "medium")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
