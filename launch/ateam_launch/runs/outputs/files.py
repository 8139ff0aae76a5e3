"""The files of a finished run."""

from dataclasses import asdict, replace
from pathlib import Path

import numpy as np
import pandas as pd

from ateam.models.files import write_model
from ateam.models.model import Model
from ateam.tables.parts import origins, take_rows
from ateam.tables.write import write_frame, write_parts
from ateam_launch.runs.outputs.diagrams import project, tree_pairs
from ateam_launch.runs.records.results import Figures, Summary, write_results
from ateam_launch.runs.stages.run import Kept, Run
from ateam_launch.runs.stages.scoring import Scores
from ateam_launch.runs.stages.source import Source
from ateam_launch.settings import Settings


def write_kept(run: Run, kept: Kept, estimator: str) -> None:
    """The model and the kept rows. They are written before anything is scored.

    `estimator` is the class as which a reduction's model is loaded.
    """
    run.view.stage("Writing the result")
    table, folder, settings = kept.table, run.folder, run.request.settings
    if kept.ensemble:
        model = Model(kept.ensemble, table.schema, table.classes, table.target)
        if settings.task == "reduce":
            model = replace(model, estimator=estimator)
        else:
            params = asdict(settings) | {"n_folds": settings.folds, "random_state": settings.seed}
            extras = {"sample_indices_": kept.rows, "n_evaluations_": kept.effort.evaluations}
            model = replace(model, params=params, extras=extras)
        write_model(model, folder.model)
    rows = take_rows(table, kept.rows)
    write_parts([rows], folder.prototypes)
    selection = pd.DataFrame(origins(table, kept.rows), columns=["file", "row"])
    selection["teams"] = [" ".join(map(str, teams)) for teams in kept.teams]
    several = len(run.request.data) > 1
    write_frame(selection[["row", "teams", *["file"] * several]], folder.selection)
    if run.request.output:
        write_parts([rows], run.request.output)


def write_summary(run: Run, source: Source, kept: Kept, found: Scores, resolved: Settings) -> None:
    request, table, scores = run.request, kept.table, found.scores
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
        accuracy=scores[0].accuracy if scores else None,
        balanced_accuracy=scores[0].balanced_accuracy if scores else None,
        baselines=[score for score in scores if score.kind != "kept"],
        trees=kept.ensemble.n_trees if kept.ensemble else None,
        nodes=kept.ensemble.n_nodes if kept.ensemble else None,
        evaluations=kept.effort.evaluations,
        improvements=kept.effort.improvements,
        search_seconds=round(kept.effort.seconds, 3),
        seconds=round(run.clock.elapsed, 3),
        stopped=kept.effort.stopped,
        seed=request.settings.seed,
        settings=asdict(resolved),
        size=kept.ensemble.size if kept.ensemble else None,
        auc=scores[0].auc if scores else None,
        log_loss=scores[0].log_loss if scores else None,
        results=[score for score in scores if score.kind == "kept"],
        classes=found.classes,
        within=kept.curve,
        barely_searched=kept.barely_searched,
    )
    rng, size = run.rng("figures"), len(kept.table.classes)
    chosen = kept.table.dataset.take(kept.rows)
    judged = source.split.test if len(source.split.test.labels) else source.split.training.data
    figures = Figures(
        classes=[str(label) for label in kept.table.classes],
        counts_before=source.class_sizes().tolist(),
        counts_after=np.bincount(chosen.labels, minlength=size).tolist(),
        confusion=found.confusion,
        scores=scores,
        projection=project(source.split.training.data, chosen, rng),
        pairs=tree_pairs(kept.ensemble, judged, rng) if kept.ensemble else [],
        curves=found.curves,
    )
    write_results(run.folder, summary, figures)
