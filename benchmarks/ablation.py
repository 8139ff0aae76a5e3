"""What the team's search is worth, and what more folds or more width do, on the medium suite."""

import copy
import time
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np

from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.fitter import Fitter
from ateam.training import Training
from ateam_agents.model_search.searches import error_search
from ateam_launch.coordinator.search import search
from ateam_launch.plans.stack.plan import StackPlan
from ateam_launch.plans.stack.workshop import Workshop
from ateam_launch.settings import Settings
from benchmarks.fitting import warm_up
from benchmarks.harness import Harness, main
from benchmarks.suites import SUITES, Figures, Split, cpu_seconds, geometric_mean, verdict

# Each goes on from greedy growth, and spends nearly all of its time on gradient descent.
RIVALS: dict[str, Callable[[Fitter, Draft], Draft]] = {
    "one polish": lambda fitter, draft: fitter.polished(fitter.shrunk(draft), 10),
    "overgrown and pruned": error_search,
}
_TRIAL_SHARE = 0.1  # of the time, in the trial that finds the pace of a step


def without_search(shop: Workshop, size: int, rival: str, steps: float, seed: int) -> Any:
    task, rng = shop.problem(shop.start(), size).task, np.random.default_rng(seed)
    draft = Fitter(task, rng).filled(shop.start())
    draft = RIVALS[rival](Fitter(task._replace(steps=round(steps)), rng), draft)
    return shop.model_of(draft, size, 1.0, rng)[0]


def in_time(fit: Callable[[float], Any], seconds: float) -> tuple[Any, float]:
    """A model with as many steps as take so long. The trials that find them are not charged."""
    fixed, steps = cpu_seconds(partial(fit, 1))[1], 50
    while (spent := cpu_seconds(partial(fit, steps))[1] - fixed) < _TRIAL_SHARE * seconds:
        steps *= 3
    return cpu_seconds(partial(fit, max(1, steps * (seconds - fixed) / spent)))


def _beside_rivals(split: Split, seed: int, size: int, effort: float) -> Figures:
    """All learn from the same teacher and blends, whose time counts for none."""
    warm_up(False)
    train, test = split.datasets()
    plan = StackPlan(Training(train), Settings(size=size, effort=effort, seed=seed))
    shop = copy.deepcopy(plan._workshop)  # The search changes the blends' targets.
    began = time.process_time()
    models = {"team": (plan.finish(search(plan)).ensemble, time.process_time() - began)}
    for rival in RIVALS:
        fit = partial(without_search, shop, size, rival, seed=seed)
        models[rival] = in_time(fit, models["team"][1])
    found = {}
    for name, (model, seconds) in models.items():
        figures = split.figures(model.outputs(test.values)) | {"CPU seconds": seconds}
        found |= {f"{name}: {key}": figures[key] for key in ("accuracy", "log loss", "CPU seconds")}
    return found


def team(size: int, harness: Harness) -> None:
    contenders = {"ateam": harness.own("ateam beside rivals", _beside_rivals, size=size)}
    mean = harness.table(SUITES["medium"], contenders)["ateam"].mean()
    best = min(mean[f"{rival}: log loss"] for rival in RIVALS)
    verdict("Log loss over the best with no search", mean["team: log loss"] / best, most=0.95)


def wider(harness: Harness, **settings: int) -> None:
    contenders = {"default": harness.ateam(forest=True), "wider": harness.ateam(**settings)}
    table = harness.table(SUITES["medium"], contenders)
    lead = (table["wider"] - table["default"]).mean()
    verdict("Accuracy, less the default's", lead["accuracy"], least=0)
    verdict("Log loss, less the default's", lead["log loss"], most=0)
    ratio = geometric_mean(table["wider", "size"] / table["default", "size"])
    verdict("Size over the default's", ratio, most=1.1)


PARTS = {
    "team-125": partial(team, 125),
    "team-500": partial(team, 500),
    "folds-8": partial(wider, n_folds=8),
    "folds-32": partial(wider, n_folds=32),
    "width-8": partial(wider, width=8),
}

if __name__ == "__main__":
    main(__doc__, PARTS)
