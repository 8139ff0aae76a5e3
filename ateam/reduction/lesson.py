"""The rows to choose from, in the forms in which the stand-ins for a learner need them."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats, Ints, Rows, Singles
from ateam.reduction.features import distance_features
from ateam.reduction.linear import linear_gradients
from ateam.reduction.pool import NO_ROWS, class_floors, draw_pool
from ateam.reduction.teaching import NumberTeaching, Teaching, teach
from ateam.splitting import make_folds
from ateam.teaching.binning import Binned, Binning
from ateam.teaching.teacher import Teacher, fit_teacher
from ateam.training import Training

_POOL_ROWS, _POOL_ROWS_PER_KEPT = 20_000, 12  # The larger of the two holds.
_FOLDS = 3


class ReductionLesson(NamedTuple):
    rows: Ints  # their numbers in the table, in order
    weights: Floats
    pinned: np.ndarray  # (rows,): flags of those that must stay
    table: Binned  # whose numeric target is standardised
    teaching: Teaching
    features: Singles  # (rows, features): two random rows are about 1 apart
    gradients: Singles  # (rows, parameters), on a linear model
    floors: Ints  # (classes,): the fewest kept rows of each

    def take(self, places: Rows) -> "ReductionLesson":
        """A copy with the rows at the given places."""
        parts = (
            part[places] if isinstance(part, np.ndarray) else part.take(places)
            for part in self[:-1]
        )
        return ReductionLesson._make([*parts, self.floors])


def prepare_lesson(
    training: Training,
    importance: Floats,
    keep: int,
    rng: np.random.Generator,
    teacher: Teacher | None = None,
    most: int | None = None,
) -> ReductionLesson:
    """Draw a pool of about `most` rows, and ask a teacher of the whole table or a new one."""
    included = NO_ROWS if training.included is None else training.included
    most = most or max(_POOL_ROWS, _POOL_ROWS_PER_KEPT * keep)
    rows, weights = draw_pool(training.data, importance, included, keep, most, rng)
    pool = training._replace(given=None).take(rows)
    data, pinned = pool.data, np.isin(rows, included)
    if teacher:
        teaching = teach(teacher, rows, data)
    else:
        teaching = teach(grouped_teacher(pool, weights, rng), np.arange(len(rows)), data)
    if isinstance(teaching, NumberTeaching):
        data = data._replace(targets=teaching.targets.astype(np.float64))
    features = distance_features(data.values, data.arity, rng)
    gradients = linear_gradients(features, data, weights, keep, rng)
    floors = class_floors(data, weights, pinned, keep)
    return ReductionLesson(
        rows, weights, pinned, Binning(data, rng).table, teaching, features, gradients, floors
    )


def grouped_teacher(pool: Training, weights: Floats, rng: np.random.Generator) -> Teacher:
    """Its folds keep groups whole and times together, unless the groups are too few for that."""
    if pool.groups is not None:
        groups = np.unique(pool.groups, return_inverse=True)[1].astype(np.int32)
        pool = pool._replace(groups=groups if groups.max() >= _FOLDS else None)
    return fit_teacher(pool.data, weights, make_folds(pool, _FOLDS, rng), rng)
