"""How long the default ensemble takes, beside the forest, and what more agents and effort give.

`python -m benchmarks.ensemble_speed DATA [million|fits|agents]...`, on a quiet machine.
"""

import resource
import sys
import tempfile
from functools import partial
from pathlib import Path

from sklearn.ensemble import RandomForestClassifier

from ateam import ATeamClassifier
from benchmarks.commands import Measured, run_ateam, write_csv
from benchmarks.peers import default_lightgbm
from benchmarks.suites import CODED, SUITES, generate, geometric_mean, splits, timed, verdict


def fits(folder: Path) -> None:
    """One fit each, on all cores, after a fit of each on another table."""
    ours, forest = (
        ATeamClassifier(random_state=0),
        RandomForestClassifier(n_jobs=-1, random_state=0),
    )
    warm = next(splits(folder, "heart"))
    ours.fit(warm.X, warm.y), forest.fit(warm.X, warm.y), default_lightgbm(warm, -1)
    for suite in "medium", "hard":
        ratios = []
        for name in SUITES[suite]:
            split = next(splits(folder, name))
            plain = split.one_hot()
            mine = timed(partial(ours.fit, split.X, split.y))
            theirs = timed(partial(forest.fit, plain.X, plain.y))
            boosted = timed(partial(default_lightgbm, split, -1))
            print(f"{name}: {mine:.1f} s; the forest {theirs:.2f} s, LightGBM {boosted:.2f} s")
            ratios.append(mine / theirs)
        verdict(f"{suite}, times the forest's fit", geometric_mean(ratios), most=5)


def launch(folder: Path, name: str, *options: object) -> Measured:
    split = next(splits(folder, name))
    nominal = [word for at in CODED.get(name, ()) for word in ("--nominal", split.X.columns[at])]
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(split, Path(scratch, "data.csv"), Path(scratch, "test.csv"))
        job = "launch", "data.csv", "--test", "test.csv", "--seed", 0, "--json", *nominal
        run = run_ateam(scratch, *job, *options)
    summary = run.summary
    print(
        f"{name} {' '.join(map(str, options))}: {run.seconds:.1f} s, {summary['accuracy']:.2%}, "
        f"log loss {summary['log_loss']:.4f}, {summary['evaluations']:,} evaluations, "
        f"{run.coordinator_share:.0%} of the CPU time in the coordinator",
        flush=True,
    )
    return run


def agents(folder: Path) -> None:
    """One agent and two, then two at a higher effort."""
    options = ("--agents", 1), ("--agents", 2), ("--agents", 2, "--effort", 4)
    runs = [[launch(folder, name, *given) for given in options] for name in SUITES["hard"]]
    speed_up = geometric_mean(one.seconds / two.seconds for one, two, _ in runs)
    verdict("Two agents against one", speed_up, least=1.5)
    change = sum(more.summary["log_loss"] - less.summary["log_loss"] for _, less, more in runs)
    verdict("Log loss at effort 4, less that at 1", change / len(runs), most=0)
    share = geometric_mean(more.coordinator_share for *_, more in runs)
    verdict("The coordinator's share at effort 4", share, most=0.2)


def million(folder: Path) -> None:
    """The forest's time is that of four trees, times 25. `large` has its accuracy."""
    ours, warm, split = ATeamClassifier(random_state=0), generate(30_000), generate(1_000_000)
    ours.set_params(effort=0.1).fit(warm.X, warm.y).set_params(effort=1)
    seconds = timed(partial(ours.fit, split.X, split.y))
    verdict("Peak GB", resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6, most=3)
    forest = 25 * timed(partial(RandomForestClassifier(4, n_jobs=2).fit, split.X, split.y))
    print(f"{seconds:.0f} s, {split.score(ours):.2f}%, {ours.size_:,} numbers")
    verdict("Share of the forest's time", seconds / forest, most=1 / 6)


if __name__ == "__main__":
    parts = {part.__name__: part for part in (million, fits, agents)}
    for part in sys.argv[2:] or parts:
        parts[part](Path(sys.argv[1]))
