"""The coordinator's own work on the default model: posing problems, judging and assembling."""

import numpy as np

from ateam.compiled.lanes import LANES
from ateam.dataset import Floats, Ints, Rows, Singles
from ateam.ensembles.interface import TreeEnsemble
from ateam.objectives.losses import ABSOLUTE, LOGISTIC, LOSSES, SQUARED
from ateam.protocol.progress import LiveScore
from ateam.stack.fitting.assembling import assemble
from ateam.stack.fitting.axes import in_blocks, in_rows
from ateam.stack.fitting.calibration import best_factor, calibrated
from ateam.stack.fitting.disassembling import disassemble
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.fitter import Fitter
from ateam.stack.fitting.layout import BLEND, GAPPY, PROTOTYPE, REAL, REPEATED
from ateam.stack.fitting.lesson import Lesson
from ateam.stack.fitting.measuring import outputs_of
from ateam.stack.fitting.start import Start
from ateam.stack.fitting.task import Task
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.rounding import rounded
from ateam_agents.model_search.problem import ModelProblem
from ateam_launch.plans.stack.shape import Shape

_REGULARISATION = 0.03
_LEAST_GAIN = 0.02
_SCORING_BLOCKS, _VOTE_BLOCKS = 800, 200
_FILL_SHARE = 0.15  # of its size, that a model may spend on filling gaps from other columns


class Workshop:
    def __init__(
        self, lesson: Lesson, shape: Shape, teams: int, steps: int, earlier: Start | None
    ) -> None:
        self.lesson, self._shape, self._steps, self._earlier = lesson, shape, steps, earlier
        self._inputs = lesson.axes.inputs(lesson.odds, shape.directions[lesson.columns])
        self.teams, self._fill_terms = teams, lesson.axes.fills.terms
        self._most_bits: int | None = None  # what a size in bytes has proved to have room for
        self._all_folds = np.unique(lesson.folds)
        # A lone team leaves out the last fold, which is the latest if there is a clock.
        self._omitted = np.arange(teams) if teams > 1 else self._all_folds[-1:]

    def start(self, fresh: bool = False) -> Draft:
        """The earlier model, unless there is none or a `fresh` start is asked for."""
        lesson = self.lesson
        if fresh or self._earlier is None or not len(self._inputs):
            return Draft.constant(lesson.baseline)
        start = self._earlier.take_columns(lesson.columns)
        draft = disassemble(start, self._task(0, None), lesson.axes, lesson.outputs)
        draft.splits["prototype"] = LANES * lesson.layout.blocks((PROTOTYPE,))[0]
        return draft

    def problem(
        self,
        start: Draft,
        size: int,
        team: int | None = None,
        score_on_omitted: bool = False,
        steps: int | None = None,
    ) -> ModelProblem:
        """A team's search without its fold or, with no team, the search on all rows."""
        task = self._task(size, team)._replace(steps=steps or self._steps)
        scoring = task.fitted
        if score_on_omitted and team is not None:
            omitted = self.lesson.layout.blocks((REAL,), self._omitted[team : team + 1])
            scoring = omitted if len(omitted) else scoring
        return ModelProblem(task, start, scoring[:: -(-len(scoring) // _SCORING_BLOCKS)], False)

    def fill_only(self, drafts: list[Draft]) -> None:
        """Spend no numbers on the gaps of columns that none of these drafts reads."""
        read = np.concatenate([self._inputs["column"][draft.terms["input"]] for draft in drafts])
        terms = self.lesson.axes.fills.terms
        self._fill_terms = terms[np.isin(terms["column"], read)]

    def size_for(self, draft: Draft) -> int:
        """The least size that has room for a draft."""
        size = draft.size(self._task(0, None))
        return size + self._fill_price(size + 2 * len(self._fill_terms))

    def on_random_rows(self, size: int, count: int, rng: np.random.Generator) -> tuple[Task, Ints]:
        """The task on all rows with about so many random prototypes, and their training rows."""
        blocks = rng.permutation(self.lesson.layout.blocks((REAL,)))
        held = np.cumsum((self.lesson.layout.sources[blocks] >= 0).sum(axis=1))
        blocks = blocks[: 1 + np.searchsorted(held, count)]
        rows = self.lesson.layout.sources[blocks].ravel()
        rows = self.lesson.rows[rows[rows >= 0][:count]]
        return self._task(size, None)._replace(prototypes=blocks), np.sort(rows)

    def teams_of_kept_rows(self) -> dict[int, list[int]]:
        """A kept row proposes splits in all teams but the one that leaves out its fold."""
        rows, folds = self.lesson.rows[self.lesson.kept], self.lesson.folds[self.lesson.kept]
        pairs = zip(rows.tolist(), folds, strict=True)
        return {row: np.flatnonzero(self._omitted != fold).tolist() for row, fold in pairs}

    def out_of_fold(self, drafts: list[Draft]) -> Floats:
        """Each row's scores by the team that never saw it, or NaN: (rows, outputs)."""
        lesson = self.lesson
        scores = np.full(lesson.truth.shape, np.nan)
        for team, draft in enumerate(drafts):
            rows, own = self._scores(
                draft, lesson.layout.blocks((REAL,), self._omitted[team : team + 1])
            )
            scores[rows] = own
        return scores

    def loss_of(self, scores: Floats, team: int | None = None) -> float:
        """The mean loss on a team's fold, or on all. With a clock, only the latest fold counts."""
        lesson = self.lesson
        judged = self._judged(scores) if team is None else lesson.folds == self._omitted[team]
        losses = LOSSES[lesson.loss].losses(scores[judged], lesson.truth[judged])
        return (
            float(np.average(losses, weights=lesson.weights[judged])) + 1e-9 if judged.any() else 1
        )

    def loss_on_blends(self, drafts: list[Draft]) -> float | None:
        """The mean loss on the blends of the folds that the teams left out, if there are any."""
        layout, loss, weight = self.lesson.layout, 0.0, 0.0
        for team, draft in enumerate(drafts):
            if self._omitted[team] == self._all_folds[-1] or not self.lesson.timed:
                blocks = layout.blocks((BLEND,), self._omitted[team : team + 1])
                loss += outputs_of(draft, task := self._task(0, team), blocks, keep=False).loss
                weight += task.rows.weights[blocks].sum(dtype=np.float64)
        return loss / weight if weight else None

    def gain_of_vote(self, drafts: list[Draft]) -> float:
        """By how much the mean of their scores has less loss than they have on average.

        For the log loss and the squared error, that is the same whatever the labels are. So it may
        be measured on rows that the drafts have seen.
        """
        lesson = self.lesson
        blocks = lesson.layout.blocks((REAL,))
        blocks = blocks[:: -(-len(blocks) // _VOTE_BLOCKS)]
        (rows, *_), scores = zip(*(self._scores(draft, blocks) for draft in drafts), strict=True)
        vote, *own = (
            np.average(
                LOSSES[lesson.loss].losses(s, lesson.truth[rows]), weights=lesson.weights[rows]
            )
            for s in (np.mean(scores, axis=0), *scores)
        )
        return float(np.mean(own) - vote)

    def take_in_vote(self, drafts: list[Draft], scores: Floats) -> None:
        """Let the teams' models, which have these out-of-fold scores, teach beside the teacher."""
        lesson, task = self.lesson, self._task(0, None)

        def vote(blocks: Ints) -> Singles:
            own = (in_rows(outputs_of(draft, task, blocks).scores) for draft in drafts)
            return in_blocks(sum(map(LOSSES[lesson.loss].link, own), np.zeros(1)) / len(drafts))

        lesson.take_in_vote(vote, lesson.say_of_students(scores))

    def blind_loss(self) -> float:
        """The mean loss of the best constant."""
        lesson = self.lesson
        return self.loss_of(np.broadcast_to(lesson.baseline, lesson.truth.shape))

    def boldness(self, scores: Floats) -> float:
        """The factor that calibrates the models which gave these out-of-fold scores."""
        lesson, judged = self.lesson, self._judged(scores)
        return best_factor(
            lesson.loss, scores[judged], lesson.truth[judged], lesson.weights[judged]
        )

    def as_score(self, loss: float) -> LiveScore:
        unit = self.lesson.outputs.unit
        name, value = {
            SQUARED: ("RMSE", np.sqrt(2 * loss) * unit),
            ABSOLUTE: ("MAE", loss * unit),
        }.get(self.lesson.loss, ("log loss", loss))
        return LiveScore(f"out-of-fold {name}", value, lower_is_better=True)

    def as_outputs(self, scores: Floats, rows: int) -> Floats:
        """Probabilities or predictions for all the training rows, with NaN where there is none."""
        lesson, outputs = self.lesson, self.lesson.outputs
        with np.errstate(invalid="ignore"):
            found = LOSSES[lesson.loss].link(scores) * outputs.unit + outputs.centre
        found = np.hstack([1 - found, found]) if lesson.loss == LOGISTIC else found
        whole = np.full((rows, found.shape[1]), np.nan)
        whole[lesson.rows] = found.clip(*outputs.bounds) if outputs.bounds else found
        return whole

    def model_of(
        self, draft: Draft, size: int | None, factor: float, rng: np.random.Generator
    ) -> tuple[TreeEnsemble, list[Ints]]:
        """The model that predicts, within the size if one is given, and each tree's prototypes."""
        lesson, flash = self.lesson, self._shape.flash
        while True:
            if size is not None and not self.problem(draft, size).admits(draft):
                draft = Fitter(self._task(size, None), rng).shrunk(draft)
            rows, scores = self._scores(draft, lesson.layout.blocks((REAL,)))
            truth = lesson.truth[rows], lesson.weights[rows]
            ensemble, trees = self._assembled(
                calibrated(draft, factor, lesson.loss, scores, *truth), size
            )
            if flash is None or (excess := (ensemble.flash_bytes or 0) - flash) <= 0 or not trees:
                break
            self._most_bits = draft.size(self._task(0, None)) - 8 * excess
        ensemble = ensemble.with_statistics(lesson.table.values, lesson.importance, rng)
        kept = np.isin(sources := lesson.layout.sources.ravel(), lesson.kept)
        return ensemble, [lesson.rows[np.unique(sources[own[kept[own]]])] for own in trees]

    def measure_code(self, draft: Draft) -> None:
        """Learn from a typical draft how many bytes the prices leave out, or count too many."""
        shape = self._shape
        if shape.flash and shape.most and len(draft.splits):
            spare_bits = 8 * (shape.flash - (self._assembled(draft, None)[0].flash_bytes or 0))
            self._most_bits = draft.size(self._task(0, None)) + spare_bits

    def _assembled(self, draft: Draft, size: int | None) -> tuple[SparseEnsemble, list[Rows]]:
        lesson, axes = self.lesson, self.lesson.axes
        affordable = size is not None and self._fill_price(size)
        terms = self._fill_terms if affordable else self._fill_terms[:0]
        axes = axes._replace(fills=axes.fills._replace(terms=terms))
        ensemble, trees = assemble(draft, self._inputs, axes, lesson.outputs)
        ensemble = ensemble.with_round_thresholds(lesson.data.values)
        ensemble = ensemble.widened(lesson.columns, lesson.table.arity)
        return rounded(ensemble, lesson.table.values) if self._shape.flash else ensemble, trees

    def _task(self, size: int, team: int | None) -> Task:
        lesson, shape = self.lesson, self._shape
        fold = None if team is None else int(self._omitted[team])
        folds = None if fold is None else self._all_folds[self._all_folds != fold]
        fills = self._fill_price(size) if team is None else 0
        kinds = (REAL, REPEATED, BLEND, *[GAPPY] * bool(fills))
        # A tiny table may have nothing outside a fold.
        fitted, prototypes = (
            own if len(own := lesson.layout.blocks(wanted, folds)) else lesson.layout.blocks(wanted)
            for wanted in (kinds, (PROTOTYPE,))
        )
        return Task(
            lesson.rows_without(fold),
            fitted,
            prototypes,
            self._inputs,
            shape.prices,
            self._bound(size) - fills,
            shape.most_columns,
            shape.deepest,
            shape.shared,
            shape.plain,
            _REGULARISATION,
            self._steps,
            max(_LEAST_GAIN, lesson.chance_gain()),
        )

    def _bound(self, size: int) -> int:
        if self._most_bits is None:
            return size
        return self._most_bits if size == self._shape.most else min(size, self._most_bits)

    def _fill_price(self, size: int) -> int:
        """The numbers that fill gaps from other columns, or 0 if the size cannot afford them."""
        price = 2 * len(self._fill_terms)
        return price if price <= _FILL_SHARE * size else 0

    def _judged(self, scores: Floats) -> np.ndarray:
        known = ~np.isnan(scores[:, 0])
        return known & (self.lesson.folds == self._all_folds[-1]) if self.lesson.timed else known

    def _scores(self, draft: Draft, blocks: Ints) -> tuple[Rows, Floats]:
        """The lesson's rows in some blocks of real ones, and a draft's scores for them."""
        rows = self.lesson.layout.sources[blocks].ravel()
        scores = in_rows(outputs_of(draft, self._task(0, None), blocks).scores)
        return rows[rows >= 0], scores[rows >= 0]
