"""A comparison's folder: what was asked, and each trial as soon as it is done."""

import json
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass, field
from pathlib import Path

from filelock import FileLock, Timeout

from ateam.errors import InputError
from ateam.records import from_json
from ateam.system.atomic import write_whole
from ateam_launch.folder.formats import FORMAT
from ateam_launch.folder.log_lines import entries
from ateam_launch.runs.records.results import read_record

MARKER = "comparison.json"


@dataclass(frozen=True)
class Experiment:
    datasets: list[str]
    methods: list[str]
    folds: list[int]  # the stacking folds to sweep; empty for each preset's own
    repeats: int
    splits: int  # in one repeat
    seed: int
    fingerprint: str  # of the data, the settings and ateam's version
    metric: str | None = None
    timed: list[str] = field(default_factory=list)  # the datasets that are tested on later rows


@dataclass(frozen=True)
class Measures:
    kept: float
    kept_rows: int
    nodes: int | None
    fit_seconds: float
    size: int | None = None
    # For classes:
    accuracy: float | None = None
    balanced_accuracy: float | None = None
    auc: float | None = None
    log_loss: float | None = None
    kappa: float | None = None
    tree_accuracy: float | None = None
    errors_by_size: list[float] = field(default_factory=list)  # as forward search adds trees
    # For a numeric target:
    rmse: float | None = None
    mae: float | None = None
    r2: float | None = None


@dataclass(frozen=True)
class Trial:
    dataset: str
    method: str
    folds: int | None
    split: int  # counted over all repeats
    measures: Measures | None = None
    error: str | None = None
    stands_for: str = ""  # the full name of a bare `random`, which follows another method

    @property
    def key(self) -> "Trial":
        return Trial(self.dataset, self.method, self.folds, self.split)


class ComparisonFolder:
    def __init__(self, path: Path) -> None:
        self.path, self.marker, self._trials = path, path / MARKER, path / "trials.jsonl"

    def experiment(self) -> Experiment:
        return read_record(self.marker, Experiment)

    def trials(self) -> dict[Trial, Trial]:
        """By key. A line that a crash cut short is passed over, and its trial is done again."""
        found = {}
        with suppress(FileNotFoundError):
            for entry in entries([self._trials.read_bytes()]):
                with suppress(ValueError):
                    trial = from_json(entry, Trial)
                    found[trial.key] = trial
        return found

    @contextmanager
    def hold(self, experiment: Experiment) -> Iterator[None]:
        """Begin the experiment here, or go on with it."""
        if self.marker.exists():
            if self.experiment() != experiment:
                raise InputError(f"{self.path} holds another comparison. Give another --out.")
        elif self.path.is_dir() and any(self.path.iterdir()):
            raise InputError(f"{self.path} is not empty. Give another --out.")
        try:
            self.path.mkdir(parents=True, exist_ok=True)
            write_whole(self.marker, json.dumps({"format": FORMAT, **asdict(experiment)}).encode())
            with FileLock(self.path / "lock", timeout=0):
                yield
        except Timeout:
            raise InputError(f"The comparison in {self.path} is still running.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error

    def add(self, trial: Trial) -> None:
        with self._trials.open("a", encoding="ascii") as file:
            file.write(f"\n{json.dumps(asdict(trial))}\n")
