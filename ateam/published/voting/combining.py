"""The stacking paper's level 1: how much each tree's answer counts in the vote."""

from collections.abc import Callable, Sequence

import numpy as np
from scipy import sparse

from ateam.compiled.jit import kernel
from ateam.dataset import Dataset, Floats, Ints, Records
from ateam.ensembles.probabilities import GRID
from ateam.published.trees.predicting import Trail, follow
from ateam.published.voting.ensemble import Ensemble, Member

_SMOOTHING = 1.0  # A tree's vote is shared out as if one more tree had voted for all classes.
_MEMORY = 8  # steps that the optimiser remembers


def weighted_vote(members: Sequence[Member], weights: Floats) -> Ensemble:
    """Each tree gives its weight to the class that it predicts: the stacking paper's equation 1."""
    n_classes = members[0].votes.shape[1]
    weights = weights + 1e-9
    floor = _SMOOTHING * weights.mean() / n_classes / len(members)
    cast = []
    for member, weight in zip(members, weights, strict=True):
        winners = np.rint(member.tree.probabilities * GRID).argmax(axis=1)
        # A trace of the leaf's probabilities breaks ties between classes, and overturns nothing.
        ballots = np.eye(n_classes)[winners] + 1e-6 * member.tree.probabilities
        cast.append(member._replace(votes=weight * ballots + floor))
    return Ensemble(cast)


class LearnedVote:
    """Learns each node's votes, by multinomial logistic regression on where rows stop.

    A node's votes are its parent's plus a step of its own, and the steps are held small. So a
    leaf that few rows reach says little more than the nodes above it. The design is sparse and has
    millions of parameters, so this shares no code with the small dense fits elsewhere.
    """

    def __init__(self, members: Sequence[Member], data: Dataset, weights: Floats) -> None:
        self._members = members = [member.trimmed() for member in members]
        self._labels, self._weights = data.labels, weights
        # (rows, nodes), and (nodes, nodes) for each node and its ancestors, over all trees
        self._stops = sparse.hstack([_stops(m, data.values) for m in members], format="csr")
        self._paths = sparse.block_diag([_paths(m.tree.nodes) for m in members], format="csr")
        self._steps = np.zeros((self._paths.shape[0], data.n_classes))

    def fit(self, penalty: float, rounds: int) -> Ensemble:
        """Go on from the last fit. `penalty` weighs the squared steps against the summed loss."""
        stops_at, paths, labels = self._stops, self._paths, self._labels
        # Steps are scaled by the weight that reaches them, which evens out the curvature.
        scale = 1 / np.sqrt(penalty + 0.02 * (paths.T @ (stops_at.T @ self._weights)))[:, None]

        def loss(scaled: Floats) -> tuple[float, Floats]:
            steps = scaled * scale
            scores = stops_at @ (paths @ steps)
            value = _log_loss(scores, labels, self._weights) + penalty / 2 * (steps * steps).sum()
            return value, scale * (paths.T @ (stops_at.T @ scores) + penalty * steps)

        self._steps = scale * _minimise(loss, self._steps / scale, rounds)
        ends = np.cumsum([len(member.votes) for member in self._members])
        votes = np.split(paths @ self._steps, ends[:-1])
        members = zip(self._members, votes, strict=True)
        return Ensemble([member._replace(votes=own) for member, own in members], logits=True)


def log_loss(ensemble: Ensemble, data: Dataset, weights: Floats) -> float:
    """The summed loss of an ensemble of learned votes on some rows."""
    return _log_loss(ensemble.scores(data.values), data.labels, weights)


def _minimise(loss: Callable[[Floats], tuple[float, Floats]], start: Floats, rounds: int) -> Floats:
    from scipy.optimize import minimize  # It takes as long to load as a small search to run.

    def flat(point: Floats) -> tuple[float, Floats]:
        value, slope = loss(point.reshape(start.shape))
        return value, slope.ravel()

    options = {"maxiter": rounds, "maxcor": _MEMORY, "ftol": 1e-5}
    found = minimize(flat, start.ravel(), jac=True, method="L-BFGS-B", options=options)
    return found.x.reshape(start.shape)


@kernel
def _log_loss(scores: Floats, labels: Ints, weights: Floats) -> float:
    """The weighted loss of softmax scores, which are overwritten with its gradient."""
    loss = 0.0
    for row in range(len(scores)):
        own, top, total = scores[row], scores[row, 0], 0.0
        for score in own:
            top = max(top, score)
        loss += weights[row] * (top - own[labels[row]])
        for label in range(len(own)):
            own[label] = np.exp(own[label] - top)
            total += own[label]
        loss += weights[row] * np.log(total)
        for label in range(len(own)):
            own[label] = weights[row] * (own[label] / total - (label == labels[row]))
    return loss


def _stops(member: Member, values: Floats) -> sparse.csr_array:
    """The share of each row that stops at each node of a tree, (rows, nodes)."""
    features, nodes = member.space.project(values), member.tree.nodes
    ends, room = np.zeros(len(values) + 1, np.int32), len(values) + len(nodes)
    while not _trace(nodes, features, ends, trail := Trail.sized(room)):
        room *= 2
    parts = trail.fractions[: ends[-1]], trail.nodes[: ends[-1]], ends
    return sparse.csr_array(parts, shape=(len(values), len(nodes)))


@kernel
def _trace(nodes: Records, features: Floats, ends: Ints, trails: Trail) -> bool:
    for row in range(len(features)):
        at = ends[row]
        if at + len(nodes) > len(trails.nodes):
            return False
        trail = Trail(trails.nodes[at:], trails.fractions[at:])
        ends[row + 1] = at + follow(nodes, 0, features[row], trail)
    return True


def _paths(nodes: Records) -> sparse.csr_array:
    lines = [[0]]
    for parent, children in enumerate(nodes["children"].tolist()):
        lines += [[*lines[parent], len(lines) + child] for child in range(children)]
    ends = np.cumsum([0, *map(len, lines)])
    return sparse.csr_array((np.ones(ends[-1]), np.concatenate(lines), ends))
