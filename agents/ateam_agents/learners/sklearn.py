"""Any scikit-learn classifier or regressor as a learner."""

import json
import time
import uuid
import warnings
from collections.abc import Iterator
from typing import Any
from weakref import WeakValueDictionary

import numpy as np
from scipy.special import softmax
from sklearn import config_context, get_config
from sklearn.base import BaseEstimator, clone, is_regressor

from ateam.dataset import Dataset, Floats, Ints
from ateam.errors import InputError, ProtocolError, RunError
from ateam.protocol.jobs import Swaps
from ateam.reduction.growth import pick
from ateam.system.threads import one_thread
from ateam.text import first_line
from ateam.training import Training
from ateam_agents.learners.base import FEWEST_BASELINE_ROWS, Learner
from ateam_agents.learners.frames import Form, decode, form_of
from ateam_agents.learners.recipes import build_learner
from ateam_agents.learners.silence import silenced
from ateam_agents.learners.taught import TaughtEvaluator
from ateam_agents.search.batches import BatchScore
from ateam_agents.search.moves import Generator
from ateam_agents.search.problem import Problem

_BASELINE_SECONDS = 10.0
_MOST_BASELINE_TESTS = 10_000
_MARGIN_SCALE = 2.0  # turns an SVM's margins into scores that are about as sure as it is right

# The adapters that cannot travel, by the token that a context carries in their place.
_HOMEBOUND: "WeakValueDictionary[str, Adapter]" = WeakValueDictionary()


class Adapter:
    """An estimator that is given encoded rows in the form in which its user would give them."""

    def __init__(
        self, recipe: Any, classes: list[Any], form: Form, output: str, allow: tuple[str, ...]
    ) -> None:
        self.estimator = build_learner(recipe, allow)
        self._classes, self.form, self._output = np.array(classes), form, output

    def answer(self, train: Dataset, table: Any, *methods: str) -> tuple[str, np.ndarray]:
        """Fit a fresh clone, and call the first of its `methods`, or else `predict`, on a table.

        Returns the method's name, and targets, class numbers or a column for every class.
        """
        try:
            with (
                warnings.catch_warnings(action="ignore"),  # They would come hundreds of times.
                config_context(transform_output=self._output),
                one_thread(),
                silenced(),
            ):
                model = clone(self.estimator, safe=False)
                y = self._classes[train.labels] if train.targets is None else train.targets
                model.fit(decode(self.form, train.values), y)
                ready = hasattr(model, "classes_")
                method = next((m for m in methods if ready and hasattr(model, m)), "predict")
                predicted = np.asarray(getattr(model, method)(table))
            if train.targets is not None:
                return method, np.nan_to_num(predicted.astype(np.float64).reshape(len(predicted)))
            if method == "predict":
                return method, self._numbers(predicted.ravel())
            if predicted.ndim == 1:  # the margin between two classes
                predicted = np.column_stack([-predicted / 2, predicted / 2])
            absent = 0.0 if "proba" in method else -np.inf  # for a class that had no rows
            found = np.full((len(predicted), train.n_classes), absent)
            found[:, self._numbers(model.classes_)] = np.nan_to_num(predicted)
        except Exception as error:
            name = type(self.estimator).__name__
            raise RunError(f"the learner {name} failed: {first_line(error)}") from error
        return method, found

    def _numbers(self, labels: np.ndarray) -> np.ndarray:
        order = np.argsort(self._classes)
        return order[np.searchsorted(self._classes, labels, sorter=order)]


class EstimatorEvaluator(TaughtEvaluator):
    """`details` holds the arguments of an `Adapter`, or the token of one in this process."""

    def __init__(self, problem: Problem, allow: tuple[str, ...] = ()) -> None:
        super().__init__(problem)
        try:
            details = json.loads(problem.details)
            at_home = isinstance(details, str)
            self._adapter = _HOMEBOUND[details] if at_home else Adapter(**details, allow=allow)
            self._table = decode(self._adapter.form, problem.scoring.values)
        except InputError as error:
            raise RunError(str(error)) from error
        except (LookupError, RecursionError, StopIteration, TypeError, ValueError) as error:
            raise ProtocolError("a context describes its learner badly") from error
        # Margins between pairs of classes are no scores of classes.
        parameters: Any = getattr(self._adapter.estimator, "get_params", dict)().values()
        by_pairs = any(isinstance(value, str) and value == "ovo" for value in parameters)
        self._methods = ["predict_proba", "decision_function"][: 2 - by_pairs]

    def _try(self, prototypes: Ints) -> BatchScore:
        # In the order of the table, as the user will have them.
        train, teaching = self.problem.candidates.take(prototypes), self.lesson.teaching
        method, predicted = self._adapter.answer(train, self._table, *self._methods)
        if train.targets is not None:
            predicted = predicted[:, None]
        elif method == "predict":
            one_hot = predicted[:, None] == np.arange(train.n_classes)
            predicted = 0.8 * one_hot + 0.2 / train.n_classes
        elif method == "decision_function":
            predicted = softmax(_MARGIN_SCALE * predicted, axis=1)
        answers = teaching.read(predicted)
        return self._trial(
            teaching.losses(answers), teaching.worths(answers), teaching.residuals(answers)
        )

    def _propose(self, offered: Swaps, rng: Generator, forced: bool) -> Ints:
        """Rows with much to teach come in. Those that surprise the learner least make room."""
        held, new, trial = self.individual, self._new_rows(offered), self.trial
        assert trial.residuals is not None
        if not (count := min(self.batch, len(new))):
            return held
        residuals = trial.residuals[held].astype(np.float64) + 1e-3
        slots = np.argsort(rng.random(len(held)) * residuals * residuals, kind="stable")
        slots = slots[~self.selection.pinned[held[slots]]][: 4 * count]
        staying = np.delete(held, slots[:count])
        new = pick(self.lesson, staying, new, trial.worths[new], count, rng)
        # A slot may be refused for its class's floor, so each row has several to try.
        return self.with_swaps(np.column_stack([slots, np.resize(new, len(slots))]), count)


class EstimatorLearner(Learner):
    evaluator, plan, takes_numbers = EstimatorEvaluator, "refit", True

    def __init__(self, name: str, recipe: Any, training: Training, allow: tuple[str, ...]) -> None:
        super().__init__(name, recipe, training, allow)
        numbers = np.arange(training.data.n_classes)
        parts = {
            "recipe": recipe,
            "classes": (numbers if training.classes is None else training.classes).tolist(),
            "form": form_of(training),
            "output": get_config()["transform_output"],
        }
        self._adapter = Adapter(**parts, allow=allow)
        self.title = type(self._adapter.estimator).__name__
        numeric, estimator = training.data.targets is not None, self._adapter.estimator
        if isinstance(estimator, BaseEstimator) and is_regressor(estimator) != numeric:
            kind, wanted = ("numeric", "regressor") if numeric else ("classes", "classifier")
            raise InputError(
                f"the learner {self.title} is not a {wanted}, but the target is {kind}"
            )
        try:
            self.details = json.dumps(parts)
        except TypeError:
            what = "The table's cells" if isinstance(recipe, dict) else f"This {self.title}"
            self.homebound = f"{what} cannot travel to agents"
            _HOMEBOUND[token := uuid.uuid4().hex] = self._adapter
            self.details = json.dumps(token)

    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        return self._adapter.answer(train, decode(self._adapter.form, values))[1]

    def outputs(self, train: Dataset, values: Floats) -> np.ndarray:
        return self._adapter.answer(train, decode(self._adapter.form, values), "predict_proba")[1]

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
