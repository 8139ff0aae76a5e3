"""Parquet, through the optional pyarrow."""

from collections.abc import Sequence, Set
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from ateam.errors import InputError
from ateam.tables.columns import Column
from ateam.tables.formats.source import (
    ROW_NAMES,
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
    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path, options)
        arrow = import_pyarrow()
        with arrow.parquet.ParquetFile(path) as file:
            self.fields, rows = file.schema_arrow, file.metadata.num_rows
        check_size(rows, len(self.fields))
        self.names = distinct_names(
            ROW_NAMES if name == "__index_level_0__" else name for name in self.fields.names
        )
        for at, (name, field) in enumerate(zip(self.names, self.fields, strict=True)):
            if arrow.types.is_nested(field.type):
                self.declared[at] = Column(name, "ignored", reason="nested")
            elif arrow.types.is_dictionary(field.type):
                self.declared[at] = Column(name, "nominal")

    def load(self, text: Set[int]) -> pd.DataFrame:
        with import_pyarrow().parquet.ParquetFile(self.path) as file:
            columns = file.read().columns
        return pd.DataFrame(
            {
                at: cells.to_pandas(integer_object_nulls=at in text)
                for at, cells in enumerate(columns)
            },
            copy=False,
        )

    def fetch(self, rows: Sequence[int]) -> list[Record]:
        wanted, start = np.unique(np.array(rows, dtype=np.int64)), 0
        found: dict[int, tuple[Any, ...]] = {}
        with import_pyarrow().parquet.ParquetFile(self.path) as file:
            for batch in file.iter_batches():
                here = wanted[(wanted >= start) & (wanted < start + len(batch))]
                columns = [cells.to_pylist() for cells in batch.take(here - start).columns]
                found.update(zip(here.tolist(), zip(*columns, strict=True), strict=True))
                start += len(batch)
        return [Record(self, row, found[row]) for row in rows]
