"""Parse lines of cells with pandas, keeping text columns exactly as typed."""

import io
import itertools
import warnings
from collections.abc import Callable, Iterable, Iterator, Set
from pathlib import Path
from typing import Any

import pandas as pd
from pandas.api.types import is_string_dtype

from ateam.errors import InputError
from ateam.system.interrupts import interruptible
from ateam.tables.inference.cells import GAPS, NUMBER_GAPS

Blocks = Callable[[], Iterator[str]]  # gives the same text anew on each call

NOT_TEXT = (
    "it holds NUL bytes, so it is binary, damaged or in another encoding; "
    "for Excel's Unicode text pass --encoding utf-16"
)

# Before 3.1, pandas' default parser gets the last digit of a third of all floats wrong.
_OLD_PANDAS = tuple(map(int, pd.__version__.split(".")[:2])) < (3, 1)
_EXACT_FLOATS = {"float_precision": "round_trip"} if _OLD_PANDAS else {}


class _Blocks(io.TextIOBase):
    """Blocks of text, as a file for pandas."""

    def __init__(self, blocks: Iterator[str]) -> None:
        self._blocks = blocks

    def read(self, size: int | None = -1) -> str:
        block = next(self._blocks, "")
        if "\0" in block:  # pandas would cut the cell short
            raise InputError(NOT_TEXT)
        return block


def is_word(cell: str) -> bool:
    """Whether the cell marks its column as one for `parse`'s `worded`."""
    return cell[:1].isalpha() and cell.lower() not in ("true", "false")


def in_blocks(lines: Iterable[str]) -> Iterator[str]:
    """Lines, with any line end or none, joined into blocks."""
    ended = (line.rstrip("\r\n") + "\n" for line in lines)
    while block := "".join(itertools.islice(ended, 256)):
        yield block


@interruptible()
def parse(
    blocks: Blocks | Path,
    width: int,
    text: Set[int],
    worded: Set[int],
    **dialect: Any,
) -> pd.DataFrame:
    """Columns numbered from 0, each of a numeric dtype or of unchanged text.

    Text in the `worded` columns, which repeat a few words, comes as quick and small categoricals.
    """
    gaps = GAPS | NUMBER_GAPS
    with warnings.catch_warnings():
        warnings.simplefilter("ignore", pd.errors.DtypeWarning)
        warnings.simplefilter("ignore", pd.errors.ParserWarning)
        frame = pd.read_csv(
            blocks if isinstance(blocks, Path) else _Blocks(blocks()),
            compression=None,
            header=None,
            names=range(width),
            index_col=False,
            dtype={at: "category" if at in worded else object for at in text} or None,
            keep_default_na=False,
            na_values={at: () if at in text else gaps for at in range(width)},
            **dialect,
            **_EXACT_FLOATS,
        )
    # pandas types each chunk alone, so a column with late text has had `007` read as 7.
    late = {at for at, dtype in enumerate(frame.dtypes) if dtype.kind not in "iuf"} - text
    # From version 3.1 it also respells categories that are all numbers or all booleans.
    respelled = {at for at in text & worded if not is_string_dtype(frame[at].array.categories)}
    if late or respelled:
        del frame
        return parse(blocks, width, text | late, worded - respelled, **dialect)
    return frame
