"""Rows as points of standardised numbers, as linear models and distances take them."""

import numpy as np

from ateam.dataset import Floats, Ints, Singles
from ateam.teaching.binning import categories_of
from ateam.teaching.kernel_regression import unit_codes

_MOST_FEATURES = 128
_MOST_INDICATORS = 48  # A column of more categories gives each a random code of this length.


def standardise(values: Floats, arity: Ints, fitted: int, rng: np.random.Generator) -> Singles:
    """Numbers scaled by the first `fitted` rows, and indicators. A gap stands at the mean."""
    numbers = values[:, arity == 0]
    numbers /= np.fmax.reduce(np.abs(numbers[:fitted]), axis=0, initial=1e-30)  # Squares must fit.
    gaps = np.isnan(numbers)
    counts, numbers[gaps] = (fitted - gaps[:fitted].sum(axis=0)).clip(1), 0
    numbers -= numbers[:fitted].sum(axis=0) / counts
    numbers[gaps] = 0
    spreads = np.sqrt(np.square(numbers[:fitted]).sum(axis=0) / counts)
    parts = [(numbers / np.where(spreads > 1e-12, spreads, np.inf)).clip(-1e6, 1e6)]
    for column in np.flatnonzero(arity):
        categories = categories_of(values[:, column], arity[column])
        codes = unit_codes(arity[column] + 1, _MOST_INDICATORS, rng)
        parts.append(codes[:, codes[categories[:fitted]].any(axis=0)][categories])
    return np.hstack(parts, dtype=np.float32)


def distance_features(values: Floats, arity: Ints, rng: np.random.Generator) -> Singles:
    """Points of which two random ones are about 1 apart."""
    widths = np.clip(arity + (arity > 0), 1, _MOST_INDICATORS)
    if widths.sum() <= _MOST_FEATURES:
        features = standardise(values, arity, len(values), rng)
    else:  # A random projection keeps distances, roughly. It takes a few columns at a time.
        features = np.zeros((len(values), _MOST_FEATURES), np.float32)
        groups = np.cumsum(widths) // (2 * _MOST_FEATURES)
        for group in np.unique(groups):
            own = standardise(values[:, groups == group], arity[groups == group], len(values), rng)
            codes = unit_codes(_MOST_FEATURES + 1 + own.shape[1], _MOST_FEATURES, rng)
            features += own @ codes[: own.shape[1]]
    features -= features.mean(axis=0)
    return features / np.float32(np.sqrt(2 * features.var(axis=0).sum()) + 1e-9)
