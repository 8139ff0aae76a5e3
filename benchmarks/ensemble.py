"""The default model's accuracy and size on classes, beside its peers and an earlier release."""

from functools import partial
from itertools import combinations

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.ensemble import RandomForestClassifier

from benchmarks import flash, peers
from benchmarks.fitting import fit_here
from benchmarks.harness import HERE, Contender, Harness, main
from benchmarks.suites import (
    SUITES,
    Figures,
    Split,
    geometric_mean,
    shared_tenth,
    timed,
    verdict,
)

# Accuracy and log loss on the medium suite: the targets by size and effort, and the figures of
# release 0.2.0 by size, over which the targets must keep their lead on any splits.
TARGETS = {
    (125, 1): (89.5, 0.26),
    (125, 10): (90.2, 0.247),
    (500, 1): (91.2, 0.215),
    (500, 10): (91.4, 0.21),
}
EARLIER = {125: (88.1, 0.3), 500: (90.7, 0.23)}
PICTURE = HERE / "docs" / "accuracy-against-size.png"
PICTURE_SIZES = flash.SIZES | {"4KB": 4096}
SEEDS = 5


def medium(size: int, effort: int, harness: Harness) -> None:
    own = {"ateam": harness.ateam(size=size, effort=effort), "before": harness.earlier(size=size)}
    mean = harness.table(SUITES["medium"], own | peers.at_size(harness, size)).mean()
    accuracy, loss = TARGETS[size, effort]
    verdict("Accuracy", mean["ateam", "accuracy"], least=accuracy)
    verdict("Log loss", mean["ateam", "log loss"], most=loss)
    if harness.before:
        lead = mean["ateam"] - mean["before"]
        verdict("Accuracy, less that before", lead["accuracy"], least=accuracy - EARLIER[size][0])
        verdict("Log loss, less that before", lead["log loss"], most=loss - EARLIER[size][1])


def hard_500(harness: Harness) -> None:
    settings = {"size": 500, "effort": 10}
    own = {"ateam": harness.ateam(**settings), "before": harness.earlier(**settings)}
    mean = harness.table(SUITES["hard"], own | peers.at_size(harness, 500)).mean()
    if harness.before:
        ratio = mean["ateam", "log loss"] / mean["before", "log loss"]
        verdict("Log loss over that before", ratio, most=0.9)


def defaults(suite: str, harness: Harness) -> pd.DataFrame:
    own = {"ateam": harness.ateam(forest=True), "before": harness.earlier(forest=True)}
    table = harness.table(SUITES[suite], own | peers.with_defaults(harness))
    print(f"Share of LightGBM's size: {size_ratio(table, 'LightGBM'):.3g}")
    if harness.before:
        lead = (table["ateam"] - table["before"]).mean()
        verdict("Accuracy, less that before", lead["accuracy"], least=0)
        verdict("Log loss, less that before", lead["log loss"], most=0)
        verdict("Size over that before", size_ratio(table, "before"), most=1)
        verdict("The forest on the kept rows, less that before", lead["forest on them"], least=0)
        verdict("Kept rows, less those before", lead["kept rows"], most=0)
    return table


def size_ratio(table: pd.DataFrame, other: str) -> float:
    return geometric_mean(table["ateam", "size"] / table[other, "size"])


def business(harness: Harness) -> None:
    mean = (table := defaults("business", harness)).mean()
    verdict("AUC", mean["ateam", "AUC"], least=81.6)
    verdict("Log loss", mean["ateam", "log loss"], most=0.429)
    verdict("Share of LightGBM's size", size_ratio(table, "LightGBM"), most=0.06)
    if "CatBoost" in table:
        lead = mean["ateam"] - mean["CatBoost"]
        verdict("AUC, less CatBoost's", lead["AUC"], least=-0.2)
        verdict("Log loss, less CatBoost's", lead["log loss"], most=0)


def _agreement(split: Split, outputs: list[np.ndarray]) -> Figures:
    risks = [own[:, np.unique(split.y).tolist().index("bad")] for own in outputs]
    return {"shared, %": np.mean([shared_tenth(*pair) for pair in combinations(risks, 2)])}


def _own_seeds(split: Split, _: int, effort: float) -> Figures:
    settings = [{"effort": effort, "random_state": seed} for seed in range(SEEDS)]
    fits = [fit_here(own, split.X, split.X_test, split.y) for own in settings]
    sizes = {"smallest": min(f.size for f in fits), "largest": max(f.size for f in fits)}
    return _agreement(split, [fit.outputs for fit in fits]) | sizes


def _catboost_seeds(split: Split, _: int, seeds: int) -> Figures:
    return _agreement(split, [peers.catboost_outputs(split, seed) for seed in range(seeds)])


def seeds(harness: Harness) -> None:
    """Several fits on the same rows."""
    contenders = {
        "ateam": harness.own("ateam seeds", _own_seeds),
        "CatBoost": harness.peer("CatBoost", _catboost_seeds, seeds=SEEDS),
    }
    mean = harness.table(["lending-club"], contenders)["ateam"].mean()
    verdict("The largest size over the smallest", mean["largest"] / mean["smallest"], most=2)
    verdict("Of the riskiest tenth, shared by two seeds", mean["shared, %"], least=70)


def _forest_seconds(split: Split, seed: int) -> Figures:
    forest, plain = RandomForestClassifier(n_jobs=-1, random_state=seed), split.one_hot()
    forest.fit(plain.X[:300], plain.y[:300])
    return {"seconds": timed(partial(forest.fit, plain.X, plain.y))}


def quick(harness: Harness) -> None:
    """By the clock and on all cores, so it needs a quiet machine."""
    contenders = {
        "ateam": harness.ateam(effort=0.2),
        "LightGBM": peers.LIGHTGBM,
        "forest": Contender("forest", _forest_seconds),
    }
    whole = harness.table(SUITES["business"] + SUITES["medium"], contenders, timed=True)
    for suite in "business", "medium":
        if len(table := whole[whole.index.isin(SUITES[suite])]):
            ours, theirs = (table[title, "log loss"].mean() for title in ("ateam", "LightGBM"))
            verdict(f"{suite}, log loss beside LightGBM's", ours, most=theirs)
            ratios = table["ateam", "seconds"] / table["forest", "seconds"].clip(lower=1)
            verdict(f"{suite}, time over the forest's or 1 s", geometric_mean(ratios), most=1)


def picture(harness: Harness) -> None:
    """With `--figures`, it shares its fits with `benchmarks.flash`, and draws again with none."""
    lines = {"ateam": "ateam", "ToaD": "ToaD, without its code", "network": "int8 neural network"}
    means = flash.accuracies(harness, PICTURE_SIZES, ["ToaD", "network"])
    figure = Figure(figsize=(6, 3.6), layout="constrained")
    axes, sizes = figure.subplots(), list(PICTURE_SIZES.values())
    for name in means:
        axes.plot(sizes, means[name], "o-", label=lines[name])
    axes.set(xscale="log", xlabel="bytes of flash", ylabel="accuracy on the medium suite, %")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
    axes.minorticks_off()
    axes.legend(frameon=False)
    figure.savefig(PICTURE, dpi=110)


PARTS = {
    "medium-125": partial(medium, 125, 1),
    "medium-500": partial(medium, 500, 1),
    "medium-125-long": partial(medium, 125, 10),
    "medium-500-long": partial(medium, 500, 10),
    "hard-500-long": hard_500,
    **{suite: partial(defaults, suite) for suite in ("small", "medium", "mixed", "hard")},
    "business": business,
    "seeds": seeds,
    "quick": quick,
    "picture": picture,
}

if __name__ == "__main__":
    main(__doc__, PARTS)
