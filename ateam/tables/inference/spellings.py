"""When two spellings mean one category. Files, frames, labels and exports all go by this rule.

Programs respell cells as they save them: Yes becomes true, t or 1, and 7 becomes 7.0 or a float32.
"""

import re
from collections.abc import Iterable, Sequence
from unicodedata import normalize

import numpy as np

from ateam.tables.inference.cells import as_number

# Each pair is a flag's false and true, in any letter case.
FLAG_WORDS = (("false", "true"), ("f", "t"), ("no", "yes"), ("n", "y"), ("0", "1"))
_TRUTHS = {word: truth for pair in FLAG_WORDS for truth, word in enumerate(pair)}
_LONGEST_CODE = 1e15  # Larger whole numbers may differ beyond a float's digits.
_ZERO_FRACTION = re.compile(r"(?<=\d)\.0*$")


def truth_of(text: str) -> int | None:
    """1 or 0 for any spelling of a flag, or else None."""
    return _TRUTHS.get(_word(text))


def code_of(text: str) -> float | None:
    """The number that a category spells, if a float can tell it from all others."""
    number = as_number(text)
    return number if number is not None and abs(number) < _LONGEST_CODE else None


def is_flag(texts: Iterable[str]) -> bool:
    """Whether these are one word of a flag, or whole pairs. Among other letters, F is a letter."""
    words = set()
    for text in texts:
        if truth_of(text) is None:
            return False
        words.add(_word(text))
    return len(words) == 1 or all((no in words) == (yes in words) for no, yes in FLAG_WORDS)


def _word(text: str) -> str:
    return _ZERO_FRACTION.sub("", text.strip().lower())


def one_spelling_each(texts: Iterable[str]) -> set[str]:
    """The first of the texts that spell one flag, one whole number, or the same accents."""
    ordered = sorted(texts, reverse=True)
    if is_flag(ordered):
        return {*{truth_of(text): text for text in ordered}.values()}

    def key(text: str) -> str:
        whole = _ZERO_FRACTION.sub("", text)
        return whole if whole != text and whole.lstrip("-").isdecimal() else composed(text)

    return {*{key(text): text for text in ordered}.values()}


class Spellings:
    """Finds a text among some categories or labels. The lookups apply in the order below."""

    def __init__(self, names: Sequence[str]) -> None:
        self.exact = {name: at for at, name in enumerate(names)}
        # By `truth_of`. It is empty unless the names are a flag's.
        self.flags = {truth_of(n): at for n, at in self.exact.items()} if is_flag(names) else {}
        # By `code_of`: each name's number, and that number as a float32 rounds it.
        codes = {code: at for n, at in self.exact.items() if (code := code_of(n)) is not None}
        self.codes = {float(np.float32(code)): at for code, at in codes.items()} | codes
        self._folded = {_folded(name): at for name, at in self.exact.items()}

    def find(self, text: str) -> int | None:
        """The place of the name that the text spells, if any."""
        if text in self.exact:
            return self.exact[text]
        if self.flags and (truth := truth_of(text)) is not None:
            return self.flags.get(truth)
        code = code_of(text)
        return self._folded.get(_folded(text)) if code is None else self.codes.get(code)


def composed(text: str) -> str:
    """The text with each accent joined to its letter. macOS writes them apart."""
    return normalize("NFC", text)


def _folded(text: str) -> str:
    """Spreadsheets write True as TRUE, among other categories too."""
    return text.lower() if text.lower() in FLAG_WORDS[0] else composed(text)
