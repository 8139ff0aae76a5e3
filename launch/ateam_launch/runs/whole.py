"""A run on one table that fits in memory."""

import logging

import numpy as np

from ateam.dataset import Rows
from ateam.distance import fit_metric
from ateam.ensemble import Ensemble
from ateam.tables.read import read_table
from ateam_launch.learners import Learner, single_tree
from ateam_launch.plans import make_plan
from ateam_launch.runs import scoring
from ateam_launch.runs.holdout import Split, read_test_rows, repeats, split_table
from ateam_launch.runs.inputs import digest, require_unchanged
from ateam_launch.runs.outputs import check_output, write_kept
from ateam_launch.runs.run import Assessment, Effort, Kept, Run
from ateam_launch.search import interrupt_sets

log = logging.getLogger("ateam")


def read_split(run: Run) -> Split:
    request = run.request
    run.view.stage(f"Reading {request.data[0]}")
    began = run.clock.elapsed
    require_unchanged(run.folder, request.inputs, [digest(name) for name in request.inputs])
    table = read_table(request.data[0], **request.reading)
    check_output(run, table)
    run.clock.reading_seconds = run.clock.elapsed - began
    split = split_table(table, request.holdout, run.rng("holdout"))
    if request.test:
        split = split._replace(test=read_test_rows(request, table))
    return split


def run_whole(run: Run) -> tuple[Kept, Assessment]:
    split, request = read_split(run), run.request
    data, allow = split.training.data, tuple(request.placement.allow)
    plan = None if request.selector else make_plan(split.training, request.settings, allow)
    learner = learner_for(run, split)
    run.announce(split.table.notices)
    trees = stand_in = None
    if plan is None:
        rows, effort = _select(run, split, learner)
        teams: list[list[int]] = [[] for _ in rows]
    else:
        outcome = run.search(plan)
        run.view.stage("Assembling the result")
        fit, effort = plan.finish(outcome), Effort().add(outcome)
        rows, teams, trees = fit.rows, fit.teams_of_rows(), fit.ensemble
    model = trees or (single_tree(data.take(rows)) if learner.evaluator == "c45" else None)
    kept = Kept(split.table, split.rows[rows], teams, model, effort)
    write_kept(run, kept)
    return kept, None
