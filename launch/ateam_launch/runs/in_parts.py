"""A reduction of several files: each alone, then the union, so one part at a time is in memory."""

from collections.abc import Callable, Iterator
from contextlib import closing
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from ateam.errors import AteamError, RunError
from ateam.sampling import draw_by_odds
from ateam.tables.parts import combine
from ateam.tables.table import Table
from ateam.text import printable
from ateam_launch.cluster.dask_agents import connect
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.learners import single_tree
from ateam_launch.plans import ReducePlan, Training, make_plan
from ateam_launch.runs import scoring
from ateam_launch.runs.holdout import read_test_rows, repeats
from ateam_launch.runs.inputs import digest, require_unchanged
from ateam_launch.runs.outputs import write_kept
from ateam_launch.runs.part_tasks import Reduced, reduce_part, score_part
from ateam_launch.runs.run import Assessment, Effort, Kept, Run


def run_in_parts(run: Run) -> tuple[Kept, Assessment]:
    request = run.request
    parts = _reduce_parts(run)
    tests = [digest(request.test)] if request.test else []
    require_unchanged(run.folder, request.inputs, [part.digest for part in parts] + tests)
    table = combine([part.prototypes for part in parts])
    request.check_output(table)
    data, weights = table.dataset, np.concatenate([part.weights for part in parts])
    test = read_test_rows(request, table) if request.test else data.take(np.empty(0, int))
    keep = request.settings.rows_to_keep(round(weights.sum()), data.n_classes)
    training = Training(data, None, table.schema, table.classes, weights)
    plan = make_plan(training, replace(request.settings, keep=keep), request.allow)
    assert isinstance(plan, ReducePlan)
    learner = plan.learner
    named = zip(request.data, parts, strict=True)
    remarks = [printable(f"{name}: {line}") for name, part in named for line in part.notices]
    run.begin([*table.notices, *remarks])

    outcome = run.search(plan)
    fit, effort = plan.finish(outcome), Effort().add(outcome)
    for part in parts:
        effort.add(part.effort)
    chosen = data.take(fit.rows)
    model = single_tree(chosen) if learner.evaluator == "c45" else None
    kept = Kept(table, fit.rows, fit.teams_of_rows(), model, effort)
    write_kept(run, kept)

    drawn = data.take(np.sort(draw_by_odds(weights, keep, run.rng("baseline"))))
    entrants = scoring.row_entrants(learner, chosen, drawn)
    if request.test:
        counts = [entrant.confusion(test) for entrant in entrants]
    else:
        counts = _score_parts(run, parts, table, entrants)
    scores = scoring.scores_of(entrants, counts)
    duplicates = sum(part.duplicates for part in parts) + repeats(test.values, data.values).sum()
    return kept, Assessment(
        class_sizes=np.bincount(data.labels, weights).round().astype(int),
        scores=scores,
        confusion=counts[0] if scores else None,
        test_rows=len(test.labels) + sum(part.test_rows for part in parts),
        duplicates=int(duplicates),
        training=data,
        test=test,
    )


def _reduce_parts(run: Run) -> list[Reduced]:
    request, placement = run.request, run.request.placement

    def arguments() -> Iterator[tuple[Any, ...]]:
        for number in range(len(request.data)):
            seconds = run.clock.for_search(0.5 / (len(request.data) - number))
            deployment = Deployment(
                agents=0 if placement.dask else placement.agents,
                seconds=0 if run.stop.is_set() else seconds,
                allow=request.allow,
                catch_interrupt=False,
            )
            yield request, number, deployment

    began, parts = run.clock.elapsed, _each(run, "Reducing", reduce_part, arguments())
    searching = sum(part.effort.seconds for part in parts)
    run.clock.reading_seconds = max(0.0, run.clock.elapsed - began - searching) / 2
    return parts


def _score_parts(
    run: Run, parts: list[Reduced], table: Table, entrants: list[scoring.Entrant]
) -> list[np.ndarray | None]:
    arguments = (
        (run.request, number, part.held_out, table.schema, table.classes, entrants)
        for number, part in enumerate(parts)
        if part.test_rows
    )
    by_part = _each(run, "Scoring on", score_part, arguments)
    by_entrant = [[counts[place] for counts in by_part] for place in range(len(entrants))]
    return [
        np.sum(counts, axis=0) if counts and all(c is not None for c in counts) else None
        for counts in by_entrant
    ]


def _each(
    run: Run, doing: str, task: Callable[..., Any], arguments: Iterator[tuple[Any, ...]]
) -> list[Any]:
    """A task's results for the parts, whose numbers are the second of its arguments."""
    names, address, results = run.request.data, run.request.placement.dask, []

    def announce(number: int) -> None:
        run.view.stage(f"{doing} part {number + 1} of {len(names)}, {Path(names[number]).name}")

    if address is None:
        for given in arguments:
            announce(given[1])
            results.append(task(*given))
        return results
    run.view.stage("Connecting to Dask")
    with closing(connect(address)) as client:
        request = run.request.with_whole_paths()
        futures = {
            number: client.submit(task, request, number, *rest, pure=False)
            for _, number, *rest in arguments
        }
        for number, future in futures.items():
            announce(number)
            try:
                results.append(future.result())
            except AteamError:
                raise
            except Exception as error:
                raise RunError(f"Dask failed on {names[number]}: {error!r}") from error
    return results
