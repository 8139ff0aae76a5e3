"""How good a run's result is, in words. The terminal and the report both open with this."""

from collections.abc import Iterator

from ateam.text import listed
from ateam_launch.runs.records.results import Summary
from ateam_launch.scoring.records import Score

_WEAK_RECALL = 0.5
_MOST_NAMED = 5  # classes in a sentence


def verdict(summary: Summary) -> Iterator[str]:
    """Sentences. A run of format 1 has none beyond its accuracy."""
    if summary.barely_searched:
        yield "The search got almost no evaluations done. Give it more --time or --effort."
    if summary.accuracy is None:
        yield "No rows were held out, so the accuracy is not measured."
        return
    balanced = summary.settings.get("metric") == "balanced"
    metric = "balanced accuracy" if balanced else "accuracy"
    if not summary.results:
        figure = summary.balanced_accuracy if balanced else summary.accuracy
        yield f"The {metric} is {figure:.1%} on {summary.test_rows:,} held-out rows."
        return
    for majority in (score for score in summary.baselines if score.kind == "majority"):
        if _side(majority.lead, majority.noise) <= 0:
            yield f"In {metric}, the result is {_beside(majority)} {_guessing(majority)}."
    for own in summary.results:
        figure = own.balanced_accuracy if balanced else own.accuracy
        baselines = {s.kind: s for s in summary.baselines if s.learner == own.learner}
        yield (
            f"{own.name} has {'a' if balanced else 'an'} {metric} of {figure:.1%} "
            f"(give or take {_points(own.noise or 0)}) on {own.scored_rows:,} held-out rows."
        )
        if strong := baselines.get("all"):
            rival = _which(strong) if own.learner else strong.name[0].lower() + strong.name[1:]
            yield f"That is {_beside(strong)} {rival}{_sizes(own, strong)}{_losses(strong)}."
        if (random := baselines.get("random")) and not summary.barely_searched:
            rival = "on as many random rows" if own.learner else "method on random rows, unsearched"
            yield f"It is {_beside(random)} the same {rival}{_losses(random)}."
    yield from _weak_classes(summary)
    if balanced and summary.task == "ensemble":
        yield (
            "With --metric balanced, probabilities are as if all classes were equally common, "
            "so those of a rare class are too high."
        )


def _beside(baseline: Score) -> str:
    if side := _side(baseline.lead, baseline.noise):
        return f"{_points(abs(baseline.lead or 0))} {'above' if side > 0 else 'below'}"
    return "within the noise of"


def _losses(baseline: Score) -> str:
    """A clause on the log loss of an ensemble, if that tells another story than the accuracy."""
    side = _side(baseline.loss_lead, baseline.loss_noise)
    if baseline.learner or side in (0, _side(baseline.lead, baseline.noise)):
        return ""
    return f", but its probabilities are {'better' if side > 0 else 'worse'}"


def _side(lead: float | None, noise: float | None) -> int:
    """1 for a lead beyond the noise, -1 for such a deficit, and else 0."""
    if lead is None or noise is None or abs(lead) <= noise:
        return 0
    return 1 if lead > 0 else -1


def _points(share: float) -> str:
    return f"{100 * share:.{1 if share >= 0.001 else 2}f} points"


def _guessing(majority: Score) -> str:
    return f"always answering {majority.name.removeprefix('Always ')}"


def _which(baseline: Score) -> str:
    return "the same" + baseline.name.removeprefix(baseline.learner)


def _sizes(own: Score, strong: Score) -> str:
    if not (own.size and strong.size):
        return ""
    ratio = strong.size / own.size
    return (
        f", at 1/{ratio:,.0f} of the size" if ratio >= 2 else f", at {1 / ratio:.1f} times the size"
    )


def _weak_classes(summary: Summary) -> Iterator[str]:
    """Sentences on classes that the model misses, which accuracy hides if they are rare."""
    tested = [c for c in summary.classes if c.recall is not None]
    if never := [c.label for c in tested if not c.predicted_rows]:
        yield f"It never predicts {listed(never, _MOST_NAMED)} on the held-out rows."
    weak = [(c.recall or 0, c) for c in tested if c.predicted_rows]
    recall, worst = min(weak, key=lambda pair: pair[0], default=(1, None))
    if worst and recall < _WEAK_RECALL:
        yield f"It finds only {recall:.0%} of the {worst.rows:,} rows of {listed([worst.label])}."
