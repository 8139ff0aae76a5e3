"""A finished run in words."""

from collections.abc import Iterator

from ateam.text import aligned, printable
from ateam_launch.runs.results import Summary, read_figures, read_summary
from ateam_launch.runs.run_folder import RunFolder


def facts(summary: Summary) -> Iterator[str]:
    share = summary.kept_rows / summary.train_rows
    yield f"Kept {summary.kept_rows:,} of {summary.train_rows:,} training rows ({share:.1%})."
    if summary.task == "ensemble":
        trees = "one tree" if summary.trees == 1 else f"{summary.trees:,} trees"
        yield f"The model has {summary.nodes:,} nodes in {trees}."
    if summary.evaluations:
        gains = ", ".join(f"{kind} {count:,}" for kind, count in summary.improvements.items())
        yield (
            f"The search made {summary.evaluations:,} evaluations in {summary.search_seconds:.1f} s"
            f" with seed {summary.seed}. Improvements: {gains}."
        )
    if summary.stopped:
        yield "It was stopped early, so this is the best so far. `ateam resume` goes on."


def closing_lines(run: RunFolder) -> Iterator[str]:
    summary, scores = read_summary(run), read_figures(run).scores
    yield from facts(summary)
    yield ""
    if scores:
        rows = [[f"On {summary.test_rows:,} held-out rows", "rows", "accuracy", "balanced"]]
        for score in scores:
            part = score.scored_rows < summary.test_rows
            name = score.name + f" (tested on {score.scored_rows:,})" * part
            shares = f"{score.accuracy:.1%}", f"{score.balanced_accuracy:.1%}"
            rows.append([name, f"{score.rows:,}", *shares])
        yield from aligned(rows)
    else:
        yield "No rows were held out, so the accuracy is not measured."
    if summary.duplicate_test_rows:
        yield (
            f"{summary.duplicate_test_rows:,} held-out row(s) duplicate a training row. "
            "If rows are related, --group keeps them on one side."
        )
    yield ""
    files = [file.name for file in (run.model, run.prototypes, run.summary) if file.exists()]
    yield printable(f"Run folder: {run.path} ({', '.join(files)})")
