"""A file's target: whether it holds classes or numbers, and its labels or its values."""

import re
from collections.abc import Mapping, Set
from contextlib import suppress

import numpy as np
import pandas as pd

from ateam.dataset import Floats, Ints
from ateam.errors import InputError
from ateam.tables.columns import Column
from ateam.tables.formats.source import Source
from ateam.tables.inference.cells import BLANKS, GAPS, BadCell, as_text, distinct_cells
from ateam.tables.inference.dates import is_date
from ateam.tables.inference.guessing import temporal_column
from ateam.tables.inference.neighbouring import compare_neighbours
from ateam.tables.inference.numerals import Numerals, holds_numerals, looks_numeric
from ateam.tables.inference.spellings import composed
from ateam.tables.limits import MAX_CLASSES
from ateam.text import listed, quoted

_MOST_CODES = 20  # whole numbers that are classes with no further look
_PADDED = re.compile(r"0\d+")
_CONTINUOUS = "looks continuous"


def read_targets(source: Source, name: str, cells: pd.Series) -> tuple[Floats, BadCell | None]:
    """A numeric target's values, with NaN for a gap, and the first cell that has none, if any.

    A duration such as 1:30:00 counts in seconds.
    """
    column = Column(name, "numeric")
    if cells.dtype.kind not in "biuf" and _holds_durations(name, cells):
        column = Column(name, "numeric", temporal="time")
    elif cells.dtype.kind == "O":
        cells = _as_numbers(source.numerals(name), cells)
    targets, unread = column.read(cells)
    bad = np.isinf(targets) | (False if unread is None else unread)
    if not bad.any():
        return targets, None
    row = int(bad.argmax())
    problem = (
        f"the target {quoted(name)} holds numbers, but {quoted(cells.iloc[row])} is no finite "
        "number; mend or empty the cell, or name the column in --nominal if it holds classes"
    )
    return np.where(bad, np.nan, targets), BadCell(problem, row)


def _as_numbers(numerals: Numerals, cells: pd.Series) -> pd.Series:
    """A target is loaded as text, and plain numbers convert far quicker than other numerals."""
    if not numerals.comma:
        with suppress(ValueError, TypeError):
            return cells.astype(np.float64)
        with suppress(ValueError, TypeError):
            return cells.astype(object).where(~cells.isin(GAPS)).astype(np.float64)
    return numerals.convert(cells)


def _holds_durations(name: str, cells: pd.Series) -> bool:
    column = temporal_column(name, cells.iloc[:: len(cells) // 1000 + 1].unique().tolist(), "")
    return column is not None and column.temporal == "time"


def is_numeric(source: Source, at: int, cells: pd.Series, others: Mapping[str, pd.Series]) -> bool:
    """Whether a target that no option speaks of holds numbers. A real doubt is refused."""
    name, start = source.names[at], cells.iloc[: 10 * MAX_CLASSES]
    if start.nunique() > 2 * MAX_CLASSES:  # They are no classes, whatever the other rows hold.
        cells = start
    if _holds_durations(name, cells):
        return cells.nunique() > _MOST_CODES
    if cells.dtype.kind not in "iuf" and not holds_numerals(name, cells):
        return False
    targets = read_targets(source, name, cells)[0]
    known = np.flatnonzero(~np.isnan(targets))
    values, counts = np.unique(targets[known], return_counts=True)
    some = [as_text(cell) for cell in cells.iloc[:1000].unique()]
    continuous = len(values) > MAX_CLASSES or (
        len(values) > 0 and why_not_classes(values.astype(str), counts) == _CONTINUOUS
    )
    if source.names_classes(at) and not continuous:
        return False
    if (values % 1).any() or source.numerals(name).unit or len(values) > MAX_CLASSES:
        return True
    if len(values) <= _MOST_CODES or any(map(_PADDED.fullmatch, some)):
        return False
    if len(known) < len(targets):
        others = {other: column.iloc[known] for other, column in others.items()}
    neighbours = compare_neighbours(targets[known], others)
    if neighbours == "unclear" and not continuous:
        raise InputError(
            f"the target {quoted(name)} has {len(values):,} whole numbers, which could be amounts "
            "or classes; name it in --numeric or in --nominal"
        )
    return neighbours != "unlike"


def check_targets(name: str, targets: Floats) -> None:
    """Refuse a numeric target with nothing to learn. It has no gaps."""
    if targets.min() == targets.max():
        raise InputError(
            f"the target {quoted(name)} is {as_text(targets[0])} in every row; "
            "add rows with other values, or name another column with --target"
        )


def read_labels(name: str, cells: pd.Series, blanks: Set[str] = BLANKS) -> tuple[np.ndarray, Ints]:
    """The sorted labels as typed, and each row's place among them, or -1 if it has none."""
    places, distinct = distinct_cells(cells, f"column {quoted(name)}")
    texts = [as_text(cell) for cell in distinct]
    spelled = {composed(text): text for text in sorted(texts)}
    texts = [spelled[composed(text)] for text in texts]
    classes = sorted(set(texts) - blanks)
    code = {label: at for at, label in enumerate(classes)}
    codes = np.array([*(code.get(text, -1) for text in texts), -1], dtype=np.int32)
    return np.array(classes, dtype=object), codes[places]


def check_classes(name: str, classes: np.ndarray, labels: Ints, trusted: bool) -> None:
    """Refuse a target that is no class. `trusted` skips the guesses, but not the limit."""
    mend = "name another column with --target"
    problem = "" if trusted else why_not_classes(classes, np.bincount(labels))
    # Whole numbers come here only where an option or their rows have shown them to be codes.
    if problem and not (problem == _CONTINUOUS and all(map(str.isdecimal, classes))):
        raise InputError(
            f"the target {quoted(name)} {problem} ({len(classes):,} distinct values, such as "
            f"{listed(classes[:3])}), so it holds no classes; {mend}, or name this one in "
            "--nominal if it does"
        )
    if len(classes) > MAX_CLASSES:
        raise InputError(
            f"the target {quoted(name)} has {len(classes):,} classes and the limit is "
            f"{MAX_CLASSES:,}; merge the rare ones, or {mend}"
        )


def why_not_classes(classes: np.ndarray, counts: np.ndarray) -> str:
    """What these labels, as text, seem to be if they are no classes; or else nothing."""
    some = classes[:: len(classes) // 200 + 1]
    if len(classes) > 2 and all(map(is_date, some)):
        return "holds dates"
    scattered = len(classes) > counts.sum() / 2
    many_rare = len(classes) > 100 and np.mean(counts == 1) > 0.25
    if np.mean([looks_numeric(label) for label in some]) < 0.9:
        return "looks like names or free text" if scattered and len(classes) > 20 else ""
    fractions = any(label.replace(",", ".").partition(".")[2].strip("0") for label in some)
    if fractions and (len(classes) > 20 or (scattered and len(classes) > 3)):
        return _CONTINUOUS
    return _CONTINUOUS if many_rare or (scattered and len(classes) > 20) else ""
