"""Refuse a text file that has too many rows, by counting them before any is loaded."""

import itertools
from collections.abc import Iterator

import numpy as np

from ateam.errors import InputError
from ateam.tables.formats.source import LONG_LINE, MAX_LINE, TextSource, check_size, is_gzip
from ateam.tables.limits import check_memory

_BLOCK = 1 << 20
# A line that starts with any other byte is neither empty nor a comment.
_MAY_BE_NO_ROW = np.frombuffer(" \t\n\x1a,;|#%@\ufeff".encode(), np.uint8)


def check_rows(source: TextSource) -> None:
    """Nearly always the count of lines settles it. Each count stops as soon as it is too high."""
    width = len(source.names)
    if not all(_fits(lines, width) for lines in _count_lines(source)):
        for rows in itertools.chain(_count_sure_rows(source), _count_records(source)):
            check_size(rows, width)


def _fits(rows: int, width: int) -> bool:
    try:
        check_size(rows, width)
    except InputError:
        return False
    return True


def _count_lines(source: TextSource) -> Iterator[int]:
    """Running counts that are at least those of the rows."""
    feeds = returns = 0
    for block in _checked_blocks(source):
        codes = np.frombuffer(block, np.uint8)
        feeds += int(np.count_nonzero(codes == 10))
        returns += int(np.count_nonzero(codes == 13)) if b"\r" in block else 0
        yield max(feeds, returns) + 1


def _checked_blocks(source: TextSource) -> Iterator[bytes]:
    """The file's bytes, unless a line is endless or a gzip's text would not fit in memory."""
    packed, size, unbroken = is_gzip(source.path), 0, 0
    with source.open_bytes() as file:
        while block := file.read(_BLOCK):
            size += len(block)
            unbroken = 0 if b"\n" in block or b"\r" in block else unbroken + len(block)
            if unbroken > 4 * MAX_LINE:  # A character has up to four bytes.
                raise InputError(f"a line {LONG_LINE}")
            if packed:
                check_memory(size)
            yield block


def _count_sure_rows(source: TextSource) -> Iterator[int]:
    """Running counts that are at most those of the rows, many times quicker than exact ones."""
    quote, heads = source.quote.encode(), source.head.encode().splitlines()[:3]
    rows = quotes = 0
    with source.open(newline=None) as stream:
        for _ in range(source.first_line - 1):
            stream.readline(MAX_LINE)
        while text := stream.read(_BLOCK) + stream.readline(MAX_LINE):
            block = b"\n" + text.encode()
            codes = np.frombuffer(block, np.uint8)
            starts = np.flatnonzero(codes[:-1] == 10) + 1
            marks = np.flatnonzero(codes == quote[0])
            outside = (quotes + np.searchsorted(marks, starts)) % 2 == 0
            rows += int(np.count_nonzero(outside & ~np.isin(codes[starts], _MAY_BE_NO_ROW)))
            rows -= sum(block.count(b"\n" + line) for line in [quote * 2, *filter(None, heads)])
            quotes += len(marks)
            yield rows


def _count_records(source: TextSource) -> Iterator[int]:
    for _ in _checked_blocks(source):
        pass
    rows, records = 0, source.records()
    while more := sum(1 for _ in itertools.islice(records, 1 << 14)):
        rows += more
        yield rows
