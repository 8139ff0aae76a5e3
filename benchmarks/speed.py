"""This checkout beside an earlier one: `python -m benchmarks.speed DATA_FOLDER CHECKOUT [PART]...`

The demo's targets are ratios to release 0.2.0, and the others' to commit 25f0279.
The parts are drop, presets, reduce, effort and demo.
`--repeats` sets how many of the protocol's splits are used; accuracy needs five.
"""

import argparse
import subprocess
import sys
import tempfile
import time
from itertools import islice
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from sklearn.datasets import make_classification

from benchmarks.reduction import KEEP, accuracy, at_random
from benchmarks.suites import SUITES, Split, geometric_mean, splits, verdict
from benchmarks.timing import Fitted, environment_of, fit_apart

HERE = Path(__file__).parent.parent
PRESETS = "abdrkfste", "abdrste", "abis", "abdre-rr", "abdre-rw"
# Sets of up to ten classes on which no setting of the search was chosen.
UNTUNED = "adult", "bank-marketing", "splice", "page-blocks", "nursery", "covertype-15k"


def fit_in(checkout: Path, name: str, jobs: list[Any]) -> list[Fitted]:
    return fit_apart(f"ateam.{name}", jobs, environment=environment_of(checkout))


def first_splits(given: argparse.Namespace, names: Any) -> list[tuple[str, int, Split]]:
    return [
        (name, seed, split)
        for name in names
        for seed, split in enumerate(islice(splits(given.data, name), given.repeats))
    ]


def by_set(title: str, cases: list[Any], **columns: Any) -> pd.DataFrame:
    table = pd.DataFrame(columns, [case[0] for case in cases]).groupby(level=0, sort=False).mean()
    print(f"\n{title}\n{table.round(2).to_string()}\nmean {table.mean().round(2).to_dict()}")
    return table


def drop(given: argparse.Namespace) -> None:
    X, y = make_classification(200_000, 10, random_state=0)
    for name in "DROP3Selector", "DROP4Selector":
        jobs = [({"random_state": 0}, X, y, None)]
        (old,), (new,) = (fit_in(side, name, jobs) for side in (given.checkout, HERE))
        same = np.array_equal(old.answer, new.answer)
        print(f"{name}: {new.seconds:.1f} s, before {old.seconds:.1f} s; the same rows: {same}")
        verdict(f"{name}, times faster", old.seconds / new.seconds * same, least=10)


def presets(given: argparse.Namespace) -> None:
    cases, ratios = first_splits(given, SUITES["small"]), []
    for preset in PRESETS:
        jobs = [
            ({"preset": preset, "random_state": seed}, s.X, s.y, s.X_test) for _, seed, s in cases
        ]
        old, new = (fit_in(side, "ATeamClassifier", jobs) for side in (given.checkout, HERE))
        table = by_set(preset, cases, before=[f.seconds for f in old], now=[f.seconds for f in new])
        ratios.append(geometric_mean(table.before / table.now))
        print(f"{ratios[-1]:.2f} times faster")
    verdict("The papers' presets, times faster", geometric_mean(ratios), least=4)


def reductions(
    checkout: Path, cases: list[Any], learner: str, effort: float = 1
) -> tuple[list[float], list[float]]:
    """The seconds and the accuracy of each case."""
    settings = {"keep": KEEP, "learner": learner, "effort": effort}
    jobs = [(settings | {"random_state": seed}, s.X, s.y, None) for _, seed, s in cases]
    found = fit_in(checkout, "ATeamSelector", jobs)
    scores = [accuracy(c[2], learner, f.answer) for c, f in zip(cases, found, strict=True)]
    return [f.seconds for f in found], scores


def reduce(given: argparse.Namespace) -> None:
    cases = first_splits(given, SUITES["medium"])
    for learner, efforts in ("knn", [(1, 88.0, 0.25)]), ("c45", [(1, 85.2, 0.25), (4, 86.0, 1)]):
        before, old_scores = reductions(given.checkout, cases, learner)
        for effort, least, most in efforts:
            now, scores = reductions(HERE, cases, learner, effort)
            title = f"{learner} at effort {effort}"
            table = by_set(
                title, cases, before=before, now=now, accuracy_before=old_scores, accuracy=scores
            )
            verdict(f"{title}, accuracy", table.accuracy.mean(), least=least)
            share = geometric_mean(table.now / table.before)
            verdict(f"{title}, share of the earlier time at effort 1", share, most=most)


def effort(given: argparse.Namespace) -> None:
    cases = first_splits(given, UNTUNED)
    random = [at_random(split, "c45", 2000) for _, _, split in cases]
    table = by_set("other sets", cases, chosen=reductions(HERE, cases, "c45", 4)[1], random=random)
    gain = (table.chosen - table.random).mean()
    verdict("c45 at effort 4, points above 2,000 random rows", gain, least=0)


def demo(given: argparse.Namespace) -> None:
    """By the clock, so it needs a quiet machine."""
    found = []
    for checkout in given.checkout, HERE:
        with tempfile.TemporaryDirectory() as folder:
            variables = environment_of(checkout) | {"NUMBA_CACHE_DIR": folder}
            command, times = [sys.executable, "-m", "ateam_launch", "launch", "--agents", "8"], []
            for _ in range(2):
                began = time.perf_counter()
                subprocess.run(command, cwd=folder, env=variables, check=True, capture_output=True)
                times.append(time.perf_counter() - began)
        print(f"{checkout}: {times[0]:.1f} s with an empty cache, then {times[1]:.1f} s")
        found.append(times)
    for title, before, now in zip(("with an empty cache", "again"), *found, strict=True):
        verdict(f"The demo {title}, share of the earlier time", now / before, most=1)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (drop, presets, reduce, effort, demo)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("checkout", type=Path)
    parser.add_argument("parts", nargs="*", default=list(parts))
    parser.add_argument("--repeats", type=int, default=1)
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments)
