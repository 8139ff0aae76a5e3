"""What each part of the default ensemble is worth, at size 500 on the medium suite.

`python -m benchmarks.ablation DATA [REPEATS]`
"""

import sys
import time
from contextlib import ExitStack
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
from ateam.stack.fitting.grower import Grower

from ateam.sampling import stratified_sample
from benchmarks.ensemble import fitted, held_out_loss
from benchmarks.suites import Split, measure_all, verdict

_GROW = Grower.grow
_STACKER = "ateam_launch.plans.stack.stacker"

# Each variant's settings, and what it replaces in the code.
VARIANTS: dict[str, tuple[dict[str, Any], dict[str, Any]]] = {
    "whole": ({}, {}),
    # The time that the search would take goes into more trees instead.
    "no search": (
        {"iterations": 0, "effort": 6},
        {"ateam.stack.fitting.grower.Grower.grow": lambda *given: _GROW(*given[:-1], False)},
    ),
    "no teacher": ({}, {"ateam.stack.fitting.lesson._FEWEST_BLENDED": np.inf}),
    "no directions": ({}, {"ateam.stack.fitting.axes.Axes.mixable": np.False_}),
    "no shared features": ({}, {f"{_STACKER}._SHARED_FEATURES": 0}),
    "no tree searched again": ({}, {f"{_STACKER}._SEARCH_AGAIN": np.inf}),
    "random kept rows": (
        {},
        {
            "ateam_launch.plans.stack.plan.choose_rows": lambda data, keep, _, rng: (
                stratified_sample(data.labels, keep, rng)
            )
        },
    ),
}


def measure(split: Split, seed: int) -> dict[str, float]:
    figures = {}
    for name, (settings, replaced) in VARIANTS.items():
        with ExitStack() as stack:
            for target, value in replaced.items():
                stack.enter_context(patch(target, value))
            began = time.process_time()
            model = fitted(split, seed, size=500, **settings)
        figures[f"{name}, CPU s"] = time.process_time() - began
        figures[name], figures[f"{name}, loss"] = split.score(model), held_out_loss(split, model)
    return figures


if __name__ == "__main__":
    repeats = int(sys.argv[2]) if sys.argv[2:] else None
    mean = measure_all(measure, Path(sys.argv[1]), "medium", repeats).mean()
    verdict("Points that the search adds", mean["whole"] - mean["no search"], least=0.5)
