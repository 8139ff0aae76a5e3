"""One way to time a fit for both sides of a ratio, here or in another environment.

Each side warms up on the first rows, and then its fastest fit counts, by the clock.
`fit_apart` runs this file as a script, so it imports nothing of the project.
"""

import os
import pickle
import subprocess
import sys
import time
from collections.abc import Callable
from importlib import import_module
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

WARM_UP_ROWS = 300
_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class Fitted(NamedTuple):
    seconds: float
    answer: np.ndarray  # the predictions for the test rows or, with none, the kept rows


def timed_fit(
    fit: Callable[[Any, Any], Any],
    X: Any,
    y: Any,
    repeats: int,
    warm_up: Callable[[Any, Any], Any] | None = None,
) -> float:
    """The seconds of the fastest of some fits."""
    (warm_up or fit)(X[:WARM_UP_ROWS], y[:WARM_UP_ROWS])
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        fit(X, y)
        times.append(time.perf_counter() - began)
    return min(times)


def environment_of(checkout: Path) -> dict[str, str]:
    """The variables with which Python imports ateam from a checkout."""
    folders = [checkout / part for part in (".", "agents", "memory_server", "launch")]
    if not all(folder.is_dir() for folder in folders):
        sys.exit(f"{checkout} is not a checkout of ateam")
    return os.environ | {"PYTHONPATH": os.pathsep.join(str(f.resolve()) for f in folders)}


def fit_apart(
    name: str,
    jobs: list[tuple[dict[str, Any], Any, Any, Any]],
    repeats: int = 1,
    python: str = sys.executable,
    environment: dict[str, str] | None = None,
) -> list[Fitted]:
    """Fit the class of a dotted name in a new process, on each (parameters, X, y, X_test)."""
    printed = subprocess.check_output(
        [python, "-P", __file__],
        input=pickle.dumps((name, jobs, repeats)),
        env=(environment or os.environ) | _ONE_THREAD,
    )
    return [Fitted(seconds, np.array(answer)) for seconds, answer in pickle.loads(printed)]


def _serve() -> None:
    name, jobs, repeats = pickle.load(sys.stdin.buffer)
    module, _, kind = name.rpartition(".")
    make, found = getattr(import_module(module), kind), []
    for parameters, *tables in jobs:
        # Lists cross between versions of numpy, where pickled arrays may not.
        X, y, X_test = (np.array(part) if isinstance(part, list) else part for part in tables)
        model = make(**parameters)
        # A whole search on the first rows would take as long as one on all.
        brief = make(**parameters | ({"effort": 0.02} if hasattr(model, "effort") else {}))
        seconds = timed_fit(model.fit, X, y, repeats, brief.fit)
        answer = model.sample_indices_ if X_test is None else model.predict(X_test)
        found.append((seconds, answer.tolist()))
    pickle.dump(found, sys.stdout.buffer)


if __name__ == "__main__":
    _serve()
