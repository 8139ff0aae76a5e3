"""Stand-ins for the user's learner, which judge a choice of rows together.

Regression on shared leaves stands for forests and boosted trees, regression on distance for SVMs
and networks, a vote for nearest neighbours, and a balance of pulls for linear models. Rows that
suit one family alone do little for the others.
"""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats, Ints, Singles
from ateam.reduction.geometry import ALIKE, Geometry, Shorts, Tiles, compare, tile, unit_codes
from ateam.reduction.regression import add_gains, make_regression, switch
from ateam.reduction.teaching import Teaching
from ateam.reduction.voting import make_voting, switch_voter

_SAYS = 0.6, 0.3, 0.1  # of the first three stand-ins, in the order above
_BALANCE_SAY = 0.6
_VOTERS = 8  # kept rows that a scoring row hears, on average
_MOST_OUTPUTS = 32  # More classes are regressed on random codes of this length.
_LABEL_SHARE = 0.5  # of a scoring row's target; the rest is the teacher's


class Exam(NamedTuple):
    """The scoring rows, and what the stand-ins should say of them."""

    tiles: Tiles
    weights: Singles  # at most 1
    targets: Singles  # (scoring rows, classes)
    codes: Singles  # (outputs, classes): what is regressed for a row of each class
    coded_targets: Shorts  # (outputs, scoring rows), padded and scaled as the tiles are
    first_loss: float  # of always answering the classes' shares


def make_exam(geometry: Geometry, teaching: Teaching, weights: Floats, n_classes: int) -> Exam:
    shares = (1 - _LABEL_SHARE) * teaching.shares / (teaching.shares.sum(axis=0) + 1e-9)
    shares[0] += _LABEL_SHARE
    targets = np.zeros((len(weights), n_classes), np.float32)
    np.put_along_axis(targets, teaching.classes.T, shares.T, axis=1)
    codes = unit_codes(n_classes, _MOST_OUTPUTS, np.random.default_rng(0))
    priors = np.bincount(teaching.classes[0], weights, n_classes) / weights.sum()
    codes = (codes - (codes * priors[:, None]).sum(axis=0)).T.astype(np.float32)
    if n_classes == 2:  # The two outputs would mirror each other.
        codes = codes[:1] * np.float32(np.sqrt(2))
    weights = weights / weights.max()
    tiles = tile(geometry, np.sqrt(weights))
    coded = np.zeros((len(codes), len(tiles.scales)), np.float32)
    coded[:, : len(weights)] = (codes[:, teaching.classes] * shares).sum(axis=1)
    # Halved, so that they are within the range of a similarity.
    coded_targets = np.rint(coded * tiles.scales * (ALIKE / 2)).astype(np.int16)
    first_loss = float((weights * np.square(targets - priors).sum(axis=1)).sum())
    return Exam(tiles, weights.astype(np.float32), targets, codes, coded_targets, first_loss)


class Panel:
    """Some rows, each on or off, and what switching each would gain on an exam.

    It takes `most_steps` switches. About `size` rows are meant to be on in the end.
    """

    def __init__(
        self,
        exam: Exam,
        geometry: Geometry,
        labels: Ints,
        pulls: Singles,
        size: int,
        most_steps: int,
    ) -> None:
        rows, scored = len(labels), len(exam.weights)
        among = compare(geometry, tile(geometry, np.ones(rows))).similarities
        found = compare(geometry, exam.tiles, min(rows, _VOTERS * rows // size, 4 * _VOTERS))
        outputs = exam.codes.take(labels, axis=1) * np.float32(0.5)
        self._regressions = [
            make_regression(kernel, to_scoring, outputs, exam.coded_targets, most_steps)
            for kernel, to_scoring in zip(among, found.similarities, strict=True)
        ]
        weights = exam.weights * np.float32(_SAYS[-1])
        self._voting = make_voting(found.nearest[:scored], labels, exam.targets, weights)
        scale = np.sqrt(_BALANCE_SAY * exam.weights.sum(dtype=np.float64)) / size
        self._pulls = np.ascontiguousarray(pulls.T * np.float32(scale))
        self._squares = (self._pulls * self._pulls).sum(axis=0)
        self._agreement = np.zeros(rows, np.float32)  # with the sum of the pulls that are on
        self.on, self.steps_left, self._most_steps = self._voting.on, most_steps, most_steps

    def gains(self) -> Floats:
        """The loss that switching each row would save, as a weighted sum over the exam's rows."""
        gains = self._voting.gains - self._squares + np.where(self.on, 2, -2) * self._agreement
        for regression, say in zip(self._regressions, _SAYS, strict=False):
            add_gains(regression, 4 * say, gains)  # The outputs were halved.
        return gains

    def switch(self, row: int) -> None:
        assert self.steps_left
        for regression in self._regressions:
            switch(regression, row, self._most_steps - self.steps_left)
        pull = self._pulls[:, row, None] * np.float32(-1 if self.on[row] else 1)
        self._agreement += (self._pulls * pull).sum(axis=0)
        switch_voter(self._voting, row)
        self.steps_left -= 1

    def verdicts(self) -> np.ndarray:
        """The class that the neighbours' vote gives to each scoring row."""
        return self._voting.votes.argmax(axis=1)
