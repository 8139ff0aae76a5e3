"""The rows that the stack is fitted on: training rows, and made-up ones that a teacher labels."""

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows, Singles
from ateam.neighbours.hvdm import fit_hvdm
from ateam.published.spaces.relevance import SAMPLED_ROWS, goes_by_small_categories, relevance
from ateam.reduction.pool import draw_pool
from ateam.sampling import spread_rows
from ateam.stack.fitting.axes import fit_axes
from ateam.stack.fitting.errors import LANES
from ateam.stack.fitting.evidence import evidence
from ateam.stack.fitting.stack import in_bands
from ateam.stack.fitting.targets import BlendTeacher, Material, Softener
from ateam.stack.model.gaps import fit_fill_terms
from ateam.teaching.blending import blend_rows, find_partners

MOST_ROWS = 300_000
_MOST_CELLS = 40_000_000  # of rows times columns, and of rows times classes
MOST_COLUMNS = 512
_BLENDED_ROWS = 25_000  # A longer table needs no made-up rows.
_BLENDS_PER_ROW, _FEWEST_BLENDS, _MOST_BLENDS = 10, 6000, 36_000
_PARTNERS = 10
_HEAVY, _FEW_HEAVY_ROWS = 2.0, 1000
_SMALL_AND_LARGE = 1000, 3000  # rows. Between these, settings go from one value to the other.
_STRETCHES = 0.6, 0.4
MOST_CLASSES = 32
_BLEND_WEIGHT = 2 / 3  # as a share of all rows' together
# In a small table that share goes by the teacher's loss, as a part of the loss with no model: clean
# labels deserve their say, and noisy ones would be learned by heart.
_CLEAN_AND_NOISY, _SMALL_BLEND_WEIGHTS = (0.15, 0.5), (0.6, 0.92)
_GAPPY_BLENDS, _GAP_SHARE = 0.15, 0.2
_VALIDATION_SHARE, _MOST_VALIDATION_ROWS = 0.15, 20_000
_FEWEST_VALIDATED, _FEWEST_BLENDED = 50, 20  # distinct rows, in a table that gets either kind


def draw_rows(data: Dataset, importance: Floats, rng: np.random.Generator) -> tuple[Ints, Floats]:
    """The training rows that a lesson has room for, and their weights."""
    return draw_pool(data, importance, np.empty(0, np.intp), 1, _most_rows(data), rng)


def most_places(rows: int) -> int:
    """The rows of a lesson, with its blends, for a table of so many."""
    return rows + _count_blends(rows)


def _count_blends(rows: int) -> int:
    wanted = min(max(_BLENDS_PER_ROW * rows, _FEWEST_BLENDS), _MOST_BLENDS, 100 * rows)
    return wanted if 2 < rows <= _BLENDED_ROWS else 0


def _most_rows(data: Dataset) -> int:
    return min(MOST_ROWS, _MOST_CELLS // max(min(len(data.arity), MOST_COLUMNS), data.n_classes))


class Lesson:
    """At first the validation rows weigh nothing, and the teacher has not seen them.

    Training rows come first, and then the blends. Classes are renumbered, so that similar ones
    share a band: `classes` gives the old number of each, and `labels` the rows' new ones.
    """

    def __init__(
        self,
        data: Dataset,
        rows: Ints,
        weights: Floats,
        groups: Ints | None,
        for_gaps: bool,
        rng: np.random.Generator,
    ) -> None:
        """`data` holds the `rows` from `draw_rows`, and at most MOST_COLUMNS columns.

        `for_gaps` spends some of the model on coping with gaps that training did not show.
        """
        self.data, self.rows, self.real_weights, self._rng = data, rows, weights, rng
        distinct = len(
            np.unique(np.nan_to_num(self.data.values[:: 1 + len(self.rows) // 2000]), axis=0)
        )
        self.validation = _validation_rows(self.data.labels, groups, rng)
        if distinct < _FEWEST_VALIDATED:
            self.validation = self.validation[:0]
        self._fitted = np.delete(np.arange(len(self.rows)), self.validation)
        self._evidence, self.typical_weight = evidence(data.labels, weights)
        few = np.count_nonzero(self._evidence > self.typical_weight / 2) < _FEW_HEAVY_ROWS
        self.heavy = few and self.typical_weight > _HEAVY  # as where a rare class has most errors
        # Of a small category, a teacher knows less than the labels of its own rows do.
        self.by_categories = not self.heavy and goes_by_small_categories(data)
        self._blends = self._draw_blends(
            (_most_rows(data) - len(rows))
            * (distinct >= _FEWEST_BLENDED and not self.by_categories)
        )
        self._place_rows(for_gaps)
        self._number_classes()
        self._teacher = self._find_teacher()
        self._write_targets()
        self._all_weights = self._weigh_rows()
        self.weights = self._all_weights.astype(np.float32)
        self.weights[self.validation] = 0

    @property
    def blended(self) -> bool:
        return len(self._blends.labels) > 0

    @property
    def smooth(self) -> bool:
        """Whether blends or a teacher have taken most of the noise out of the targets."""
        return self.blended or self._teacher is not None

    def take_in_validation_rows(self, teach: bool) -> None:
        """Give them their weight and, if `teach`, add a second teacher that has seen them."""
        self.weights[:] = self._all_weights
        if teach and len(self.validation) and self._teacher:
            self._teacher.learn_from_all()
            self._write_targets()

    def _draw_blends(self, room: int) -> Dataset:
        data, rng, weights = (
            self.data.take(self._fitted),
            self._rng,
            self.real_weights[self._fitted],
        )
        if (count := min(room, _count_blends(len(weights)))) < 1:
            return data.take(np.empty(0, np.intp))
        rows = rng.choice(len(weights), count, p=weights / weights.sum())
        partners = find_partners(data, fit_hvdm(data), _PARTNERS)
        stretch = float(np.interp(len(weights), _SMALL_AND_LARGE, _STRETCHES))
        if data.n_classes > MOST_CLASSES:
            partners, stretch = _of_own_class(partners, data.labels), 2 * _STRETCHES[1]
        values = blend_rows(data, partners, rows, rng, stretch)
        return data._replace(values=values, labels=data.labels[rows])

    def _place_rows(self, for_gaps: bool) -> None:
        data, rng, values = self.data, self._rng, self._blends.values.copy()
        some = data.take(rng.permutation(len(self.rows))[:SAMPLED_ROWS])
        self.relevance = relevance(some)
        axes = fit_axes(data)
        if for_gaps:
            terms = fit_fill_terms(some, axes.fills.constants, np.unique(axes.columns))
            axes = axes._replace(fills=axes.fills._replace(terms=terms))
            gappy = values[: int(_GAPPY_BLENDS * len(values))]
            whole = ~np.isnan(data.values).any(axis=0)  # Elsewhere a gap may tell of the class.
            gappy[(rng.random(gappy.shape) < _GAP_SHARE) & whole] = np.nan
        self.axes, self.cells = axes, axes.place(np.vstack([data.values, values]))

    def _number_classes(self) -> None:
        data, count = self.data, len(self.rows)
        self.classes = _similar_in_turn(self.cells.axes[:, :count], data.labels, data.n_classes)
        labels = np.argsort(self.classes)[np.concatenate([data.labels, self._blends.labels])]
        self._all_labels, self.labels = labels, labels[:count].astype(np.int32)
        self.targets = np.zeros((-(-data.n_classes // LANES), len(labels), LANES), np.float32)

    def _find_teacher(self) -> BlendTeacher | Softener | None:
        material = Material(self.data, self.real_weights, self.validation, self._rng)
        if self.data.n_classes > MOST_CLASSES:  # It would be too large. Each blend is of one class.
            return None
        if self.blended:
            return BlendTeacher(material, self._blends)
        long = len(self._fitted) > _BLENDED_ROWS and len(self.validation) > 0
        if long and not (self.heavy or self.by_categories):
            return Softener.if_useful(material)
        return None

    def _weigh_rows(self) -> Floats:
        weights, count = self._evidence, len(self._blends.labels)
        noise = self._teacher.noise if self._teacher else 1
        small = np.interp(noise, _CLEAN_AND_NOISY, _SMALL_BLEND_WEIGHTS)
        share = np.interp(len(weights), _SMALL_AND_LARGE, [small, _BLEND_WEIGHT]) * self.blended
        blends = np.full(count, share * weights.sum() / max(1, count))
        return np.concatenate([(1 - share) * weights, blends])

    def _write_targets(self) -> None:
        """The teacher speaks of the last rows, which are the blends if there are any."""
        labels, teacher = self._all_labels, self._teacher
        self.targets.fill(0)
        self.targets[labels // LANES, np.arange(len(labels)), labels % LANES] = 1
        if teacher:
            taught = in_bands(teacher.shares()[:, self.classes])
            last = self.targets[:, len(labels) - taught.shape[1] :]
            last[:] = (1 - teacher.say) * last + teacher.say * taught


def _validation_rows(labels: Ints, groups: Ints | None, rng: np.random.Generator) -> Ints:
    """Stratified, or in whole groups. They never take more than half of a class."""
    share = min(_VALIDATION_SHARE, _MOST_VALIDATION_ROWS / len(labels))
    places = spread_rows(labels, rng) if groups is None else rng.random(groups.max() + 1)[groups]
    held = places < share
    held &= (2 * np.bincount(labels, held) <= np.bincount(labels))[labels]
    return np.flatnonzero(held).astype(np.int32)


def _of_own_class(partners: Ints, labels: Ints) -> Ints:
    """Each partner of another class gives way to one of the row's own class, or to the row."""
    own = labels[partners] == labels[:, None]
    places = np.arange(partners.shape[1]) % own.sum(axis=1, keepdims=True).clip(1)
    chosen = np.take_along_axis(np.argsort(~own, axis=1, kind="stable"), places, axis=1)
    found = np.take_along_axis(partners, chosen, axis=1)
    return np.where(own.any(axis=1, keepdims=True), found, np.arange(len(labels))[:, None])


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
