"""Cutting a draft down to a size: at a price in loss for each number, what does not pay goes."""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Flags, Floats, Ints
from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.measuring import sensitivity
from ateam.stack.fitting.task import Prices, Task, vote_penalties

_HALVINGS = 24  # of the range of prices, on a logarithmic scale
_HIGHEST_PRICE = 1e12
_GATE_SHARE = 0.5  # of a gate's worth that is left once a polish has made up for its loss


class _Gains(NamedTuple):
    """By how much the loss would rise without each part. What must stay has an infinite gain."""

    terms: Floats
    ramps: Floats
    gates: Floats
    votes: Floats
    term_prices: Floats  # 0 for the best term of a feature
    shares: Floats  # (splits,): of its feature's price, that each split bears


class _Kept(NamedTuple):
    terms: Flags
    splits: Flags
    ramps: Flags
    gates: Flags  # Without its gate, a split leaves what lies beneath it to its parent.
    votes: Flags
    profits: Floats  # (nodes,): of all that a node holds and that lies beneath it
    costs: Floats  # (features,)
    used: Flags  # (features,)


def prune(draft: Draft, task: Task, bound: int, blocks: Ints, least_price: float) -> Draft:
    """The best part of a draft that is within the bound. Anchors make up for what goes."""
    draft = _without_twin_votes(draft)
    terms, splits, votes = draft
    found, features, sets = sensitivity(draft, task, blocks), terms["feature"], draft.sets()
    weights, values = terms["weight"].astype(np.float64), votes["value"].astype(np.float64)
    term_gains = found.term_curvatures * weights * weights / 2
    term_gains -= found.term_gradients * sets[features]
    order = np.lexsort((-term_gains, features))
    best = order[np.diff(features[order], prepend=-1) > 0]
    term_prices = np.where(sets[features], task.prices.category, task.prices.term).astype(float)
    term_gains[best], term_prices[best] = np.inf, 0
    vote_gains = found.vote_curvatures + task.regularisation * vote_penalties(values)
    vote_gains *= values * values / 2
    # To second order a term may seem worth more than all the votes, and would take its split along.
    most = np.cumsum(vote_gains * (votes["node"] > 0))[-1] / 8
    term_gains[term_prices > 0] = np.minimum(term_gains, 2 * most / draft.term_counts()[features])[
        term_prices > 0
    ]
    vote_gains[votes["node"] == 0] = np.inf
    ramp_gains = np.where(
        (splits["slope"] > 0) & (not task.plain), found.ramp_gains.clip(max=most), -np.inf
    )
    shares = 1 / np.bincount(splits["feature"])[splits["feature"]]
    gate_gains = _GATE_SHARE * found.gate_gains + 1e-9
    # A split with none beneath it is worth just its votes, which are judged anyway.
    gate_gains[~np.isin(np.arange(len(splits)), (splits["parent"] - 1) // 2)] = np.inf
    gains = _Gains(term_gains, ramp_gains, gate_gains, vote_gains, term_prices, shares)
    kept = _Kept(
        np.empty(len(terms), np.bool_),
        np.empty(len(splits), np.bool_),
        np.empty(len(splits), np.bool_),
        np.empty(len(splits), np.bool_),
        np.empty(len(votes), np.bool_),
        np.empty(draft.n_nodes),
        np.empty(draft.n_features),
        np.empty(draft.n_features, np.bool_),
    )
    room = bound + task.prices.vote * (task.rows.targets.shape[1] > 1)
    room -= task.prices.column and task.prices.column * len(draft.columns(task))
    _choose(draft, gains, task.prices, room, least_price, sets, kept)

    terms, splits, votes = draft = draft.copy()
    lost = np.bincount(features, weights * found.term_means * ~kept.terms, draft.n_features)
    splits["threshold"] -= lost[splits["feature"]]
    splits["slope"] *= kept.ramps
    votes["value"] += np.bincount(
        found.anchors, values * found.vote_means * ~kept.votes, len(votes)
    )
    draft, gates = draft.keeping(kept.terms, kept.splits, kept.votes), kept.gates[kept.splits]
    if gates.all():
        return draft
    return draft.with_constant_gates(np.where(gates, np.nan, found.gate_means[kept.splits]))


def _without_twin_votes(draft: Draft) -> Draft:
    """Where a node and both children of one of its splits vote alike, two votes say as much."""
    votes = draft.votes.copy()
    keys = votes["node"].astype(np.int64) << 32 | votes["output"]
    lows = np.flatnonzero(votes["node"] % 2 == 1)
    parents = draft.splits["parent"][votes["node"][lows] // 2].astype(np.int64)
    wanted = np.array([keys[lows] + (1 << 32), parents << 32 | votes["output"][lows]])
    places = np.searchsorted(keys, wanted).clip(max=len(keys) - 1)
    twins = (keys[places] == wanted).all(axis=0)
    lows, (highs, above), values = lows[twins], places[:, twins], votes["value"]
    common = np.where(np.abs(values[lows]) < np.abs(values[highs]), values[lows], values[highs])
    values[lows] -= common
    values[highs] -= common
    np.add.at(values, above, common)
    return draft._replace(votes=votes)


@kernel
def _choose(
    draft: Draft, gains: _Gains, prices: Prices, room: int, low: float, sets: Flags, kept: _Kept
) -> None:
    """Flag what pays at the lowest price, from `low` up, at which that fits the room."""
    high = low if _keep(draft, gains, prices, low, sets, kept) <= room else _HIGHEST_PRICE
    for _ in range(_HALVINGS if high > low else 0):
        price = np.sqrt(low * high)
        if _keep(draft, gains, prices, price, sets, kept) <= room:
            high = price
        else:
            low = price
    _keep(draft, gains, prices, high, sets, kept)


@step
def _keep(
    draft: Draft, gains: _Gains, prices: Prices, price: float, sets: Flags, kept: _Kept
) -> float:
    """Flag what pays at a price, and return its size."""
    terms, splits, votes = draft
    for node in range(len(kept.profits)):
        kept.profits[node] = 0
    for feature in range(len(kept.costs)):
        kept.costs[feature], kept.used[feature] = price * prices.feature, False
    for term in range(len(terms)):
        cost = price * gains.term_prices[term]
        kept.terms[term] = gains.terms[term] > cost
        kept.costs[terms[term].feature] += min(cost, gains.terms[term])
    for vote in range(len(votes)):
        kept.profits[votes[vote].node] += max(0.0, gains.votes[vote] - price * prices.vote)
    for split in range(len(splits) - 1, -1, -1):
        kept.ramps[split] = gains.ramps[split] > price * prices.ramp
        profit = kept.profits[2 * split + 1] + kept.profits[2 * split + 2]
        kept.splits[split] = profit > 0
        cost = price * prices.split + max(0.0, min(gains.ramps[split], price * prices.ramp))
        cost += kept.costs[splits[split].feature] * gains.shares[split]
        kept.gates[split] = gains.gates[split] > cost
        profit -= min(cost, gains.gates[split])
        kept.splits[split] &= profit > 0
        kept.profits[splits[split].parent] += max(0.0, profit)
    size = 0.0
    for split in range(len(splits)):
        parent = splits[split].parent
        kept.splits[split] &= parent == 0 or kept.splits[(parent - 1) // 2]
        kept.used[splits[split].feature] |= kept.splits[split] and kept.gates[split]
    for feature in range(len(kept.costs)):
        kept.costs[feature] = 0  # From here on, it counts the feature's further terms.
        size += prices.feature * kept.used[feature]
    for term in range(len(terms)):
        if kept.terms[term] and kept.used[terms[term].feature]:
            size += gains.term_prices[term]
            kept.costs[terms[term].feature] += gains.term_prices[term] > 0
    for split in range(len(splits)):
        feature = splits[split].feature
        # A sum must stay a ramp, since only a ramp's weights can be polished.
        kept.ramps[split] |= kept.costs[feature] > 0 and not sets[feature]
        if kept.splits[split] and kept.gates[split]:
            size += prices.split + prices.ramp * kept.ramps[split]
    for vote in range(len(votes)):
        node = votes[vote].node
        pays = gains.votes[vote] > price * prices.vote
        kept.votes[vote] = pays and (node == 0 or kept.splits[(node - 1) // 2])
        size += prices.vote * kept.votes[vote]
    return size
