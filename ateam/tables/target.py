"""Find the columns that options name, and read the target's labels."""

from collections.abc import Set
from unicodedata import normalize

import numpy as np
import pandas as pd

from ateam.dataset import Ints
from ateam.errors import InputError
from ateam.tables.formats.source import JOINED, ROW_NAMES
from ateam.tables.inference.cells import BLANKS, as_text, distinct_cells
from ateam.tables.inference.dates import is_date
from ateam.tables.inference.numerals import looks_numeric
from ateam.tables.limits import MAX_CLASSES
from ateam.text import listed, quoted


def find_name(name: str, names: list[str]) -> int | None:
    """The place of a name, or of the only one that differs just in case, spaces or dashes."""
    if name in names:
        return names.index(name)
    alike = [at for at, other in enumerate(names) if fold_name(other) == fold_name(name)]
    return alike[0] if len(alike) == 1 else None


def fold_name(name: str) -> str:
    return " ".join(normalize("NFC", name).casefold().replace("_", " ").replace("-", " ").split())


def find_column(choice: str | int, names: list[str], option: str) -> int:
    """The place of a column that is given by name, or by position from 1."""
    at = find_name(choice, names) if isinstance(choice, str) else None
    position = str(choice)
    if at is None and not position.isdecimal():  # One line of a name will do, if it is unique.
        parts = (map(fold_name, name.split(JOINED)) for name in names)
        alike = [place for place, folded in enumerate(parts) if fold_name(position) in folded]
        at = alike[0] if len(alike) == 1 else None
    unnamed = int(names[0] == ROW_NAMES)  # users count along the header, which lacks this column
    if at is None and position.isdecimal() and len(position) < 10:
        at = int(position) - 1 + unnamed if 1 <= int(position) <= len(names) - unnamed else None
    if at is None:
        raise InputError(
            f"{option} {quoted(choice)} is no column; give a position from 1 to "
            f"{len(names) - unnamed:,} or one of {listed(names)}"
        )
    return at


def read_labels(name: str, cells: pd.Series, blanks: Set[str] = BLANKS) -> tuple[np.ndarray, Ints]:
    """The sorted labels as typed, and each row's place among them, or -1 if it has none."""
    places, distinct = distinct_cells(cells, f"column {quoted(name)}")
    texts = [as_text(cell) for cell in distinct]
    classes = sorted(set(texts) - blanks)
    code = {label: at for at, label in enumerate(classes)}
    codes = np.array([*(code.get(text, -1) for text in texts), -1], dtype=np.int32)
    return np.array(classes, dtype=object), codes[places]


def check_classes(name: str, classes: np.ndarray, labels: Ints, trusted: bool) -> None:
    """Refuse a target that is no class. `trusted` skips the guesses, but not the limit."""
    mend = "name the class column with --target"
    if len(classes) == 0:
        raise InputError(f"the target {quoted(name)} has no labels; {mend}")
    if not trusted and (problem := why_not_classes(classes, np.bincount(labels))):
        raise InputError(
            f"the target {quoted(name)} {problem} ({len(classes):,} distinct values, such as "
            f"{listed(classes[:3])}), and ateam predicts classes; {mend}, or name this one in "
            "--nominal if its values are classes"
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
        return "looks continuous"
    return "looks continuous" if many_rare or (scattered and len(classes) > 20) else ""
