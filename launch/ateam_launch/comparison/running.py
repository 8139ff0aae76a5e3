"""Does the trials that a comparison still lacks, in parallel."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from dataclasses import dataclass, replace
from functools import cached_property
from importlib import import_module

import joblib
import numpy as np

from ateam.splitting import make_folds
from ateam_launch.cluster.dask_agents import connect
from ateam_launch.comparison.methods import has_folds, is_preset
from ateam_launch.comparison.records import ComparisonFolder, Experiment, Trial
from ateam_launch.comparison.trial import run_trial
from ateam_launch.plans import Training
from ateam_launch.settings import Settings
from ateam_launch.watching.view import View


def variants(experiment: Experiment) -> list[tuple[str, int | None]]:
    """Each method, once for each count of stacking folds that it is to have."""
    sweep: list[int | None] = [*experiment.folds] or [None]
    return [(m, q) for m in experiment.methods for q in (sweep if has_folds(m) else [None])]


@dataclass
class Comparison:
    experiment: Experiment
    tables: dict[str, Training]
    settings: Settings
    folder: ComparisonFolder

    def run(self, jobs: int, dask: str | None, view: View) -> None:
        wanted = [
            Trial(dataset, method, folds, split)
            for dataset, places in self._places.items()
            for split in range(self.experiment.repeats * self.experiment.splits)
            for method, folds in variants(self.experiment)
            if 0 < self._tested(dataset, split).sum() < places.shape[1]
        ]
        self._done = {key: t for key, t in self.folder.trials().items() if t.measures}
        if self._done:
            view.notice(f"{len(self._done):,} of {len(wanted):,} trials are already done.")
        view.stage("Comparing")
        for random in (False, True):  # A random sample takes its size from another method.
            trials = [t for t in wanted if _is_random(t.method) == random and t not in self._done]
            trials = list(map(self._named_in_full, trials))
            for trial in self._on_dask(trials, dask) if dask else self._here(trials, jobs):
                self.folder.add(trial)
                self._done[trial.key] = trial
                view.count(f"{len(self._done):,} of {len(wanted):,} trials")

    @cached_property
    def _places(self) -> dict[str, np.ndarray]:
        """Each row's split in each repeat, (repeats, rows), by table."""
        experiment = self.experiment
        return {
            name: np.array(
                [
                    make_folds(
                        table, experiment.splits, np.random.default_rng([experiment.seed, r])
                    )
                    for r in range(experiment.repeats)
                ],
                np.int8,
            )
            for name, table in self.tables.items()
        }

    def _tested(self, dataset: str, split: int) -> np.ndarray:
        repeat, fold = divmod(split, self.experiment.splits)
        return self._places[dataset][repeat] == fold

    def _followed(self, trial: Trial) -> Trial | None:
        """The first listed method that is a preset or dropped rows on a trial's split."""
        for method, folds in variants(self.experiment):
            other = self._done.get(replace(trial.key, method=method, folds=folds))
            if not (other and other.measures) or _is_random(method):
                continue
            if other.measures.kept < 1 or is_preset(method):
                return other
        return None

    def _named_in_full(self, trial: Trial) -> Trial:
        """Beside an ensemble, a bare `random` is that ensemble, so that only the rows differ."""
        if trial.method != "random":
            return trial
        other = self._followed(trial)
        model = other.method if other and is_preset(other.method) else "c45"
        return replace(trial, stands_for=f"random+{model}")

    def _arguments(self, trial: Trial) -> tuple[np.ndarray, Settings]:
        seed = (self.experiment.seed + trial.split) % 2**63
        settings = replace(self.settings, seed=seed, folds=trial.folds)
        if _is_random(trial.method) and (other := self._followed(trial)) and other.measures:
            if is_preset((trial.stands_for or trial.method).removeprefix("random+")):
                settings = replace(settings, folds=other.folds)
            else:
                settings = replace(settings, keep=other.measures.kept_rows)
        return self._tested(trial.dataset, trial.split), settings

    def _here(self, trials: list[Trial], jobs: int) -> Iterable[Trial]:
        parallel = joblib.Parallel(max(1, min(jobs, len(trials))), return_as="generator_unordered")
        task = joblib.delayed(run_trial)
        return parallel(task(t, self.tables[t.dataset], *self._arguments(t)) for t in trials)

    def _on_dask(self, trials: list[Trial], address: str) -> Iterator[Trial]:
        with closing(connect(address)) as client:
            # As a task's result, a table is made again if its worker dies.
            tables = {n: client.submit(_same, t, pure=False) for n, t in self.tables.items()}
            futures = {
                client.submit(run_trial, t, tables[t.dataset], *self._arguments(t), pure=False): t
                for t in trials
            }
            for future in import_module("distributed").as_completed(futures, loop=client.loop):
                try:
                    yield future.result()
                except Exception as error:
                    yield replace(futures[future], error=f"Dask failed: {error!r}")


def _same(table: Training) -> Training:
    return table


def _is_random(method: str) -> bool:
    return method.partition("+")[0] == "random"
