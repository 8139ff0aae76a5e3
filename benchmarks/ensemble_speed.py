"""The time and memory of a default fit on all cores, on a quiet machine. Give `--before`."""

from benchmarks.session import Session, main
from benchmarks.suites import SUITES, geometric_mean, verdict


def compare(session: Session, names: list[str]) -> None:
    own = {"ateam": session.apart(), "before": session.earlier()}
    table = session.table(names, own, timed=True)
    verdict("Peak MB", table["ateam", "MB"].max(), most=2000)
    if session.before:
        ratio = geometric_mean(table["ateam", "seconds"] / table["before", "seconds"])
        verdict("Time over that before", ratio, most=1.5)
        verdict("The same, where quality needs it", ratio, most=3)


PARTS = {
    "medium": lambda session: compare(session, SUITES["medium"]),
    "hard": lambda session: compare(session, SUITES["hard"]),
    "million": lambda session: compare(session, ["million"]),
}

if __name__ == "__main__":
    main(__doc__, PARTS)
