"""What more agents gain, how soon they are at work, and what they weigh. Use a quiet machine."""

import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path

from benchmarks.commands import run_ateam, write_csv
from benchmarks.harness import HERE, Contender, Harness, main
from benchmarks.replay import Recording
from benchmarks.suites import SUITES, Figures, Split, geometric_mean, timed, verdict
from benchmarks.timing import environment_of


def start_up(harness: Harness) -> None:
    with tempfile.TemporaryDirectory() as scratch:
        _start_up(Path(scratch))


def _start_up(scratch: Path) -> None:
    run_ateam(scratch, "launch", "--effort", 0.1)  # fills the cache of compiled code
    ratios = []
    for turn in range(5):
        peer = timed(lambda: subprocess.run([sys.executable, "-c", "import sklearn"], check=True))
        run = run_ateam(scratch, "launch", "--agents", 8, "--out", f"demo-{turn}", every=60)
        with (scratch / f"demo-{turn}" / "logs" / "run.jsonl").open() as log:
            firsts = {
                e["agent"]: e["time"] for e in reversed([*map(json.loads, log)]) if "job" in e
            }
        waited = max(firsts.values()) - run.began
        print(f"{len(firsts)} agents had logged a job after {waited:.2f} s of {run.seconds:.2f} s;")
        print(f"    import sklearn takes {peer:.2f} s")
        ratios.append(waited / peer)
    verdict("Eight agents at work, in imports of scikit-learn", statistics.median(ratios), most=3)
    run = run_ateam(scratch, "launch", "--agents", 8, "--effort", 5, every=0.2)
    verdict("Eight agents and their host, MB", run.agents_megabytes, most=500)


@contextmanager
def _on_disk(split: Split, seed: int, effort: float) -> Iterator[tuple[Path, list[str]]]:
    """A folder that holds a split, and the arguments with which a command reads it."""
    nominal = [word for name in split.X.select_dtypes("category") for word in ("--nominal", name)]
    options = f"data.csv --test test.csv --seed {seed} --effort {effort} --json --nominal class"
    with tempfile.TemporaryDirectory() as scratch:
        write_csv(split, Path(scratch, "data.csv"), Path(scratch, "test.csv"))
        yield Path(scratch), [*options.split(), *nominal]


def _command(command: str, split: Split, seed: int, effort: float, agents: int) -> Figures:
    with _on_disk(split, seed, effort) as (scratch, arguments):
        run = run_ateam(scratch, *command.split(), *arguments, "--agents", agents)
    found = {"seconds": run.seconds, "coordinator's share": run.coordinator_share}
    return found | {"accuracy": 100 * run.summary["accuracy"]}


def _by_agents(harness: Harness, command: str, effort: float, *counts: int) -> dict[str, Contender]:
    with tempfile.TemporaryDirectory() as scratch:  # This fills the cache of compiled code.
        run_ateam(scratch, "launch", "--effort", 0.1, "--agents", 0)
    measure = partial(_command, command)
    return {str(n): harness.own("ateam", measure, effort=effort, agents=n) for n in counts}


def two(harness: Harness) -> None:
    """The whole command."""
    table = harness.table(SUITES["hard"], _by_agents(harness, "launch", 10, 1, 2), timed=True)
    ratio = geometric_mean(table["1", "seconds"] / table["2", "seconds"])
    verdict("Two agents against one", ratio, least=1.7)
    share = table["2", "coordinator's share"].mean()
    verdict("The coordinator's share of the CPU time", share, most=0.1)


def reduce(harness: Harness) -> None:
    contenders = _by_agents(harness, "reduce --keep 200 --learner c45", 20, 1, 2, 8)
    seconds = harness.table(["satimage"], contenders, timed=True).mean().xs("seconds", level=1)
    verdict("Two agents against one", seconds["1"] / seconds["2"], least=1.7)
    verdict("The time of eight over that of two", seconds["8"] / seconds["2"], most=1.15)


def _replayed(split: Split, seed: int, effort: float) -> Figures:
    with _on_disk(split, seed, effort) as (scratch, arguments):
        command = [sys.executable, "-m", "benchmarks.replay", "times.json", "launch", *arguments]
        environment = environment_of(HERE)
        subprocess.run(command, cwd=scratch, env=environment, check=True, capture_output=True)
        times = Recording(*json.loads((scratch / "times.json").read_text()))
    alone = times.seconds(1)
    found = {"CPU seconds": alone, "serial share": times.serial / alone, "width": times.width}
    return found | {f"{n} agents": alone / times.seconds(n) for n in (2, 8, 32)}


def replay(harness: Harness) -> None:
    """The whole command, replayed from CPU times, so other work on the machine does little harm."""
    contenders = {"ateam": harness.own("ateam replayed", _replayed, effort=40)}
    table = harness.table(SUITES["hard"], contenders)["ateam"]
    verdict("32 agents against one", geometric_mean(table["32 agents"]), least=16)
    verdict("The serial share", table["serial share"].mean(), most=0.03)


if __name__ == "__main__":
    main(__doc__, {"two": two, "replay": replay, "reduce": reduce, "start-up": start_up})
