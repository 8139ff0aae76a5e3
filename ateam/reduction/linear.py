"""How each row pulls on a linear model.

A linear model on the kept rows is near the one on all rows when the kept rows' pulls cancel. Its
mean prediction is then right, too.
"""

import numpy as np
from scipy.optimize import minimize

from ateam.compiled.jit import kernel
from ateam.dataset import Dataset, Floats, Rows, Singles, Words
from ateam.sampling import sample_by_importance
from ateam.teaching.kernel_regression import unit_codes
from ateam.teaching.members import ideal_outputs, probabilities

_MOST_PARAMETERS, _MOST_CELLS = 256, 2e7  # of the pulls. Past that, the classes are mixed.
_FITTED_CELLS = 100_000  # rows times outputs
_MEAN_SAY = 4  # multiplies the pull on the mean prediction
_USUAL_PARAMETERS = 100  # Fewer are held more firmly, since balancing them costs others little.
_BLOCK_CELLS = 1 << 21


def linear_pulls(
    features: Singles, data: Dataset, weights: Floats, keep: int, rng: np.random.Generator
) -> Singles:
    """(rows, parameters): gradients of logistic or ridge regression, whitened by its Hessian.

    Their weighted mean is 0.
    """
    (rows, width), numeric = np.add(features.shape, (0, 1)), data.targets is not None
    outputs = 1 if numeric else data.n_classes
    design = np.column_stack([np.ones(rows, np.float32), features * np.float32(np.sqrt(2 * width))])
    fitted, shares = sample_by_importance(weights, _FITTED_CELLS // (outputs + 12), rng)
    some, truth = design[fitted], ideal_outputs(data.take(fitted))
    shares = (shares / shares.sum()).astype(np.float32)[:, None]

    def predict(design: Singles, parameters: np.ndarray) -> Singles:
        scores = design @ parameters.reshape(width, outputs).astype(np.float32)
        return scores if numeric else probabilities(scores)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        said = predict(some, parameters)
        losses = np.square(said - truth) / 2 if numeric else -truth * np.log(said + 1e-9)
        gradient = (some.T @ (shares * (said - truth))).ravel() + parameters / keep
        return (shares * losses).sum() + parameters @ parameters / (2 * keep), gradient

    start = np.zeros(width * outputs)
    best = minimize(
        loss_and_gradient, start, method="L-BFGS-B", jac=True, options={"maxiter": 40}
    ).x
    said = predict(some, best)
    curvatures = shares if numeric else shares * (said * (1 - said)).mean(axis=1, keepdims=True)
    hessian = (some * curvatures).T.astype(np.float64) @ some + np.eye(width) / keep
    free = outputs - (outputs == 2)  # Two classes mirror each other.
    codes = unit_codes(free, max(1, int(min(_MOST_PARAMETERS, _MOST_CELLS / rows) / width)), rng)
    errors = np.vstack(
        [
            (ideal_outputs(data.take(block)) - predict(design[block], best))[:, :free] @ codes
            for block in np.array_split(np.arange(rows), 1 + rows * outputs // _BLOCK_CELLS)
        ]
    )
    design = design @ np.linalg.inv(np.linalg.cholesky(hessian)).T.astype(np.float32)
    design[:, 0] *= _MEAN_SAY  # The first direction is that of the intercept alone.
    errors *= np.sqrt(_USUAL_PARAMETERS / width / errors.shape[1])
    pulls = (errors[:, :, None] * design[:, None, :]).reshape(rows, -1)
    pulls -= (weights / weights.sum()).astype(np.float32) @ pulls
    return pulls


def balanced_winners(pulls: Singles, kept: Rows, heats: Rows, merits: Floats) -> Rows:
    """One row from each line of `heats`, by its merit less what it adds to the imbalance.

    That is the squared sum of the pulls of the kept rows and the earlier winners.
    """
    winners, sums = np.empty(len(heats), np.int64), pulls[kept].sum(axis=0, dtype=np.float64)
    _run_heats(pulls, sums, np.ascontiguousarray(heats, np.int64), merits.copy(), winners)
    return winners


@kernel
def _run_heats(pulls: Singles, sums: Floats, heats: Words, merits: Floats, winners: Words) -> None:
    for heat in range(len(heats)):
        best, winners[heat] = -np.inf, heats[heat, 0]
        for lane in range(heats.shape[1]):
            score, own = merits[heat, lane], pulls[heats[heat, lane]]
            for at in range(len(sums)):
                score -= own[at] * (2 * sums[at] + own[at])
            if score > best:
                best, winners[heat] = score, heats[heat, lane]
        for at in range(len(sums)):
            sums[at] += pulls[winners[heat], at]
