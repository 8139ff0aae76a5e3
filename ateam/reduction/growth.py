"""Good rows without a search: add, round by round, those that a student has most to learn from."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.reduction.pool import draw_pool, first_rows
from ateam.reduction.student import study, worth
from ateam.reduction.teaching import Teaching, teach
from ateam.splitting import make_folds
from ateam.teaching.binning import Binned, Binning
from ateam.teaching.teacher import fit_teacher
from ateam.training import Training

NO_ROWS = np.empty(0, np.int32)
_POOL_ROWS, _POOL_ROWS_PER_KEPT = 24_000, 12  # The larger of the two holds.
_FIRST_SHARE = 0.02  # of the rows, which are drawn before any student is asked
_SEEN_PER_ADDED, _FEWEST_SEEN = 40, 3000


class Lesson(NamedTuple):
    """The rows to choose from, and what the teacher says of them."""

    rows: Ints  # their numbers in the table, in order
    weights: Floats  # about 1 on average
    table: Binned
    teaching: Teaching

    @property
    def trusted_odds(self) -> Floats:
        """The weights, less those of rows whose labels surprise the teacher."""
        return self.weights * (self.teaching.shares[0] + 0.01)

    def take(self, places: Rows) -> "Lesson":
        """A copy with the rows at the given places."""
        return Lesson(
            self.rows[places],
            self.weights[places],
            self.table.take(places),
            self.teaching.take(places),
        )


def choose_rows(
    data: Dataset, keep: int, importance: Floats, rng: np.random.Generator, rounds: int = 16
) -> Ints:
    """`keep` rows, in order, from which trees learn more than from random ones.

    Every class is among them, so `keep` is at least the count of classes.
    """
    lesson = prepare_lesson(data, keep, importance, NO_ROWS, rng)
    return lesson.rows[grow_rows(lesson, keep, NO_ROWS, rounds, rng)]


def prepare_lesson(
    data: Dataset,
    keep: int,
    importance: Floats,
    included: Rows,
    rng: np.random.Generator,
    groups: Ints | None = None,
) -> Lesson:
    """Draw a pool that suits `keep` and holds the included rows, and ask the teacher."""
    most = max(_POOL_ROWS, _POOL_ROWS_PER_KEPT * keep)
    rows, weights = draw_pool(data, importance, included, keep, most, rng)
    pool, groups = data.take(rows), None if groups is None else groups[rows]
    teacher = fit_teacher(pool, weights, make_folds(Training(pool, groups), 3, rng), rng)
    teaching = teach(teacher, np.arange(len(rows)), pool.labels)
    return Lesson(rows, weights, Binning(pool, rng).table, teaching)


def grow_rows(
    lesson: Lesson, keep: int, included: Rows, rounds: int, rng: np.random.Generator
) -> Ints:
    """The places in the lesson of `keep` rows, in order. `included` holds places too."""
    labels, kept = lesson.table.labels, np.zeros(len(lesson.rows), np.bool_)
    order, floors = first_rows(labels, lesson.weights, lesson.trusted_odds, included, keep, rng)
    needed = np.maximum(floors, np.bincount(labels[included], minlength=len(floors))).sum()
    kept[order[: max(needed, int(_FIRST_SHARE * keep))]] = True
    for left in range(rounds, 0, -1):
        if count := (keep - int(kept.sum())) // left:
            seen = rng.permutation(np.flatnonzero(~kept))
            seen = np.sort(seen[: max(_FEWEST_SEEN, _SEEN_PER_ADDED * count)])
            classes, taught = lesson.teaching.take(seen)
            learned = study(lesson.table, np.flatnonzero(kept), seen, classes, rng)
            odds = odds_of(worth(taught, learned), lesson.weights[seen])
            kept[seen[draw_best(odds, count, rng)]] = True
    return np.flatnonzero(kept).astype(np.int32)


def odds_of(worths: np.ndarray, weights: Floats) -> Floats:
    """Steep odds, which still spread a batch over more than the worst corner of the table."""
    squares = worths.astype(np.float64) * worths + 1e-6
    return squares * squares * np.sqrt(squares) * weights


def draw_best(odds: Floats, count: int, rng: np.random.Generator) -> np.ndarray:
    """The places of `count` rows by priority sampling, which needs no logarithm."""
    return np.argsort(rng.random(len(odds)) / odds, kind="stable")[:count]
