"""The rows that the default model is fitted on: training rows, and blends that a teacher labels."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Singles
from ateam.objectives.losses import ABSOLUTE, LOGISTIC, LOSSES, SOFTMAX, SQUARED
from ateam.published.spaces.relevance import SAMPLED_ROWS, relevance, useful_columns
from ateam.reduction.growth import choose_rows
from ateam.sampling import plain_sample, sample_by_importance
from ateam.splitting import make_folds
from ateam.stack.fitting.assembling import OutputScale
from ateam.stack.fitting.axes import fit_axes
from ateam.stack.fitting.evidence import evidence
from ateam.stack.fitting.layout import BLEND, GAPPY, PROTOTYPE, REAL, REPEATED, Entries, Layout
from ateam.stack.fitting.task import Blocks
from ateam.stack.model.gaps import fit_fill_terms
from ateam.teaching.blending import make_blends
from ateam.teaching.teacher import fit_teacher
from ateam.training import Training

MOST_ROWS = 300_000
_MOST_CELLS = 30_000_000  # of rows times columns, and of rows times classes
_MOST_COLUMNS = 512
_TEACHERS = 4  # More folds share them, each with a teacher that never saw it.
_BLENDS_PER_ROW, _FEWEST_BLENDS, _BLEND_CELLS = 10, 6000, 4_000_000
_MOST_BLENDS = 32_000
# In a table of so many rows the blends have half of all weight, and in none more than this share.
_EVEN_ROWS, _MOST_BLEND_WEIGHT = 12_000, 0.88
_GAPPY_BLENDS, _GAP_SHARE = 0.15, 0.2
_LEAST_TRUST = 0.05
_LEAST_CARE = 0.3  # the share of its usual work that the teacher does at the least effort
_HARDEST = 100  # The most by which a row is seen more often than the average one.


class Wishes(NamedTuple):
    """What a lesson depends on, besides the table."""

    folds: int
    keep: int
    effort: float
    median: bool  # whether a numeric target's median is wanted, and not its mean
    for_gaps: bool  # whether to prepare for gaps in columns that have none in training
    integer: bool  # whether the model will be rounded to integers


class Lesson:
    """A blend is of its first parent's fold.

    Rows that the teacher gets wrong are repeated, and get more blends, each with less weight. That
    changes no expected gradient, but makes those of a small batch less noisy.
    """

    truth: Singles  # (rows, outputs), in the units of the scores

    def __init__(
        self, training: Training, importance: Floats, wishes: Wishes, rng: np.random.Generator
    ) -> None:
        rows, importance = _draw_rows(training, importance, rng)
        counted, weights, self.importance = evidence(training.data.take(rows), importance)
        self.rows, self.weights = rows[counted], weights
        training = training._replace(given=None).take(self.rows)
        self.table = training.data
        self.columns = useful_columns(self.table, _MOST_COLUMNS, rng)
        self.data = data = self.table.take_columns(self.columns)
        self.folds = make_folds(training, wishes.folds, rng)
        self.axes, self.timed = fit_axes(data, wishes.integer), training.order is not None
        some = data.take(plain_sample(len(weights), SAMPLED_ROWS, rng))
        odds = np.sqrt(relevance(some))
        self.odds = odds + 0.2 * odds.mean() + 1e-9  # A column may matter only beside another.

        self._teacher_of = np.arange(wishes.folds) * min(wishes.folds, _TEACHERS) // wishes.folds
        care = float(np.clip(wishes.effort**0.7, _LEAST_CARE, 1))
        teacher = fit_teacher(
            data, weights, self._teacher_of[self.folds].astype(np.int32), rng, care
        )
        self.kept = choose_rows(data, min(wishes.keep, len(weights)), weights, rng, teacher, care)
        self._set_objective(wishes.median, predicted := teacher.out_of_fold)
        self._predicted: Singles | None = self._as_targets(predicted)
        errors = np.abs(self._predicted - self.truth).sum(axis=1) + 1e-9
        hardness = (0.5 + 0.5 * errors / np.average(errors, weights=weights)).clip(max=_HARDEST)
        count = self._count_blends(wishes, training)
        blends, parents = make_blends(data, count, rng, weights * hardness)
        if training.teacher:
            self.truth = self._as_targets(training.teacher(self.table.values))
            self._predicted = None
            wide = self.table.values[parents[:, 0]]
            wide[:, self.columns] = blends
            taught = [self._as_targets(training.teacher(wide))] * _TEACHERS
        else:
            teachers = np.unique(self._teacher_of[self.folds])
            taught = [
                self._as_targets(teacher.predict(blends, min(own, teachers[-1])))
                for own in range(self._teacher_of[-1] + 1)
            ]
            if training.start:  # As far as it still fits the rows, it holds the new model near.
                start = training.start.take_columns(self.columns)
                checked = plain_sample(len(weights), SAMPLED_ROWS, rng)
                trust = start.trust(data.take(checked), weights[checked], predicted[checked])
                earlier = self._as_targets(start.outputs(blends))
                taught = [own + trust * (earlier - own) for own in taught]
        gappy = self._punch_gaps(blends, some, rng) if wishes.for_gaps else 0
        entries = self._entries(hardness, parents[:, 0], gappy)
        self.layout = layout = Layout(
            entries, np.append(self.folds, self.folds[parents[:, 0]]), rng
        )
        self._weights, self._blends = layout.weights, layout.blocks((BLEND, GAPPY))
        self._cells = layout.cells(np.vstack([data.values, blends]), self.axes)
        taught.append(np.mean(taught, axis=0))
        self._targets = [layout.targets(np.vstack([self.truth, own])) for own in taught]

    def rows_without(self, fold: int | None) -> Blocks:
        """All blocks, with blends that no teacher who saw the fold has labelled."""
        targets = self._targets[-1 if fold is None else self._teacher_of[fold]]
        return Blocks(
            self._cells, targets, self._weights, self.baseline.astype(np.float32), self.loss
        )

    def say_of_students(self, scores: Floats) -> float:
        """The share of some out-of-fold scores in their best mix with our teacher's outputs."""
        if self._predicted is None:  # A user's teacher is to be copied, right or wrong.
            return 0.0
        known = ~np.isnan(scores[:, 0])
        predicted, weights = self._predicted[known], self.weights[known]
        lead = LOSSES[self.loss].link(scores[known]) - predicted
        gain = weights @ (lead * (self.truth[known] - predicted)).sum(axis=1)
        return float(np.clip(gain / (weights @ np.square(lead).sum(axis=1) + 1e-12), 0, 1))

    def trust_teacher(self, scores: Floats) -> float:
        """The share of their weight that blends keep, given the students' out-of-fold scores.

        It falls from 1 once the students predict better than the teacher does.
        """
        trust = float(np.clip(2 - 2 * self.say_of_students(scores), _LEAST_TRUST, 1))
        self._weights = self.layout.weights.copy()
        self._weights[self._blends] *= trust
        return trust

    def chance_gain(self) -> float:
        """What a number gains from noise in the labels: half a nat, and less as blends weigh in."""
        real = self._weights[self.layout.blocks((REAL, REPEATED))].sum(dtype=np.float64)
        return float(real / (real + self._weights[self._blends].sum(dtype=np.float64))) ** 2 / 2

    def take_in_vote(self, outputs_of: Callable[[Ints], Singles], say: float) -> None:
        """On all rows, the teams' vote has a say in the blends' targets, at their full weight."""
        self._weights, targets = self.layout.weights, self._targets[-1].copy()
        blends = self.layout.blocks((BLEND,))
        targets[blends] += say * (outputs_of(blends) - targets[blends])
        self._targets[-1] = targets

    def _set_objective(self, median: bool, predicted: Floats) -> None:
        """A numeric target's unit is the teacher's typical error, so that its loss is in nats."""
        data, weights = self.data, self.weights
        if data.targets is None:
            self.loss = LOGISTIC if data.n_classes == 2 else SOFTMAX
            self.outputs = OutputScale(data.n_classes)
            self.truth = self._as_targets(np.eye(data.n_classes, dtype=np.float32)[data.labels])
        else:
            self.loss = ABSOLUTE if median else SQUARED
            low, high = float(data.targets.min()), float(data.targets.max())
            errors = np.abs(predicted[:, 0] - data.targets) / (high - low)
            error = np.average(errors ** (2 - median), weights=weights) ** (1 / (2 - median))
            unit = max(error, 0.03 * np.std((data.targets - low) / (high - low))) * (high - low)
            self.outputs = OutputScale(1, float(np.median(data.targets)), unit, (low, high))
            self.truth = self._as_targets(data.targets[:, None])
        self.baseline = LOSSES[self.loss].baseline(self.truth, self.weights)

    def _as_targets(self, outputs: np.ndarray) -> Singles:
        scaled = (outputs - self.outputs.centre) / self.outputs.unit
        return scaled[:, int(self.loss == LOGISTIC) :].astype(np.float32)

    def _count_blends(self, wishes: Wishes, training: Training) -> int:
        """Our teacher gives means, which would mislead a model of the median."""
        if wishes.median and not training.teacher:
            return 0
        rows, width = len(self.weights), max(self.truth.shape[1], len(self.columns))
        count = np.clip(_BLENDS_PER_ROW * rows, _FEWEST_BLENDS, _MOST_BLENDS)
        return int(min(count * np.clip(wishes.effort, 0.1, 4) ** 0.5, _BLEND_CELLS // width))

    def _punch_gaps(self, blends: Floats, some: Dataset, rng: np.random.Generator) -> int:
        """Empty cells of the first blends, whose count it returns, and fit a rule to fill them.

        Columns that have gaps of their own are left alone, since a gap may tell of the class there.
        """
        whole = np.isnan(self.data.values).sum(axis=0) == 0
        axes, gappy = self.axes, blends[: int(_GAPPY_BLENDS * len(blends))]
        terms = fit_fill_terms(some, axes.fills.constants, axes.columns[whole[axes.columns]])
        self.axes = axes._replace(fills=axes.fills._replace(terms=terms))
        gappy[(rng.random(gappy.shape) < _GAP_SHARE) & whole] = np.nan
        return len(gappy)

    def _entries(self, hardness: Floats, parents: Ints, gappy: int) -> list[Entries]:
        rows, count, stakes = np.arange(len(hardness)), len(parents), self.weights * hardness
        share = min(1 / (1 + (len(rows) / _EVEN_ROWS) ** 1.5), count / (count + len(rows)))
        share = min(share, _MOST_BLEND_WEIGHT)
        copies = np.rint(stakes / stakes.mean()).clip(1, _HARDEST).astype(np.intp)
        self.blend_share = share
        real, repeated = (1 - share) * self.weights / copies, np.repeat(rows, copies - 1)
        blends, weights = len(rows) + np.arange(count), 1 / hardness[parents]
        weights *= share * self.weights.sum() / max(weights.sum(), 1e-9)
        return [
            Entries(REAL, rows, real),
            Entries(REPEATED, repeated, real[repeated]),
            Entries(GAPPY, blends[:gappy], weights[:gappy]),
            Entries(BLEND, blends[gappy:], weights[gappy:]),
            Entries(PROTOTYPE, self.kept, self.weights[self.kept]),
        ]


def _draw_rows(
    training: Training, importance: Floats, rng: np.random.Generator
) -> tuple[Ints, Floats]:
    """The training rows that there is room for, and their weights. A rare class keeps more."""
    data = training.data
    most = min(
        MOST_ROWS, _MOST_CELLS // max(min(len(data.arity), _MOST_COLUMNS), 2 * data.n_classes)
    )
    boosts = 1 / np.sqrt(np.bincount(data.labels)[data.labels])
    rows, weights = sample_by_importance(importance * boosts, most, rng)
    return rows, weights / boosts[rows]
