"""Monotone models, by construction.

A weight on a constrained input has the sign of its direction, and slopes are not negative, so a
gate on such a feature can only open as the inputs move their way. A node's reach then rises if its
path passes all such gates on the open side, and falls if on the closed side. Its votes take that
sign, and a node whose path has both kinds gets none.
"""

import numpy as np

from ateam.dataset import Flags
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.task import Task


def constrained_features(draft: Draft, task: Task) -> Flags:
    directed = task.inputs["direction"][draft.terms["input"]] != 0
    return np.bincount(draft.terms["feature"], directed) > 0


def vote_signs(draft: Draft, task: Task) -> Flags:
    """Whether each node's votes may be negative, and whether positive: (nodes, 2)."""
    own = np.ones((draft.n_nodes, 2), np.bool_)
    if not task.inputs["direction"].any():
        return own
    constrained = constrained_features(draft, task)[draft.splits["feature"]]
    own[1::2, 1], own[2::2, 0] = ~constrained, ~constrained
    above = np.concatenate([[0], np.repeat(draft.splits["parent"], 2)])
    while above.any():
        own, above = own & own[above], above[above]
    return own


def is_monotone(draft: Draft, task: Task) -> bool:
    may_fall, may_rise = vote_signs(draft, task)[draft.votes["node"]].T
    values, directions = draft.votes["value"], task.inputs["direction"][draft.terms["input"]]
    return bool(
        (directions * draft.terms["weight"] >= 0).all()
        and ((may_fall | (values >= 0)) & (may_rise | (values <= 0))).all()
    )
