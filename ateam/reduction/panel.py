"""Stand-ins for the user's learner, which price every change to a choice of rows at once.

Regression on distance stands for SVMs and networks, a vote for nearest neighbours, and a balance
of gradients for linear models. Rows that suit one family alone do little for the others.
"""

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.reduction.geometry import ALIKE, similarity_of, tile
from ateam.reduction.lesson import ReductionLesson
from ateam.reduction.regression import add_gains, make_regression, switch
from ateam.reduction.student import ask_students
from ateam.reduction.voting import make_voting, switch_voter
from ateam.sampling import draw_by_priority, sample_by_importance
from ateam.teaching.kernel_regression import unit_codes

PANEL_ROWS = 512  # the most kept rows that a panel holds, since its work grows with their cube
_OFFERS, _SCORING_ROWS = 500, 4000
_REGRESSION_WEIGHT, _VOTE_WEIGHT, _BALANCE_WEIGHT = 1.5, 0.5, 0.05
# The tree students' weight with clean labels, and what each unit of label noise adds to it:
# trees need the surprising rows that the smooth stand-ins avoid.
_TREES_WEIGHT, _TREES_WEIGHT_BY_NOISE = 0.05, 0.35
_VOTERS = 8  # kept rows that a scoring row hears, on average
_MOST_OUTPUTS = 32  # More classes are regressed on random codes of this length.


class Panel:
    """Some rows of a lesson, each on or off, and what switching each would gain on scoring rows.

    It takes `most_steps` switches. About `size` rows are meant to be on in the end, and `others`
    are kept beside them.
    """

    def __init__(
        self,
        rows: ReductionLesson,
        scoring: ReductionLesson,
        others: ReductionLesson,
        size: int,
        most_steps: int,
    ) -> None:
        (columns, amounts), count = rows.teaching.own_votes(), len(rows.rows)
        weights = (scoring.weights / scoring.weights.max()).astype(np.float32)
        targets = scoring.teaching.expected(scoring.table.n_classes)
        means = np.average(targets, axis=0, weights=weights).astype(np.float32)
        codes = unit_codes(len(means), _MOST_OUTPUTS, np.random.default_rng(0)).T
        if len(means) == 2:  # The two outputs would mirror each other.
            codes = np.array([[1, -1]], np.float32) * np.float32(np.sqrt(0.5))
        outputs = codes[:, columns] * amounts - (codes * means).sum(axis=1, keepdims=True)
        tiles = tile(scoring.features, np.sqrt(weights))
        coded = scoring.teaching.coded(codes) - (codes * means).sum(axis=1, keepdims=True)
        coded = np.pad(coded, ((0, 0), (0, len(tiles.scales) - len(weights)))) * tiles.scales
        self._unit = np.float32(np.abs(coded).max() + 1e-9)  # as the greatest similarity is
        n_voters = min(count, _VOTERS * count // size, 4 * _VOTERS)
        found = similarity_of(rows.features, tiles, n_voters)
        self._regression = make_regression(
            similarity_of(rows.features, tile(rows.features, np.ones(count))).similarities,
            found.similarities,
            np.ascontiguousarray(outputs / self._unit),
            np.rint(coded * (ALIKE / self._unit)).astype(np.int16, order="C"),
            most_steps,
        )
        nearest, weights_in_vote = found.nearest[: len(weights)], weights * np.float32(_VOTE_WEIGHT)
        self._voting = make_voting(nearest, columns, amounts, targets, means, weights_in_vote)
        # The scoring rows stand for the panel's share of all kept rows.
        self.mass = float(weights.sum(dtype=np.float64))
        scale = np.float32(np.sqrt(_BALANCE_WEIGHT * self.mass / size / (size + len(others.rows))))
        self._gradients = np.ascontiguousarray(rows.gradients.T * scale)
        self._squares = (self._gradients * self._gradients).sum(axis=0)
        # The inner product of each row's gradient with the summed gradients of the kept rows.
        summed = others.gradients.sum(axis=0) * scale
        self._agreement = (self._gradients * summed[:, None]).sum(axis=0)
        self.on, self._steps = self._voting.on, iter(range(most_steps))

    def gains(self) -> Floats:
        """The loss that switching each row would save, as a weighted sum over the scoring rows."""
        gains = self._voting.gains - self._squares + np.where(self.on, 2, -2) * self._agreement
        add_gains(self._regression, _REGRESSION_WEIGHT * float(self._unit) ** 2, gains)
        return gains

    def switch(self, row: int) -> None:
        switch(self._regression, row, next(self._steps))
        gradient = self._gradients[:, row, None] * np.float32(-1 if self.on[row] else 1)
        self._agreement += (self._gradients * gradient).sum(axis=0)
        switch_voter(self._voting, row)


def exchange(
    lesson: ReductionLesson,
    kept: Rows,
    offered: Rows,
    worths: np.ndarray,
    added: int,
    swapped: int,
    size: int,
    rng: np.random.Generator,
    forced: bool = False,
) -> Rows:
    """The kept rows, less the `swapped` that are best spared, and with as many and `added` more.

    `worths` are those of the offered rows. With `forced`, no row that left comes back. If the
    kept rows are too many for the panel, it sees those around the first offered row.
    """
    distances = np.square(lesson.features - lesson.features[offered[0]]).sum(axis=1)
    held, others = np.split(kept[np.argsort(distances[kept], kind="stable")], [PANEL_ROWS])
    inside = distances <= distances[others].min(initial=np.inf)
    offered, worths = offered[inside[offered]], worths[inside[offered]].clip(0)
    odds = (worths + 0.1 * worths.mean() + 1e-12) * (lesson.weights[offered] + 1e-12)
    drawn = draw_by_priority(odds, max(_OFFERS, added), rng)
    rows, swapped = np.concatenate([held, offered[drawn]]), min(swapped, len(drawn) - added)
    scored, weights = sample_by_importance((lesson.weights + 1e-12) * inside, _SCORING_ROWS, rng)
    own, scoring = lesson.take(rows), lesson.take(scored)._replace(weights=weights)
    panel = Panel(
        own, scoring, lesson.take(others), len(held) + added, len(held) + added + 2 * swapped
    )
    for place in range(len(held)):
        panel.switch(place)
    labels, fresh = own.table.labels, np.arange(len(rows)) >= len(held)
    spare = np.bincount(lesson.table.labels[kept], minlength=len(lesson.floors)) - lesson.floors
    for _ in range(swapped):
        if (free := panel.on & ~own.pinned & (spare[labels] > 0)).any():
            panel.switch(place := int(np.where(free, panel.gains(), -np.inf).argmax()))
            spare[labels[place]], added = spare[labels[place]] - 1, added + 1
    worths = ask_students(lesson, np.concatenate([others, rows[panel.on]]), rows, rng)[0]
    noise = np.average(scoring.teaching.residuals(scoring.teaching.answers()), weights=weights)
    trees_weight = _TREES_WEIGHT + _TREES_WEIGHT_BY_NOISE * noise
    bonus = np.where(fresh | (not forced), trees_weight * panel.mass / size * worths, -1e30)
    for _ in range(added):
        panel.switch(int(np.where(panel.on, -np.inf, panel.gains() + bonus).argmax()))
    return np.concatenate([others, rows[panel.on]])
