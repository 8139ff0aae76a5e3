"""What the clusterings share: their inputs, and ways to reach an exact count of clusters."""

import heapq
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from ateam.checks import number
from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.neighbours.hvdm import Embedding, Hvdm, embed


@dataclass(frozen=True)
class KernelOptions:
    """The kernel method's settings."""

    delta: float
    width: float
    fuzziness: float

    def __post_init__(self) -> None:
        for name, floor in (("delta", 0), ("width", 0), ("fuzziness", 1)):
            number(name, getattr(self, name), floor + 1e-12, 1e300)


class ClusteringTask(NamedTuple):
    """A table to cluster."""

    dataset: Dataset
    embedding: Embedding  # without gaps
    classes: list[tuple[Rows, int | None]]  # each one's rows, and the count of clusters if given
    options: KernelOptions
    rng: np.random.Generator


def gapless_embedding(hvdm: Hvdm, values: Floats) -> Embedding:
    """An embedding with the column's mean in each gap.

    Where a gap counts 1, a row is not at distance 0 from itself, and there are no centroids.
    """
    embedding = embed(hvdm, values)
    embedding.features[np.isnan(embedding.features)] = 0
    return embedding


def members_of(groups: Rows) -> list[Rows]:
    """The rows of each group 0, 1, ... up to the highest, in rising order."""
    return np.split(np.argsort(groups, kind="stable"), np.bincount(groups).cumsum()[:-1])


def split_up_to(embedding: Embedding, clusters: Rows, count: int) -> Ints:
    """Renumber the clusters that have rows, then halve the largest until there are `count`."""
    present = np.bincount(clusters) > 0
    result = (present.cumsum() - 1).astype(np.int32)[clusters]
    if present.sum() >= count:
        return result
    largest = [(-len(rows), number, rows) for number, rows in enumerate(members_of(result))]
    heapq.heapify(largest)
    for new in range(len(largest), count):
        _, old, rows = heapq.heappop(largest)
        staying, leaving = _halves(embedding, rows)
        result[leaving] = new
        heapq.heappush(largest, (-len(staying), old, staying))
        heapq.heappush(largest, (-len(leaving), new, leaving))
    return result


def _halves(embedding: Embedding, rows: Rows) -> tuple[Rows, Rows]:
    """The rows below and above the median of their widest feature."""
    if len(embedding.features):
        widest = embedding.features[:, rows[:: 1 + len(rows) // 512]].var(axis=1).argmax()
        rows = rows[np.argsort(embedding.features[widest, rows], kind="stable")]
    return rows[: len(rows) // 2], rows[len(rows) // 2 :]
