"""A run on one table that fits in memory."""

import numpy as np

from ateam.dataset import Dataset, Rows
from ateam.selectors import SELECTORS
from ateam.tables.read import read_table
from ateam_launch.learners import Learner, single_tree
from ateam_launch.plans import ReducePlan, make_plan
from ateam_launch.runs import scoring
from ateam_launch.runs.holdout import Split, read_test_rows, repeats, split_table
from ateam_launch.runs.inputs import digest, require_unchanged
from ateam_launch.runs.outputs import write_kept
from ateam_launch.runs.run import Assessment, Effort, Kept, Run
from ateam_launch.runs.scoring import Entrant


def run_whole(run: Run) -> tuple[Kept, Assessment]:
    split, request = _read(run), run.request
    training, settings = split.training, request.settings
    plan = None if request.selector else make_plan(training, settings, request.allow)
    if isinstance(plan, ReducePlan):
        learner = plan.learner
    else:
        learner = Learner(settings.learner, training, request.allow)
    run.begin(split.table.notices)
    ensemble = None
    if plan is None:
        rows, effort = _select(run, training.data)
        teams: list[list[int]] = [[] for _ in rows]
    else:
        outcome = run.search(plan)
        fit, effort = plan.finish(outcome), Effort().add(outcome)
        rows, teams, ensemble = fit.rows, fit.teams_of_rows(), fit.ensemble
    chosen = training.data.take(rows)
    model = ensemble or (single_tree(chosen) if learner.evaluator == "c45" else None)
    kept = Kept(split.table, split.rows[rows], teams, model, effort)
    write_kept(run, kept)

    run.view.stage("Scoring on the held-out rows")
    if len(split.test.labels) == 0:
        entrants = []
    elif plan and ensemble:
        unsearched = plan.on_random_sample(fit).ensemble
        assert unsearched
        entrants = [
            Entrant("kept", "This ensemble", len(rows), ensemble.predict),
            Entrant("random", "The same on a random sample", len(rows), unsearched.predict),
        ]
    else:
        drawn = scoring.thinned(training.data, len(rows), run.rng("baseline"))
        entrants = scoring.row_entrants(learner, chosen, drawn)
    return kept, _assess(run, split, learner, entrants)


def _read(run: Run) -> Split:
    request = run.request
    run.view.stage(f"Reading {request.data[0]}")
    began = run.clock.elapsed
    table = read_table(request.data[0], **request.reading)
    request.check_output(table)
    require_unchanged(run.folder, request.inputs, [digest(name) for name in request.inputs])
    run.clock.reading_seconds = run.clock.elapsed - began
    split = split_table(table, request.holdout, run.rng("holdout"))
    return split._replace(test=read_test_rows(request, table)) if request.test else split


def _select(run: Run, data: Dataset) -> tuple[Rows, Effort]:
    request, began = run.request, run.clock.elapsed
    assert request.selector
    run.view.stage(f"Running {request.selector} on {len(data.labels):,} training rows")
    rows = SELECTORS[request.selector](data, request.settings.seed, request.neighbours)
    return rows, Effort(seconds=run.clock.elapsed - began)


def _assess(run: Run, split: Split, learner: Learner, entrants: list[Entrant]) -> Assessment:
    data, test = split.training.data, split.test
    counts = [entrant.confusion(test) for entrant in entrants]
    scores = scoring.scores_of(entrants, counts)
    if scores:
        budget = scoring.HURRIED if run.stop.is_set() or run.clock.limit is not None else 1.0
        on_all = scoring.on_all_rows(learner, data, test, run.rng("all"), budget)
        scores += [on_all] if on_all else []
    return Assessment(
        class_sizes=np.bincount(data.labels, minlength=data.n_classes),
        scores=scores,
        confusion=counts[0] if scores else None,
        test_rows=len(test.labels),
        duplicates=int(repeats(test.values, data.values).sum()),
        training=data,
        test=test,
    )
