"""What a draft and a fitted model do alike, since both number their nodes and gates alike.

Split s has the nodes 2s + 1 and 2s + 2.
"""

from typing import Any

import numpy as np

from ateam.dataset import Floats, Records, Rows


def take_splits(splits: Records, votes: Records, places: Rows) -> tuple[Records, Records, Rows]:
    """The splits at some places, in that order, and their votes, with the nodes numbered anew.

    The third result is each new node's old number. The places include their splits' ancestors.
    """
    nodes = np.concatenate([[0], (2 * places[:, None] + [1, 2]).ravel()])
    numbers = np.full(2 * len(splits) + 1, -1)
    numbers[nodes] = np.arange(len(nodes))
    splits, votes = splits[places], votes[numbers[votes["node"]] >= 0]
    splits["parent"], votes["node"] = numbers[splits["parent"]], numbers[votes["node"]]
    return splits, votes[np.argsort(votes["node"], kind="stable")], nodes


def gate_at_zero(thresholds: Any, slopes: Any) -> Floats:
    """The constant gate of each split whose feature is 0 in every row. A step has the slope 0."""
    return np.where(slopes > 0, np.clip(0.5 - thresholds * slopes, 0, 1), thresholds < 0)
