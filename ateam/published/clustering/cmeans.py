"""Equations 6 to 10 of the stacking paper, on rows few enough for a whole kernel matrix.

The paper starts from a random fuzzy partition. All its centres then lie at the mean, and many
never part. Here the centres start on rows, drawn as k-means++ draws them.
"""

from typing import NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Floats, Singles
from ateam.neighbours.hvdm import Embedding, distances_from, squared_distances

_MAX_ROUNDS = 30
_TOLERANCE = 2e-3  # the relative fall of the objective below which the rounds stop
_NEGLIGIBLE = 1e-3  # A membership this far below a row's highest is taken as 0, to skip its work.
_TOUCHING = 1e-7  # the floor of a squared distance, since memberships divide by it
_PRE_IMAGE_ROUNDS = 5


class _Partition(NamedTuple):
    weights: Singles  # (clusters, rows): the memberships to the power m
    distances: Singles  # (clusters, rows): squared, to the centres in the kernel's space


def gaussian_kernel(embedding: Embedding, width: float) -> tuple[Singles, float]:
    """The matrix exp(-gamma d^2), and gamma: 1 over `width` times the median d^2 above 0."""
    matrix = squared_distances(embedding, embedding)
    sample = matrix[:: 1 + len(matrix) // 64]
    sample = sample[sample > 0]
    gamma = min(1 / (width * float(np.median(sample))), 1e30) if len(sample) else 1.0
    matrix *= np.float32(-gamma)
    # The floor keeps out subnormal numbers, on which processors are very slow.
    return np.exp(np.maximum(matrix, -30, out=matrix), out=matrix), gamma


def kernel_c_means(
    matrix: Singles, count: int, fuzziness: float, rng: np.random.Generator
) -> Singles:
    """The memberships to the power m, (count, rows). A cluster may end up with no row."""
    shape = (count, len(matrix))
    partition = _Partition(np.zeros(shape, np.float32), np.empty(shape, np.float32))
    _seed_centres(matrix, rng.random(count), partition.distances, np.full(len(matrix), 2.0))
    _iterate(matrix, float(fuzziness), partition)
    return partition.weights


def pre_image(embedding: Embedding, weights: Singles, gamma: float) -> tuple[Singles, Floats]:
    """Equation 10: a cluster's centroid (features,), and the share of each row in it (rows,)."""
    centroid = Embedding(np.empty((len(embedding.gap_costs), 1), np.float32), embedding.gap_costs)
    shares = weights.astype(np.float64)
    _settle_centroid(embedding, weights, gamma, centroid, shares, np.empty_like(weights))
    return centroid.features[:, 0], shares / shares.sum()


@kernel
def _seed_centres(matrix: Singles, draws: Floats, distances: Singles, nearest: Floats) -> None:
    """Draw each centre with a chance in proportion to its squared distance from those before."""
    for cluster in range(len(draws)):
        total = 0.0
        for distance in nearest:
            total += distance
        left, centre = draws[cluster] * total, 0
        while centre < len(nearest) - 1 and left >= nearest[centre]:
            left -= nearest[centre]
            centre += 1
        for row in range(len(nearest)):
            distances[cluster, row] = max(2 - 2 * matrix[centre, row], _TOUCHING)
            nearest[row] = min(nearest[row], distances[cluster, row])


@kernel
def _iterate(matrix: Singles, fuzziness: float, partition: _Partition) -> None:
    before = np.inf
    for _ in range(_MAX_ROUNDS):
        objective = _update_weights(partition, fuzziness)
        if objective > before * (1 - _TOLERANCE):
            break
        before = objective
        for cluster in range(len(partition.weights)):
            _update_distances(matrix, partition.weights[cluster], partition.distances[cluster])


@step
def _update_weights(partition: _Partition, fuzziness: float) -> float:
    """Equation 7. Returns the objective, equation 5."""
    weights, distances = partition
    power = 1 / (fuzziness - 1)
    # A whole power is a few multiplications, which is much quicker than a general one.
    whole_power = round(power) if abs(power - round(power)) < 1e-9 else 0
    reach = _NEGLIGIBLE ** (1 - fuzziness)
    objective = 0.0
    for row in range(weights.shape[1]):
        least, total = np.inf, 0.0
        for cluster in range(len(weights)):
            least = min(least, distances[cluster, row])
        for cluster in range(len(weights)):
            weights[cluster, row] = 0
            if distances[cluster, row] < least * reach or distances[cluster, row] == least:
                ratio = least / distances[cluster, row]
                share = ratio**whole_power if whole_power else ratio**power
                weights[cluster, row] = share * ratio  # share ** m, as power * m = power + 1
                total += share
        scale = total**-fuzziness
        for cluster in range(len(weights)):
            weights[cluster, row] *= scale
        objective += least * total * scale
    return objective


@step
def _update_distances(matrix: Singles, weights: Singles, distances: Singles) -> None:
    """Equation 8, for one cluster."""
    total = norm = 0.0
    for row in range(len(weights)):
        distances[row] = 0
    for member in range(len(weights)):
        weight, similarities = weights[member], matrix[member]
        if weight:
            total += weight
            for row in range(len(weights)):
                distances[row] += weight * similarities[row]
    for row in range(len(weights)):
        norm += weights[row] * distances[row]
    inverse = 1 / total if total else 0.0
    for row in range(len(weights)):
        distances[row] = max(1 - (2 * distances[row] - norm * inverse) * inverse, _TOUCHING)


@kernel
def _settle_centroid(
    embedding: Embedding,
    weights: Singles,
    gamma: float,
    centroid: Embedding,
    shares: Floats,
    buffer: Singles,
) -> None:
    for done in range(_PRE_IMAGE_ROUNDS + 1):
        if done:
            distances_from(centroid, 0, embedding, buffer)
            for row, weight in enumerate(weights):
                shares[row] = weight * np.exp(-min(gamma * buffer[row], 30.0)) if weight else 0.0
        total = 0.0
        for share in shares:
            total += share
        for f in range(len(embedding.gap_costs)):
            moment = 0.0
            for row in range(len(shares)):
                moment += shares[row] * embedding.features[f, row]
            centroid.features[f, 0] = moment / total
