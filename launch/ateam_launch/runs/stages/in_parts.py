"""A reduction of several files: each alone, then the union, so one part at a time is in memory."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ateam.dataset import Dataset
from ateam.errors import AteamError, InputError, RunError
from ateam.sampling import class_quotas, draw_by_odds
from ateam.tables.parts import combine
from ateam.tables.read import read_table
from ateam.text import printable
from ateam_launch.cluster.dask_agents import connect
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.plans import Training
from ateam_launch.runs.inputs.files import digest, require_unchanged
from ateam_launch.runs.inputs.holdout import TableSplit
from ateam_launch.runs.inputs.including import find_included, require_found
from ateam_launch.runs.inputs.parts_in_time import cut_parts, times_of_part
from ateam_launch.runs.stages.part_tasks import Reduced, reduce_part, score_part
from ateam_launch.runs.stages.run import Run
from ateam_launch.runs.stages.source import RowSource
from ateam_launch.scoring.answers import Answers, Entrant, joined


class RowSourceInParts(RowSource):
    """The union of the parts' prototypes. Each part's test rows stay in its file."""

    whole = False

    def _read(self) -> TableSplit:
        run, request = self.run, self.run.request
        if request.include:
            _check_included(run)
        shares = [request.holdout] * len(request.data)
        if request.holdout:
            numbered = ((request, number) for number in range(len(request.data)))
            times = _each(run, "Looking for a clock in", times_of_part, numbered)
            shares, self.time_order = cut_parts(times, request.holdout)
        self._parts = parts = _reduce_parts(run, shares)
        others = [digest(name) for name in request.inputs[len(parts) :]]
        require_unchanged(run.folder, request.inputs, [part.digest for part in parts] + others)
        table = combine([part.prototypes for part in parts])
        request.check_output(table)
        data = table.dataset
        self._counts = np.concatenate([part.counts for part in parts])
        weights = np.concatenate([part.weights for part in parts])
        keep = self.settings.rows_to_keep(round(self._counts.sum()), data.n_classes)
        self.settings = replace(self.settings, keep=keep)
        common = [line for line in parts[0].notices if all(line in p.notices for p in parts)]
        self.notices = [*common, *table.notices]
        for name, part in zip(request.data, parts, strict=True):
            self.cost.add(part.cost)
            self.notices += [
                printable(f"{name}: {line}") for line in part.notices if line not in common
            ]
        included = find_included(request, table)[0] if request.include else None
        training = Training(data, None, table.schema, table.classes, weights, included)
        return TableSplit(table, np.arange(len(weights)), training, data.take(np.empty(0, int)))

    def class_sizes(self) -> np.ndarray:
        return np.bincount(self.split.training.data.labels, self._counts).round().astype(int)

    def count_test_rows(self) -> int:
        return super().count_test_rows() + sum(part.test_rows for part in self._parts)

    def count_duplicates(self) -> int:
        return super().count_duplicates() + sum(part.duplicates for part in self._parts)

    def random_rows(self, count: int, draw: int) -> Dataset:
        data, rng = self.split.training.data, self.run.rng(f"baseline {draw}")
        quotas = class_quotas(self.class_sizes(), count, self.settings.metric == "balanced")
        rows = [
            draw_by_odds(self._counts * (data.labels == label), quota, rng)
            for label, quota in enumerate(quotas)
        ]
        return data.take(np.sort(np.concatenate(rows)))

    def answers(self, entrants: list[Entrant]) -> list[Answers] | None:
        if self.run.request.test:
            return super().answers(entrants)
        run, table, total = self.run, self.split.table, self.count_test_rows()
        arguments = (
            (run.request, number, part.held_out, table.schema, table.classes, entrants, total)
            for number, part in enumerate(self._parts)
            if part.test_rows
        )
        by_part = _each(run, "Scoring on", score_part, arguments)
        return list(map(joined, zip(*by_part, strict=True))) if all(by_part) else None


def _check_included(run: Run) -> None:
    """Refuse bad included rows before the first part is searched."""
    request, found, keep = run.request, [], run.request.settings.keep
    for name in request.data:
        run.view.stage(f"Looking for the included rows in {Path(name).name}")
        found.append(find_included(request, read_table(name, **request.reading, part=True))[1])
    require_found(request, np.any(found, axis=0))
    if isinstance(keep, int) and keep < len(found[0]):
        raise InputError(f"keep asks for {keep:,} rows, but {len(found[0]):,} are included")


def _reduce_parts(run: Run, holdouts: list[float]) -> list[Reduced]:
    request, whole = run.request, run.request.deployment

    def arguments() -> Iterator[tuple[Any, ...]]:
        for number in range(len(request.data)):
            seconds = run.timer.for_search(0.5 / (len(request.data) - number))
            deployment = Deployment(
                agents=0 if whole.dask else whole.agents,
                seconds=0 if run.stop.is_set() else seconds,
                allow=request.allow,
            )
            yield replace(request, holdout=holdouts[number]), number, deployment

    began, parts = run.timer.elapsed, _each(run, "Reducing", reduce_part, arguments())
    searching = sum(part.cost.seconds for part in parts)
    run.timer.reading_seconds = max(0.0, run.timer.elapsed - began - searching) / 2
    return parts


def _each(
    run: Run, doing: str, task: Callable[..., Any], arguments: Iterator[tuple[Any, ...]]
) -> list[Any]:
    """A task's results for the parts, whose numbers are the second of its arguments."""
    names, address, results = run.request.data, run.request.deployment.dask, []

    def announce(number: int) -> None:
        run.view.stage(f"{doing} part {number + 1} of {len(names)}, {Path(names[number]).name}")

    if address is None:
        for given in arguments:
            announce(given[1])
            results.append(task(*given))
        return results
    run.view.stage("Connecting to Dask")
    with closing(connect(address)) as client:
        futures = {
            number: client.submit(task, request.with_whole_paths(), number, *rest, pure=False)
            for request, number, *rest in arguments
        }
        for number, future in futures.items():
            announce(number)
            try:
                results.append(future.result())
            except AteamError:
                raise
            except Exception as error:
                raise RunError(f"Dask failed on {names[number]}: {error!r}") from error
    return results
