"""Random default ensembles that use every kind of split, term and fill, and a plain oracle."""

from dataclasses import replace

import numpy as np

from ateam.models.model import Model
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.stack.model.gaps import FILL_TERM, Fills
from ateam.stack.model.records import GAP, NUMBER, SPLIT, TERM, VOTE
from ateam.stack.model.rounding import rounded
from ateam.tables.columns import Column
from ateam.tables.schema import Schema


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


def in_units(ensemble, centres, spreads):
    """The same model, for numeric columns that are stretched and then shifted."""
    if not len(ensemble.terms):
        return ensemble
    terms, splits = ensemble.terms.copy(), ensemble.splits.copy()
    numbers = terms["category"] == NUMBER
    terms["weight"] /= np.where(numbers, spreads[terms["column"]], 1)
    firsts = np.abs(terms["weight"][np.searchsorted(terms["feature"], range(ensemble.n_features))])
    shifts = np.bincount(terms["feature"], numbers * terms["weight"] * centres[terms["column"]])
    splits["threshold"] = (splits["threshold"] + shifts[splits["feature"]]) / firsts[
        splits["feature"]
    ]
    splits["width"] /= firsts[splits["feature"]]
    terms["weight"] /= firsts[terms["feature"]]
    fills = Fills.constant(ensemble.fills.constants * spreads + centres)
    bounds = ensemble.bounds * spreads[:, None] + centres[:, None]
    return replace(ensemble, terms=terms, splits=splits, fills=fills, bounds=bounds)


def random_integer_model(seed, n_classes=None, n_splits=None, n_columns=None):
    """A model, its training rows, and its ensemble before rounding. One class means a number."""
    rng = np.random.default_rng(seed)
    n_columns = n_columns or rng.choice([2, 5, 12, 40, 300], p=[0.1, 0.3, 0.3, 0.22, 0.08])
    n_classes = n_classes or int(rng.choice([1, 1, 2, 2, 2, 3, 4, 6, 10, 10, 26, 70]))
    n_splits = n_splits or int(rng.choice([1, 8, 25, 60, 130], p=[0.04, 0.16, 0.35, 0.3, 0.15]))
    nominal = rng.random(n_columns) < rng.choice([0, 0, 0.3, 1], p=[0.35, 0.35, 0.25, 0.05])
    arity = (nominal * rng.choice([2, 5, rng.choice([9, 400])], n_columns)).astype(np.int32)
    exact = random_ensemble(arity, n_classes, rng, n_splits, n_splits, rng.choice([0.7, 1]))
    if rng.random() < 0.6:
        exact.terms["category"][exact.terms["category"] == GAP] = NUMBER
    whole = rng.random(n_columns) < rng.choice([0, 0.5, 1])
    spreads = np.where(nominal, 1, rng.choice([3, 30, rng.choice([20, 4000])], n_columns))
    centres = np.where(nominal, 0, rng.choice([0, 100, rng.choice([100, -9000])]))
    values = random_rows(arity, 400, rng) * spreads + centres
    values = np.where(whole, values.round(), values)
    exact = in_units(exact, centres, spreads)
    if rng.random() < 0.3:  # as in an image
        values, exact.bounds[:] = np.where(nominal, values, values.clip(0, 100)), (0, 100)
    exact = replace(
        exact, votes=exact.votes[rng.random(len(exact.votes)) < max(0.1, 3 / n_classes)]
    )
    columns = tuple(
        Column(f"x{at}", "nominal", tuple(f"kind {code:03}" for code in range(count)))
        if count
        else Column(f"x{at}", "numeric")
        for at, count in enumerate(arity)
    )
    classes = np.arange(n_classes if n_classes > 1 else 0)
    return Model(rounded(exact, values), Schema(columns), classes), values, exact
