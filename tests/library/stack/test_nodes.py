import numpy as np

from ateam.stack.model.nodes import gate_at_zero, take_splits
from ateam.stack.model.records import SPLIT, VOTE


def test_taken_splits_keep_their_parents_and_their_votes():
    splits = np.zeros(4, SPLIT)
    splits["parent"], splits["threshold"] = [0, 0, 2, 3], range(4)
    votes = np.array([(node, label, node) for node in range(9) for label in (0, 1)], VOTE)
    taken, cast, nodes = take_splits(splits, votes, np.array([1, 3, 0]))
    assert nodes.tolist() == [0, 3, 4, 7, 8, 1, 2]
    assert taken[["parent", "threshold"]].tolist() == [(0, 1), (1, 3), (0, 0)]
    assert cast.tolist() == [(new, label, old) for new, old in enumerate(nodes) for label in (0, 1)]
    assert splits["parent"].tolist() == [0, 0, 2, 3]


def test_the_gates_of_steps_and_ramps_on_a_feature_of_zero():
    thresholds, slopes = np.array([[-1, 0, 1, -1, 0, 1, 9], [0, 0, 0, 0.25, 0.25, 0.25, 0.25]])
    assert gate_at_zero(thresholds, slopes).tolist() == [1, 0, 0, 0.75, 0.5, 0.25, 0]
