"""The models that guide a run, a teacher and an earlier model, and what its folder keeps of them.

A resume needs neither the teacher's package nor the earlier run.
"""

from collections.abc import Callable
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any
from zipfile import BadZipFile

import numpy as np
import pandas as pd

from ateam.dataset import Floats
from ateam.errors import RunError
from ateam.models.files import read_model, write_model
from ateam.system.atomic import replacing
from ateam.tables.schema import Schema
from ateam.training import Training
from ateam_launch.folder.formats import damaged
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.runs.inputs.earlier import start_from
from ateam_launch.runs.inputs.including import row_hashes
from ateam_launch.runs.records.results import Earlier
from ateam_launch.runs.stages.run import Run


class StoredTeacher:
    """The run's teacher, which is built and fitted only for rows that the folder lacks."""

    def __init__(self, run: Run, training: Training) -> None:
        self._run, self._training = run, training
        stored = _read_arrays(run.folder.teacher, "rows", "outputs")
        self._rows: np.ndarray = stored[0] if stored else np.empty(0, np.uint64)
        self._outputs: Floats = stored[1] if stored else np.empty((0, training.data.n_outputs))

    def prepare(self, test: Floats) -> None:
        """Refuse a bad teacher now. One that fails only on the held-out rows is not scored."""
        self(self._training.data.values[:1])
        with suppress(RunError):
            self(test)

    def __call__(self, values: Floats) -> Floats:
        hashes = row_hashes(values)
        new = np.flatnonzero(pd.Index(self._rows).get_indexer(hashes) < 0)
        if len(new):
            rows, firsts = np.unique(hashes[new], return_index=True)
            self._outputs = np.vstack([self._outputs, self._teacher(values[new[firsts]])])
            self._rows = np.concatenate([self._rows, rows])
            _write_arrays(self._run.folder.teacher, rows=self._rows, outputs=self._outputs)
        return self._outputs[pd.Index(self._rows).get_indexer(hashes)]

    @cached_property
    def _teacher(self) -> Callable[[Floats], Floats]:
        from ateam_agents.learners.recipes import build_teacher  # These load scikit-learn.
        from ateam_launch.runs.inputs.teacher import OwnTeacher

        request = self._run.request
        self._run.view.stage("Fitting the teacher")
        model = build_teacher(request.teacher, request.allow)
        return OwnTeacher(model, self._training, request.settings.metric == "balanced")


def with_guides(run: Run, training: Training) -> Training:
    """The training rows, with the teacher and the earlier model that the request names."""
    request, folder = run.request, run.folder
    if request.teacher:
        training = training._replace(teacher=StoredTeacher(run, training))
    if request.earlier:
        if not folder.start.exists():
            model = read_model(earlier := Path(request.earlier))
            if earlier.is_dir() and (seen := _seen_by(RunFolder(earlier).seen)):
                _write_arrays(folder.seen_before, columns=seen[0], rows=seen[1])
            write_model(model, folder.start)
        training = training._replace(start=start_from(read_model(folder.start), training))
    return training


def note_rows_seen(run: Run, training: Training, test: Floats) -> Earlier | None:
    """Store hashes of all rows that the model has learned from, and look for the held-out ones.

    The rows of a model that is started from count too. Where those are unknown, none are stored.
    """
    assert training.schema
    name, folder = run.request.earlier, run.folder
    columns = np.sort([column.name for column in training.schema.features])
    rows, count = _hashes_by_name(training.schema, training.data.values), 0
    if name:
        before = _seen_by(folder.seen_before)
        if not (before and np.array_equal(before[0], columns)):
            return Earlier(Path(name).name, None)
        count = int(np.isin(_hashes_by_name(training.schema, test), before[1]).sum())
        rows = np.union1d(rows, before[1])
    _write_arrays(folder.seen, columns=columns, rows=rows)
    return Earlier(Path(name).name, count) if name else None


def _hashes_by_name(schema: Schema, values: Floats) -> np.ndarray:
    """64 bits for each row, whatever the order of the columns and the codes of the categories."""
    hashes = np.zeros(len(values), np.uint64)
    for column, cells in sorted(
        zip(schema.features, values.T, strict=True), key=lambda p: p[0].name
    ):
        if column.categories:
            names = pd.util.hash_array(np.array([*column.categories, ""], object))
            own = names[np.nan_to_num(cells, nan=-1).astype(int)]
        else:
            own = np.where(np.isnan(cells), np.inf, cells + 0.0).view(np.uint64)
        hashes = pd.util.hash_array(hashes ^ own)
    return hashes


def _seen_by(path: Path) -> list[np.ndarray] | None:
    return _read_arrays(path, "columns", "rows")


def _read_arrays(path: Path, *names: str) -> list[np.ndarray] | None:
    if not path.exists():
        return None
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return [arrays[name] for name in names]
    except (BadZipFile, EOFError, KeyError, OSError, TypeError, ValueError) as error:
        raise damaged(path) from error


def _write_arrays(path: Path, **arrays: Any) -> None:
    with replacing(path) as file:
        np.savez(file, **arrays)
