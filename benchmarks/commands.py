"""Runs a command, and measures it together with all its processes."""

import json
import subprocess
import sys
import time
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

import pandas as pd
import psutil

from benchmarks.suites import Split


class Measured(NamedTuple):
    began: float  # Unix time
    seconds: float
    megabytes: float  # the peak of the processes' proportional set sizes, summed
    agents_megabytes: float  # the same for the agents and their host alone
    coordinator_share: float  # of all processes' CPU time, as last seen
    printed: str

    @property
    def summary(self) -> dict[str, Any]:
        return json.loads(self.printed)


def run_ateam(folder: str | Path, *arguments: object, every: float = 0.5) -> Measured:
    """Memory is looked at `every` so many seconds."""
    command, began = [sys.executable, "-m", "ateam_launch", *map(str, arguments)], time.time()
    process = psutil.Popen(
        command, cwd=folder, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    )
    peak = agents_peak = 0
    spent = {process.pid: 1e-9}
    while True:
        with suppress(subprocess.TimeoutExpired):
            printed, notices = process.communicate(timeout=every)
            break
        with suppress(psutil.Error):
            family = [process, *process.children(recursive=True)]
            sizes = [
                (p.memory_full_info().pss, "ateam_agents.process.host" in p.cmdline())
                for p in family
            ]
            spent |= {p.pid: sum(p.cpu_times()[:2]) for p in family}
            peak = max(peak, sum(size for size, _ in sizes))
            agents_peak = max(agents_peak, sum(size for size, agent in sizes if agent))
    if process.returncode:
        raise RuntimeError(notices)
    share = spent[process.pid] / sum(spent.values())
    return Measured(began, time.time() - began, peak / 1e6, agents_peak / 1e6, share, printed)


def write_csv(split: Split, path: Path, test_path: Path | None = None) -> None:
    for file, X, y in (path, split.X, split.y), (test_path, split.X_test, split.y_test):
        if file:
            pd.DataFrame(X).round(5).assign(**{"class": y}).to_csv(file, index=False)
