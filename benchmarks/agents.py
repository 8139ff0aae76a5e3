"""How soon agents are at work, what they weigh, and what a second core gains."""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

from benchmarks.commands import run_ateam, write_csv
from benchmarks.suites import splits, timed, verdict


def start_up(scratch: Path) -> None:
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


def scaling(scratch: Path, folder: Path) -> None:
    write_csv(next(splits(folder, "satimage")), scratch / "data.csv")
    for job in (
        ("reduce", "--keep", 200, "--learner", "c45", "--effort", 20),
        ("launch", "--effort", 6),
    ):
        common = *job, "data.csv", "--seed", 0, "--holdout", 0
        seconds = {
            n: run_ateam(scratch, *common, "--agents", n, every=60).seconds for n in (1, 2, 8)
        }
        print(job[0], ", ".join(f"{n} agent(s) {time:.1f} s" for n, time in seconds.items()))
        verdict(f"{job[0]}, two agents against one", seconds[1] / seconds[2], least=1.7)
        verdict(f"{job[0]}, the time of eight over that of two", seconds[8] / seconds[2], most=1.15)


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as name:
        start_up(Path(name))
        scaling(Path(name), Path(sys.argv[1]))
