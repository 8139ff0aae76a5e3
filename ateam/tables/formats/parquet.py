"""Parquet, through the optional pyarrow."""

import itertools
from collections.abc import Iterator, Sequence, Set
from contextlib import suppress
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Rows
from ateam.errors import InputError
from ateam.tables.columns import Column
from ateam.tables.formats.source import (
    ROW_NAMES,
    Cells,
    Options,
    Record,
    Source,
    check_size,
    distinct_names,
)


def import_pyarrow() -> Any:
    try:
        import pyarrow.parquet
    except ImportError:
        raise InputError("Parquet needs pyarrow: pip install 'ateam-learn[parquet]'") from None
    return pyarrow


class Parquet(Source):
    """A record is a place in a table of fetched rows, so each value keeps its type and its bits."""

    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path, options)
        arrow = import_pyarrow()
        with self._open() as file:
            self.fields, self._rows = file.schema_arrow, file.metadata.num_rows
        self.names = distinct_names(
            ROW_NAMES if name == "__index_level_0__" else name for name in self.fields.names
        )
        # pandas writes a frame's index after its columns, where the target is looked for.
        index = (self.fields.pandas_metadata or {}).get("index_columns", [])
        self.index = {at for at, name in enumerate(self.fields.names) if name in index}
        for at, (name, field) in enumerate(zip(self.names, self.fields, strict=True)):
            if arrow.types.is_nested(field.type):
                self.declared[at] = Column(name, "ignored", reason="nested")
            elif arrow.types.is_dictionary(field.type):
                self.declared[at] = Column(name, "nominal")

    def _open(self) -> Any:
        # Without a buffer's size, a whole row group is read at once. In nanoseconds, Spark's
        # timestamps would wrap around outside the years 1677 to 2262.
        return import_pyarrow().parquet.ParquetFile(
            self.path, buffer_size=1 << 16, pre_buffer=False, coerce_int96_timestamp_unit="us"
        )

    def load(self, text: Set[int]) -> pd.DataFrame:
        check_size(self._rows, len(self.names))
        with self._open() as file:
            return _frame(file.read().columns, text)

    def batches(
        self, text: Set[int], rows: int, carried: Sequence[int]
    ) -> Iterator[tuple[pd.DataFrame, list[Cells]]]:
        with self._open() as file:
            for batch in file.iter_batches(rows, use_threads=False):
                yield _frame(batch.columns, text), [batch.column(at) for at in carried]

    def fetch(self, rows: Sequence[int]) -> list[Record]:
        wanted, places = np.unique(np.array(rows, dtype=np.int64), return_inverse=True)
        pieces, start = [], 0
        with self._open() as file:
            for batch in file.iter_batches():
                here = wanted[(wanted >= start) & (wanted < start + len(batch))] - start
                if len(here):
                    pieces.append([_take(cells, here) for cells in batch.columns])
                start += len(batch)
        columns = [import_pyarrow().concat_arrays(arrays) for arrays in zip(*pieces, strict=True)]
        pairs = zip(rows, places.tolist(), strict=True)
        return [Record(self, row, (columns, place)) for row, place in pairs]

    def columns(self, raws: Sequence[Any]) -> list[Cells]:
        pieces = []
        for _, group in itertools.groupby(raws, lambda raw: id(raw[0])):
            fetched, places = zip(*group, strict=True)
            pieces.append([_take(cells, np.array(places)) for cells in fetched[0]])
        return [import_pyarrow().concat_arrays(arrays) for arrays in zip(*pieces, strict=True)]


def _take(cells: Any, rows: Rows) -> Any:
    try:
        return cells.take(rows)
    except NotImplementedError:  # Arrow takes no rows from views of text, as polars writes them.
        return import_pyarrow().array([cells[row].as_py() for row in rows.tolist()], cells.type)


def _frame(columns: Sequence[Any], text: Set[int]) -> pd.DataFrame:
    series = {at: _series(cells, at in text) for at, cells in enumerate(columns)}
    return pd.DataFrame(series, copy=False)


def _decoded(cells: Any) -> Any:
    """Bytes as text if they are UTF-8. Hive and Impala write text as bare BINARY."""
    if "binary" in str(cells.type) and not import_pyarrow().types.is_nested(cells.type):
        with suppress(ValueError, NotImplementedError):
            return cells.cast("string")
    return cells


def _series(cells: Any, text: bool) -> pd.Series:
    """Dates and times come as numpy's, since Python's have no year 0 and no nanoseconds."""
    arrow, kind = import_pyarrow(), (cells := _decoded(cells)).type
    if text and (arrow.types.is_temporal(kind) or arrow.types.is_nested(kind)):
        return plain_cells(cells)
    if arrow.types.is_nested(kind):  # It is no feature, so only its gaps matter.
        gaps = cells.is_null().to_numpy(zero_copy_only=False)
        return pd.Series(pd.Categorical.from_codes(-gaps.astype(np.int8), ["(nested)"]))
    if arrow.types.is_time(kind):
        counts = cells.cast(arrow.int32() if kind.bit_width == 32 else arrow.int64())
        cells = counts.cast(arrow.int64()).cast(arrow.duration(kind.unit))
    return cells.to_pandas(integer_object_nulls=text, date_as_object=False)


def plain_cells(cells: Cells) -> pd.Series:
    """A column as a Series. Of an Arrow array, a date or time that Python lacks becomes text."""
    if isinstance(cells, pd.Series | np.ndarray):
        return pd.Series(cells, copy=False)
    arrow, cells = import_pyarrow(), _decoded(cells)
    if cells.type == arrow.time64("ns"):
        cells = cells.cast(arrow.string())
    try:
        return pd.Series(cells.to_pylist(), dtype=object)
    except (ValueError, OverflowError):
        return pd.Series(cells.cast(arrow.string()).to_pylist(), dtype=object)
