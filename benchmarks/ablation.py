"""The default ensemble on a tenth of the medium suite's rows, less one part at a time."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
from sklearn.datasets import make_classification
from sklearn.model_selection import train_test_split

from ateam_launch.coordinator.search import search
from ateam_launch.plans import Fit, Training
from ateam_launch.plans.pooled import Parts, PooledPlan
from ateam_launch.settings import Settings
from benchmarks.suites import Split, measure_all, verdict

RECIPES = {
    "one tree per team": Parts(epochs=1),
    "plain spaces only": Parts(spaces=("plain",)),
    "no reweighting": Parts(reweight=False),
}


def ablate(split: Split, seed: int) -> dict[str, float]:
    (train, test), settings = split.datasets(), Settings(keep=0.1, seed=seed)

    def accuracy(fit: Fit) -> float:
        return 100 * np.mean(fit.ensemble.predict(test.values) == test.labels)

    plan = PooledPlan(Training(train), settings)
    outcome = search(plan)
    fit = plan.finish(outcome)
    figures = {
        "default": accuracy(fit),
        "the starting populations": accuracy(plan.finish(outcome, searched=False)),
        "a random sample": accuracy(plan.on_random_sample(fit)),
    }
    for combine in "majority", "weighted":
        other = PooledPlan(Training(train), replace(settings, combine=combine))
        figures[f"{combine} vote"] = accuracy(other.assemble(fit.choices))
        starts = plan.choices(outcome.history, searched=False)
        figures[f"{combine} vote of the starts"] = accuracy(other.assemble(starts))
    for name, parts in RECIPES.items():
        other = PooledPlan(Training(train), settings, parts)
        figures[name] = accuracy(other.finish(search(other)))
    return figures


def on_a_wide_table() -> None:
    """Columns are drawn by relevance only where there are many."""
    X, y = make_classification(4000, 2000, n_informative=10, n_redundant=10, random_state=0)
    train, test = Split(*train_test_split(X, y, test_size=0.3, random_state=0)).datasets()
    for parts in Parts(), Parts(by_relevance=False):
        plan = PooledPlan(Training(train), Settings(keep=0.1), parts)
        right = plan.finish(search(plan)).ensemble.predict(test.values) == test.labels
        print(f"2,000 columns, by_relevance={parts.by_relevance}: {100 * right.mean():.1f}")


if __name__ == "__main__":
    table = measure_all(ablate, Path(sys.argv[1]), "medium")
    gains = table["default"] - table["the starting populations"]
    verdict("The least gain of the search over its starting populations", gains.min(), least=0)
    on_a_wide_table()
