"""The points of a report's two scatter plots."""

import itertools

import numpy as np

from ateam.dataset import Dataset, Floats, Rows
from ateam.ensembles.diversity import kappa, tree_verdicts
from ateam.ensembles.interface import TreeEnsemble
from ateam.published.spaces.basis import fit_basis
from ateam.sampling import plain_sample
from ateam_launch.runs.records.results import Points, Projection, TreePair

_MOST_POINTS = 2000
_MOST_CELLS = 400_000
_MOST_TREES = 15


def principal_components(data: Dataset, kept: Dataset, rng: np.random.Generator) -> Projection:
    size = min(_MOST_POINTS, max(200, _MOST_CELLS // len(data.arity)))
    some = _thinned(data, size, rng)
    basis = fit_basis(some, rng, size)
    cloud = np.nan_to_num(basis.sample)
    centre = cloud.mean(axis=0)
    cloud -= centre
    # Categories may have made the rows far wider, and then fewer of them set the axes.
    turns = np.linalg.svd(cloud[:: -(-cloud.size // _MOST_CELLS) or 1], full_matrices=False).Vh[:2]
    axes = np.pad(turns.T, [(0, 0), (0, 2 - len(turns))])
    explained = np.sum((cloud @ axes) ** 2, axis=0) / (np.sum(cloud**2) or 1)
    shown = _thinned(kept, size, rng)
    # A kept row may lie far outside the sample, but its place has to stay finite.
    places = np.nan_to_num(basis.axes.project(shown.values)).clip(-1e9, 1e9) - centre
    return Projection(
        explained.tolist(),
        _points(cloud @ axes, basis.labels),
        _points(places @ axes, shown.labels),
    )


def _thinned(data: Dataset, size: int, rng: np.random.Generator) -> Dataset:
    return data.take(plain_sample(len(data.labels), size, rng))


def _points(places: Floats, labels: Rows) -> Points:
    x, y = places.round(3).T.tolist()
    return Points(x, y, labels.tolist())


def tree_pairs(ensemble: TreeEnsemble, data: Dataset, rng: np.random.Generator) -> list[TreePair]:
    """Each pair's agreement and mean error, where a tree gives the class of its own leaf.

    The default ensemble has none: its trees correct one another, and none is a classifier alone.
    """
    if ensemble.boosted:
        return []
    data = _thinned(data, _MOST_POINTS, rng)
    trees = plain_sample(ensemble.n_trees, _MOST_TREES, rng)
    predicted = tree_verdicts(ensemble.subset(trees), data.values)
    errors = np.mean(predicted != data.labels, axis=1)
    return [
        TreePair(
            first=int(trees[one]),
            second=int(trees[other]),
            kappa=round(kappa(predicted[one], predicted[other]), 4),
            error=round(float(errors[one] + errors[other]) / 2, 4),
        )
        for one, other in itertools.combinations(range(len(trees)), 2)
    ]
