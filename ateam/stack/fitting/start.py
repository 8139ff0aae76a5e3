"""An earlier model from which a search starts, and how it reads the table at hand."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.teaching.members import ideal_outputs


class Start(NamedTuple):
    """The model keeps its own numbers for columns, categories and classes."""

    ensemble: SparseEnsemble
    columns: Rows  # for each of the table's columns, the model's number for it, or -1
    # For each of the table's columns, the model's code for each code up to the column's arity.
    # It is empty unless both see categories there.
    codes: list[Ints]
    labels: Rows  # for each of the model's outputs, the table's number for it

    @property
    def size(self) -> int:
        return self.ensemble.size

    def take_columns(self, columns: Rows) -> "Start":
        """For a table of only these columns."""
        return self._replace(
            columns=self.columns[columns], codes=[self.codes[at] for at in columns]
        )

    def on_strongest(self, count: int) -> "Start":
        """As if the table had only so many of the model's columns, the most important ones."""
        importances = np.append(self.ensemble.importances, -1)[self.columns]
        ranks = np.argsort(np.argsort(-importances, kind="stable"))
        return self._replace(columns=np.where(ranks < count, self.columns, -1))

    def trust(self, data: Dataset, weights: Floats, rival: Floats) -> float:
        """Its share, from 0 to 1, in the mix with a rival's outputs that fits these rows best."""
        truth = ideal_outputs(data) if data.targets is None else data.targets[:, None]
        lead = self.outputs(data.values) - rival
        fit, spread = (weights @ (lead * other).sum(axis=1) for other in (truth - rival, lead))
        return float(np.clip(fit / spread, 0, 1)) if spread else 1.0

    def outputs(self, values: Floats) -> Floats:
        """The model's probabilities or predictions for rows of the table."""
        own = np.full((len(values), len(self.ensemble.arity)), np.nan)
        for cells, column, codes in zip(values.T, self.columns, self.codes, strict=True):
            if column >= 0:
                own[:, column] = (
                    codes[np.nan_to_num(cells, nan=-1).astype(int)] if len(codes) else cells
                )
        return self.ensemble.outputs(own)[:, np.argsort(self.labels)]
