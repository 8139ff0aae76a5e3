"""Good rows without a search: add, round by round, those that the stand-ins learn most from."""

import numpy as np

from ateam.compiled.portable import logarithm
from ateam.dataset import Dataset, Floats, Ints, Rows
from ateam.reduction.lesson import ReductionLesson, prepare_lesson
from ateam.reduction.linear import balanced_winners
from ateam.reduction.panel import PANEL_ROWS, exchange
from ateam.reduction.pool import first_rows
from ateam.reduction.student import ask_students
from ateam.system.threads import one_thread
from ateam.teaching.teacher import Teacher
from ateam.training import Training

_FIRST_SHARE = 0.02  # of the rows, which are drawn before any student is asked
_PANEL_ROUNDS = 6
_SEEN_PER_ADDED, _FEWEST_SEEN = 40, 3000
_STEEPNESS = 5  # A row's odds are this power of its worth: a batch still spreads over the table.
_BALANCED_ROWS = 5000  # Beyond about so many, the balance gives way to the trees.
_CONTENDERS = 6  # for each place, among which the linear model's balance chooses


def choose_rows(
    data: Dataset,
    keep: int,
    importance: Floats,
    rng: np.random.Generator,
    teacher: Teacher | None = None,
    care: float = 1,
) -> Ints:
    """Quickly, `keep` rows in order, from which trees learn more than from random ones.

    Every class is among them, so `keep` is at least the count of classes. A teacher must have
    been fitted on `data`. `care` is the share of the usual rounds.
    """
    with one_thread():
        lesson = prepare_lesson(Training(data), importance, keep, rng, teacher)
    return lesson.rows[grow_rows(lesson, keep, round(10 * care), rng, by_panel=0)]


def grow_rows(
    lesson: ReductionLesson,
    keep: int,
    rounds: int,
    rng: np.random.Generator,
    by_panel: int = PANEL_ROWS,
) -> Ints:
    """The places in the lesson of `keep` rows, in order.

    The panel chooses up to `by_panel` first. More rows add less for the learners that it stands
    for, so the tree students and the linear model choose those alone, in at most `rounds`.
    """
    labels, pinned = lesson.table.labels, lesson.pinned
    trust = 1 / (1 + lesson.teaching.residuals(lesson.teaching.answers()) * 9)
    needed = np.maximum(lesson.floors, np.bincount(labels, pinned, len(lesson.floors))).sum()
    order = first_rows(labels, lesson.weights * trust, pinned, lesson.floors, rng)
    kept = order[: int(max(needed, _FIRST_SHARE * keep))]
    if keep == len(labels):
        kept = order
    goal = min(keep, by_panel)
    for left in range(_PANEL_ROUNDS, 0, -1):
        if (count := (goal - len(kept)) // left) > 0:
            seen, worths = _offers(lesson, kept, count, rng)
            kept = exchange(lesson, kept, seen, worths, count, 0, goal, rng)
    for left in range(int(np.ceil(rounds * (1 - len(kept) / keep))), 0, -1):
        if count := (keep - len(kept)) // left:
            seen, worths = _offers(lesson, kept, count, rng)
            kept = np.append(kept, pick(lesson, kept, seen, worths, count, rng))
    return np.sort(kept).astype(np.int32)


def pick(
    lesson: ReductionLesson,
    kept: Rows,
    offered: Rows,
    worths: np.ndarray,
    count: int,
    rng: np.random.Generator,
) -> Rows:
    """`count` of the offered rows, by chance and by their worths, with gradients that cancel."""
    worths = worths.astype(np.float64).clip(0)
    merits = _STEEPNESS * logarithm(worths / (worths.max() + 1e-30) + 1e-3)
    merits += logarithm((lesson.weights[offered] + 1e-12) / (rng.random(len(offered)) + 1e-12))
    per_place = min(_CONTENDERS, len(offered) // count)
    contenders = np.argsort(-merits, kind="stable")[: per_place * count].reshape(per_place, count).T
    contenders = rng.permutation(contenders)
    return balanced_winners(
        lesson.gradients,
        kept,
        offered[contenders],
        merits[contenders] * (len(kept) + count) ** 2 / _BALANCED_ROWS,
    )


def _offers(
    lesson: ReductionLesson, kept: Rows, count: int, rng: np.random.Generator
) -> tuple[Rows, np.ndarray]:
    """Some rows that are not kept, and their worths."""
    others = rng.permutation(np.delete(np.arange(len(lesson.rows)), kept))
    seen = np.sort(others[: max(_FEWEST_SEEN, _SEEN_PER_ADDED * count)])
    return seen, ask_students(lesson, kept, seen, rng)[0]
