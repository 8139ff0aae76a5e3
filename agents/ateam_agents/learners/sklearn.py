"""Any scikit-learn classifier as a learner."""

import json
import time
import warnings
from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats
from ateam.errors import InputError, ProtocolError, RunError
from ateam.protocol.jobs import Fitnesses, Swaps
from ateam.training import Training
from ateam_agents.learners.base import FEWEST_BASELINE_ROWS, Budget, Learner
from ateam_agents.learners.recipes import build_classifier
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.problem import Problem
from ateam_agents.search.selection import admits, swap

_BASELINE_SECONDS = 10.0
_MOST_BASELINE_TESTS = 10_000


class Adapter:
    """A classifier that is given encoded rows in the form in which its user would give them.

    `details` is JSON: the `recipe`, the `classes`, and the table's `columns` as pairs of a name
    and its categories, or null if the table is a plain array.
    """

    def __init__(self, details: str, allow: tuple[str, ...]) -> None:
        parts = json.loads(details)
        self.classifier = build_classifier(parts["recipe"], allow)
        self.classes, self._columns = np.array(parts["classes"]), parts["columns"]

    def decode(self, values: Floats) -> Any:
        """Rows as an array, or as a frame with names and categories."""
        if self._columns is None:
            return values
        frame = {}
        for (name, categories), cells in zip(self._columns, values.T, strict=True):
            codes = np.where(cells < len(categories), cells, -1).astype(np.int32)
            frame[name] = pd.Categorical.from_codes(codes, categories) if categories else cells
        return pd.DataFrame(frame)

    def predict(self, train: Dataset, table: Any) -> np.ndarray:
        """Fit on some rows, and give the labels of a decoded table."""
        try:
            with warnings.catch_warnings(action="ignore"):  # They would come thousands of times.
                self.classifier.fit(self.decode(train.values), self.classes[train.labels])
                return np.ravel(self.classifier.predict(table))
        except Exception as error:
            gist = (str(error).strip() or type(error).__name__).splitlines()[0]
            name = type(self.classifier).__name__
            raise RunError(f"the learner {name} failed: {gist}") from error


class EstimatorEvaluator(Evaluator):
    """It refits the classifier for every swap, so it gains most from more agents."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        try:
            self._adapter = Adapter(problem.details, allow)
            self._table = self._adapter.decode(problem.scoring.values)
            self._truth = self._adapter.classes[problem.scoring.labels]
        except InputError as error:
            raise RunError(str(error)) from error
        except (IndexError, KeyError, RecursionError, TypeError, ValueError) as error:
            raise ProtocolError("a context describes its learner badly") from error
        self._right = np.zeros(len(self._truth), np.bool_)

    def misses(self) -> np.ndarray:
        return np.flatnonzero(~self._right)

    def _refit(self, changed: np.ndarray) -> int:
        fitness, self._right = self._evaluate(self.individual)
        return fitness

    def _attempt(self, swaps: Swaps, margin: int, any_slot: bool, scores: Fitnesses) -> None:
        for turn, (slot, candidate) in enumerate(
            zip(swaps[:, 0].tolist(), swaps[:, 1], strict=True)
        ):
            if admits(self.selection, slot, candidate):
                trial = self.individual.copy()
                trial[slot] = candidate
                scores[turn], right = self._evaluate(trial)
                if scores[turn] >= self.fitness + margin:
                    swap(self.selection, slot, candidate, scores[turn])
                    self._right = right

    def _evaluate(self, individual: np.ndarray) -> tuple[int, np.ndarray]:
        # In the order of the table, as the user will have them.
        train = self.problem.candidates.take(individual[np.argsort(self.problem.rows[individual])])
        right = self._adapter.predict(train, self._table) == self._truth
        return int(self.problem.weights[right].sum(dtype=np.int64)), right


class EstimatorLearner(Learner):
    evaluator = EstimatorEvaluator
    budget = Budget(8, 8, 2_000, 1e-2, 1e-6, 1e-7)

    def __init__(self, name: str, recipe: Any, training: Training, allow: tuple[str, ...]) -> None:
        super().__init__(name, recipe, training, allow)
        schema, columns = training.schema, None
        if schema is not None and (schema.named or schema.arity.any()):
            columns = [(column.name, column.categories) for column in schema.features]
        classes = (
            np.arange(training.data.n_classes) if training.classes is None else training.classes
        )
        self.details = json.dumps(
            {"recipe": recipe, "classes": classes.tolist(), "columns": columns}
        )
        self._adapter = Adapter(self.details, allow)
        self.title = type(self._adapter.classifier).__name__

    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        labels = self._adapter.predict(train, self._adapter.decode(values))
        order = np.argsort(self._adapter.classes)
        return order[np.searchsorted(self._adapter.classes, labels, sorter=order)]

    def try_out(self, train: Dataset) -> None:
        values = self.training.data.values
        values = values[np.unique(np.isnan(values).argmax(axis=0))]  # each column's first gap
        try:
            self.predict(train, values)
        except RunError as error:
            has = {"text columns": train.arity.any(), "gaps": np.isnan(values).any()}
            awkward = " and ".join(what for what, present in has.items() if present)
            mend = f"; the table has {awkward}, which the built-in learners take" if awkward else ""
            raise InputError(f"{error}{mend}") from error

    def baseline_sizes(self, tests: int, budget: float) -> Iterator[tuple[int, int]]:
        """The cost is unknown, so the rows double while 8 times the last fit is affordable."""
        size, seconds = FEWEST_BASELINE_ROWS, 0.0
        while 8 * seconds <= budget * _BASELINE_SECONDS:
            began = time.monotonic()
            yield size, _MOST_BASELINE_TESTS
            size, seconds = 2 * size, time.monotonic() - began
