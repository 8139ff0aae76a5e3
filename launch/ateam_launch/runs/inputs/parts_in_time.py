"""Where time cuts a table in parts, so that its latest rows are held out in whichever part."""

from pathlib import Path
from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats
from ateam.splitting import recordings
from ateam.tables.clock import may_be_clock
from ateam.tables.columns import Column
from ateam.tables.formats.opening import open_source, reading
from ateam.tables.formats.source import Options
from ateam.tables.loading import load_batches
from ateam.tables.read import read_table
from ateam_launch.runs.inputs.holdout import training_of
from ateam_launch.runs.records.request import Request
from ateam_launch.runs.records.results import TimeOrder

_MARKS = 1000


class Times(NamedTuple):
    column: Column
    marks: Floats  # evenly spaced quantiles of a part's times
    rows: int


def times_of_part(request: Request, number: int) -> Times | None:
    """None unless the part's clock can be compared with those of the other parts."""
    name = request.data[number]
    if "order_by" not in request.reading and not _may_have_clock(request, Path(name)):
        return None
    table = read_table(name, **request.reading, part=True)
    clock, order = table.clock, table.order
    if clock is None or order is None or not np.array_equal(order, clock.times):
        return None
    if table.groups is not None or len(table.classes) == 1:
        return None
    if recordings(training_of(table)) is not None:
        return None
    marks = np.quantile(order, (np.arange(_MARKS) + 0.5) / _MARKS, method="lower")
    return Times(clock.column, marks, len(table))


def _may_have_clock(request: Request, path: Path) -> bool:
    """By its first rows, which spares most tables a second reading."""
    if not request.reading.get("guess_order"):
        return False
    with reading(path):
        source = open_source(path.expanduser(), Options(**request.layout))
        frame, _ = next(load_batches(source, set(), _MARKS, ()))
    return any(may_be_clock(source.names[at], frame[at]) for at in frame)


def cut_parts(found: list[Times | None], share: float) -> tuple[list[float], TimeOrder | None]:
    """The share that each part holds out. With no common clock, it is the same for all."""
    parts = [times for times in found if times]
    if len(parts) < len(found) or len({times.column.name for times in parts}) > 1:
        return [share] * len(found), None
    marks = np.concatenate([times.marks for times in parts])
    weights = np.repeat([times.rows for times in parts], _MARKS)
    cut = float(np.quantile(marks, 1 - share, weights=weights, method="inverted_cdf"))
    column = parts[0].column
    return [float(np.mean(t.marks >= cut)) for t in parts], TimeOrder(
        column.name, column.spell(cut)
    )
