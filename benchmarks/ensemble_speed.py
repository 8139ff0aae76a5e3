"""The time and memory of a default fit on all cores, on a quiet machine. Give `--before`."""

from benchmarks.harness import Harness, main
from benchmarks.suites import SUITES, geometric_mean, verdict


def compare(harness: Harness, names: list[str]) -> None:
    own = {"ateam": harness.apart(), "before": harness.earlier()}
    table = harness.table(names, own, timed=True)
    verdict("Peak MB", table["ateam", "MB"].max(), most=2000)
    if harness.before:
        ratio = geometric_mean(table["ateam", "seconds"] / table["before", "seconds"])
        verdict("Time over that before", ratio, most=1.5)
        verdict("The same, where quality needs it", ratio, most=3)


PARTS = {
    "medium": lambda harness: compare(harness, SUITES["medium"]),
    "hard": lambda harness: compare(harness, SUITES["hard"]),
    "million": lambda harness: compare(harness, ["million"]),
}

if __name__ == "__main__":
    main(__doc__, PARTS)
