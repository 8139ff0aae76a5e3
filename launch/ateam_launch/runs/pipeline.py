"""The stages of a run, from the rows that were read to its scored result."""

from dataclasses import replace
from functools import partial

from ateam.dataset import Dataset, Rows
from ateam.errors import InputError
from ateam.positive import positive_class
from ateam.published.selectors import SELECTORS
from ateam_agents.learners import make_learner
from ateam_launch.coordinator.search import WORTH_AGENTS, Deployment, search
from ateam_launch.plans import Method, ReducePlan, make_plan
from ateam_launch.plans.base import Outcome
from ateam_launch.plans.stack.plan import StackPlan
from ateam_launch.runs.outputs.files import write_kept, write_summary
from ateam_launch.runs.stages.guides import StoredTeacher, note_rows_seen, with_guides
from ateam_launch.runs.stages.run import Kept, Run, SearchCost
from ateam_launch.runs.stages.scoring import score_ensemble, score_reduction
from ateam_launch.runs.stages.source import RowSource
from ateam_launch.runs.stages.within import find_size


def run_stages(run: Run, source: RowSource) -> None:
    """Choose the rows, write them and the model, then score them and write the summary."""
    split, request = source.split, run.request
    settings = source.settings
    training = split.training._replace(
        positive=positive_class(split.table.classes, settings.positive)
    )
    training = with_guides(run, training)
    curve, sizing_stopped = None, False
    if settings.within is not None:
        settings, curve, outcomes = find_size(
            training, settings, request.allow, partial(_try_size, run)
        )
        for outcome in outcomes:
            source.cost.add(outcome)
        sizing_stopped = outcomes[-1].stopped
    plan = None if request.selector else make_plan(training, settings, request.allow)
    if isinstance(plan, ReducePlan):
        learner = plan.learner
    else:
        learner = make_learner(settings.learner, training, request.allow)
    if isinstance(training.teacher, StoredTeacher):
        training.teacher.prepare(split.test.values)
    run.begin(source.notices, plan)
    ensemble, intervals, barely, class_weights = None, None, False, None
    if plan is None:
        rows, cost = _select(run, training.data)
        teams: list[list[int]] = [[] for _ in rows]
    else:
        outcome = run.search(plan)
        if sizing_stopped:  # A resume tries more sizes, and may then search for another.
            run.folder.checkpoint.unlink(missing_ok=True)
        fit, cost = plan.finish(outcome), SearchCost().add(outcome).add(source.cost)
        barely = isinstance(plan, ReducePlan) and plan.barely_searched(outcome)
        rows, teams, ensemble = fit.rows, fit.teams_of_rows(), fit.ensemble
        intervals, class_weights = fit.intervals(training), fit.class_weights
    chosen = training.data.take(rows)
    model = None if ensemble else learner.model(chosen)
    if model and class_weights is not None:
        model = model.with_class_weights(class_weights)
    kept = Kept(
        split.table,
        split.rows[rows],
        teams,
        ensemble or model,
        cost,
        curve,
        barely,
        training.positive,
        intervals,
        note_rows_seen(run, training, split.test.values) if isinstance(plan, StackPlan) else None,
        class_weights,
    )
    write_kept(run, kept, source.settings, learner.estimator)

    run.view.stage("Scoring on the held-out rows")
    if plan and ensemble:
        scores = score_ensemble(source, plan, fit)
    else:
        scores = score_reduction(source, learner.judges(), chosen, model)
    resolved = plan.resolved_settings(fit) if plan else replace(settings, keep=len(rows))
    write_summary(run, source, kept, scores, resolved)


def _try_size(run: Run, plan: Method) -> Outcome:
    """One of the searches of `--within`. They are not logged, and a resume does them again."""
    run.view.stage(f"Trying {plan.keep:,} rows")
    agents = run.request.deployment.agents if plan.work > WORTH_AGENTS else 0
    deployment = Deployment(agents, seconds=run.timer.for_search(0.3), allow=run.request.allow)
    return search(plan, deployment, stop=run.stop)


def _select(run: Run, data: Dataset) -> tuple[Rows, SearchCost]:
    request, began = run.request, run.timer.elapsed
    assert request.selector
    if data.targets is not None:
        raise InputError(
            f"{request.selector} is for classes, and the target is numeric; leave out --method"
        )
    run.view.stage(f"Running {request.selector} on {len(data.labels):,} training rows")
    select = partial(SELECTORS[request.selector], data, request.settings.seed, request.neighbours)
    rows = run.stop.unless_set(request.selector, select)
    return rows, SearchCost(seconds=run.timer.elapsed - began)
