"""Random default ensembles that use every kind of split, term and fill, and a plain oracle."""

import numpy as np

from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.gaps import FILL_TERM, Fills
from ateam.stack.model.records import GAP, NUMBER, SPLIT, TERM, VOTE


def random_rows(arity, count, rng):
    """Numbers, categories, unseen categories and gaps."""
    shape = count, len(arity)
    values = np.where(arity, rng.integers(arity + 1, size=shape), rng.normal(size=shape))
    return np.where(rng.random(shape) < 0.1, np.nan, values)


def random_ensemble(arity, n_classes, rng, n_splits=40, n_features=12, ramps=0.5):
    """One class stands for a numeric target."""
    numeric, nominal = np.flatnonzero(arity == 0), np.flatnonzero(arity)
    terms = []
    for feature in range(n_features):
        for place, column in enumerate(rng.integers(len(arity), size=rng.integers(1, 4))):
            kinds = range(arity[column] + 1) if arity[column] else [NUMBER, NUMBER, GAP]
            terms.append((feature, column, rng.choice(kinds), rng.normal() if place else 1, 0))
    splits, categories, free = [], [], []
    for split in range(n_splits):
        free = [0] if rng.random() < 0.2 or not free else free
        parent = rng.choice(free)
        free = [node for node in free if node] + [2 * split + 1, 2 * split + 2]
        if len(nominal) and rng.random() < 0.3:
            column = rng.choice(nominal)
            named = np.unique(rng.integers(arity[column] + 1, size=2))
            splits.append((parent, -1, column, len(named), 0, 0))
            categories += named.tolist()
        else:
            width = rng.uniform(0.2, 3) * (rng.random() < ramps)
            splits.append((parent, rng.integers(n_features), -1, 0, rng.normal() / 2, width))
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
        rng.uniform(0.5, 2, (len(arity), 2)) * [-1, 1],
        (-1.5, 2.0) if n_classes == 1 else None,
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
        alone = np.count_nonzero(ensemble.terms["feature"] == feature) == 1
        number = filled[column] if alone else np.clip(filled[column], *ensemble.bounds[column])
        kinds = {NUMBER: number, GAP: np.isnan(row[column])}
        features[feature] += weight * kinds.get(category, filled[column] == category)
    reach, categories = [1], iter(ensemble.categories)
    for parent, feature, column, named, threshold, width in ensemble.splits.tolist():
        if named:
            gate = filled[column] in [next(categories) for _ in range(named)]
        elif width:
            gate = np.clip((features[feature] - threshold) / width + 0.5, 0, 1)
        else:
            gate = features[feature] > threshold
        reach += [reach[parent] * (1 - gate), reach[parent] * gate]
    scores = np.zeros(ensemble.n_classes)
    for node, label, value in ensemble.votes.tolist():
        scores[label] += value * reach[node]
    return scores
