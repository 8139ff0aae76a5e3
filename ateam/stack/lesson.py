"""The rows that the stack is fitted on: training rows, and made-up ones that a teacher labels."""

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows, Singles
from ateam.ensembles.gaps import fit_fill_terms
from ateam.neighbours.blending import blend_rows, find_partners
from ateam.neighbours.hvdm import fit_hvdm
from ateam.reduction.boosting import MOST_CLASSES
from ateam.reduction.pool import draw_pool
from ateam.sampling import spread_rows
from ateam.spaces.relevance import relevance
from ateam.stack.axes import fit_axes
from ateam.stack.errors import LANES
from ateam.stack.stack import in_bands
from ateam.stack.teacher import fit_mix, opinions, taught_shares

MOST_ROWS = 300_000
_MOST_CELLS = 24_000_000  # of rows times columns, and of rows times classes
_MOST_COLUMNS = 512
_TAUGHT_ROWS = 25_000  # A longer table needs no made-up rows.
_BLENDS_PER_ROW, _FEWEST_BLENDS, _MOST_BLENDS = 10, 2000, 36_000
_BLEND_WEIGHT = 2 / 3  # of all rows' together
_PARTNERS, _STRETCH = 10, 0.3
_GAPPY_BLENDS, _GAP_SHARE = 0.15, 0.2
_VALIDATION_SHARE, _MOST_VALIDATION_ROWS = 0.15, 20_000
_FEWEST_VALIDATED = 50  # rows in a table that can spare some


class Lesson:
    """At first the validation rows weigh nothing, and the teacher has not seen them.

    Classes are renumbered, so that similar ones share a band: `classes` gives the old numbers.
    """

    def __init__(
        self,
        data: Dataset,
        importance: Floats,
        groups: Ints | None,
        for_gaps: bool,
        rng: np.random.Generator,
    ) -> None:
        """`for_gaps` spends some of the model on coping with gaps that training did not show."""
        width = max(min(len(data.arity), _MOST_COLUMNS), data.n_classes)
        most = min(MOST_ROWS, _MOST_CELLS // width)
        self.rows, self.real_weights = draw_pool(
            data, importance, np.empty(0, np.intp), 1, most, rng
        )
        self.data = data = data.take(self.rows)
        some = data.take(rng.permutation(len(self.rows))[:4000])
        self.relevance = relevance(some)
        columns = np.sort(np.argsort(-self.relevance, kind="stable")[:_MOST_COLUMNS])
        self.axes = axes = fit_axes(data, columns)
        if for_gaps:
            terms = fit_fill_terms(
                some, axes.fills.constants, np.intersect1d(columns, axes.columns)
            )
            self.axes = axes._replace(fills=axes.fills._replace(terms=terms))
        self.validation = _validation_rows(
            data.labels, None if groups is None else groups[self.rows], rng
        )
        self._rng, self._fitted = rng, np.delete(np.arange(len(self.rows)), self.validation)
        self._blends = self._draw_blends(most - len(self.rows))
        values = self._blends.values.copy()
        if for_gaps:
            gappy = values[: int(_GAPPY_BLENDS * len(values))]
            gappy[rng.random(gappy.shape) < _GAP_SHARE] = np.nan
        self.cells = self.axes.place(np.vstack([data.values, values]))
        self.classes = _similar_in_turn(
            self.cells.axes[:, : len(self.rows)], data.labels, data.n_classes
        )
        self.labels = np.argsort(self.classes)[data.labels].astype(np.int32)
        self.targets = np.zeros(
            (-(-data.n_classes // LANES), len(self.rows) + len(values), LANES), np.float32
        )
        self.targets[self.labels // LANES, np.arange(len(self.rows)), self.labels % LANES] = 1
        share = _BLEND_WEIGHT * bool(len(values))
        each = share * self.real_weights.sum() / max(1, len(values))
        self._all_weights = np.concatenate(
            [(1 - share) * self.real_weights, np.full(len(values), each)]
        )
        self.weights = self._all_weights.astype(np.float32)
        self.weights[self.validation] = 0
        if self.taught:
            self._ask_first_teacher()

    @property
    def taught(self) -> bool:
        return len(self._blends.labels) > 0

    def take_in_validation_rows(self, teach: bool) -> None:
        """Give them their weight and, if `teach`, add a second teacher that has seen them."""
        self.weights[:] = self._all_weights
        if teach and self.taught:
            later = opinions(self.data, self.real_weights, self._blends, self._rng)
            self._label_blends(0.4 * self._opinions + 0.6 * later)

    def _draw_blends(self, room: int) -> Dataset:
        data, rng, weights = (
            self.data.take(self._fitted),
            self._rng,
            self.real_weights[self._fitted],
        )
        if not 2 < len(weights) <= _TAUGHT_ROWS or data.n_classes > MOST_CLASSES or room < 1:
            return data.take(np.empty(0, np.intp))
        count = min(
            room, int(np.clip(_BLENDS_PER_ROW * len(weights), _FEWEST_BLENDS, _MOST_BLENDS))
        )
        rows = rng.choice(len(weights), count, p=weights / weights.sum())
        partners = find_partners(data, fit_hvdm(data), _PARTNERS)
        values = blend_rows(data, partners, rows, rng, _STRETCH)
        return data._replace(values=values, labels=data.labels[rows])

    def _ask_first_teacher(self) -> None:
        blends, held, rng = self._blends, self.validation, self._rng
        asked = blends._replace(
            values=np.vstack([blends.values, self.data.values[held]]),
            labels=np.concatenate([blends.labels, rng.choice(blends.labels, len(held))]),
        )
        logs = opinions(self.data.take(self._fitted), self.real_weights[self._fitted], asked, rng)
        self._opinions, on_held = np.split(logs, [len(blends.labels)], axis=1)
        self._mix = fit_mix(on_held, self.data.labels[held], self.real_weights[held])
        self._label_blends(self._opinions)

    def _label_blends(self, logs: Singles) -> None:
        self.targets[:, len(self.rows) :] = in_bands(
            taught_shares(logs, self._mix)[:, self.classes]
        )


def _validation_rows(labels: Ints, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """Stratified, or in whole groups. They never take more than half of a class."""
    share = min(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS / len(labels))
    places = spread_rows(labels, rng) if groups is None else rng.random(groups.max() + 1)[groups]
    held = (places < share) & (len(labels) >= _FEWEST_VALIDATED)
    held &= (2 * np.bincount(labels, held) <= np.bincount(labels))[labels]
    return np.flatnonzero(held).astype(np.int32)


def _similar_in_turn(axes: Singles, labels: Ints, n_classes: int) -> Ints:
    """The classes in an order in which neighbours have similar means, if they fill many bands."""
    if n_classes <= MOST_CLASSES or len(axes) == 0:
        return np.arange(n_classes, dtype=np.int32)
    sizes = np.bincount(labels, minlength=n_classes).clip(1)
    means = np.array([np.bincount(labels, axis.clip(-8, 8), n_classes) / sizes for axis in axes]).T

    def in_turn(classes: Rows) -> Rows:
        if len(classes) <= LANES:
            return classes
        centred = means[classes] - means[classes].mean(axis=0)
        along = np.linalg.svd(centred, full_matrices=False).U[:, 0]
        halves = np.split(classes[np.argsort(along)], [LANES * -(-len(classes) // (2 * LANES))])
        return np.concatenate([in_turn(half) for half in halves])

    return in_turn(np.arange(n_classes)).astype(np.int32)
