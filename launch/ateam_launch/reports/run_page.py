"""The page of a run: the verdict and the model first, the search last."""

from itertools import groupby

from ateam.models.describe import tree_lines
from ateam.models.files import read_model
from ateam.models.model import Model
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.reports.column_charts import column_charts
from ateam_launch.reports.model_charts import model_charts
from ateam_launch.reports.page import chapter, folded, grid, lead, page, section, table
from ateam_launch.reports.search_charts import row_charts, search_charts
from ateam_launch.runs.outputs.closing import (
    caveats,
    class_table,
    model_facts,
    row_facts,
    score_table,
    search_facts,
    share_table,
    threshold_table,
)
from ateam_launch.runs.outputs.verdict import verdict
from ateam_launch.runs.records.results import read_figures, read_summary
from ateam_launch.settings import NUMERIC_METRICS

_MOST_CLASSES, _VISIBLE_CLASSES = 100, 7
_MOST_TREES = 100


def run_page(run: RunFolder) -> str:
    summary, figures = read_summary(run), read_figures(run)
    model = read_model(run.model) if run.model.exists() else None
    title = f"{', '.join(summary.data[:3])}{', ...' * (len(summary.data) > 3)}: {summary.target}"
    tables = []
    if figures.scores:
        caption = "Size counts the numbers that prediction needs. "
        if summary.headline in NUMERIC_METRICS:
            caption += "RMSE and MAE are errors in the target's units. An R² of 1 is perfect."
        else:
            caption += "An AUC of 0.5 is chance. A lower log loss is better."
        tables.append(section("Scores", caption, table(score_table(summary, figures.scores))))
    if summary.thresholds:
        caption = "On the held-out rows. `ateam predict --threshold LABEL=P` applies one."
        tables.append(section("Thresholds", caption, table(threshold_table(summary))))
    if summary.classes:
        caption = "Precision: how often a class is right when predicted. Recall: how much is found."
        caption += " Scroll for more." * (len(summary.classes) > _VISIBLE_CLASSES)
        tables.append(section("Classes", caption, table(class_table(summary, _MOST_CLASSES))))
    if summary.class_shares:
        shares = table(share_table(summary, _MOST_CLASSES))
        tables.append(section("Shares of the classes", "Before and after the reduction.", shares))
    effects = "An effect is the mean over a sample of rows, if all of them had that value."
    return page(
        title,
        lead([*verdict(summary), *caveats(summary)]),
        grid(tables, wide=True),
        grid(model_charts(summary, figures)),
        chapter("What the columns do", [effects], grid(column_charts(summary, figures, model))),
        chapter("The trees", model_facts(summary), _trees(model) if model else ""),
        chapter("The kept rows", row_facts(summary), grid(row_charts(summary, figures))),
        chapter("The search", search_facts(summary), grid(search_charts(run, figures))),
    )


def _trees(model: Model) -> str:
    count = model.ensemble.n_trees
    lines = tree_lines(model, range(min(count, _MOST_TREES)))
    head, *blocks = (list(block) for filled, block in groupby(lines, bool) if filled)
    head += [f"These are the first {_MOST_TREES}; `ateam show` prints all."] * (count > _MOST_TREES)
    parts = "".join(folded(own[0], own[1:], shown=own[0].startswith("Tree 1 ")) for own in blocks)
    return section("As text", " ".join(head[1:]), f'<div class="scrolled">{parts}</div>')
