"""Pieces of C source.

Code is written with the names of the default, `ateam_` and `ATEAM_`, and renamed before any of the
user's text joins it. That text stands only in string literals.
"""

import re
import textwrap
from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from ateam.text import printable


class Body:
    """The lines of a function. C has no empty arrays, so leave out a step that has no work."""

    def __init__(self) -> None:
        self._tables: list[str] = []
        self._steps: list[str] = []
        self._entries: Counter[str] = Counter()  # by type
        self._readers: dict[str, str] = {}

    def step(self, code: str, **tables: Sequence[float]) -> None:
        """Add some code and its tables, each in the narrowest type that holds it exactly."""
        for name, items in tables.items():
            kind, self._readers[name], texts = _typed(items)
            self._entries[kind] += len(texts)
            self._tables += array(f"static const {kind} {name}[] ATEAM_FLASH", texts)
        # On AVR the tables stay in flash, which takes special instructions to read.
        for name, reader in self._readers.items():
            code = re.sub(rf"\b{name}\[[^][]*\]", rf"ATEAM_{reader}(\g<0>)", code)
        self._steps += ["", *textwrap.dedent(code).strip().split("\n")]

    @property
    def n_statements(self) -> int:
        return sum(line.count(";") for line in self._steps)

    def table_bytes(self, real_bytes: int) -> int:
        widths = {"uint8_t": 1, "uint16_t": 2, "ateam_stored": real_bytes}
        return sum(count * widths.get(kind, 4) for kind, count in self._entries.items())

    def text(self) -> str:
        return indented([*self._tables, *self._steps], 1).strip("\n")


def _typed(items: Sequence[float]) -> tuple[str, str, list[str]]:
    if all(isinstance(item, int) for item in items):
        bits = next(bits for bits in (8, 16, 32) if max(items) < 1 << bits)
        return f"uint{bits}_t", f"U{bits}", list(map(str, items))
    with np.errstate(over="ignore"):
        singles = np.array(items, np.float32)
    if singles.tolist() == list(items):
        return (
            "float",
            "REAL",
            [f"{single!s}f".replace("inff", "ATEAM_STEEP") for single in singles],
        )
    return (
        "ateam_stored",
        "REAL",
        [repr(float(item)).replace("inf", "ATEAM_STEEP") for item in items],
    )


def renamed(code: str, name: str) -> str:
    return re.sub(
        r"\b(ateam|ATEAM)_", lambda found: f"{name if found[1].islower() else name.upper()}_", code
    )


def array(declaration: str, items: Iterable[str]) -> list[str]:
    """Lines are broken between items, and never within a string."""
    lines = [f"{declaration} = {{", "   "]
    for item in items:
        if len(lines[-1]) + len(item) > 92 and lines[-1].strip():
            lines.append("   ")
        lines[-1] += f" {item},"
    return [*lines, "};"]


def literal(text: str) -> str:
    """Escapes are octal, since those end after three digits. `??` could start a trigraph."""
    escapes = {'"': '\\"', "\\": "\\\\", "?": "\\?"}
    parts = (
        escapes.get(char, char)
        if printable(char) == char
        else "".join(f"\\{byte:03o}" for byte in char.encode())
        for char in text
    )
    return f'"{"".join(parts)}"'


def comment(text: str) -> str:
    """Text, such as a unit, with nothing that could end a comment or join lines."""
    return re.sub(r"[*\\?]", "_", printable(text))


def indented(lines: Iterable[str] | str, levels: int) -> str:
    lines = lines.split("\n") if isinstance(lines, str) else lines
    return "\n".join(line and "    " * levels + line for line in lines)
