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
from ateam_launch.comparison.trial import Contest, TrialRows, run_trial
from ateam_launch.settings import Settings
from ateam_launch.watching.view import View


def variants(experiment: Experiment) -> list[tuple[str, int | None]]:
    """Each method, once for each count of stacking folds that it is to have."""
    sweep: list[int | None] = [*experiment.folds] or [None]
    return [(m, q) for m in experiment.methods for q in (sweep if has_folds(m) else [None])]


@dataclass
class Comparison:
    experiment: Experiment
    tables: dict[str, Contest]
    settings: Settings
    folder: ComparisonFolder

    def run(self, jobs: int, dask: str | None, view: View) -> None:
        wanted = [
            Trial(dataset, method, folds, split)
            for dataset in self.tables
            for split in range(self.experiment.repeats * self.experiment.splits)
            for method, folds in variants(self.experiment)
            if all(side.any() for side in self._sides(dataset, split))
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
    def _folds(self) -> dict[str, np.ndarray]:
        """Each row's fold in each repeat, (repeats, rows), by table.

        Time cannot be shuffled anew, so with a clock one repeat has twice the folds of them all.
        """
        experiment, found = self.experiment, {}
        for name, (whole, _) in self.tables.items():
            repeats, splits = experiment.repeats, experiment.splits
            if whole.order is not None:
                repeats, splits = 1, 2 * repeats * splits
            rngs = (np.random.default_rng([experiment.seed, r]) for r in range(repeats))
            found[name] = np.array([make_folds(whole, splits, rng) for rng in rngs], np.int16)
        return found

    def _sides(self, dataset: str, split: int) -> TrialRows:
        """With a clock, each fold of the later half is tested, after training on all before it."""
        experiment, folds = self.experiment, self._folds[dataset]
        if self.tables[dataset].whole.order is not None:
            fold = experiment.repeats * experiment.splits + split
            return TrialRows(folds[0] < fold, folds[0] == fold)
        repeat, fold = divmod(split, experiment.splits)
        return TrialRows(folds[repeat] != fold, folds[repeat] == fold)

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
        learner = "c45" if self.tables[trial.dataset].whole.data.targets is None else "any"
        model = other.method if other and is_preset(other.method) else learner
        return replace(trial, stands_for=f"random+{model}")

    def _arguments(self, trial: Trial) -> tuple[TrialRows, Settings]:
        seed = (self.experiment.seed + trial.split) % 2**63
        settings = replace(self.settings, seed=seed, folds=trial.folds)
        if _is_random(trial.method) and (other := self._followed(trial)) and other.measures:
            if is_preset((trial.stands_for or trial.method).removeprefix("random+")):
                settings = replace(settings, folds=other.folds)
            else:
                settings = replace(settings, keep=other.measures.kept_rows)
        return self._sides(trial.dataset, trial.split), settings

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


def _same(table: Contest) -> Contest:
    return table


def _is_random(method: str) -> bool:
    return method.partition("+")[0] == "random"
