"""Giving a draft's features further terms, and its nodes further votes, where those would gain."""

import numpy as np

from ateam.dataset import Flags, Ints, Records
from ateam.stack.fitting.constraints import constrained_features, vote_signs
from ateam.stack.fitting.draft import TERM, VOTE, Draft, joined
from ateam.stack.fitting.measuring import sensitivity
from ateam.stack.fitting.task import Task

_OFFERS_PER_PART = 3  # of each kind, for each term, split and vote that the draft has
_FEWEST_OFFERS = 1000


def widen(draft: Draft, task: Task, room: float, blocks: Ints, rng: np.random.Generator) -> Draft:
    """Add the best of some random offers, up to the price `room`. A new number starts at 0."""
    if not len(draft.splits):
        return draft
    count = max(_FEWEST_OFFERS, _OFFERS_PER_PART * sum(map(len, draft)))
    sums, sets = _open_features(draft, task)
    offered = draft.adding(
        joined(
            _term_offers(draft, task, sums, count, rng),
            _category_offers(draft, task, sets, count, rng),
        ),
        _vote_offers(draft, task, count, rng),
    )
    terms, _, votes = offered
    new_terms, new_votes = terms["weight"] == 0, (votes["value"] == 0) & (votes["node"] > 0)
    found, in_sets = sensitivity(offered, task, blocks, ~new_votes, sets), sets[terms["feature"]]
    pulls, curvatures = -found.term_gradients, found.term_curvatures
    pulls *= pulls * task.inputs["direction"][terms["input"]] >= 0
    term_gains = np.where(in_sets, 2 * pulls - curvatures, pulls * pulls / (curvatures + 1))
    pulls = -found.vote_gradients
    pulls *= vote_signs(draft, task)[votes["node"], (pulls > 0).astype(int)]
    vote_gains = (
        pulls * pulls / (found.vote_curvatures + task.regularisation + np.abs(pulls) / 4 + 1e-9)
    )
    prices = np.where(in_sets, task.prices.category, task.prices.term)
    prices = np.append(prices, np.full(len(votes), task.prices.vote))
    gains = np.append(term_gains * new_terms, vote_gains * new_votes) / (prices + 1e-9)
    order = np.argsort(-gains, kind="stable")
    taken = np.zeros(len(gains), np.bool_)
    taken[order] = (np.cumsum(prices[order]) <= room) & (gains[order] > 0)
    terms["weight"][taken[: len(terms)] & in_sets] = 1
    return draft.adding(terms[taken[: len(terms)]], votes[taken[len(terms) :]])


def _open_features(draft: Draft, task: Task) -> tuple[Flags, Flags]:
    """The features that may get terms: as sums, and as sets of categories."""
    terms, splits, _ = draft

    def in_any(features: Ints, flags: Flags) -> Flags:
        return np.bincount(features, flags, draft.n_features) > 0

    inputs = task.inputs.take(terms["input"])
    steps = splits["slope"] == 0
    # A lone column's ramp may lie beyond the bounds that it would get in a sum.
    sums = ~in_any(splits["feature"], steps) & ~in_any(
        terms["feature"], inputs["low"] >= inputs["high"]
    )
    sets = ~in_any(splits["feature"], ~steps | (splits["threshold"] != 0.5))
    sets &= ~in_any(terms["feature"], (inputs["category"] < 0) | (terms["weight"] != 1))
    return sums & (not task.plain), sets


def _term_offers(
    draft: Draft, task: Task, sums: Flags, count: int, rng: np.random.Generator
) -> Records:
    inputs, features = task.inputs, np.flatnonzero(sums)
    running = np.cumsum(inputs["odds"] * (inputs["low"] < inputs["high"]), dtype=np.float64)
    terms = np.zeros(min(count, 3 * len(features) * len(inputs)) * (running[-1] > 0), TERM)
    if len(terms):
        terms["feature"] = features[rng.integers(len(features), size=len(terms))]
        terms["input"] = np.searchsorted(running, rng.random(len(terms)) * running[-1], "right")
    # A first constrained term would change which signs the votes beneath may have.
    free = inputs["direction"][terms["input"]] == 0
    return terms[free | constrained_features(draft, task)[terms["feature"]]]


def _category_offers(
    draft: Draft, task: Task, sets: Flags, count: int, rng: np.random.Generator
) -> Records:
    members = draft.terms[sets[draft.terms["feature"]]]
    members = members[np.diff(members["feature"], prepend=-1) > 0]
    axes = task.inputs["axis"]
    firsts, ends = (
        np.searchsorted(axes, axes[members["input"]], side) for side in ("left", "right")
    )
    terms = np.zeros(min(count, 2 * int((ends - firsts).sum())), TERM)
    if len(terms):
        owners = np.searchsorted(
            np.cumsum(ends - firsts), rng.integers((ends - firsts).sum(), size=len(terms)), "right"
        )
        terms["feature"] = members["feature"][owners]
        terms["input"] = rng.integers(firsts[owners], ends[owners])
    return terms


def _vote_offers(draft: Draft, task: Task, count: int, rng: np.random.Generator) -> Records:
    outputs = task.rows.targets.shape[1]
    places = draft.n_nodes * outputs
    count = round(count * task.crowding)
    chosen = np.arange(places) if places <= count else rng.integers(places, size=count)
    votes = np.zeros(len(chosen), VOTE)
    votes["node"], votes["output"] = np.divmod(chosen, outputs)
    return votes
