"""Find where a table starts among the first rows of a file, and whether it has a header."""

import itertools
import re
from collections import Counter
from collections.abc import Sequence
from statistics import median_high
from typing import NamedTuple

import numpy as np

from ateam.errors import InputError
from ateam.tables.formats.source import JOINED, ROW_NAMES, Options, distinct_names
from ateam.tables.inference.cells import GAPS, as_number
from ateam.tables.inference.dates import is_date
from ateam.tables.inference.numerals import looks_numeric

TARGET_NAMES = ("class", "label", "target")
_MOST_LINES = 3  # of one header
_BOUND = re.compile(r"[<>~\u2264\u2265=]*\s*[-+.]?\d")  # a measurement such as <0.1

Cells = Sequence[str]


class Header(NamedTuple):
    start: int  # the place in the sample of the header, or else of the first row
    end: int  # the place of the first row
    names: list[str]


def find_header(sample: Sequence[Cells], lines: Sequence[int], options: Options) -> Header:
    """`sample` holds the first rows that are not empty, unpadded, and `lines` their numbers."""
    header = _find_names(sample, lines, options)
    below = sample[header.end : header.end + 1]
    if header.end > header.start and any(map(_is_metadata, below)):
        return header._replace(end=header.end + 1)
    return header


def _is_metadata(cells: Cells) -> bool:
    """Qualtrics ends its header with a line of JSON, which is neither names nor a row."""
    return all(re.fullmatch(r"\{.*\}", cell) for cell in cells) and len(cells) > 1


def _find_names(sample: Sequence[Cells], lines: Sequence[int], options: Options) -> Header:
    if not sample:
        raise InputError("it is empty; give a table with a row for each example")
    widths = Counter(len(cells) for cells in reversed(sample))
    width = widths.most_common(1)[0][0]
    if known := _known_header(sample, options):
        return known
    start = 0 if options.skip is not None else _after_titles(sample, width, options)
    first, body = sample[start], [cells for cells in sample[start + 1 :] if len(cells) == width]
    has_header = options.header
    if len(first) == width - 1 and has_header is not False and _has_row_names(body):
        if has_header or _is_header(first, [cells[1:] for cells in body], options):
            return Header(start, start + 1, distinct_names([ROW_NAMES, *first]))
        has_header = False
    if has_header is None:
        has_header = _is_header(first, body, options)
    if has_header is None:
        raise InputError(
            f"line {lines[start]:,} could be column names or a row of data; "
            "say which with --header or --no-header"
        )
    if not has_header:
        # With no header to mark the start, what might be a row is one.
        start = next((at for at in range(start) if _may_be_row(sample[at], width)), start)
        return Header(start, start, distinct_names([""] * width))
    names = [first[0].removeprefix("# "), *first[1:]]
    while len(names) > width and not names[-1]:
        names.pop()
    top, end = start, start + 1
    if options.header is None and not options.trained and len(names) == width:
        if start and lines[start] == lines[start - 1] + 1:
            top -= _is_upper_line(sample[start - 1], first, options)
        while end - top < _MOST_LINES and _is_lower_line(sample, top, end, width):
            end += 1
    return Header(top, end, distinct_names(_joined(sample[top:end]) if end - top > 1 else names))


def _known_header(sample: Sequence[Cells], options: Options) -> Header | None:
    """Lines of names that join into an expected name. It needs no rows to compare them with."""
    if joined := {name for name in options.expected if JOINED in name}:
        for start, count in itertools.product(range(10), range(2, _MOST_LINES + 1)):
            lines = sample[start : start + count]
            if joined.intersection(names := _joined(lines)).difference(*lines):
                return Header(start, start + len(lines), distinct_names(names))
    return None


def _joined(lines: Sequence[Cells]) -> list[str]:
    """One name for each column. A name on the first line spans the empty cells to its right."""
    names, span = [], ""
    for top, *below in itertools.zip_longest(*lines, fillvalue=""):
        span = top or span
        parts = [span if any(below) else top, *below]
        names.append(JOINED.join(dict.fromkeys(part for part in parts if part.strip("-"))))
    return names


def _is_upper_line(upper: Cells, lower: Cells, options: Options) -> bool:
    """Whether the line above a line of names groups them, as questions do, and is no title."""
    places = [at for at, cell in enumerate(upper) if cell]
    if len(upper) != len(lower) or not places or upper[places[0]].startswith("#"):
        return False
    if any(looks_numeric(cell) or is_date(cell) or cell.endswith(":") for cell in upper):
        return False
    asked = any(cell.endswith("?") or cell in options.expected for cell in upper)
    if len(places) == 1:
        return places[0] > 0 and asked
    spans = places[-1] - places[0] >= len(places)
    named = [cell for cell in lower if cell]
    needed = len(set(named)) < len(named) or not all(lower[at] for at in places)
    return asked or spans or needed


def _is_lower_line(sample: Sequence[Cells], top: int, at: int, width: int) -> bool:
    """Whether the line below a line of names holds more names or units, and nothing of a row."""
    cells = sample[at] if at < len(sample) else ()
    if len(cells) != width or _filled(cells) < 2 or cells == sample[top] or _is_metadata(cells):
        return False
    body = [row for row in sample[at + 1 : at + 300] if len(row) == width]
    if sample[top] in body:  # A header may repeat.
        body = [row for row in body if row not in sample[top : at + 1]]
    votes: Counter[str] = Counter()
    for place, cell in enumerate(cells[:200]):
        below = [row[place] for row in body if row[place] not in GAPS]
        vote = _vote(cell, below)
        if vote == "name" and _BOUND.match(cell):
            vote = "value"
        # Under a survey's tick box, the cells repeat its name or are empty.
        ticks = vote == "seen" and set(below) == {cell} and len(below) < len(body)
        votes["tick" if ticks else vote] += 1
    if votes["value"] or votes["seen"]:
        return False
    return votes["name"] > 0 or votes["new"] >= (2 if all(sample[top]) else 1)


def _filled(cells: Cells) -> int:
    return sum(map(bool, cells))


def _may_be_row(cells: Cells, width: int) -> bool:
    if len(cells) != width and cells[0].startswith("#"):
        return False
    numbers = any(map(looks_numeric, cells))
    return numbers or (_filled(cells) > 1 and 2 * len(cells) > width)


def _after_titles(sample: Sequence[Cells], width: int, options: Options) -> int:
    """The first row that is no title, comment or note."""
    usual = median_high(_filled(cells) for cells in sample)
    least = min(usual, max(2, usual // 2 + 1))
    start = next(
        (
            at
            for at, cells in enumerate(sample)
            if _filled(cells) >= least and (len(cells) == width or not cells[0].startswith("#"))
        ),
        0,
    )
    # A wordy title may fill enough cells. A fuller line of names below it gives it away.
    for at in range(start, min(start + 10, len(sample) - 2)):
        cells, body = sample[at], [row for row in sample[at + 1 :] if len(row) == width]
        if len(cells) != width:
            continue
        fuller = len(sample[start]) != width or _filled(cells) > _filled(sample[start])
        if at > start and fuller and _is_header(cells, body, options):
            return at
        if _filled(cells) >= usual:
            break
    return start


def _has_row_names(body: Sequence[Cells]) -> bool:
    """R writes no name above its row names, which are distinct and are never fractions."""
    firsts = {cells[0] for cells in body}
    fractions = any("." in cell and looks_numeric(cell) for cell in firsts)
    return len(firsts) == len(body) and not fractions and any(cells[-1] for cells in body)


def _is_header(first: Cells, body: Sequence[Cells], options: Options) -> bool | None:
    """Whether the first row names the columns, or None if the signs disagree."""
    body = [cells for cells in body if cells != first] or body  # A header may repeat.
    known = {name.casefold() for name in (*options.expected, *TARGET_NAMES)}
    votes: Counter[str] = Counter()
    for at, cell in enumerate(first):
        if at < 100 or at >= len(first) - 100 or cell.casefold() in known:
            below = [cells[at] for cells in body[:300] if at < len(cells)]
            if cell.casefold() in known and cell not in below and not looks_numeric(cell):
                return True
            votes[_vote(cell, [text for text in below if text not in GAPS])] += 1
    if votes["name"] > votes["value"] or _counts_up(first, body):
        return True
    if votes["name"]:
        return True if votes["name"] + votes["new"] > votes["value"] else None
    if votes["value"]:
        return None if votes["new"] and not votes["seen"] else False
    if 2 * votes["seen"] > len(first) or (votes["seen"] and len(set(first)) < len(first)):
        return False
    return True if 3 * votes["seen"] <= len(first) else None


def _vote(cell: str, below: list[str]) -> str:
    """How a first cell compares with the cells below it."""
    if cell in GAPS:
        return "none"
    if looks_numeric(cell) or is_date(cell):
        return "value"
    values = sum(looks_numeric(text) or is_date(text) for text in below[:40])
    if 2 * values > len(below[:40]):
        return "name" if as_number(cell) is None else "none"
    if cell in below:
        return "seen"
    return "new" if len(below) >= 10 and min(Counter(below).values()) > 1 else "none"


def _counts_up(first: Cells, body: Sequence[Cells]) -> bool:
    """Whether the row runs like 0, 1, 2 or 2019, 2020, 2021, as no row below it does."""

    def runs(cells: Cells) -> bool:
        numbers = [int(cell) for cell in cells if cell.isdecimal() and len(cell) < 10]
        return len(numbers) >= max(3, len(cells) - 2) and bool((np.diff(numbers) == 1).all())

    if not body or not runs(first) or any(map(runs, body)):
        return False
    seen = sum(any(cell in cells[at : at + 1] for cells in body) for at, cell in enumerate(first))
    return len(first) > 6 or (len(body) >= 10 and 2 * seen <= len(first))
