"""The coordinator's part in the default ensemble: it poses the trees, and stacks those it gets."""

from typing import Any, NamedTuple

import numpy as np
from scipy.special import entr

from ateam.dataset import Flags, Floats, Ints, Records
from ateam.sampling import draw_by_odds, sample_by_importance
from ateam.stack.fitting.errors import LANES
from ateam.stack.fitting.grower import Grower
from ateam.stack.fitting.lesson import Lesson, most_places
from ateam.stack.fitting.stack import Member, Stack
from ateam.stack.fitting.tree import NODE, Tree
from ateam_agents.tree_search.problem import TreeProblem
from ateam_launch.plans.stack.sizing import Sizing

_BANDS_PER_TREE = 4
_COLUMNS_PER_TREE = 64
_SHARED_FEATURES = 12  # that a tree is offered, of those that the model has paid for
_ROWS_PER_SPLIT = 300  # scoring rows. With fewer, a large tree fits the chance of their draw.
_PROTOTYPE_SHARE = 0.7  # of a tree's candidates
_SEARCH_AGAIN = 0.8  # the share of its bound at which the stack's old trees are searched again
_REFITS_PER_EPOCH = 32
_PRICE_FALL = 0.8  # from one tree of the baseline to the next
_SMOOTH_FLOOR, _FLOOR, _HEAVY_FLOOR = 0.015, 0.25, 0.6  # of the price in nats. Noise raises it.
_CATEGORY_FLOOR = 0.01  # Where each of many categories counts, naming one must be cheap.
_HEAVY_FIRMNESS = 10.0
_DOUBT = 10.0  # The noise that a direction can fit grows with the weight of single rows.
# With fewer validation rows outside the largest class, a poor model would pass for the best. The
# loss on the rows that are fitted then judges the sizes.
_FEWEST_JUDGES = 100
_TOLERANCE, _TRAINING_TOLERANCE = 0.001, 0.003  # as shares of the loss with no trees, up to 0.7
# The share of their best values that votes get: at the lowest price, and at a high one. A table
# without blends whose model stays at a high price is noisy, so there they get less, not more.
_RATE, _TIGHT_RATE, _NOISY_RATE = 0.6, 0.9, 0.2


class Scale(NamedTuple):
    """How much a table gets. More rows and classes can support larger trees, and more of them."""

    trees: float  # as a multiple of the usual count
    moves: float  # likewise
    splits: int  # in one tree, at most
    scoring_rows: int
    candidates: int
    seconds: float  # a forecast for one tree

    @classmethod
    def of(cls, rows: int, n_classes: int, bound: int | None, effort: float) -> "Scale":
        per_tree = min(n_classes, _BANDS_PER_TREE * LANES)
        splits = np.clip(np.sqrt(rows) * max(np.log2(per_tree), 2) / 5, 6, 96)
        splits = min(splits, max(3, bound / 40)) if bound else splits
        trees = np.clip(np.sqrt(rows / 2000), 0.33, 1) * max(1, np.sqrt(rows / 50_000))
        trees *= max(1, min(n_classes / per_tree / 3, np.sqrt(n_classes / per_tree)))
        trees *= 2 if bound else 1  # Under a given size, each tree gains from being searched again.
        usual = np.clip(max(min(rows / 2, 12_000), _ROWS_PER_SPLIT * (splits - 30)), 5000, 24_000)
        # More effort buys more trees, with more scoring rows or, once they have all, more moves.
        more = max(1.0, np.sqrt(effort))
        scoring = int(min(usual * more, max(usual, most_places(rows))))
        moves = more * usual / scoring * (effort > 0)
        trees *= min(max(effort, 0.01), more)
        seconds = splits * scoring * moves * 3e-7
        return cls(float(trees), float(moves), int(splits), scoring, scoring // 3, seconds)

    def for_small_categories(self) -> "Scale":
        """Each category needs all its rows, of which a sample or a deep node would have too few."""
        return self._replace(splits=min(self.splits, 8), scoring_rows=4 * self.scoring_rows)


class Vacancy(NamedTuple):
    """A place for a tree: a member of the stack to be searched again, or a new, empty one."""

    member: Member
    stakes: Floats  # (rows,): the sum of each row's errors, without that member


class Stacker:
    def __init__(
        self, lesson: Lesson, pool: Ints, scale: Scale, bound: int | None, epochs: int
    ) -> None:
        """`pool` holds the places in the lesson of the kept rows."""
        self.lesson, self.pool, self._scale = lesson, pool, scale
        if lesson.by_categories:
            self._scale = scale.for_small_categories()
        firmness = (
            _HEAVY_FIRMNESS if lesson.heavy else float(np.clip(2000 / len(lesson.rows), 1, 5))
        )
        self.stack = Stack(
            lesson.cells, lesson.targets, lesson.weights, len(lesson.classes), firmness
        )
        # The few rows of a rare class need large votes, whose worth the errors tell only roughly.
        # With many classes, checking would take too long.
        wary = lesson.heavy and len(lesson.targets) == 1
        self._refit_one = self.stack.refit_warily if wary else self.stack.refit
        floor = _SMOOTH_FLOOR if lesson.smooth else _HEAVY_FLOOR if lesson.heavy else _FLOOR
        floor = (_CATEGORY_FLOOR if lesson.by_categories else floor) * lesson.typical_weight
        first = max(25 * floor / lesson.typical_weight, len(lesson.rows) / 10_000)
        sizes = np.bincount(lesson.labels, lesson.real_weights) / lesson.real_weights.sum()
        held = lesson.labels[lesson.validation]
        self._validated = np.count_nonzero(held != sizes.argmax()) >= _FEWEST_JUDGES
        tolerance = min(entr(sizes).sum(), 0.7) * (
            _TOLERANCE if self._validated else _TRAINING_TOLERANCE
        )
        self._tight_rate = _TIGHT_RATE if bound or lesson.smooth else _NOISY_RATE
        self.sizing = Sizing(bound, epochs, first, floor, tolerance)
        self._epochs, self._categories = epochs, int(lesson.axes.arity.max()) + 1
        self._size, self._features = self._count()
        self._vacant: list[Member] = []  # those that teams are searching
        self._searched: list[Member] = []  # the members, the longest ago first
        self._turn = self._refitted = 0

    def vacancies(self, count: int) -> list[Vacancy]:
        """Once the size is bounded and reached, most teams search an old tree again."""
        stack, bound = self.stack, self.sizing.bound
        full = bound and self._size > _SEARCH_AGAIN * bound
        again = (3 * count + self._turn % 4) // 4 if full else 0
        old = [member for member in self._searched if member not in self._vacant][:again]
        fresh = [self._new_member() for _ in range(count - len(old))]
        self._vacant += old + fresh
        # New trees for the same bands meet the same errors.
        alike = {member.bands: member for member in fresh}
        stakes = {m: stack.stakes(m) + np.float64(1e-12) for m in (*old, *alike.values())}
        return [Vacancy(m, stakes[m if m in old else alike[m.bands]]) for m in old + fresh]

    def problem(
        self, vacancy: Vacancy, allowed: Flags, scored: Flags, rng: np.random.Generator
    ) -> TreeProblem:
        """The search for a vacancy's tree, on rows that are drawn by how wrong the stack is."""
        scale, pool, tree = self._scale, self.pool, vacancy.member.tree
        stakes = vacancy.stakes
        pool = pool[allowed[pool]] if allowed[pool].any() else pool
        drawn, own = sample_by_importance(stakes[pool], scale.candidates, rng)
        scoring, weights = sample_by_importance(
            stakes * (scored | ~scored.any()), scale.scoring_rows, rng
        )
        places = np.concatenate([pool[drawn], scoring])
        prototypes = int(np.ceil(_PROTOTYPE_SHARE * len(drawn)))
        # Prototypes weigh as much as the scoring rows, so that one price serves both.
        own = own * (weights.sum() / own.sum() * len(drawn) / prototypes)
        factors = (np.concatenate([own, weights]) / stakes[places]).astype(np.float32)
        errors = self.stack.row_errors(vacancy.member, places)
        errors *= factors[:, None, None, None]
        offers, mixed = self._offers(rng)
        rows = self.lesson.rows[pool[drawn]]
        start = tree.head(len(tree.nodes))
        return TreeProblem(
            self.stack.cells,
            places,
            errors,
            rows,
            offers,
            mixed,
            self._price,
            _DOUBT * max(0.0, self.lesson.typical_weight - 2) * self.lesson.heavy,
            scale.splits,
            prototypes,
            start,
        )

    def fill(self, vacancy: Vacancy, tree: Tree | None, source: Any) -> None:
        """Let a tree take a vacancy, if it does better there than what the stack has."""
        stack, member = self.stack, vacancy.member
        self._vacant.remove(member)
        if self._refit_one(member, self._price, self._rate, tree):
            member.source = source
        if member not in stack.members:
            stack.members.append(member)
        self._searched = [other for other in self._searched if other is not member] + [member]

    def end_epoch(self) -> float | None:
        """Refit some votes, and set the next price. Returns any accuracy on validation rows."""
        members, lesson, held = self.stack.members, self.lesson, self.lesson.validation
        turns = range(self._refitted, self._refitted + min(len(members), _REFITS_PER_EPOCH))
        self._refitted = turns.stop
        self._refit([members[turn % len(members)] for turn in turns])
        growing, shares, weights = (
            self.sizing.growing,
            self.stack.shares(held),
            lesson.real_weights[held],
        )
        right = shares[np.arange(len(held)), lesson.labels[held]]
        losses = -weights * np.log(right + 1e-4) if self._validated else self.stack.rows.mean_loss()
        self.sizing.note(self._size, np.atleast_1d(losses))
        if growing and not self.sizing.growing:
            lesson.take_in_validation_rows(teach=True)
        if not (growing and len(held)):
            return None
        return float(np.average(right == shares.max(axis=1), weights=weights))

    def close(self) -> None:
        """Fit the votes on all rows, and raise the price until the model is within its size."""
        sizing = self.sizing
        if sizing.growing:
            sizing.end_growth()
            self.lesson.take_in_validation_rows(teach=False)
        self._vacant.clear()
        self._refit(self.stack.members)
        while sizing.bound is not None and self._size > sizing.bound and self.stack.members:
            sizing.price *= 1.02 * min(2.0, (self._size / max(1, sizing.bound)) ** 0.7)
            self._refit(self.stack.members)

    def grow_alone(self, price: float, rng: np.random.Generator) -> None:
        """With no search: one tree an epoch, each grown on a sample of the pool alone."""
        sizing = self.sizing
        sizing.price, sizing.growing = price, False
        in_pool = np.isin(np.arange(len(self.lesson.weights)), self.pool)
        for done in range(self._epochs):
            # Such trees gain less, so at the same price the model would stay below its bound.
            size = sum(member.size for member in self.stack.members)
            if size < (sizing.bound or 0) * done / self._epochs:
                sizing.price = max(_PRICE_FALL * sizing.price, sizing.floor / 2)
            (vacancy,) = self.vacancies(1)
            task = self.problem(vacancy, in_pool, in_pool, rng).task
            prototypes, tree = np.arange(task.candidates, dtype=np.int32), vacancy.member.tree
            leaves = np.flatnonzero(tree.nodes["first"] == 0)
            self.fill(vacancy, Grower(task).grow(tree, leaves, prototypes, rng, False), None)
            self.stack.normalise()
        self.close()

    @property
    def _price(self) -> float:
        return self.sizing.price * self.stack.firmness * self.stack.steepness / 2

    @property
    def _rate(self) -> float:
        """Votes that stop short of their best values generalise better, but take more numbers."""
        tightness = np.log(self.sizing.price / self.sizing.floor) / np.log(20)
        rate = np.interp(tightness, [0, 1], [_RATE, self._tight_rate])
        # A few heavy rows would lose most of their votes.
        return float(np.interp(self.lesson.typical_weight, [2, 5], [rate, _TIGHT_RATE]))

    def _new_member(self) -> Member:
        """With many classes, new trees take turns at their bands."""
        n_bands, self._turn = len(self.lesson.targets), self._turn + 1
        first = self._turn % -(-n_bands // _BANDS_PER_TREE) * _BANDS_PER_TREE
        bands = range(first, min(n_bands, first + _BANDS_PER_TREE))
        return self.stack.new_member(bands, self._categories)

    def _refit(self, members: list[Member]) -> None:
        stack = self.stack
        for turn, member in enumerate(members):
            self._refit_one(member, self._price, self._rate)
            if turn % 8 == 7:
                stack.normalise()
        for member in [
            m for m in stack.members if len(m.tree.nodes) == 1 and m not in self._vacant
        ]:
            stack.dissolve(member)
            self._searched.remove(member)
        stack.normalise()
        self._size, self._features = self._count()

    def _count(self) -> tuple[int, Records]:
        """The model keeps the terms that fill gaps only for the columns that its trees test."""
        (size, features), axes = self.stack.count_numbers(), self.lesson.axes
        filling = np.isin(axes.fills.terms["column"], axes.columns[self.stack.used_axes()])
        return size + 2 * int(filling.sum()), features

    def _offers(self, rng: np.random.Generator) -> tuple[Records, Ints]:
        """Splits on some of the columns and shared features, and the axes of those columns."""
        axes, odds = self.lesson.axes, np.sqrt(self.lesson.relevance)
        odds = odds + 0.2 * odds.mean() + 1e-9  # A column may matter only beside another.
        odds[np.setdiff1d(np.arange(len(odds)), [*axes.columns, *axes.nominal])] = 0
        columns = draw_by_odds(odds, _COLUMNS_PER_TREE, rng)
        drawn, nominal = (
            np.isin(axes.columns, columns),
            np.flatnonzero(np.isin(axes.nominal, columns)),
        )
        plain = np.flatnonzero(drawn & (axes.categories < 0))
        offers = np.zeros(len(plain) + len(nominal), NODE)
        offers["terms"][: len(plain)], offers["weights"][:, 0] = 1, 1
        offers["axes"][: len(plain), 0], offers["column"][len(plain) :] = plain, nominal
        shared = self._features[rng.permutation(len(self._features))[:_SHARED_FEATURES]]
        offers = np.concatenate([offers, shared])
        offers["first"], offers["cost"] = 0, 2
        return offers, np.flatnonzero(drawn & axes.mixable).astype(np.int32)
