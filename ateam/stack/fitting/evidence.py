"""How much each training row counts against the prior and the price of a number."""

import numpy as np

from ateam.dataset import Floats, Ints
from ateam.published.clustering.parts import members_of
from ateam.reduction.pool import rarity

_MOST_BOOST, _MOST_TYPICAL = 12, 5
_ENOUGH_ROWS = 600  # in a class that needs no boost


def evidence(labels: Ints, weights: Floats) -> tuple[Floats, float]:
    """The rows' weights in the stack, and the typical weight of a row that errors come from.

    Votes are held back, which would starve a rare class of few rows. So its rows weigh more.
    Weights have no unit: a light row counts as one, unless typical rows then count as too many.
    """
    boosts = np.minimum(rarity(labels, weights) ** 0.75, _ENOUGH_ROWS / np.bincount(labels)[labels])
    weights = weights * boosts.clip(1, _MOST_BOOST)
    medians = np.array(
        [np.median(weights[rows]) if len(rows) else 0 for rows in members_of(labels)]
    )
    sizes = np.bincount(labels, weights)
    typical = np.average(medians, weights=sizes * (sizes.sum() - sizes) + 1e-9)
    scale = min(1 / np.quantile(weights, 0.25), _MOST_TYPICAL / typical, 100)
    return weights * scale, max(1.0, float(typical * scale))
