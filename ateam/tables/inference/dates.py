"""Dates as days since 1970, and times of day as seconds since midnight.

Text is matched against fixed forms. pandas and dateutil would guess the order of day and month
anew for each cell, and fill in what a cell lacks from today's date.
"""

import datetime
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Floats
from ateam.tables.inference.cells import MOMENTS, as_number, as_text

DATE_ORDERS = ("dmy", "mdy", "ymd")
DATE_GAPS = frozenset({"NaT", "0000-00-00", "0000-00-00 00:00:00"})  # pandas' and MySQL's

_SECOND = 1_000_000  # Everything is counted in whole microseconds, so all spellings agree.
_DAY = 86_400 * _SECOND
_EPOCH = datetime.datetime(1970, 1, 1)
_MICROSECOND = datetime.timedelta(microseconds=1)
_CYCLE = 146_097  # days in 400 years, after which the calendar repeats
_MONTHS = ("jan", "feb", "mar", "apr", "may", "jun", "jul", "aug", "sep", "oct", "nov", "dec")

_MONTH = (
    r"(?P<m>jan(uary)?|feb(ruary)?|mar(ch)?|apr(il)?|may|june?|july?|aug(ust)?|sep(t|tember)?"
    r"|oct(ober)?|nov(ember)?|dec(ember)?)\.?"
)
_ORDINAL = r"(?P<d>\d\d?)(st|nd|rd|th|\.)?"
_PLAIN_DAYS = [
    re.compile(form, re.I | re.A)
    for form in (
        r"(?P<y>\d{4})[-/.年] ?(?P<m>\d\d?)[-/.月] ?(?P<d>\d\d?)[.日]?",
        r"(?P<y>(19|20)\d\d)[-/](?P<m>0\d|1[0-2])",
        r"(?P<m>0\d|1[0-2])[-/](?P<y>(19|20)\d\d)",
        rf"{_ORDINAL}[-/ ]?{_MONTH}[-/, ]*(?P<y>\d{{4}}|\d\d)",
        rf"{_MONTH}[-/ ]+{_ORDINAL}[-/, ]+(?P<y>\d{{4}}|\d\d)",
        rf"{_MONTH}[-, ]+(?P<y>\d{{4}})",
        rf"(?P<y>\d{{4}})[-/ ]{_MONTH}[-/ ](?P<d>\d\d?)",
    )
]
# A day whose meaning depends on the order. `1.2.10` is more likely a version.
_ORDERED_DAY = re.compile(
    r"\d\d?[-/.] ?\d\d?[-/.] ?\d{4}\.?|\d\d?/\d\d?/\d\d|\d\d[-.]\d\d[-.]\d\d", re.A
)
_ISO = re.compile(r"\d{4}-\d\d-\d\d([ T]\d\d:\d\d(:\d\d(\.\d{1,6})?)?)?", re.A)
_WEEKDAY = re.compile(r"(mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? ", re.I)
_CLOCK = re.compile(
    r"((?P<days>\d{1,6}) days?,? )?(?P<h>\d{1,4})"
    r"([:h](?P<m>[0-5]\d)(:(?P<s>[0-5]\d|60)([.,](?P<part>\d+))?)?)?"
    r"[ \xa0\u202f]?((?P<half>[ap])\.?m\.?)?"
    r" ?(z|utc|gmt)?((?P<sign>[+-])(?P<zone_h>\d\d):?(?P<zone_m>\d\d)?)?",
    re.I | re.A,
)
_BEFORE_CLOCK = re.compile(r"(?:,? +(?:at )?|T)(?=\d\d?(?::| ?[ap]m))", re.I)


def is_date(cell: Any) -> bool:
    """Whether the cell is a date or a time with seconds, or text in the form of one."""
    if not isinstance(cell, str):
        return isinstance(cell, MOMENTS)
    day = _split(cell)[0]
    if _ORDERED_DAY.fullmatch(day) or any(form.fullmatch(day) for form in _PLAIN_DAYS):
        return True
    return cell.count(":") == 2 and as_seconds(cell) is not None


def is_gap(cell: Any) -> bool:
    """Whether the cell is a gap among dates or times."""
    number = as_number(cell)
    return (
        isinstance(cell, str) and cell.strip() in DATE_GAPS if number is None else number != number
    )


def without_counts(cell: Any) -> Any:
    """A number as text, which is no date: a spreadsheet's count of days does not start in 1970."""
    return as_text(cell) if isinstance(cell, int | float) else cell


def as_days(cell: Any, order: str = "") -> float | None:
    """The days since 1970 began in UTC, with a time as a fraction, or None for what is no date.

    With no `order`, a day such as 01/02/2024 counts only if it can be read in just one way.
    """
    if isinstance(cell, str):
        count = _text_microseconds(cell.strip(), order)
    elif isinstance(cell, pd.Period):
        return as_days(cell.start_time)
    elif isinstance(cell, pd.Timestamp):
        return as_days(cell.to_datetime64())
    elif isinstance(cell, np.datetime64):
        count = int(cell.astype("M8[us]").astype(np.int64))
    elif isinstance(cell, datetime.datetime):
        count = _microseconds(cell)
    elif isinstance(cell, datetime.date):
        count = (cell - _EPOCH.date()).days * _DAY
    else:
        return None
    return None if count is None else float(count) / _DAY


def iso_days(cells: list[Any]) -> Floats | None:
    """`as_days` for many cells at once, if all are valid ISO dates or times with no zone."""
    try:
        if all(map(_ISO.fullmatch, cells)):
            return np.array(cells, "M8[us]").astype(np.int64) / _DAY
    except (TypeError, ValueError):
        pass
    return None


def as_seconds(cell: Any) -> float | None:
    """The seconds since midnight on the clock, or of a duration, or None for what is neither."""
    if isinstance(cell, str):
        clock = _clock(cell.strip())
        return None if clock is None else clock[0] / _SECOND
    if isinstance(cell, datetime.time):
        return as_seconds(cell.replace(tzinfo=None).isoformat())
    if isinstance(cell, datetime.timedelta | np.timedelta64):
        return float(pd.Timedelta(cell) // _MICROSECOND) / _SECOND
    return None


def encode_moments(cells: pd.Series) -> Floats:
    """`as_days` for a column of a datetime dtype, or `as_seconds` for one of a timedelta dtype."""
    kind, known = cells.dtype.kind, cells.notna().to_numpy()
    counts = np.full(len(cells), np.nan)
    counts[known] = cells[known].to_numpy(f"{kind}8[us]").astype(np.int64)
    return counts / (_DAY if kind == "M" else _SECOND)


def spell_days(days: float) -> str:
    """A count of days as an ISO date, with a time if it has one."""
    moment = np.datetime64(round(days * _DAY), "us")
    return str(moment).replace("T", " ").removesuffix(".000000").removesuffix(" 00:00:00")


def spell_seconds(seconds: float) -> str:
    """A count of seconds as hours, minutes and seconds."""
    minutes, rest = divmod(round(abs(seconds) * _SECOND), 60 * _SECOND)
    clock = f"{minutes // 60:02}:{minutes % 60:02}:{rest / _SECOND:09.6f}".removesuffix(".000000")
    return f"-{clock}" if seconds < 0 else clock


def likely_orders(cells: Iterable[Any]) -> list[str]:
    """The orders of day, month and year that fit the most cells. None, if no cell needs one."""
    texts = (cell for cell in cells if isinstance(cell, str) and not cell[:4].isdecimal())
    days = [day for day in {_split(text)[0] for text in texts} if _ORDERED_DAY.fullmatch(day)]
    if not days:
        return []
    fields = [re.findall(r"\d+", day) for day in days]
    # 24-01-15 fits a year at either end. The year is first only if that end varies less.
    year_first = len({field[0] for field in fields}) < len({field[2] for field in fields})
    orders = DATE_ORDERS if year_first else DATE_ORDERS[:2]
    fits = {order: sum(_day(day, order) is not None for day in days) for order in orders}
    return [order for order in orders if fits[order] == max(fits.values())]


def _split(text: str) -> tuple[str, str]:
    """The day without its weekday, and the time."""
    text = text.strip()
    weekday = _WEEKDAY.match(text)
    day, *clock = _BEFORE_CLOCK.split(text[weekday.end() :] if weekday else text, maxsplit=1)
    return day, "".join(clock)


def _microseconds(moment: datetime.datetime) -> int:
    epoch = _EPOCH.replace(tzinfo=datetime.UTC) if moment.tzinfo else _EPOCH
    return (moment - epoch) // _MICROSECOND


def _text_microseconds(text: str, order: str) -> int | None:
    try:
        return _microseconds(datetime.datetime.fromisoformat(text))
    except ValueError:
        day, time = _split(text)
    days, clock = _day(day, order), _clock(time) if time else (0, 0)
    return None if days is None or clock is None else days * _DAY + clock[0] - clock[1]


@lru_cache(maxsize=1 << 14)
def _day(text: str, order: str) -> int | None:
    if _ORDERED_DAY.fullmatch(text):
        if order:
            return _count_days(dict(zip(order, re.findall(r"\d+", text), strict=True)))
        readings = {_day(text, "dmy"), _day(text, "mdy")} - {None}
        return readings.pop() if len(readings) == 1 else None
    matches = (form.fullmatch(text) for form in _PLAIN_DAYS)
    return next((_count_days(match.groupdict()) for match in matches if match), None)


def _count_days(fields: dict[str, str]) -> int | None:
    year, month = int(fields["y"]), fields["m"][:3].lower()
    if len(fields["y"]) <= 2:
        year += 2000 if year < 50 else 1900
    number = _MONTHS.index(month) + 1 if month in _MONTHS else int(month)
    cycles, year = divmod(year, 400)  # Python has no year 0, which databases do use.
    try:
        day = datetime.date(2000 + year, number, int(fields.get("d", 1)))
    except ValueError:
        return None
    return (day - _EPOCH.date()).days + (cycles - 5) * _CYCLE


@lru_cache(maxsize=100_000)  # room for every second of a day
def _clock(text: str) -> tuple[int, int] | None:
    """The microseconds on the clock, and those by which its zone is ahead of UTC."""
    match = _CLOCK.fullmatch(text)
    if match is None or not (match["m"] or match["half"]):
        return None
    if match["sign"] and not (match["s"] or match["half"]):
        return None  # 09:00-17:00 is a span of hours, not a time with a zone.
    days, hours, minutes, seconds, zone_hours, zone_minutes = (
        int(field or 0) for field in match.group("days", "h", "m", "s", "zone_h", "zone_m")
    )
    # A duration may pass 24 hours, but 59:30 would be minutes and seconds.
    if hours > (12 if match["half"] else 9999 if match["s"] else 24):
        return None
    if match["half"]:
        hours = hours % 12 + 12 * (match["half"] in "pP")
    part = int((match["part"] or "").ljust(6, "0")[:6])
    zone = (zone_hours * 60 + zone_minutes) * 60 * _SECOND * (-1 if match["sign"] == "-" else 1)
    return (((days * 24 + hours) * 60 + minutes) * 60 + seconds) * _SECOND + part, zone
