"""Keep users' text as text in terminals and spreadsheets."""

import math
import re
from collections.abc import Iterable, Sequence

# Control characters, line separators, direction overrides and lone surrogates.
_UNPRINTABLE = re.compile(
    r"[\x00-\x1f\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069\ud800-\udfff]"
)
_SIGNED_NUMBER = re.compile(r"[+-]([0-9.,]*|[0-9.,]+[eE][+-]?[0-9]+)")


def printable(text: object) -> str:
    r"""The text on one line, with escapes and control characters spelled out, as in `\x1b`."""
    return _UNPRINTABLE.sub(lambda match: ascii(match[0])[1:-1], str(text))


def without_escapes(text: str) -> str:
    """Like `printable`, but tabs and line ends stay, for a cell of a file."""
    return _UNPRINTABLE.sub(lambda m: m[0] if m[0] in "\t\r\n" else printable(m[0]), text)


def quoted(text: object, width: int = 60) -> str:
    """A name or cell for a message: printable, shortened and in quotes."""
    shown = printable(text)
    return f"'{shown}'" if len(shown) <= width else f"'{shown[: width - 3]}...'"


def listed(texts: Iterable[object], most: int = 30) -> str:
    """Names or cells for a message, with a count in place of those past `most`."""
    items = list(texts)
    shown = ", ".join(quoted(item) for item in items[:most])
    return shown if len(items) <= most else f"{shown} and {len(items) - most:,} more"


def first_line(error: Exception) -> str:
    """What an error in another library says, for a message of one line."""
    return (str(error).strip() or type(error).__name__).splitlines()[0]


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def amount(value: float, digits: int = 4) -> str:
    """A number of any size, with so many digits, or all of them if it has more before the point."""
    if not 1e-4 <= abs(value) < 1e9:
        return f"{value:.{digits}g}"
    return f"{value:,.{max(0, digits - 1 - math.floor(math.log10(abs(value))))}f}"


def table_lines(rows: Sequence[Sequence[object]], texts: int = 1) -> list[str]:
    """A table as printable lines. Its first `texts` columns stand left, and the others right."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    pads = [str.ljust if at < texts else str.rjust for at in range(len(widths))]
    return [
        "  ".join(pad(cell, n) for pad, cell, n in zip(pads, row, widths, strict=True)).rstrip()
        for row in cells
    ]


def without_empty_columns(rows: list[list[str]]) -> list[list[str]]:
    """A table less the columns that have nothing under their head."""
    columns = [column for column in zip(*rows, strict=True) if any(column[1:])]
    return [list(row) for row in zip(*columns, strict=True)]


def spreadsheet_safe(text: str) -> str:
    """A CSV cell that no spreadsheet runs as a formula. Numbers and lone signs stay as they are."""
    runs = text.startswith(("\t", "\r")) or text.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{text}" if runs and not _SIGNED_NUMBER.fullmatch(text.strip()) else text
