"""One measured fit of the default model, in this process or in a new one from any checkout.

`fit_in` runs this file as a script, so it imports nothing of the benchmarks.
"""

import pickle
import re
import subprocess
import sys
import time
from functools import cache
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from sklearn.datasets import make_classification

import ateam


class Answers(NamedTuple):
    outputs: np.ndarray  # for the test rows: probabilities, or predictions
    size: int
    kept: np.ndarray  # the positions of the kept rows
    seconds: float  # of the fit, by the clock
    cpu_seconds: float


def estimator(y: np.ndarray, **settings: Any) -> Any:
    """A target of floats is numeric."""
    return (ateam.ATeamRegressor if y.dtype.kind == "f" else ateam.ATeamClassifier)(**settings)


@cache
def warm_up(numeric: bool) -> None:
    X, y = make_classification(300, 6, random_state=0)
    y = X[:, 0] + y if numeric else y
    estimator(y, effort=0.05, random_state=0).fit(X, y).predict(X)


def outputs_of(model: Any, X: Any) -> np.ndarray:
    return getattr(model, "predict_proba", model.predict)(X)


def fit_here(settings: dict[str, Any], X: Any, X_test: Any, y: np.ndarray) -> Answers:
    warm_up(y.dtype.kind == "f")
    began, cpu = time.perf_counter(), time.process_time()
    model = estimator(y, **settings).fit(X, y)
    times = time.perf_counter() - began, time.process_time() - cpu
    return Answers(outputs_of(model, X_test), model.size_, model.sample_indices_, *times)


def fit_in(environment: dict[str, str], *arguments: Any) -> tuple[Answers, float]:
    """`fit_here` in a new process, and that process's peak of memory in MB."""
    command = [sys.executable, "-P", __file__]
    printed = subprocess.check_output(command, input=pickle.dumps(arguments), env=environment)
    answers, megabytes = pickle.loads(printed)
    return Answers(*answers), megabytes


if __name__ == "__main__":
    found = tuple(fit_here(*pickle.load(sys.stdin.buffer)))
    # `getrusage` would count the parent's memory too.
    (peak,) = re.findall(r"VmHWM:\s*(\d+)", Path("/proc/self/status").read_text())
    pickle.dump((found, int(peak) * 1024 / 1e6), sys.stdout.buffer)
