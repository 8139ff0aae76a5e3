"""Every benchmark in turn: `python -m benchmarks DATA_FOLDER`. It takes five hours.

`benchmarks.speed` is not among them, since it needs a checkout of an earlier release.
"""

import subprocess
import sys

TOPICS = (
    "trees reduction any_learner kept_rows ensemble ensemble_speed ablation "
    "constraints forests selectors agents server large reading "
    "predicting export flash importances intervals shapes papers"
)

if len(sys.argv) != 2:
    sys.exit("Usage: python -m benchmarks DATA_FOLDER")
for topic in TOPICS.split():
    print(f"\n=== {topic} ===", flush=True)
    subprocess.run([sys.executable, "-m", f"benchmarks.{topic}", sys.argv[1]], check=True)
