"""The fitness of the panel of stand-ins, which also prices every offered swap exactly."""

import numpy as np

from ateam.dataset import Ints, Rows
from ateam.errors import ProtocolError
from ateam.protocol.jobs import Swaps
from ateam.reduction.geometry import TREES, Geometry
from ateam.reduction.panel import Panel, make_exam
from ateam_agents.learners.taught import read_teaching
from ateam_agents.search.batches import BatchEvaluator, Trial
from ateam_agents.search.moves import Generator
from ateam_agents.search.problem import Problem

_FIRST_OFFERS = 2  # The first individual is built from this many times the offers of a batch.
_SWAPPED_SHARE = 0.4  # of the prototypes, at most, in one batch
_AT_ONCE = 10  # rows come in before as many leave, so that the search gets past small hollows
_FORCED_SHARE = 0.05
_MOST_PANEL_ROWS = 1 << 13  # Memory grows with their square.


class PanelEvaluator(BatchEvaluator):
    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        self._geometry = _read_geometry(problem, "", len(problem.rows), None)
        self._pulls = problem.extra("pulls", np.float32, len(problem.rows), None)
        width, weights = self._geometry.features.shape[1], problem.weights.astype(np.float64)
        if problem.size + _FIRST_OFFERS * self.offers > _MOST_PANEL_ROWS or not weights.any():
            raise ProtocolError("a context is too large for the panel, or has no weights")
        scoring = _read_geometry(problem, "scoring_", len(weights), width)
        self._exam = make_exam(scoring, read_teaching(problem), weights, problem.scoring.n_classes)

    def begin(self, individual: Ints, rng: Generator) -> None:
        """Start from the pinned rows alone, and add the row that gains most, one after another."""
        offered = rng.permutation(len(self.problem.rows))[: _FIRST_OFFERS * self.offers]
        self.load(self._refill(self.problem.pinned, np.union1d(offered, individual), 0))

    def _try(self, prototypes: Ints) -> Trial:
        panel, gain = self._panel(prototypes, len(prototypes)), 0.0
        for place in range(len(prototypes)):
            gain += panel.gains()[place]
            panel.switch(place)
        loss = (self._exam.first_loss - gain) / self._exam.weights.sum(dtype=np.float64)
        share = np.clip(1 - loss / 2, 0, 1)  # Two sets of shares are at most the root of 2 apart.
        misses = np.flatnonzero(panel.verdicts() != self._exam.targets.argmax(axis=1))
        return Trial(int(share * self.problem.total), misses)

    def _propose(self, offered: Swaps, rng: Generator, forced: bool) -> Ints:
        held, selection = np.sort(self.individual), self.selection
        new = np.setdiff1d(offered[:, 1], held)[: self.offers]
        if forced:
            swapped = self.with_swaps(offered, 1 + int(_FORCED_SHARE * len(held)))
            held, new = held[np.isin(held, swapped)], np.union1d(new, swapped)
        rounds = -(-min(len(new), int(_SWAPPED_SHARE * self.problem.size)) // _AT_ONCE)
        found = self._refill(held, new, rounds)
        individual = self.individual.copy()  # Rows that stay keep their slots.
        individual[~np.isin(individual, found)] = found[~selection.chosen[found]]
        return individual

    def _refill(self, held: Rows, offered: Rows, rounds: int) -> Ints:
        """Fill up `held` with the best of the offered rows, then swap in rounds."""
        rows, size = np.concatenate([held, np.setdiff1d(offered, held)]), self.problem.size
        panel = self._panel(rows, size + 2 * _AT_ONCE * rounds)
        labels, floors = self.selection.groups[rows], self.selection.floors
        pinned, lacking = self.selection.pinned[rows], floors.copy()

        def switch_best(allowed: np.ndarray) -> None:
            switch(int(np.where(allowed, panel.gains(), -np.inf).argmax()))

        def switch(place: int) -> None:
            lacking[labels[place]] += 1 if panel.on[place] else -1
            panel.switch(place)

        for place in range(len(held)):
            switch(place)
        for free in range(size - len(held), 0, -1):
            pressed = lacking[lacking > 0].sum() >= free
            switch_best(~panel.on & (lacking[labels] > 0) if pressed else ~panel.on)
        for _ in range(rounds):
            before, count = panel.on.copy(), min(_AT_ONCE, len(rows) - size)
            for _ in range(count):
                switch_best(~panel.on)
            for _ in range(count):
                switch_best(panel.on & ~pinned & (lacking[labels] < 0))
            if (panel.on == before).all():
                break
        return rows[panel.on].astype(np.int32)

    def _panel(self, rows: Rows, most_steps: int) -> Panel:
        labels, geometry = self.problem.candidates.labels[rows], self._geometry.take(rows)
        return Panel(self._exam, geometry, labels, self._pulls[rows], self.problem.size, most_steps)


def _read_geometry(problem: Problem, prefix: str, rows: int, width: int | None) -> Geometry:
    features = problem.extra(f"{prefix}features", np.float32, rows, width)
    return Geometry(features, problem.extra(f"{prefix}leaves", np.int16, rows, TREES))
