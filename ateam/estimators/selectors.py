"""The classical selectors as samplers. `ateam.published.selectors` has the rules and their limits.

All take numbers, text and gaps, and keep at least one row of every class. `random_state` draws the
order in which the rows are visited, which also settles ties in distance.
"""

from typing import Any, ClassVar, Self

from ateam.checks import seed_from
from ateam.estimators.sampler import Sampler, fit_dataset
from ateam.published.selectors import SELECTORS


class _OneNeighbourSelector(Sampler):
    _method: ClassVar[str]

    def __init__(self, *, random_state: Any = None) -> None:
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the rows, which `sample_indices_` then lists."""
        data = fit_dataset(self, X, y)
        return self._keep(SELECTORS[self._method](data, seed_from(self.random_state)))


class _VotingSelector(Sampler):
    _method: ClassVar[str]

    def __init__(self, n_neighbors: int = 3, *, random_state: Any = None) -> None:
        self.n_neighbors = n_neighbors
        self.random_state = random_state

    def fit(self, X: Any, y: Any) -> Self:
        """Choose the rows, which `sample_indices_` then lists."""
        data, seed = fit_dataset(self, X, y), seed_from(self.random_state)
        return self._keep(SELECTORS[self._method](data, seed, self.n_neighbors))


class CNNSelector(_OneNeighbourSelector):
    """Condensed nearest neighbour: rows on which 1-NN classifies all the others rightly."""

    _method = "cnn"


class SNNSelector(_OneNeighbourSelector):
    """Selective nearest neighbour: each row has a kept one nearer than its nearest enemy."""

    _method = "snn"


class IB2Selector(_VotingSelector):
    """IB2: in one pass, the rows that those kept so far misclassify."""

    _method = "ib2"


class ENNSelector(_VotingSelector):
    """Edited nearest neighbour: the rows that the vote of their neighbours classifies rightly."""

    _method = "enn"


class DROP3Selector(_VotingSelector):
    """DROP3: after ENN, drop each row whose associates do as well without it."""

    _method = "drop3"


class DROP4Selector(_VotingSelector):
    """DROP4: DROP3 with a noise pass that spares the rows that others depend on."""

    _method = "drop4"
