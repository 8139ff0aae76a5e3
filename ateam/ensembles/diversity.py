"""How good an ensemble's trees are alone, and how much they differ."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats, Rows
from ateam.ensembles.interface import TreeEnsemble


class Diversity(NamedTuple):
    kappa: float  # of each tree against the vote of the others, averaged: low is diverse
    tree_accuracy: float  # the mean over the trees


def tree_verdicts(ensemble: TreeEnsemble, values: Floats) -> Rows:
    """The class that each tree alone gives each row, (trees, rows).

    A C4.5 tree gives the class of the row's leaf. A tree of the default ensemble gives the class
    with the highest score from its own votes and those that every row gets.
    """
    alone = map(ensemble.alone, range(max(1, ensemble.n_trees)))
    return np.array([tree.predict(values) for tree in alone], np.int16)


def diversity(verdicts: Rows, labels: Rows) -> Diversity:
    """The measures of the Fast Rotation Forest paper. A lone tree has a kappa of 1."""
    ballots = np.eye(verdicts.max() + 1, dtype=np.int32)
    tally = sum(ballots[predicted] for predicted in verdicts)
    kappas = [
        kappa(predicted, (tally - ballots[predicted]).argmax(axis=1)) for predicted in verdicts
    ]
    mean = float(np.mean(kappas)) if len(verdicts) > 1 else 1.0
    return Diversity(mean, float(np.mean(verdicts == labels)))


def kappa(one: Rows, other: Rows) -> float:
    """Cohen's agreement beyond chance. Two that give one and the same class throughout have 1."""
    from sklearn.metrics import cohen_kappa_score  # It takes a second to load.

    return 1.0 if np.array_equal(one, other) else float(cohen_kappa_score(one, other))
