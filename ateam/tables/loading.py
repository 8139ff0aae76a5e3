"""A file's rows, whole or in batches, less what a spreadsheet adds around them."""

import re
from collections.abc import Iterator, Sequence, Set
from typing import Any

import pandas as pd

from ateam.errors import InputError
from ateam.tables.formats.source import Cells, Source, made_up_name
from ateam.tables.inference.cells import as_text
from ateam.tables.inference.numerals import looks_numeric
from ateam.tables.inference.types import count_gaps

_NO_ROWS = "it has column names but no rows; if that line is data, pass --no-header"


def load_rows(source: Source, text: Set[int]) -> pd.DataFrame:
    """All rows, less a line of totals and the empty columns with no name."""
    frame = source.load(text)
    if len(frame) == 0:
        raise InputError(_NO_ROWS)
    if _skips_totals(source, frame, frame[0].iloc[:-1]):
        frame = frame.iloc[:-1]
    last = len(source.names) - 1
    nameless = [
        at
        for at, name in enumerate(source.names)
        if name == made_up_name(at) and (source.has_header or at == last)
    ]
    empty = [at for at in nameless if count_gaps(frame[at]) == len(frame)]
    return frame.drop(columns=empty) if empty else frame


def load_batches(
    source: Source, text: Set[int], rows: int, carried: Sequence[int]
) -> Iterator[tuple[pd.DataFrame, list[Cells]]]:
    """`Source.batches`, less a line of totals. No batch is empty."""
    batches = (batch for batch in source.batches(text, rows, carried) if len(batch[0]))
    if (last := next(batches, None)) is None:
        raise InputError(_NO_ROWS)
    earlier: list[Any] = []  # first cells of the rows just above the last batch
    for batch in batches:
        yield last
        earlier, last = [*earlier, *last[0][0].iloc[-1000:]][-1000:], batch
    frame, cells = last
    if _skips_totals(source, frame, pd.Series([*earlier, *frame[0].iloc[:-1]], dtype=object)):
        frame, cells = frame.iloc[:-1], [column[:-1] for column in cells]
    if len(frame):
        yield frame, cells


def _skips_totals(source: Source, frame: pd.DataFrame, above: pd.Series) -> bool:
    """Whether the last row is the word Total, not seen `above` it, and otherwise only numbers."""
    word = frame[0].iloc[-1] if len(above) > 1 and frame[0].dtype.kind == "O" else None
    if not (isinstance(word, str) and re.fullmatch(r"(?i)(grand )?(totals?|sum):?", word.strip())):
        return False
    others = [as_text(cell) for cell in frame.iloc[-1, 1:]]
    numbers = all(not text or looks_numeric(text) for text in others)
    # Among a few categories, `total` is one more.
    rare = above.nunique() > len(above) / 2 or looks_numeric(as_text(above.iloc[0]))
    skips = numbers and (rare or "" in others) and not (above == word).any()
    source.notices += ["Skipped the last row, which holds totals."] * skips
    return skips
