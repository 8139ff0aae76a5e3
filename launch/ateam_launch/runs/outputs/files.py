"""The files of a finished run."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ateam.dataset import Dataset, Floats
from ateam.models.files import write_model
from ateam.tables.parts import origins, take_rows
from ateam.tables.write import write_frame, write_parts
from ateam.text import amount
from ateam_launch.runs.outputs.details import RARE, Details, class_details, focus_of, number_details
from ateam_launch.runs.outputs.diagrams import principal_components, tree_pairs
from ateam_launch.runs.outputs.effects import effects_of
from ateam_launch.runs.outputs.time_order import time_order_of, untested_dates
from ateam_launch.runs.records.results import ClassShare, Figures, Summary, write_results
from ateam_launch.runs.stages.run import Kept, Run
from ateam_launch.runs.stages.scoring import Scores
from ateam_launch.runs.stages.source import RowSource
from ateam_launch.scoring.records import Score
from ateam_launch.settings import Settings


def write_kept(run: Run, kept: Kept, settings: Settings, estimator: str) -> None:
    """The model and the kept rows. They are written before anything is scored.

    `estimator` is the class as which a reduction's model is loaded.
    """
    run.view.stage("Writing the result")
    table, folder = kept.table, run.folder
    if model := kept.model:
        if settings.task == "reduce":
            model = replace(model, estimator=estimator)
        else:
            params = asdict(settings) | {"n_folds": settings.folds, "random_state": settings.seed}
            extras = {"sample_indices_": kept.rows, "n_evaluations_": kept.cost.evaluations}
            estimator = "ATeamClassifier" if len(table.classes) else "ATeamRegressor"
            model = replace(model, estimator=estimator, params=params, extras=extras)
        write_model(model, folder.model)
    rows = take_rows(table, kept.rows)
    write_parts([rows], folder.prototypes)
    selection = pd.DataFrame(origins(table, kept.rows), columns=["file", "row"])
    selection["teams"] = [" ".join(map(str, teams)) for teams in kept.teams]
    several = len(run.request.data) > 1
    write_frame(selection[["row", "teams", *["file"] * several]], folder.selection)
    if run.request.output:
        write_parts([rows], run.request.output)


def write_summary(
    run: Run, source: RowSource, kept: Kept, found: Scores, resolved: Settings
) -> None:
    request, table, scores = run.request, kept.table, found.scores
    training, model, rng = source.split.training, kept.model, run.rng("figures")
    data, classes = training.data, [str(label) for label in table.classes]
    shares = np.bincount(data.labels, training.weights, data.n_classes)
    shares = shares / shares.sum()
    focus = focus_of(shares, kept.positive) if classes else None
    details, weights = Details(), source.test_weights_and_groups()[0]
    if found.answers and classes:
        details = class_details(found.answers, weights, classes, shares, focus)
    elif found.answers:
        details = number_details(found.answers, weights, model, rng)
    results = [score for score in scores if score.kind == "kept"]
    own = results[0] if results else Score("kept", "", 0, 0)
    chosen, weighted = kept.table.dataset.take(kept.rows), kept.class_weights
    after = np.bincount(chosen.labels, minlength=data.n_classes)
    changes = list(map(ClassShare, classes, shares.tolist(), (after / after.sum()).tolist()))
    summary = Summary(
        task=request.settings.task,
        method=request.selector or request.settings.preset,
        data=[Path(name).name for name in request.data],
        target=table.target,
        ignored=[column.name for column in table.schema.columns if column.type == "ignored"],
        train_rows=int(source.class_sizes().sum()),
        test_rows=source.count_test_rows(),
        duplicate_test_rows=source.count_duplicates(),
        kept_rows=len(kept.rows),
        accuracy=own.accuracy,
        balanced_accuracy=own.balanced_accuracy,
        baselines=[score for score in scores if score.kind != "kept"],
        trees=kept.ensemble.n_trees if kept.ensemble else None,
        nodes=kept.ensemble.n_nodes if kept.ensemble else None,
        evaluations=kept.cost.evaluations,
        improvements=kept.cost.improvements,
        search_seconds=round(kept.cost.seconds, 3),
        seconds=round(run.timer.elapsed, 3),
        stopped=kept.cost.stopped,
        seed=request.settings.seed,
        settings=asdict(resolved),
        headline=_headline(str(resolved.metric), shares, results),
        size=kept.ensemble.size if kept.ensemble else None,
        flash_bytes=kept.ensemble.flash_bytes if kept.ensemble else None,
        auc=own.auc,
        log_loss=own.log_loss,
        rmse=own.rmse,
        mae=own.mae,
        r2=own.r2,
        interval_coverage=details.interval_coverage,
        positive=None if kept.positive is None else classes[kept.positive],
        thresholds=details.thresholds,
        results=results,
        classes=details.classes,
        within=kept.curve,
        barely_searched=kept.barely_searched,
        class_shares=changes if request.settings.task == "reduce" else [],
        class_weights=None
        if weighted is None
        else dict(zip(classes, weighted.tolist(), strict=True)),
        earlier=kept.earlier,
        time_order=source.time_order or time_order_of(table),
        untested_dates=untested_dates(table, kept.ensemble),
    )
    judged = source.split.test if len(source.split.test.labels) else data
    figures = Figures(
        classes=classes or _ranges(data),
        counts_before=source.class_sizes().tolist(),
        counts_after=after.tolist(),
        confusion=details.confusion,
        scores=scores,
        projection=principal_components(data, chosen, rng),
        pairs=tree_pairs(kept.ensemble, judged, rng) if kept.ensemble else [],
        curves=details.curves,
        predictions=details.predictions,
        effects=effects_of(model, data.values, focus, rng) if model else [],
    )
    write_results(run.folder, summary, figures)


def _headline(metric: str, shares: Floats, results: list[Score]) -> str:
    """Where all classes but one are rare together, every model has about the same accuracy."""
    lopsided = metric == "accuracy" and 2 * (1 - shares.max()) < RARE
    return "log_loss" if lopsided and results and all(own.auc for own in results) else metric


def _ranges(data: Dataset) -> list[str]:
    """Names for the strata of a numeric target."""
    assert data.targets is not None
    strata = (data.targets[data.labels == label] for label in range(data.n_classes))
    ends = ([amount(f(own)) for f in (np.min, np.max) if len(own)] for own in strata)
    return [" to ".join(dict.fromkeys(pair)) for pair in ends]
