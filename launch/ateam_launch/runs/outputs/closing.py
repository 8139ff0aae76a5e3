"""A finished run as text and tables: the verdict, the scores, the classes, then the search."""

from collections.abc import Iterator

from ateam.text import counted, printable, quoted, table_lines, without_empty_columns
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.runs.outputs.verdict import verdict
from ateam_launch.runs.outputs.wording import TITLES, percent, spelled
from ateam_launch.runs.records.results import (
    Earlier,
    SizeCurve,
    SizeScore,
    Summary,
    read_figures,
    read_summary,
)
from ateam_launch.scoring.records import Score

_MOST_CLASSES = 12  # in the terminal


def closing_lines(run: RunFolder) -> Iterator[str]:
    summary, scores = read_summary(run), read_figures(run).scores
    files = [file.name for file in (run.model, run.prototypes, run.summary) if file.exists()]
    rare = summary.headline == "log_loss"
    blocks = [
        list(verdict(summary)),
        table_lines(score_table(summary, scores)) if scores else [],
        table_lines(class_table(summary, _MOST_CLASSES)) if summary.classes else [],
        table_lines(share_table(summary, _MOST_CLASSES)) if summary.class_shares else [],
        table_lines(threshold_table(summary)) if summary.thresholds and rare else [],
        table_lines(size_table(summary.within)) if summary.within else [],
        [*caveats(summary), *model_facts(summary), *row_facts(summary), *search_facts(summary)],
    ]
    for block in filter(None, blocks):
        yield from map(printable, [*block, ""])
    yield printable(f"Run folder: {run.path} ({', '.join(files)})")


def score_table(summary: Summary, scores: list[Score]) -> list[list[str]]:
    head = f"On {summary.test_rows:,} held-out rows"
    first = ["auc", "log_loss"] if summary.headline == "log_loss" else []
    measures = [*first, *(measure for measure in TITLES if measure not in first)]
    titles = TITLES | {"balanced": "balanced"}
    rows = [[head, "rows", "size", *(titles[measure] for measure in measures)]]
    for score in scores:
        notes = [f"{score.draws} draws"] * (score.draws > 1)
        notes += [f"tested on {score.scored_rows:,}"] * (score.scored_rows < summary.test_rows)
        name = score.name + f" ({', '.join(notes)})" * bool(notes)
        counts = (_cell(count or None, ",") for count in (score.rows, score.size))
        rows.append([name, *counts, *(spelled(m, score.figure(m)) for m in measures)])
    return without_empty_columns(rows)


def class_table(summary: Summary, most: int) -> list[list[str]]:
    """Of more than `most` classes, those with the lowest recall."""
    classes, head = summary.classes, "Class"
    if len(classes) > most:
        head = f"The {most} weakest of {len(classes):,} classes"
        classes = sorted(classes, key=lambda c: 2 if c.recall is None else c.recall)[:most]
    rows = [
        [c.label, f"{c.rows:,}", _cell(c.precision, ".1%"), _cell(c.recall, ".1%"), _cell(c.auc)]
        for c in classes
    ]
    return without_empty_columns([[head, "rows", "precision", "recall", "AUC"], *rows])


def threshold_table(summary: Summary) -> list[list[str]]:
    head = [f"Flagging {quoted(summary.thresholds[0].label, 30)} above", "flagged"]
    rows = [
        [f"{line.threshold:g}", *map(percent, (line.flagged, line.precision, line.recall))]
        for line in summary.thresholds
    ]
    return [[*head, "precision", "recall"], *rows]


def share_table(summary: Summary, most: int) -> list[list[str]]:
    """Of more than `most` classes, those whose shares changed most."""
    shares, head, weights = summary.class_shares, "Class", summary.class_weights or {}
    if len(shares) > most:
        head = f"The {most} most changed of {len(shares):,} classes"
        shares = sorted(shares, key=lambda share: -abs(share.after - share.before))[:most]
    rows = [
        [s.label, percent(s.before), percent(s.after), _cell(weights.get(s.label), ".3g")]
        for s in shares
    ]
    return without_empty_columns([[head, "of training rows", "of kept rows", "weight"], *rows])


def size_table(curve: SizeCurve) -> list[list[str]]:
    def line(
        name: str, chosen: float, random: float | None, own: SizeScore | SizeCurve
    ) -> list[str]:
        measures = (curve.metric, curve.metric, "auc", "log_loss")
        return [name, *map(spelled, measures, (chosen, random, own.auc, own.log_loss))]

    head = f"{curve.learner}, on {curve.validation_rows:,} validation rows"
    rows = [line(f"{s.rows:,} rows", s.chosen, s.random, s) for s in curve.sizes]
    rows.append(line("All rows", curve.all_rows, None, curve))
    return without_empty_columns([[head, "chosen", "random", "AUC", "log loss"], *rows])


def _cell(figure: float | None, form: str = ".3f") -> str:
    return "" if figure is None else format(figure, form)


def caveats(summary: Summary) -> Iterator[str]:
    if summary.stopped:
        yield "The run was stopped early, so this is the best so far. `ateam resume` goes on."
    if summary.earlier and summary.test_rows:
        yield _seen_before(summary.earlier)
    if summary.duplicate_test_rows:
        yield (
            f"{summary.duplicate_test_rows:,} held-out row(s) duplicate a training row. "
            "If rows are related, --group keeps them on one side."
        )


def _seen_before(earlier: Earlier) -> str:
    began, count = f"The search started from {quoted(earlier.name)}", earlier.seen_test_rows
    if count == 0:
        return f"{began}, which was trained on none of the held-out rows."
    seen = "may have been trained on some" if count is None else f"was trained on {count:,}"
    return (
        f"{began}, which {seen} of the held-out rows, so these scores may be too good. "
        "Give new rows to --test."
    )


def model_facts(summary: Summary) -> Iterator[str]:
    if summary.trees is not None:
        size = "" if summary.size is None else f"{counted(summary.size, 'number')}: "
        trees = counted(summary.trees, "tree")
        yield f"The model has {size}{counted(summary.nodes or 0, 'node')} in {trees}."


def row_facts(summary: Summary) -> Iterator[str]:
    share = summary.kept_rows / summary.train_rows
    yield f"Kept {summary.kept_rows:,} of {summary.train_rows:,} training rows ({share:.1%})."
    if summary.within:
        yield summary.within.conclusion


def search_facts(summary: Summary) -> Iterator[str]:
    if summary.evaluations:
        gains = ", ".join(f"{kind} {count:,}" for kind, count in summary.improvements.items())
        yield (
            f"The search made {summary.evaluations:,} evaluations in {summary.search_seconds:.1f} s"
            f" with seed {summary.seed}. Improvements: {gains}."
        )
