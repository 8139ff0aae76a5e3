"""Where a run's rows come from. A table in parts has a subclass in `in_parts.py`."""

import numpy as np

from ateam.dataset import Dataset
from ateam_launch.runs.holdout import Split, read_split, read_test_rows, repeats
from ateam_launch.runs.inputs import digest, require_unchanged
from ateam_launch.runs.run import Effort, Run
from ateam_launch.runs.scoring import Entrant, thinned


class Source:
    """The training and test rows of one table that fits in memory."""

    whole = True  # whether `split.training` holds all training rows

    def __init__(self, run: Run) -> None:
        self.run, self.settings = run, run.request.settings
        self.effort = Effort()  # spent before the run's own search
        split = self._read()
        if run.request.test:
            split = split._replace(test=read_test_rows(run.request, split.table))
        self.split = split

    def _read(self) -> Split:
        run, request = self.run, self.run.request
        run.view.stage(f"Reading {request.data[0]}")
        began = run.clock.elapsed
        split = read_split(request, request.data[0], run.rng("holdout"))
        request.check_output(split.table)
        require_unchanged(run.folder, request.inputs, [digest(name) for name in request.inputs])
        run.clock.reading_seconds = run.clock.elapsed - began
        self.notices = list(split.table.notices)
        return split

    def class_sizes(self) -> np.ndarray:
        """The count of training rows in each class."""
        data = self.split.training.data
        return np.bincount(data.labels, minlength=data.n_classes)

    def count_test_rows(self) -> int:
        return len(self.split.test.labels)

    def count_duplicates(self) -> int:
        """The test rows that have the very features of a training row."""
        return int(repeats(self.split.test.values, self.split.training.data.values).sum())

    def random_rows(self, count: int) -> Dataset:
        """A random sample of the training rows, for a baseline."""
        return thinned(self.split.training.data, count, self.run.rng("baseline"))

    def confusions(self, entrants: list[Entrant]) -> list[np.ndarray | None]:
        """Each entrant's confusion counts on the test rows."""
        return [entrant.confusion(self.split.test) for entrant in entrants]
