"""The generated table of 1,000,000 x 20, alone and as ten parts, through the command line."""

import tempfile
from pathlib import Path

import numpy as np
from sklearn.ensemble import RandomForestClassifier

from benchmarks.commands import Measured, run_ateam, write_csv
from benchmarks.suites import generate, timed, verdict

ROWS = 1_000_000


def report(what: str, run: Measured) -> float:
    """Print a run, and return its gain over a random sample in points."""
    summary = run.summary
    ours, random = 100 * summary["accuracy"], 100 * summary["baselines"][0]["accuracy"]
    print(
        f"{what}: {run.seconds:.1f} s, {run.megabytes:.0f} MB, {summary['kept_rows']:,} rows, "
        f"{ours:.2f}% against {random:.2f}% on a random sample",
        flush=True,
    )
    return ours - random


def whole(scratch: Path) -> None:
    split = generate(ROWS)
    write_csv(split, scratch / "large.csv", scratch / "test.csv")
    write_csv(split.take(np.arange(ROWS // 10)), scratch / "tenth.csv")
    common = "--test", "test.csv", "--agents", 8, "--seed", 0, "--json"
    tenth, large = (
        run_ateam(scratch, "reduce", f, "--keep", 1000, *common) for f in ("tenth.csv", "large.csv")
    )
    report("reduce, 100,000 rows", tenth)
    verdict("reduce, points above a random 1,000", report("reduce", large), least=8)
    verdict("reduce, MB", large.megabytes, most=2000)
    verdict("reduce, times as long as for 100,000 rows", large.seconds / tenth.seconds, most=10)
    launch = run_ateam(scratch, "launch", "large.csv", *common)
    report("launch", launch)
    verdict("launch, MB", launch.megabytes, most=2000)
    forest = RandomForestClassifier(n_jobs=-1, random_state=0)
    on_as_many = split.sample(launch.summary["kept_rows"], 0).accuracy(forest)
    gain = 100 * launch.summary["accuracy"] - on_as_many
    verdict("launch, points above the forest on as many rows", gain, least=0)
    seconds = timed(lambda: forest.fit(split.X, split.y))
    print(f"The forest on all rows: {seconds:.0f} s, {split.score(forest):.2f}%")
    verdict("reduce, share of the forest's time", large.seconds / seconds, most=0.1)
    verdict("launch, share of the forest's time", launch.seconds / seconds, most=0.25)
    verdict(
        "launch, points beside the forest",
        100 * launch.summary["accuracy"] - split.score(forest),
        least=-1,
    )


def in_parts(scratch: Path) -> None:
    split, names = generate(10 * ROWS), [f"part-{number}.csv" for number in range(10)]
    for number, name in enumerate(names):
        write_csv(split.take(np.arange(ROWS) + number * ROWS), scratch / name)
    del split
    one, ten = (
        run_ateam(scratch, "reduce", *files, "--keep", 1000, "--seed", 0, "--json", every=0.1)
        for files in (names[:1], names)
    )
    report("one part", one)
    verdict("Ten parts, points above a random sample", report("ten parts", ten), least=0)
    verdict("Ten parts, times the memory of one", ten.megabytes / one.megabytes, most=1.5)


if __name__ == "__main__":
    for benchmark in whole, in_parts:
        with tempfile.TemporaryDirectory() as name:
            benchmark(Path(name))
