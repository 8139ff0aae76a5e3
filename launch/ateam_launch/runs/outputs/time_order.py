"""What a summary records about time: which rows were tested, and which were not."""

import re

import numpy as np

from ateam.ensembles.interface import TreeEnsemble
from ateam.splitting import recordings
from ateam.tables.table import Table
from ateam.training import Training
from ateam_launch.runs.records.results import TimeOrder

_DATE_NAME = re.compile(r"(?i)timestamp|(^|[\W_])(date|datetime)($|[\W_])")
_LEANS = 0.05  # a column's share of the model's importances
_OVERLAP = 0.01  # the share of training rows that may be later than the cut


def time_order_of(table: Table) -> TimeOrder | None:
    """How a clock cut the held-out rows off, if one did."""
    held, order = table.held_out, table.order
    if table.clock is None or order is None or not held.any():
        return None
    column, runs = table.clock.column, recordings(Training(table.dataset, order=order))
    if runs is not None:
        new = table.groups is not None or not np.isin(runs[held], runs[~held]).any()
        return TimeOrder(column.name, None, recorded_in_turn=True, new_recordings=bool(new))
    first = np.flatnonzero(held)[order[held].argmin()]
    clean = np.mean(order[~held] > order[first]) <= _OVERLAP or table.groups is None
    return TimeOrder(column.name, table.clock.spell(first) if clean else None)


def untested_dates(table: Table, ensemble: TreeEnsemble | None) -> list[str]:
    """The columns of dates on which a model leans, if its held-out rows were drawn at random."""
    features = table.schema.features
    dates = [
        at
        for at, column in enumerate(features)
        if column.temporal == "date" or (column.holds_numbers and _DATE_NAME.search(column.name))
    ]
    if not (dates and ensemble and table.held_out.any()) or (table.clock and table.clock.usable):
        return []
    importances = ensemble.column_importances(len(features))
    return [features[at].name for at in dates if importances[at] >= _LEANS]
