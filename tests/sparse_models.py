"""Random default ensembles that use every kind of split, term and fill, and a plain oracle."""

import numpy as np

from ateam.stack.model.ensemble import SPLIT, TERM, VOTE, SparseEnsemble
from ateam.stack.model.gaps import FILL_TERM, Fills
from ateam.stack.model.predicting import GAP, NUMBER


def random_rows(arity, count, rng):
    """Numbers, categories, unseen categories and gaps."""
    shape = count, len(arity)
    values = np.where(arity, rng.integers(arity + 1, size=shape), rng.normal(size=shape))
    return np.where(rng.random(shape) < 0.1, np.nan, values)


def random_ensemble(arity, n_classes, rng, n_splits=40, n_features=12):
    numeric, nominal = np.flatnonzero(arity == 0), np.flatnonzero(arity)
    terms = []
    for feature in range(n_features):
        for place, column in enumerate(rng.integers(len(arity), size=rng.integers(1, 4))):
            kinds = range(arity[column] + 1) if arity[column] else [NUMBER, NUMBER, GAP]
            terms.append((feature, column, rng.choice(kinds), rng.normal() if place else 1, 0))
    splits, categories, free = [], [], []
    for split in range(n_splits):
        free = [0] if rng.random() < 0.2 or not free else free
        parent = free.pop(rng.integers(len(free)))
        free += [2 * split + 1, 2 * split + 2]
        if len(nominal) and rng.random() < 0.3:
            column = rng.choice(nominal)
            named = np.unique(rng.integers(arity[column] + 1, size=2))
            splits.append((parent, -1, column, len(named), 0))
            categories += named.tolist()
        else:
            splits.append((parent, rng.integers(n_features), -1, 0, rng.normal() / 2))
    nodes, labels = np.nonzero(rng.random((2 * n_splits + 1, n_classes)) < 0.3)
    constants = np.where(arity, rng.integers(arity + 1), rng.normal(size=len(arity)))
    fill_terms = [(a, b, rng.normal()) for a in numeric[:2] for b in numeric[:3] if a != b]
    shares = np.ones(2 * n_splits + 1)
    for split, (parent, *_) in enumerate(splits):
        shares[2 * split + 1 : 2 * split + 3] = shares[parent] / 2
    return SparseEnsemble(
        arity,
        n_classes,
        Fills(constants, np.array(fill_terms, FILL_TERM)),
        np.array(terms, TERM),
        np.array(splits, SPLIT),
        np.array(categories, np.int32),
        np.array(list(zip(nodes, labels, rng.normal(size=len(nodes)), strict=True)), VOTE),
        shares,
        np.full(len(arity), 1 / len(arity)),
    ).with_splits(np.ones(n_splits, bool))


def plain_scores(ensemble, row):
    """One row's scores, straight from the definition."""
    constants, unseen = ensemble.fills.constants, (ensemble.arity > 0) & (row >= ensemble.arity)
    filled = np.where(np.isnan(row) | unseen, constants, row)
    for column, source, weight in ensemble.fills.terms.tolist():
        if np.isnan(row[column]) and not np.isnan(row[source]):
            filled[column] += weight * (row[source] - constants[source])
    features = np.zeros(ensemble.n_features)
    for feature, column, category, weight, _ in ensemble.terms.tolist():
        kinds = {NUMBER: filled[column], GAP: np.isnan(row[column])}
        features[feature] += weight * kinds.get(category, filled[column] == category)
    reached, categories = {0}, iter(ensemble.categories)
    for at, (parent, feature, column, named, threshold) in enumerate(ensemble.splits.tolist()):
        names = [next(categories) for _ in range(named)]
        if parent in reached:
            holds = filled[column] in names if named else features[feature] > threshold
            reached.add(2 * at + 1 + int(holds))
    scores = np.zeros(ensemble.n_classes)
    for node, label, value in ensemble.votes.tolist():
        scores[label] += value * (node in reached)
    return scores
