"""The learner that `reduce` chooses rows for, as the coordinator sees it."""

import json
from typing import TYPE_CHECKING, Any

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.ensembles.ensemble import Ensemble, Member
from ateam.errors import InputError, RunError
from ateam.neighbours.hvdm import fit_hvdm
from ateam.neighbours.index import knn_predict
from ateam.spaces.space import plain_space
from ateam.trees.growing import grow_tree

if TYPE_CHECKING:
    from ateam_launch.plans.base import Training

BUILT_IN = {"c45": "C4.5", "knn": "1-NN"}


def recipe_of(learner: Any, parameters: dict[str, Any] | None = None) -> Any:
    """`Settings.learner` from a built-in name, a dotted name and its parameters, or an instance."""
    if isinstance(learner, str) and learner in BUILT_IN:
        if parameters:
            raise InputError(f"the learner {learner} takes no parameters")
        return learner
    from ateam_agents.learners.recipes import write_recipe

    recipe = {"$class": learner} if isinstance(learner, str) else write_recipe(learner)
    if not (isinstance(recipe, dict) and "$class" in recipe):
        raise InputError(f"the learner {learner!r} is not c45, knn or a scikit-learn classifier")
    return recipe | {name: write_recipe(value) for name, value in (parameters or {}).items()}


class Learner:
    """Fits on some rows and predicts others, as the agents' evaluator does."""

    def __init__(self, recipe: Any, training: "Training", allow: tuple[str, ...]) -> None:
        data, schema = training.data, training.schema
        self._hvdm = fit_hvdm(data) if recipe == "knn" else None
        if isinstance(recipe, str):
            self.evaluator, self.details, self.name = recipe, "{}", BUILT_IN[recipe]
            return
        from ateam_agents.learners.sklearn import Adapter

        columns = None
        if schema is not None and (schema.named or schema.arity.any()):
            columns = [(column.name, column.categories) for column in schema.features]
        classes = np.arange(data.n_classes) if training.classes is None else training.classes
        self.evaluator = "estimator"
        self.details = json.dumps(
            {"recipe": recipe, "classes": classes.tolist(), "columns": columns}
        )
        self._adapter = Adapter(self.details, allow)
        self.name = type(self._adapter.classifier).__name__

    def predict(self, train: Dataset, values: Floats) -> np.ndarray:
        """The class numbers that the learner gives to `values` after fitting on `train`."""
        if self.evaluator == "knn":
            return knn_predict(train, values, 1, self._hvdm)
        if self.evaluator == "c45":
            return single_tree(train).predict(values)
        labels = self._adapter.predict(train, self._adapter.decode(values))
        order = np.argsort(self._adapter.classes)
        return order[np.searchsorted(self._adapter.classes, labels, sorter=order)]

    def try_out(self, train: Dataset, values: Floats) -> None:
        """Refuse a learner that cannot take these rows, before any agent meets it."""
        try:
            self.predict(train, values)
        except RunError as error:
            has = {"text columns": train.arity.any(), "gaps": np.isnan(values).any()}
            awkward = " and ".join(what for what, present in has.items() if present)
            mend = f"; the table has {awkward}, which c45 and knn take" if awkward else ""
            raise InputError(f"{error}{mend}") from error


def single_tree(train: Dataset) -> Ensemble:
    """C4.5 with its defaults."""
    tree = grow_tree(train)
    return Ensemble([Member(plain_space(np.arange(len(train.arity))), tree, tree.shares)])
