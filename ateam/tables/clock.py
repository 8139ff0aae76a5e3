"""A table's clock: the column that says which rows are later."""

import re
from collections.abc import Iterable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ateam.dataset import Floats, Rows
from ateam.errors import InputError
from ateam.splitting import hold_out, recordings
from ateam.tables.columns import Column
from ateam.tables.formats.source import Source
from ateam.tables.inference.cells import BadCell, as_text
from ateam.tables.inference.guessing import as_identifier, temporal_column
from ateam.tables.inference.types import ColumnReader
from ateam.text import quoted
from ateam.training import Training

_CYCLES = {"month", "week", "day", "hour", "minute"}
_LONGEST_CYCLE = 60
_CLOCKS = {"time", "timestamp", "ts", "date", "datetime", "dt", "at", "year", "clock"} | _CYCLES
_CLOCKS |= {"epoch", "unix", "unixtime", "millis", "micros", "tick", "ticks", "elapsed", "uptime"}
# Units name a clock only alone. They and the fillers may stand beside any other name of one.
_UNITS = {"t", "s", "ms", "us", "ns", "sec", "secs", "second", "seconds", "milliseconds", "utc"}
_UNITS |= {"step", "frame", "period"}
_FILLERS = {"stamp", "in", "no", "num", "index", "min", "h"}
_WORD = re.compile(r"[A-Z]?[a-z]+|[A-Z]+(?![a-z])")

_FEWEST_ROWS = 20  # Fewer may be sorted by chance.
_FORWARD_STEPS = 0.9  # the share of steps that go one way in sorted stretches
_CORRELATION = 0.95  # of ranks, between a nearly sorted column and the rows' places
_BLOCKS, _MOST_RANKED = 200, 20_000
_USUAL_HOLDOUT = 0.2
# What a clock's moments must let that cut hold out.
_CLOSE_SHARES, _GUESSED_SHARES, _NAMED_SHARES = (0.1, 0.3), (0.05, 0.5), (1e-9, 0.9)


class Clock(NamedTuple):
    column: Column  # numeric, whatever type the schema gives it
    times: Floats  # (rows,): its values
    order: Floats  # the same or, where it restarts with each recording, the rows' places
    usable: bool = True  # False for a guess that cannot split the rows
    finer: "Clock | None" = None  # orders the rows of each moment, as a month does those of a year

    def spell(self, row: int) -> str:
        """A row's time, as text."""
        time = self.column.spell(self.times[row])
        return f"{time}, {self.finer.column.name} {self.finer.spell(row)}" if self.finer else time


def named_like_clock(name: str) -> bool:
    """True for `timestamp`, `Time (s)`, `t` and `sale_year`, but not for `price_per_day`."""
    words = [word.lower() for word in _WORD.findall(name)]
    rest = [word for word in words if word not in _UNITS and word not in _FILLERS]
    if not rest:
        return len(words) == 1 and words[0] in _UNITS
    return "per" not in rest and (rest[-1] in _CLOCKS or rest[0] in ("date", "timestamp"))


def may_be_clock(name: str, cells: pd.Series) -> bool:
    """Whether a column is named like a clock, or holds dates or times."""
    return named_like_clock(name) or bool(_column(name, cells, "").temporal)


def forward_share(times: Floats, groups: Rows | None = None) -> float:
    """Of the steps between unequal neighbours within groups, the share that go one way."""
    steps = _steps(times, groups)
    return (1 + abs(steps.mean())) / 2 if len(steps) else 0.0


def _steps(times: Floats, groups: Rows | None) -> Floats:
    series = pd.Series(times)
    steps = (series if groups is None else series.groupby(groups)).diff().to_numpy()
    return np.sign(steps[np.abs(steps) > 0])


def correlation_with_time(values: Floats, times: np.ndarray) -> float:
    """Spearman's, with no sign, and 0 for a constant."""
    ranks = pd.DataFrame({"values": values, "times": times})
    ranks = ranks.iloc[:: len(ranks) // _MOST_RANKED + 1].dropna().rank()
    return abs(np.nan_to_num(ranks.corr().iloc[0, 1]))


def named_clock(source: Source, name: str, cells: pd.Series, rows: Training) -> Clock:
    """The clock that an option names. `rows` are the table's, with no features."""
    column, times = _read(source, name, cells)
    _require_times(column, times, cells, "pass --order-by none")
    clock = Clock(column, times, _order(column, times, rows))
    if not _splits(clock, rows, _NAMED_SHARES):
        raise InputError(
            f"the clock {quoted(name)} has too few distinct values to hold out the latest rows; "
            "name a finer one, or pass --order-by none"
        )
    return clock


def given_order(order: Any, rows: Training, column: Column | None = None) -> Floats:
    """The `order` that a Python caller gives as dates or numbers, or as a `column`'s values."""
    if np.shape(order) != rows.data.labels.shape:
        raise InputError(f"order has shape {np.shape(order)}; give a time for each row, or a name")
    cells = pd.Series(order if hasattr(order, "iloc") else np.asarray(order))
    column = column or _column("order", cells, "")
    times = column.read(cells)[0]
    _require_times(column, times, cells, "leave out order")
    if times.min() == times.max():
        raise InputError("order is the same in every row, so none is later; leave it out")
    return _order(column, times, rows)


def guess_clock(source: Source, columns: dict[str, pd.Series], rows: Training) -> Clock | None:
    """The column of dates, or of numbers named like a clock, by which the rows are sorted.

    One that orders the whole file goes before one that restarts, then dates, then the finest.
    """
    if len(rows.data.labels) < _FEWEST_ROWS:
        return None
    clocks, found = [], []
    for name, cells in columns.items():
        if not may_be_clock(name, cells):
            continue
        try:
            column, times = _read(source, name, cells)
        except BadCell:
            continue
        known = np.isfinite(times)
        if known.mean() <= 0.5 or np.isin(times, (0, 1)).all():  # The second is a flag.
            continue
        times = pd.Series(times).where(known).ffill().bfill().to_numpy()
        clocks.append(Clock(column, times, times, bool(known.all())))
        dated = column.temporal == "date"
        if (dated or named_like_clock(name)) and (
            rank := _sortedness(column, times, _groupings(columns, rows))
        ):
            found.append(((rank, dated, known.all(), len(pd.unique(times))), clocks[-1]))
    if not found:
        return None
    clock = max(found, key=lambda entry: entry[0])[1]
    clock, whole = clock._replace(order=_order(clock.column, clock.times, rows)), clock.usable
    clock = _refined(clock, [other for other in clocks if other.usable], rows)
    if whole and _splits(clock, rows, _GUESSED_SHARES):
        return clock
    fault = "too few distinct values" if whole else "gaps or other text"
    source.notices.append(
        f"The rows are in the order of {quoted(column.name)}, but it has {fault}, so they are "
        "split at random. --order-by names another clock."
    )
    return clock._replace(usable=False)


def _refined(clock: Clock, others: list[Clock], rows: Training) -> Clock:
    """A clock whose moments are too long, with the columns that are sorted within each of them."""
    if _splits(clock, rows, _CLOSE_SHARES):
        return clock
    moments = np.unique(clock.order, return_inverse=True)[1]
    for finer in others:
        if forward_share(finer.times, moments) == 1:
            ranks = np.unique(finer.times, return_inverse=True)[1]
            order = (moments * (ranks.max() + 1) + ranks).astype(np.float64)
            finer = _refined(finer._replace(order=order), others, rows)
            return clock._replace(order=finer.order, finer=finer)
    return clock


def _column(name: str, cells: pd.Series, date_order: str) -> Column:
    """A column that reads dates or times if the cells are such, and else numbers."""
    if cells.dtype.kind in "biuf":
        return Column(name, "numeric")
    some = cells.iloc[:: len(cells) // 1000 + 1].dropna().drop_duplicates().tolist()
    return temporal_column(name, some, date_order) or Column(name, "numeric")


def _read(source: Source, name: str, cells: pd.Series) -> tuple[Column, Floats]:
    """A column and its values, with NaN for any cell that has none."""
    reader = ColumnReader(_column(name, cells, source.date_order(name)), source)
    times = reader.encode(cells, lenient=True).to_numpy()
    return reader.column, times


def _require_times(column: Column, times: Floats, cells: pd.Series, mend: str) -> None:
    if not (known := np.isfinite(times)).all():
        text = as_text(cells.iloc[row := int(known.argmin())])
        fault = f"holds {quoted(text)}, which is no plain date or number" if text else "has a gap"
        raise BadCell(f"the clock {quoted(column.name)} {fault}; mend it, or {mend}", row)


def _groupings(columns: dict[str, pd.Series], rows: Training) -> Iterable[Rows]:
    """The rows' groups or else, in turn, the identifiers that repeat."""
    if rows.groups is not None:
        yield rows.groups
        return
    for name, cells in columns.items():
        if (column := as_identifier(name, cells)) and column.type == "nominal":
            yield pd.factorize(cells)[0]


def _sortedness(column: Column, times: Floats, groupings: Iterable[Rows]) -> int:
    """2 if the times are about sorted, 1 if they are so within stretches or groups, or else 0."""
    places = np.arange(len(times))
    if forward_share(times) == 1 or correlation_with_time(times, places) > _CORRELATION:
        return 2
    # The day of the month restarts too, but a higher one is no later.
    words = {word.lower() for word in _WORD.findall(column.name)}
    cyclic = not column.temporal and words & _CYCLES and times.max() <= _LONGEST_CYCLE
    # The medians of blocks of rows show stretches in which single rows come a little late.
    blocks = pd.Series(times).groupby(places * _BLOCKS // len(times)).median().to_numpy()
    if not cyclic and (_runs_forward(times, None) or _runs_forward(blocks, None)):
        return 1
    return any(_runs_forward(times, groups) for groups in groupings)


def _runs_forward(times: Floats, groups: Rows | None) -> bool:
    enough = len(_steps(times, groups)) >= _FEWEST_ROWS
    return enough and forward_share(times, groups) >= _FORWARD_STEPS


def _order(column: Column, times: Floats, rows: Training) -> Floats:
    """The times or, if they restart at midnight or with each recording, the rows' places."""
    if column.temporal == "date" or not _runs_forward(times, None) or forward_share(times) == 1:
        return times
    places = np.arange(len(times)) * np.sign(_steps(times, None).sum())
    by_time, by_place = (recordings(rows._replace(order=x)) is not None for x in (times, places))
    past_midnight = column.temporal == "time" and rows.groups is None
    return places if past_midnight or (by_place and not by_time) else times


def _splits(clock: Clock, rows: Training, shares: tuple[float, float]) -> bool:
    training = Training(rows.data, order=clock.order)
    held = hold_out(training, _USUAL_HOLDOUT, np.random.default_rng(0))
    return shares[0] <= held.mean() <= shares[1]
