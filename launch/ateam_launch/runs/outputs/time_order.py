"""What a summary records and says about time: which rows were tested, and which were not."""

import re
from collections.abc import Iterator

import numpy as np

from ateam.ensembles.interface import TreeEnsemble
from ateam.splitting import recordings
from ateam.tables.table import Table
from ateam.text import listed, quoted
from ateam.training import Training
from ateam_launch.runs.records.results import Summary, TimeOrder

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


def time_sentences(summary: Summary) -> Iterator[str]:
    if order := summary.time_order:
        clock = quoted(order.column)
        if order.recorded_in_turn:
            said = (
                f"By {clock}, the classes were recorded one after another, so the held-out rows "
                "are the latest of each class."
            )
        elif order.cut is None:
            said = (
                f"The held-out rows are the latest groups by {clock}. Groups overlap in time, so "
                "not all of those rows are later than the training rows."
            )
        else:
            said = f"The held-out rows are the latest by {clock}, from {order.cut} on."
        yield f"{said} --holdout 0 trains on the newest rows too."
        if order.recorded_in_turn and not order.new_recordings:
            yield (
                "A class was recorded only once, so no new recording was tested, and one may "
                "score far lower."
            )
    if dates := summary.untested_dates:
        yield (
            f"The model leans on {listed(dates)}, and later rows were not tested. "
            f"To test on them, pass --order-by {quoted(dates[0])}."
        )
