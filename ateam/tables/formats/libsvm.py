"""LIBSVM's sparse text: a label, then `index:value` pairs."""

import io
import re
from collections.abc import Iterable, Iterator, Set
from pathlib import Path
from typing import Any

import pandas as pd

from ateam.errors import InputError
from ateam.tables.columns import Column
from ateam.tables.formats.counting import check_rows
from ateam.tables.formats.source import Options, TextSource, in_batches
from ateam.tables.inference.cells import as_text
from ateam.tables.limits import check_shape

ROW = re.compile(r"\s*[-+0-9.eE,]+(\s+qid:\d+)?(\s+[0-9]{1,9}:[-+.\w]+)*+\s*(#.*)?\s*")


class Libsvm(TextSource):
    """The label is column `class`, and the others are named by their index in the file."""

    form = ("libsvm",)
    target = 0

    def __init__(self, path: Path, options: Options) -> None:
        super().__init__(path, options)
        self.decimal = "."
        self._first, last = 1, 1
        for number, raw in self.records():
            if not ROW.fullmatch(raw):
                raise InputError(f"line {number:,} is not a label and then index:value pairs")
            if pairs := self._pairs(raw):  # the parser insists that indices rise
                self._first = min(self._first, int(pairs[0].partition(":")[0]))
                last = max(last, int(pairs[-1].partition(":")[0]))
        check_shape(0, last)
        self.names = ["class", *map(str, range(self._first, last + 1))]
        self.declared = {at: Column(name, "numeric") for at, name in enumerate(self.names) if at}

    @staticmethod
    def _pairs(raw: str) -> list[str]:
        words = raw.partition("#")[0].split()[1:]
        return words[1:] if words and words[0].startswith("qid") else words

    def names_classes(self, at: int) -> bool:
        return False  # The name is ours.

    def records(self) -> Iterator[tuple[int, str]]:
        return (record for record in self.lines() if record[1].lstrip()[:1] not in ("", "#"))

    def split(self, raw: str) -> list[Any]:
        cells = [as_text(float(raw.partition("#")[0].split()[0]))] + ["0"] * (len(self.names) - 1)
        for pair in self._pairs(raw):
            index, _, value = pair.partition(":")
            cells[int(index) - self._first + 1] = value
        return cells

    def load(self, text: Set[int]) -> pd.DataFrame:
        check_rows(self)
        return self._parse(self.records())

    def _frames(self, text: Set[int], rows: int) -> Iterator[pd.DataFrame]:
        return map(self._parse, in_batches(self.records(), rows))

    def _parse(self, records: Iterable[tuple[int, str]]) -> pd.DataFrame:
        from sklearn.datasets import load_svmlight_file

        lines = (raw.strip().encode() + b"\n" for _, raw in records)
        try:
            matrix, labels = load_svmlight_file(
                io.BytesIO(b"".join(lines)),
                n_features=len(self.names) - 1 + self._first,
                zero_based=True,
            )
        except ValueError as error:
            raise InputError(
                f"it is not LIBSVM with one label a row and rising indices: {error}"
            ) from None
        frame = pd.DataFrame(matrix[:, self._first :].toarray(), columns=range(1, len(self.names)))
        frame.insert(0, 0, labels)
        return frame
