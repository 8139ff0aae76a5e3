"""Several files of the same columns, read as one table."""

from collections.abc import Sequence, Set
from pathlib import Path

import numpy as np
import pandas as pd

from ateam.dataset import Floats, Rows
from ateam.errors import InputError
from ateam.tables.formats.libsvm import Libsvm
from ateam.tables.formats.opening import open_source, reading
from ateam.tables.formats.source import Options, Record, Source, check_size
from ateam.tables.loading import load_rows
from ateam.text import listed, quoted


class Several(Source):
    """The files' rows in turn, under the first one's columns. Other files may order those anew."""

    def __init__(self, paths: Sequence[Path], options: Options) -> None:
        self.sources = []
        for path in paths:
            with reading(path):
                self.sources.append(open_source(path.expanduser(), options))
        # LIBSVM leaves out columns of zeros.
        first = max(self.sources, key=lambda s: isinstance(s, Libsvm) and len(s.names))
        super().__init__(first.path, options)
        self._first, self.names, self.declared = first, first.names, first.declared
        self.has_header, self.header_lines = first.has_header, first.header_lines
        self.target, self.index = first.target, first.index
        self.decimal = next(filter(None, (source.decimal for source in self.sources)), None)
        if len({source.path.resolve() for source in self.sources}) < len(paths):
            raise InputError("a file is named twice; name each once")
        for source in self.sources:
            differing = set(source.names) ^ set(self.names)
            if differing and not (isinstance(source, Libsvm) and differing <= set(self.names)):
                raise InputError(
                    f"{quoted(first.path.name)} and {quoted(source.path.name)} differ in the "
                    f"columns {listed(sorted(differing))}; give all files the same"
                )
        self._starts = np.zeros(1, np.intp)  # each file's first row, and then the count of rows

    def load(self, text: Set[int]) -> pd.DataFrame:
        frames, place = [], {name: at for at, name in enumerate(self.names)}
        for source in self.sources:
            places = {own: place[name] for own, name in enumerate(source.names)}
            with reading(source.path.name):
                frame = load_rows(source, {own for own, at in places.items() if at in text})
            absent = 0.0 if isinstance(source, Libsvm) else np.nan
            frame = frame.rename(columns=places)
            frames.append(frame.reindex(columns=range(len(place)), fill_value=absent))
            self.notices += [f"{quoted(source.path.name)}: {line}" for line in source.notices]
            check_size(sum(map(len, frames)), len(place))
        self._starts = np.cumsum([0, *map(len, frames)])
        return pd.concat(frames, ignore_index=True)

    def files(self, rows: Rows) -> Rows:
        """The number of each loaded row's file."""
        return np.searchsorted(self._starts, rows, side="right") - 1

    def origin(self, row: int) -> tuple[Source, int]:
        file = int(self.files(np.array(row)))
        return self.sources[file], row - int(self._starts[file])

    def locate(self, row: int) -> str:
        source, own = self.origin(row)
        return f"{quoted(source.path.name)}, {source.locate(own)}"

    def fetch(self, rows: Sequence[int]) -> list[Record]:
        wanted = np.unique(np.array(rows, np.intp))
        files, found = self.files(wanted), []
        for file in np.unique(files):
            found += self.sources[file].fetch((wanted[files == file] - self._starts[file]).tolist())
        return [found[at] for at in np.searchsorted(wanted, rows)]

    def weights(self) -> Floats | None:
        given = [source.weights() for source in self.sources]
        if all(own is None for own in given):
            return None
        pairs = zip(given, np.diff(self._starts), strict=True)
        return np.concatenate([np.ones(n) if own is None else own[:n] for own, n in pairs])

    def names_classes(self, at: int) -> bool:
        return self._first.names_classes(at)

    def unchanged(self) -> bool:
        return all(source.unchanged() for source in self.sources)
