"""One evaluator per learner, behind one interface."""

from importlib import import_module

from ateam.errors import ProtocolError
from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.problem import Problem

# Imported on first use: scikit-learn takes a second to load, and most agents never need it.
EVALUATORS = {
    "c45": "c45:TreeEvaluator",
    "knn": "knn:NearestEvaluator",
    "estimator": "sklearn:EstimatorEvaluator",
}


def make_evaluator(problem: Problem, allow: tuple[str, ...] = ()) -> Evaluator:
    """The evaluator of a problem's learner. `allow` names packages beside scikit-learn."""
    if problem.learner not in EVALUATORS:
        raise ProtocolError("a context names an unknown learner")
    module, name = EVALUATORS[problem.learner].split(":")
    evaluator: Evaluator = getattr(import_module(f"{__name__}.{module}"), name)(problem, allow)
    return evaluator
