"""Quick stand-ins for boosted trees and for a forest, which learn from the kept rows."""

import numpy as np

from ateam.compiled.portable import softmax
from ateam.dataset import Rows, Singles
from ateam.reduction.lesson import ReductionLesson
from ateam.teaching.boosting import Booster, TreeShape
from ateam.teaching.forest import grow_trees
from ateam.teaching.trees import leaf_values

_BOOSTED_TREES, _SUMMED_RATES = (30, 60), 10.5  # Rates add up as in the usual libraries.
_LEAVES = 32  # of a boosted tree for two classes. More classes get more.
_BOOSTED_CLASSES = 32  # With more classes, the booster has fewer trees and less weight.
_FOREST_TREES, _FOREST_WORK = 40, 3e4  # the most trees, and the most rows times trees


def ask_students(
    lesson: ReductionLesson, kept: Rows, asked: Rows, rng: np.random.Generator
) -> tuple[Singles, Singles]:
    """The asked rows' worths and losses, summed over the two students."""
    table, teaching, found = lesson.table.take(kept), lesson.teaching.take(asked), []
    codes, outputs = lesson.table.codes[asked], table.n_classes if table.targets is None else 1
    weight = min(1, _BOOSTED_CLASSES / outputs) ** 2
    if trees := int(weight * np.clip(np.sqrt(len(kept)), *_BOOSTED_TREES)):
        shape = TreeShape(
            int(_LEAVES * np.sqrt(np.clip(outputs - 1, 1, 8))), leaf_rows=8, ridge=0.5
        )
        booster = Booster(table, np.ones(len(kept)), shape, rng)
        booster.add_trees(trees, weight * _SUMMED_RATES / trees)
        scores = booster.model.scores(codes).T.copy()
        answers = teaching.read(softmax(scores).T) if table.targets is None else scores
        found.append((weight, answers))
    if trees := int(np.clip(_FOREST_WORK // len(kept) // 8 * 8, 8 * (weight < 1), _FOREST_TREES)):
        forest = grow_trees(table, rng.integers(len(kept), size=(trees, len(kept))), rng)
        votes = teaching.vote(lesson.teaching, kept[leaf_values(forest, codes)])
        found.append((trees / _FOREST_TREES, votes))
    worths = np.sum([weight * teaching.worths(answers) for weight, answers in found], axis=0)
    return worths, np.sum([weight * teaching.losses(answers) for weight, answers in found], axis=0)
