"""How good a run's result is, in words. The terminal and the report both open with this."""

import shlex
from collections.abc import Iterator

from ateam.text import amount, listed, quoted
from ateam_launch.runs.outputs.wording import TITLES, percent, spelled
from ateam_launch.runs.records.results import Summary
from ateam_launch.scoring.records import Score
from ateam_launch.settings import NUMERIC_METRICS

_WEAK_RECALL = 0.5
_MOST_NAMED = 5  # classes in a sentence


def verdict(summary: Summary) -> Iterator[str]:
    """Sentences."""
    if summary.barely_searched:
        yield "The search got almost no evaluations done. Give it more --time or --effort."
    yield from _quality(summary)
    if summary.flash_bytes:
        yield f"With its code, it takes at most {summary.flash_bytes:,} bytes on a Cortex-M0."


def _quality(summary: Summary) -> Iterator[str]:
    measure = summary.headline
    if not summary.results:
        yield f"No rows were held out, so the {TITLES[measure]} is not measured."
        yield from _over_represented(summary)
        return
    paired = [score for score in summary.baselines if _lead(score, measure)[0] is not None]
    # A lead in log loss takes more rare rows to show than an AUC does, so that doubt comes second.
    doubts, late = list(_doubts(paired, measure)), measure == "log_loss"
    yield from doubts * (not late)
    for own in summary.results:
        yield _own_scores(own, measure)
        rivals = {score.kind: score for score in paired if score.learner == own.learner}
        yield from _comparisons(summary, own, rivals)
    yield from doubts * late
    if summary.interval_coverage is not None:
        yield f"Its 90% intervals hold {summary.interval_coverage:.1%} of the held-out values."
    yield from _over_represented(summary)
    yield from _time_sentences(summary)
    yield from _weak_classes(summary)
    if measure == "balanced" and summary.task == "ensemble":
        yield (
            "With --metric balanced, probabilities are as if all classes were equally common, "
            "so those of a rare class are too high."
        )


def _doubts(baselines: list[Score], measure: str) -> Iterator[str]:
    """A sentence, if the result does not clearly beat the best guess from no column."""
    for constant in (score for score in baselines if score.kind in ("majority", "mean")):
        if _side(*_lead(constant, measure)) <= 0:
            guess = f"always answering {constant.name.removeprefix('Always ')}"
            guess = "giving every row the classes' shares" if measure == "log_loss" else guess
            yield f"In {TITLES[measure]}, the result is {_beside(constant, measure)} {guess}."


def _own_scores(own: Score, measure: str) -> str:
    def figure(name: str, margin: str = "") -> str:
        article = "a" if name in ("balanced", "log_loss") else "an"
        margin = margin and f" (give or take {margin})"
        return f"{article} {TITLES[name]} of {spelled(name, own.figure(name))}{margin}"

    if measure == "log_loss":
        figures = [figure("auc", spelled("auc", own.auc_noise)), figure("log_loss")]
    elif measure in NUMERIC_METRICS:
        both = [figure(m, amount(own.noise or 0, 2) * (m == measure)) for m in NUMERIC_METRICS]
        figures = both if own.r2 is None else [", ".join(both), figure("r2")]
    else:
        figures = [figure(measure, _points(min(own.noise, 1)) if own.noise else "")]
    return f"{own.name} has {' and '.join(figures)} on {own.scored_rows:,} held-out rows."


def _comparisons(summary: Summary, own: Score, rivals: dict[str, Score]) -> Iterator[str]:
    measure = summary.headline
    by_loss = measure == "log_loss"
    if strong := rivals.get("all"):
        rival = _which(strong) if own.learner else strong.name[0].lower() + strong.name[1:]
        rival += f" (AUC {spelled('auc', strong.auc)})" * (by_loss and strong.auc is not None)
        yield (
            f"{'In log loss, that' if by_loss else 'That'} is {_beside(strong, measure)} {rival}"
            f"{_sizes(own, strong)}{_losses(strong, measure)}."
        )
    if linear := rivals.get("linear"):
        yield f"It is {_beside(linear, measure)} a linear model."
    if teacher := rivals.get("teacher"):
        yield f"It is {_beside(teacher, measure)} its teacher{_agreement(teacher)}."
    if (random := rivals.get("random")) and not summary.barely_searched:
        rival = "on as many random rows" if own.learner else "method on random rows, unsearched"
        yield f"It is {_beside(random, measure)} the same {rival}{_losses(random, measure)}."
    if random and own.learner:
        yield from _worse_probabilities(own, random)


def _worse_probabilities(own: Score, random: Score) -> Iterator[str]:
    for measure, sign in ("log_loss", 1), ("auc", -1):
        ours, theirs = (spelled(measure, score.figure(measure)) for score in (own, random))
        if ours and theirs and sign * (float(ours) - float(theirs)) > 0:
            yield f"Its {TITLES[measure]} is worse than on random rows: {ours} against {theirs}."


def _over_represented(summary: Summary) -> Iterator[str]:
    if rare := [label for label, weight in (summary.class_weights or {}).items() if weight != 1]:
        yield (
            f"The kept rows over-represent {listed(rare, _MOST_NAMED)}, too rare to learn at the "
            "true share. For probabilities, use the class_weights in summary.json"
            f"{', as the saved model does' * (summary.trees is not None)}."
        )


def _lead(baseline: Score, measure: str) -> tuple[float | None, float | None]:
    """How far the result is ahead of a baseline, and the noise of that."""
    if measure == "log_loss":
        return baseline.loss_lead, baseline.loss_noise
    return baseline.lead, baseline.noise


def _beside(baseline: Score, measure: str) -> str:
    lead, noise = _lead(baseline, measure)
    if not (lead and _side(lead, noise)):
        return "within the noise of"
    if measure in ("accuracy", "balanced"):
        return f"{_points(abs(lead))} {'above' if lead > 0 else 'below'}"
    error = baseline.figure(measure) or 0
    gap = percent(abs(lead) / error) if abs(lead) < 10 * error else "far"
    return f"{gap} {'better' if lead > 0 else 'worse'} than"


def _losses(baseline: Score, measure: str) -> str:
    """A clause on the log loss of an ensemble, if that tells another story than the headline."""
    side = _side(baseline.loss_lead, baseline.loss_noise)
    if baseline.learner or side in (0, _side(*_lead(baseline, measure))):
        return ""
    return f", but its probabilities are {'better' if side > 0 else 'worse'}"


def _side(lead: float | None, noise: float | None) -> int:
    """1 for a lead beyond the noise, -1 for such a deficit, and else 0."""
    if lead is None or noise is None or abs(lead) <= noise:
        return 0
    return 1 if lead > 0 else -1


def _points(share: float) -> str:
    return f"{100 * share:.{1 if share >= 0.001 else 2}f} points"


def _which(baseline: Score) -> str:
    return "the same" + baseline.name.removeprefix(baseline.learner)


def _sizes(own: Score, strong: Score) -> str:
    if not (own.size and strong.size):
        return ""
    ratio = strong.size / own.size
    return (
        f", at 1/{ratio:,.0f} of the size" if ratio >= 2 else f", at {1 / ratio:.1f} times the size"
    )


def _agreement(teacher: Score) -> str:
    if teacher.agreement is None:
        return ""
    if teacher.rmse is None:
        return f", and gives the same class for {teacher.agreement:.1%} of the rows"
    return f", whose predictions it follows with an R² of {teacher.agreement:.3f}"


def _weak_classes(summary: Summary) -> Iterator[str]:
    """Sentences on classes that the model misses, which accuracy hides if they are rare."""
    tested = [c for c in summary.classes if c.recall is not None]
    if untested := [c.label for c in summary.classes if c.recall is None]:
        yield f"No held-out row is of {listed(untested, _MOST_NAMED)}, so that was not tested."
    if never := [c.label for c in tested if not c.predicted_rows]:
        yield f"It never predicts {listed(never, _MOST_NAMED)} on the held-out rows."
    weak = [(c.recall or 0, c) for c in tested if c.predicted_rows]
    recall, worst = min(weak, key=lambda pair: pair[0], default=(1, None))
    if worst and recall < _WEAK_RECALL:
        yield f"It finds only {recall:.0%} of the {worst.rows:,} rows of {quoted(worst.label)}."
    missed = {c.label for c in tested if (c.recall or 0) < _WEAK_RECALL}
    enough = [t for t in summary.thresholds if t.label in missed and t.recall >= _WEAK_RECALL]
    if enough and summary.trees is not None and (line := enough[0]).flagged < line.recall:
        option = shlex.quote(f"{line.label}={line.threshold:g}")
        yield (
            f"With `predict --threshold {option}` it flags {percent(line.flagged)} of the rows, "
            f"and finds {line.recall:.0%} of {quoted(line.label)}."
        )


def _time_sentences(summary: Summary) -> Iterator[str]:
    if order := summary.time_order:
        clock = quoted(order.column)
        if order.recorded_in_turn:
            sentence = (
                f"By {clock}, the classes were recorded one after another, so the held-out rows "
                "are the latest of each class."
            )
        elif order.cut is None:
            sentence = (
                f"The held-out rows are the latest groups by {clock}. Groups overlap in time, so "
                "not all of those rows are later than the training rows."
            )
        else:
            sentence = f"The held-out rows are the latest by {clock}, from {order.cut} on."
        yield f"{sentence} --holdout 0 trains on the newest rows too."
        if order.recorded_in_turn and not order.new_recordings:
            yield (
                "A class was recorded only once, so no new recording was tested, and one may "
                "score far lower."
            )
    if dates := summary.untested_dates:
        yield (
            f"The model leans on {listed(dates)}, and later rows were not tested. "
            f"To test on them, pass --order-by {quoted(dates[0])}."
        )
