"""A quick stand-in for the user's learner, and how it falls short of the teacher."""

import numpy as np

from ateam.compiled.portable import logarithm, softmax
from ateam.dataset import Ints, Rows, Singles
from ateam.teaching.binning import Binned
from ateam.teaching.boosting import Booster, TreeShape
from ateam.teaching.forest import grow_trees
from ateam.teaching.trees import leaf_values

_TREES = 30
_LEAVES, _LEAF_ROWS = 36, 8  # With more classes, a tree has more leaves.
_ACCURACY_SAY = 0.4  # in a row's worth. More gains accuracy, and spoils the probabilities.
_MANY_ROWS = 2000  # With so many, smaller steps are worth their time.
_FLOOR = 0.01  # is added to a share before its logarithm is taken, which clips the loss


def study(
    table: Binned, kept: Rows, asked: Rows, classes: Ints, rng: np.random.Generator
) -> Singles:
    """Learn from the kept rows, and give the asked rows' shares of `classes` (rivals, asked)."""
    pace = (_TREES, 0.35) if len(kept) < _MANY_ROWS else (2 * _TREES, 0.18)
    leaves = int(_LEAVES * np.sqrt(np.clip(table.n_classes - 1, 1, 8)))
    if table.n_classes <= 32:
        booster = Booster(
            table.take(kept), np.ones(len(kept)), TreeShape(leaves, _LEAF_ROWS, 0.5), rng
        )
        booster.add_trees(*pace)
        shares = softmax(booster.model.scores(table.codes[asked]).T.copy())
        return np.take_along_axis(shares, classes, axis=0)
    trees = grow_trees(table, np.array([rng.permutation(kept) for _ in range(_TREES)]), rng)
    votes = table.labels[leaf_values(trees, table.codes[asked])]
    return (votes[:, None] == classes).mean(axis=0, dtype=np.float32)


def worth(taught: Singles, learned: Singles) -> Singles:
    """How far learning each row would move the student towards the teacher, or 0 if away.

    Both are shares (rivals, rows), with the row's own class first.
    """
    gaps = _log_ratios(taught, learned)
    pull = gaps[0] - (_with_rest(learned) * gaps).sum(axis=0)
    # Without the divisor, surprising rows crowd out the others, and the learner ends up timid.
    pull = pull.clip(0) / np.sqrt(1 + _FLOOR - learned[0].clip(0, 1))
    return pull * (1 + _ACCURACY_SAY * (taught[0] - chance_right(taught, learned)))


def chance_right(taught: Singles, learned: Singles) -> Singles:
    """By the teacher's odds. The answer is softened, so that a near miss counts for something."""
    answers = np.square(np.square(learned))
    return (answers * taught).sum(axis=0) / (answers.sum(axis=0) + np.float32(1e-9))


def shortfall(taught: Singles, learned: Singles) -> Singles:
    """Each row's log loss beyond the teacher's own, if the teacher is right. It is below 5."""
    return (_with_rest(taught) * _log_ratios(taught, learned)).sum(axis=0).clip(0)


def _log_ratios(taught: Singles, learned: Singles) -> Singles:
    return logarithm((_with_rest(taught) + _FLOOR) / (_with_rest(learned) + _FLOOR))


def _with_rest(shares: Singles) -> Singles:
    return np.vstack([shares, (1 - shares.sum(axis=0)).clip(0)])
