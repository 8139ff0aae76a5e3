"""Write batches of cells in each format. No text becomes a formula on the way."""

import datetime
import io
import itertools
import math
import re
import tempfile
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from typing import IO, Any

import numpy as np
import pandas as pd

from ateam.errors import InputError
from ateam.tables.formats.arff import quote
from ateam.tables.formats.parquet import import_pyarrow, plain_cells
from ateam.tables.formats.source import Batch, Cells
from ateam.tables.inference.cells import BLANKS, as_number, as_text
from ateam.tables.inference.dates import as_seconds
from ateam.text import quoted, spreadsheet_safe, without_escapes

XLSX_ROWS, XLSX_COLUMNS, XLSX_CELL = 1_048_576, 16_384, 32_767
# Excel has no earlier dates, and counts a 29 February 1900 that never was.
_FIRST_XLSX_DAY = (1900, 3)
_XLSX_STYLES = {
    "day": "yyyy-mm-dd",
    "moment": "yyyy-mm-dd hh:mm:ss",
    "time": "hh:mm:ss",
    "duration": "[h]:mm:ss",
}


@dataclass(frozen=True)
class Sheet:
    """What is to be written. `batches(True)` gives numeric columns as numbers, not as typed."""

    names: list[str]
    batches: Callable[[bool], Iterable[Batch]]
    numeric: frozenset[str]
    categories: dict[str, tuple[str, ...]]  # of the nominal columns
    target: str | None = None
    fields: Any = None  # the column types of a Parquet source

    def rows(self) -> Iterator[tuple[Any, ...]]:
        """Each row's cells, with numeric columns as numbers."""
        for batch in self.batches(True):
            yield from zip(*(plain_cells(batch[name]).tolist() for name in self.names), strict=True)


def _text(cell: Any) -> str:
    """Unlike a category's name, a cell that is written keeps its padding."""
    return cell if isinstance(cell, str) else as_text(cell)


def delimited_lines(sheet: Sheet, sep: str) -> Iterator[str]:
    """The header's line, then the lines of each batch as one text."""
    needs_quotes = re.compile(f'["\r\n{sep}]').search

    def spell(text: str) -> str:
        text = spreadsheet_safe(without_escapes(text))
        return '"' + text.replace('"', '""') + '"' if needs_quotes(text) else text

    def column(cells: pd.Series) -> list[str]:
        if cells.dtype == np.float64:  # No number needs quotes, and there may be very many.
            values = cells.to_numpy()
            texts = list(map(repr, values.tolist()))
            for at in np.flatnonzero(np.isnan(values) | (values == np.trunc(values))).tolist():
                texts[at] = as_text(values[at])
            return texts
        texts = list(map(_text, cells.tolist()))
        spelled = {text: spell(text) for text in set(texts)}
        return [spelled[text] for text in texts]

    yield sep.join(map(spell, sheet.names)) + "\n"
    for batch in sheet.batches(False):
        rows = zip(*(column(plain_cells(batch[name])) for name in sheet.names), strict=True)
        yield "".join([(sep.join(cells) or '""') + "\n" for cells in rows])


def arff_lines(sheet: Sheet, keel: bool = False) -> Iterator[str]:
    yield "@relation prototypes\n"
    for name in sheet.names:
        kind = "real" if name in sheet.numeric else "string"
        if name in sheet.categories:
            kind = "{" + ",".join(map(quote, sheet.categories[name])) + "}"
        yield f"@attribute {quote(name)} {kind}\n"
    if keel and sheet.target:
        yield f"@inputs {', '.join(quote(name) for name in sheet.names if name != sheet.target)}\n"
        yield f"@outputs {quote(sheet.target)}\n"
    yield "@data\n"
    declared = [set(sheet.categories.get(name, ())) for name in sheet.names]
    for cells in sheet.rows():
        texts = zip(map(as_text, cells), declared, strict=True)
        gaps = ((text, text not in known if known else text in BLANKS) for text, known in texts)
        yield ",".join("?" if gap else quote(text) for text, gap in gaps) + "\n"


def check_libsvm(features: Iterable[tuple[str, bool]], labels: Iterable[str]) -> None:
    """`features` pairs each name with whether the column is numeric and has no gaps."""
    mend = "choose another format, such as .csv"
    for name, fits in features:
        if not fits:
            raise InputError(f"LIBSVM holds only full numeric features, not {quoted(name)}; {mend}")
    for label in labels:
        if not math.isfinite(math.nan if (number := as_number(label)) is None else number):
            raise InputError(f"LIBSVM holds only numeric labels, not {quoted(label)}; {mend}")


def libsvm_lines(sheet: Sheet) -> Iterator[str]:
    if sheet.target is None:
        raise InputError("LIBSVM holds only labelled rows; choose another format, such as .csv")
    for batch in sheet.batches(True):
        frame = pd.DataFrame({name: plain_cells(cells) for name, cells in batch.items()})
        labels = [as_text(label) for label in frame.pop(sheet.target)]
        check_libsvm(((n, n in sheet.numeric and frame[n].notna().all()) for n in frame), labels)
        for label, row in zip(labels, frame.to_numpy().tolist(), strict=True):
            pairs = (f"{at}:{as_text(value)}" for at, value in enumerate(row, 1) if value)
            yield " ".join([label, *pairs]) + "\n"


class _Exact(float):
    """xlsxwriter formats a number with 16 digits, and some floats need 17."""

    def __format__(self, spec: str) -> str:
        return repr(float(self))


def write_xlsx(sheet: Sheet, file: IO[bytes]) -> None:
    import xlsxwriter

    # After a failure, xlsxwriter leaves its temporary files behind, and its archive open.
    packed = io.BytesIO()
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
        settings = {"constant_memory": True, "tmpdir": folder, "use_zip64": True}
        book = xlsxwriter.Workbook(packed, settings)
        page = book.add_worksheet()
        styles = {name: book.add_format({"num_format": s}) for name, s in _XLSX_STYLES.items()}
        try:
            for row, cells in enumerate(itertools.chain([sheet.names], sheet.rows())):
                if any(_write_cell(page, row, at, cell, styles) for at, cell in enumerate(cells)):
                    raise InputError(
                        f"xlsx holds {XLSX_ROWS:,} rows, {XLSX_COLUMNS:,} columns and "
                        f"{XLSX_CELL:,} characters in a cell; choose another format, such as .csv"
                    )
            book.close()
        except xlsxwriter.exceptions.FileCreateError as error:
            traceback.clear_frames(error.args[0].__traceback__)  # This closes the archive.
            raise error.args[0] from None
        finally:
            with suppress(OSError):
                page.row_data_fh.close()
    file.write(packed.getbuffer())


def _write_cell(page: Any, row: int, at: int, cell: Any, styles: dict[str, Any]) -> int:
    """xlsxwriter's status, which is not 0 if the cell did not fit."""
    if isinstance(cell, str) and re.fullmatch(r"0|-?[1-9][0-9]{0,14}", cell):
        cell = int(cell)  # it reads back as the same text
    if isinstance(cell, bool):
        return page.write_boolean(row, at, cell)
    if isinstance(cell, int | float) and abs(cell) < (1e15 if isinstance(cell, int) else math.inf):
        return page.write_number(row, at, _Exact(cell))
    if not as_text(cell):
        return 0
    if isinstance(cell, datetime.date) and _fits_xlsx(cell):
        style = "moment" if isinstance(cell, datetime.datetime) else "day"
        return page.write_datetime(row, at, cell, styles[style])
    if isinstance(cell, datetime.time | datetime.timedelta) and _fits_xlsx(cell):
        style = "time" if isinstance(cell, datetime.time) else "duration"
        return page.write_number(row, at, _Exact((as_seconds(cell) or 0) / 86_400), styles[style])
    text = _text(cell)
    if text.startswith("<r>") and text.endswith("</r>"):  # xlsxwriter would pass it on as XML
        return page.write_rich_string(row, at, text[:1], text[1:2], text[2:])
    return page.write_string(row, at, text)


def _fits_xlsx(moment: Any) -> bool:
    """Whether a cell can hold it. Excel has no zones, and nothing finer than milliseconds."""
    if isinstance(moment, datetime.timedelta):
        return moment.days >= 0 and not moment % datetime.timedelta(milliseconds=1)
    if isinstance(moment, datetime.date) and (moment.year, moment.month) < _FIRST_XLSX_DAY:
        return False
    finer = getattr(moment, "microsecond", 0) % 1000 or getattr(moment, "nanosecond", 0)
    return not finer and getattr(moment, "tzinfo", None) is None


def write_parquet(sheet: Sheet, file: IO[bytes]) -> None:
    arrow = import_pyarrow()

    def array(name: str, cells: Cells) -> Any:
        if isinstance(cells, arrow.Array) and (sheet.fields or sheet.target is None):
            return cells  # A Parquet source's own. Those of unlike parts become text.
        if name in sheet.numeric:
            return arrow.array(np.asarray(cells), arrow.float64(), from_pandas=True)
        return arrow.array([_text(c) or None for c in plain_cells(cells).tolist()], arrow.string())

    def table(batch: Batch) -> Any:
        columns = {name: array(name, batch[name]) for name in sheet.names}
        return (
            arrow.table([*columns.values()], schema=sheet.fields)
            if sheet.fields
            else arrow.table(columns)
        )

    tables = map(table, sheet.batches(sheet.fields is None))
    first = next(tables)
    with arrow.parquet.ParquetWriter(file, first.schema) as writer:
        for piece in itertools.chain([first], tables):
            writer.write_table(piece)
