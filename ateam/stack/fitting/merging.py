"""Making one draft of several, whose scores are about the mean of theirs."""

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.stack.fitting.draft import TERM, Draft, joined, summed


def merged(drafts: list[Draft], shares: Floats | None = None) -> Draft:
    """A split that several have inherited stands once, with the mean of their numbers.

    The scores are the exact mean if the drafts share no split. `shares` sum to 1.
    """
    shares = np.full(len(drafts), 1 / len(drafts)) if shares is None else shares
    parts, n_splits, n_features = [], 0, 0
    for draft, share in zip(drafts, shares, strict=True):
        own = draft.copy()
        own.terms["feature"] += n_features
        own.splits["feature"] += n_features
        for nodes in own.splits["parent"], own.votes["node"]:
            nodes += 2 * n_splits * (nodes > 0)
        own.votes["value"] *= share
        parts.append(own)
        n_splits, n_features = n_splits + len(own.splits), n_features + draft.n_features
    terms, splits, votes = (joined(*kind) for kind in zip(*parts, strict=True))

    origins = np.zeros(n_features, np.int64)
    origins[splits["feature"]] = splits["origin"]
    births = splits["birth"].astype(np.int64)
    first_features, features = _numbered(origins)
    # Weights are averaged only if all tests of a feature are ramps. Else the first one's hold.
    stepped = np.bincount(features[splits["feature"]], splits["slope"] == 0) > 0
    counted = ~stepped[features] | (first_features[features] == np.arange(n_features))
    terms = terms[counted[terms["feature"]]]
    copies = np.bincount(features, counted)
    keys, places = np.unique(features[terms["feature"]] << 32 | terms["input"], return_inverse=True)
    new_terms = np.zeros(len(keys), TERM)
    new_terms["feature"], new_terms["input"] = keys >> 32, keys & 0xFFFFFFFF
    new_terms["weight"] = np.bincount(places, terms["weight"]) / copies[keys >> 32]

    firsts, numbers = _numbered(births)
    nodes = np.concatenate([[0], (2 * numbers[:, None] + [1, 2]).ravel()])
    new_splits = splits[firsts]
    new_splits["parent"], new_splits["feature"] = (
        nodes[new_splits["parent"]],
        features[new_splits["feature"]],
    )
    averaged = ~stepped[new_splits["feature"]]
    for name in "threshold", "slope":
        means = np.bincount(numbers, splits[name]) / np.bincount(numbers)
        new_splits[name][averaged] = means[averaged]

    votes["node"] = nodes[votes["node"]]
    whole = Draft(new_terms, new_splits, summed(votes))
    # A split that came with another draft's version of a stepped feature has lost its meaning.
    return whole.without_splits(~counted[splits["feature"][firsts]])


def _numbered(keys: np.ndarray) -> tuple[Rows, Rows]:
    """Where each distinct key first stands, in order, and each key's number in that order."""
    _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
    return np.sort(firsts), np.argsort(np.argsort(firsts))[places]
