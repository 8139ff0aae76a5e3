"""The moves of which the searches are made."""

import numpy as np

from ateam.dataset import Flags, Ints
from ateam.sampling import draw_by_priority
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.growing import Grower
from ateam.stack.fitting.measuring import penalised_loss
from ateam.stack.fitting.polishing import polish
from ateam.stack.fitting.pruning import prune
from ateam.stack.fitting.task import Task
from ateam.stack.fitting.widening import widen

_FULL = 0.8  # the share of the bound below which a draft is filled up before anything else
_SPLIT_SHARE = 0.5  # of greedy growth; the rest is terms and votes
_CUT = 0.8  # the least share of its size that one round of pruning leaves
_COOL = 0.6  # the heat of a polish after pruning
# The blocks that judge new splits, and those that judge all else: at least, and for each number.
_SPLIT_BLOCKS, _OTHER_BLOCKS = (400, 1.0), (96, 0.08)
_MOST_BLOCKS = 1400
_MOST_SOFTENED = 64


def batch_for(numbers: float) -> int:
    """The blocks in one step. A larger model needs more, since each part sees fewer rows."""
    return int(min(max(numbers / 400, 4), 12))


class Fitter:
    """Each move returns a new draft. All its chance comes from `rng`."""

    def __init__(self, task: Task, rng: np.random.Generator) -> None:
        self.task, self.rng, self.evaluations = task, rng, 0
        self.tabu = np.zeros(len(task.inputs), np.bool_)  # inputs that may not be added
        # A model that reads all the columns that it may can try out this one in place of another.
        self._guests = task.inputs["column"][draw_by_priority(task.inputs["odds"], 1, rng)]

    def room(self, draft: Draft, over: float) -> float:
        """What may be added until the draft is a share over the bound."""
        return self.task.bound * (1 + over) - draft.size(self.task)

    def filled(self, draft: Draft) -> Draft:
        """Grown greedily to about the bound, by at most doubling at a time."""
        while (size := draft.size(self.task)) < _FULL * self.task.bound:
            room = min(self.task.bound - size, max(size, 32 * self.task.prices.number))
            draft = self.grown(draft, _SPLIT_SHARE * room, greedy=True)
            draft = self.polished(self.widened(draft, size + room - draft.size(self.task)), 0.2)
            draft = self._within_columns(draft)
            if draft.size(self.task) < size + room / 2:
                break
        return draft

    def grown(self, draft: Draft, room: float, *, greedy: bool) -> Draft:
        if room <= 0:
            return draft
        grower = Grower(draft, self._allowed(draft), self._blocks(*_SPLIT_BLOCKS), self.rng)
        draft = grower.grow(room / self.task.crowding, greedy)
        self.evaluations += grower.offers.tried
        return draft

    def widened(self, draft: Draft, room: float) -> Draft:
        return widen(draft, self._allowed(draft), room, self._blocks(*_OTHER_BLOCKS), self.rng)

    def softened(self, draft: Draft) -> Draft:
        """Some steps on numbers become ramps that reach to the prototypes on either side.

        A polish can then move them, and pruning makes a step again of any that does not pay.
        """
        task, draft, counts = self.task, draft.copy(), draft.term_counts()
        terms = draft.terms[(np.cumsum(counts) - 1)[draft.splits["feature"]]]
        inputs = task.inputs.take(terms["input"])
        odds = (draft.splits["slope"] == 0) & (inputs["category"] < 0)
        blocks = self.rng.permutation(task.prototypes)[:1]
        real = task.rows.weights[blocks] > 0
        for split in draw_by_priority(odds, min(_MOST_SOFTENED, odds.sum() // 2 + 1), self.rng):
            values = task.rows.cells[blocks, inputs["axis"][split]][real] * terms["weight"][split]
            nearest = np.sort(np.abs(values - draft.splits["threshold"][split]))[:4]
            draft.splits["slope"][split] = 1 / (2 * nearest.max(initial=0) + 1e-3)
        return draft

    def polished(self, draft: Draft, share: float, heat: float = 1.0) -> Draft:
        """For a share of a job's steps."""
        self.evaluations += 1
        batch = batch_for(sum(map(len, draft)) + len(draft.splits))
        return polish(draft, self.task, share * self.task.steps, self.rng, heat, batch)

    def pruned(self, draft: Draft, bound: float) -> Draft:
        price = self.task.least_gain / self.task.prices.number
        return prune(draft, self.task, int(bound), self._blocks(*_OTHER_BLOCKS), price)

    def settled(self, draft: Draft) -> Draft:
        """Polished, and then shrunk."""
        return self.shrunk(self.polished(draft, 0.3))

    def shrunk(self, draft: Draft) -> Draft:
        """Pruned in rounds until it is within all bounds, and polished."""
        draft = self._within_columns(draft)
        while _CUT * (size := draft.size(self.task)) > self.task.bound and len(draft.splits):
            draft = self.polished(self.pruned(draft, _CUT * size), 0.15, _COOL)
        return self.polished(self.pruned(draft, self.task.bound), 0.4, _COOL)

    def without_column(self, draft: Draft, column: int) -> Draft:
        kept = self.task.inputs["column"][draft.terms["input"]] != column
        emptied = np.bincount(draft.terms["feature"], kept) == 0
        return draft.without_splits(emptied[draft.splits["feature"]], kept)

    def _within_columns(self, draft: Draft) -> Draft:
        """Drop the columns that are missed least, one by one."""
        while len(columns := draft.columns(self.task)) > self.task.most_columns:
            blocks = self._blocks(*_OTHER_BLOCKS)
            trials = [self.polished(self.without_column(draft, at), 0.08) for at in columns]
            draft = min(trials, key=lambda trial: penalised_loss(trial, self.task, blocks))
        return draft

    def _allowed(self, draft: Draft) -> Task:
        """The task, with no odds for the inputs that may not be added."""
        task, barred = self.task, self.tabu
        if len(columns := draft.columns(task)) >= task.most_columns:
            barred = barred | ~self._of_columns(np.append(columns, self._guests))
        if not barred.any():
            return task
        inputs = task.inputs.copy()
        inputs["odds"][barred] = 0
        return task._replace(inputs=inputs)

    def _of_columns(self, columns: Ints) -> Flags:
        return np.isin(self.task.inputs["column"], columns)

    def _blocks(self, least: int, per_number: float) -> Ints:
        count = max(least, int(per_number * self.task.bound / self.task.prices.number))
        return self.rng.permutation(self.task.fitted)[: min(count, _MOST_BLOCKS)]
