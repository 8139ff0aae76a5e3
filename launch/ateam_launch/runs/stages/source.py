"""Where a run's rows come from. A table in parts has a subclass in `in_parts.py`."""

import numpy as np

from ateam.dataset import Dataset, Floats, Rows
from ateam.sampling import stratified_sample
from ateam.text import listed
from ateam_launch.runs.inputs.files import digest, require_unchanged
from ateam_launch.runs.inputs.holdout import TableSplit, read_split, read_test_rows, repeats
from ateam_launch.runs.records.results import TimeOrder
from ateam_launch.runs.stages.run import Run, SearchCost
from ateam_launch.scoring.answers import Answers, Entrant, answer_all

_FEWEST_GROUPS = 5  # Fewer say too little of their own spread, so the rows' is taken.


class RowSource:
    """The training and test rows of one table that fits in memory."""

    whole = True  # whether `split.training` holds all training rows
    time_order: TimeOrder | None = None  # how a clock cut off the test rows, if not in one table

    def __init__(self, run: Run) -> None:
        self.run, self.settings = run, run.request.settings
        self.cost = SearchCost()  # spent before the run's own search
        split = self._read()
        self.settings = self.settings.for_target(split.training.data.targets is not None)
        if run.request.test:
            split = split._replace(test=read_test_rows(run.request, split.table))
        self.split = split

    def _read(self) -> TableSplit:
        run, request = self.run, self.run.request
        run.view.stage(f"Reading {listed(request.data, 3)}")
        began = run.timer.elapsed
        split = read_split(request, request.data, run.rng("holdout"))
        request.check_output(split.table)
        require_unchanged(run.folder, request.inputs, [digest(name) for name in request.inputs])
        run.timer.reading_seconds = run.timer.elapsed - began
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

    def test_weights_and_groups(self) -> tuple[Floats, Rows | None]:
        """Of rows that are held out of one table. Those of other files weigh 1 and stand alone."""
        table, ones = self.split.table, np.ones(self.count_test_rows())
        if self.run.request.test or not self.whole:
            return ones, None
        weights = ones if table.weights is None else table.weights[table.held_out]
        groups = None if table.groups is None else table.groups[table.held_out]
        if groups is not None and len(np.unique(groups)) < _FEWEST_GROUPS:
            groups = None
        return weights if weights.any() else ones, groups

    def random_rows(self, count: int, draw: int) -> Dataset:
        """A sample of the training rows for a baseline, stratified as a search's first rows are."""
        data, rng = self.split.training.data, self.run.rng(f"baseline {draw}")
        even = self.settings.metric == "balanced"
        return data.take(stratified_sample(data.labels, count, rng, even))

    def answers(self, entrants: list[Entrant]) -> list[Answers] | None:
        """Each entrant's answers on the test rows, or None if one fails."""
        return answer_all(entrants, self.split.test)
