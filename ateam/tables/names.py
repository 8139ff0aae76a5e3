"""Find the columns that options and models name."""

from unicodedata import normalize

from ateam.errors import InputError
from ateam.tables.formats.source import JOINED, ROW_NAMES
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
