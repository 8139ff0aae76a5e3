"""200 chosen rows beside random ones, and the search's speed beside a scikit-learn loop.

Accuracy against time is plotted into the file that a second argument names.
"""

import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier
from sklearn.preprocessing import StandardScaler
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from ateam import ATeamSelector, C45Classifier, DROP3Selector
from ateam.neighbours.hvdm import fit_hvdm
from ateam.neighbours.voting import knn_predict
from ateam_launch.coordinator.search import search
from ateam_launch.plans import Training, make_plan
from ateam_launch.settings import Settings
from benchmarks.suites import Split, geometric_mean, measure_all, timed, verdict

KEEP = 200
PEERS = {
    "c45": DecisionTreeClassifier(criterion="entropy", random_state=0),
    "knn": KNeighborsClassifier(1),
}


def accuracy(split: Split, learner: str, rows: np.ndarray, k: int = 1) -> float:
    if learner == "c45":
        return split.take(rows).accuracy(C45Classifier())
    train, test = split.datasets()
    said = knn_predict(train.take(rows), test.values, k, fit_hvdm(train))
    return 100 * np.mean(said == test.labels)


def at_random(split: Split, learner: str, size: int) -> float:
    draws = (np.random.default_rng(draw).permutation(len(split.y))[:size] for draw in range(5))
    return float(np.mean([accuracy(split, learner, rows) for rows in draws]))


def loop_round(split: Split, learner: str) -> float:
    """The seconds in which scikit-learn fits on 200 rows and scores on the training rows."""
    data, peer = split.datasets()[0], PEERS[learner]
    rng, rounds = np.random.default_rng(0), 40

    def loop() -> None:
        for _ in range(rounds):
            some = data.take(rng.choice(len(split.y), KEEP, replace=False))
            peer.fit(some.values, some.labels).score(data.values, data.labels)

    return timed(loop, 2) / rounds


def built_in(split: Split, seed: int) -> dict[str, float]:
    figures = {}
    for learner in PEERS:
        selector = ATeamSelector(KEEP, learner=learner, n_agents=0, random_state=seed)
        seconds = timed(lambda s=selector: s.fit(split.X, split.y))
        figures[f"{learner} chosen"] = accuracy(split, learner, selector.sample_indices_)
        figures[f"{learner} random"] = at_random(split, learner, KEEP)
        figures[f"{learner} seconds"] = seconds
        figures[f"{learner} evaluations/s"] = selector.n_evaluations_ / seconds
    return figures


def against_peers(split: Split, seed: int) -> dict[str, float]:
    figures = built_in(split, seed)
    figures["c45 on 2,000 random"] = at_random(split, "c45", 2000)
    figures["knn on all"] = accuracy(split, "knn", np.arange(len(split.y)))
    tree_round = loop_round(split, "c45")
    return figures | {f"{x} in tree rounds": figures[f"{x} seconds"] / tree_round for x in PEERS}


def evaluation_rates(split: Split, seed: int) -> dict[str, float]:
    """The whole search, held to the training rows, so that both sides score the same rows."""
    figures, data = {}, split.datasets()[0]
    for learner in PEERS:
        plan = make_plan(Training(data), Settings("reduce", KEEP, seed, learner=learner))
        plan.scoring_rows = len(data.labels)
        outcome = search(plan)
        rate = outcome.evaluations / outcome.seconds
        figures |= {f"{learner} a second": rate, learner: rate * loop_round(split, learner)}
    return figures


def for_svc(split: Split, seed: int) -> dict[str, float]:
    scaler = StandardScaler().set_output(transform="pandas").fit(split.X)
    split = split._replace(X=scaler.transform(split.X), X_test=scaler.transform(split.X_test))
    selector = ATeamSelector(KEEP, learner=SVC(), n_agents=0, random_state=seed)
    seconds = timed(lambda: selector.fit(split.X, split.y))
    return {
        "chosen": split.take(selector.sample_indices_).accuracy(SVC()),
        "600 random": np.mean([split.sample(600, draw).accuracy(SVC()) for draw in range(5)]),
        "seconds": seconds,
    }


def against_drop3(split: Split, seed: int) -> dict[str, float]:
    theirs = DROP3Selector(random_state=seed).fit(split.X, split.y).sample_indices_
    selector = ATeamSelector(len(theirs) // 3, learner="knn", n_agents=0, random_state=seed)
    return {
        "DROP3 rows": len(theirs),
        "DROP3": accuracy(split, "knn", theirs, k=3),
        "ours": accuracy(split, "knn", selector.fit(split.X, split.y).sample_indices_),
    }


def climb(split: Split, moments: list[float]) -> list[float]:
    """A hill climber on the scikit-learn loop: its tree's held-out accuracy at each moment."""
    (train, test), tree, rng = split.datasets(), PEERS["c45"], np.random.default_rng(0)
    rows, best, found = rng.permutation(len(train.labels))[:KEEP], 0.0, []
    began = time.perf_counter()
    for moment in moments:
        while time.perf_counter() - began < moment:
            trial = rows.copy()
            trial[rng.integers(KEEP)] = rng.integers(len(train.labels))
            score = tree.fit(*train.take(trial)[:2]).score(*train[:2])
            rows, best = (trial, score) if score >= best else (rows, best)
        found.append(100 * tree.fit(*train.take(rows)[:2]).score(*test[:2]))
    return found


def against_time(split: Split, seed: int) -> dict[str, float]:
    figures = {}
    for effort in 0.03, 0.1, 0.3, 1:
        selector = ATeamSelector(KEEP, learner="c45", effort=effort, n_agents=0, random_state=seed)
        figures[f"seconds {effort}"] = timed(lambda s=selector: s.fit(split.X, split.y))
        figures[f"ateam {effort}"] = accuracy(split, "c45", selector.sample_indices_)
    moments = [0.3, 1, 3, 10, 30]
    return figures | {
        f"climber {s}": a for s, a in zip(moments, climb(split, moments), strict=True)
    }


def plot(means: pd.Series, file: str) -> None:
    figure = Figure(figsize=(6, 3.4), layout="constrained")
    axes, climber = figure.subplots(), means.filter(like="climber")
    axes.plot(means.filter(like="seconds"), means.filter(like="ateam"), "o-", label="ateam reduce")
    moments = [float(name.split()[1]) for name in climber.index]
    axes.plot(moments, climber, "s-", color="grey", label="hill climber on scikit-learn")
    axes.set(xscale="log", xlabel="seconds on one core", ylabel="held-out accuracy, %")
    axes.legend(frameon=False, loc="lower right")
    figure.savefig(file, dpi=110)


def main(folder: Path, file: str | None = None) -> None:
    table = measure_all(against_peers, folder, "medium")
    mean = table.mean()
    verdict(
        "C4.5, points above 2,000 random", mean["c45 chosen"] - mean["c45 on 2,000 random"], least=0
    )
    verdict("1-NN, points above all rows", mean["knn chosen"] - mean["knn on all"], least=0.5)
    rates = measure_all(evaluation_rates, folder, "medium", 1, jobs=1)
    for learner, least in ("c45", 25), ("knn", 500):
        rounds = geometric_mean(table[f"{learner} in tree rounds"])
        verdict(f"{learner}, a reduction in rounds of the tree loop", rounds, most=3000)
        verdict(f"{learner}, times the loop's rate", geometric_mean(rates[learner]), least=least)
    mean = measure_all(for_svc, folder, "medium").mean()
    verdict("SVC, points above 600 random", mean["chosen"] - mean["600 random"], least=0)
    for suite in "mixed", "large":
        table = measure_all(built_in, folder, suite)
        gain = min((table[f"{x} chosen"] - table[f"{x} random"]).min() for x in PEERS)
        verdict(f"{suite}, the least gain over a random sample", gain, least=0)
    for suite in "small", "medium":
        mean = measure_all(against_drop3, folder, suite).mean()
        verdict(
            f"{suite}, points above DROP3 on a third of its rows",
            mean["ours"] - mean["DROP3"],
            least=0,
        )
    plot(measure_all(against_time, folder, "medium", 1).mean(), file or "accuracy-against-time.png")


if __name__ == "__main__":
    main(Path(sys.argv[1]), *sys.argv[2:])
