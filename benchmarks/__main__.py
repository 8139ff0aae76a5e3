"""Every benchmark in turn: `python -m benchmarks DATA_FOLDER [CHECKOUT]`. It takes many hours.

CHECKOUT holds an earlier release. Without it, the targets that are ratios to one are left out.
"""

import subprocess
import sys

TOPICS = (
    "trees reduction any_learner kept_rows ensemble numeric ensemble_speed ablation sweep "
    "constraints forests selectors agents server large reading "
    "predicting export flash importances features papers speed"
)

if len(sys.argv) not in (2, 3):
    sys.exit("Usage: python -m benchmarks DATA_FOLDER [CHECKOUT]")
folder, *checkout = sys.argv[1:]
before = checkout and ["--before", *checkout]
more = {"ensemble": before, "ensemble_speed": before, "speed": checkout}
for topic in TOPICS.split():
    if checkout or topic != "speed":
        print(f"\n=== {topic} ===", flush=True)
        command = [sys.executable, "-m", f"benchmarks.{topic}", folder, *more.get(topic, [])]
        subprocess.run(command, check=True)
