"""Each row's gradient in a linear model.

A linear model on the kept rows is near the one on all rows when the kept rows' gradients cancel.
Its mean prediction is then right, too.
"""

import numpy as np
from scipy.optimize import minimize

from ateam.compiled.jit import kernel
from ateam.dataset import Dataset, Floats, Rows, Singles, Words
from ateam.sampling import sample_by_importance
from ateam.teaching.kernel_regression import unit_codes
from ateam.teaching.members import ideal_outputs, probabilities

_MOST_PARAMETERS, _MOST_CELLS = 256, 2e7  # of the gradients. Past that, the classes are mixed.
_FITTED_CELLS = 100_000  # rows times outputs
_INTERCEPT_WEIGHT = 4  # multiplies the intercept's gradient, which keeps the mean prediction right
_USUAL_PARAMETERS = 100  # Fewer each weigh more, since balancing them costs others little.
_BLOCK_CELLS = 1 << 21


def linear_gradients(
    features: Singles, data: Dataset, weights: Floats, keep: int, rng: np.random.Generator
) -> Singles:
    """(rows, parameters): gradients of logistic or ridge regression, whitened by its Hessian.

    Their weighted mean is 0. The fit is not scikit-learn's, which takes a second to load.
    """
    (rows, width), numeric = np.add(features.shape, (0, 1)), data.targets is not None
    outputs = data.n_outputs
    design = np.column_stack([np.ones(rows, np.float32), features * np.float32(np.sqrt(2 * width))])
    fitted, shares = sample_by_importance(weights, _FITTED_CELLS // (outputs + 12), rng)
    some, truth = design[fitted], ideal_outputs(data.take(fitted))
    shares = (shares / shares.sum()).astype(np.float32)[:, None]

    def predict(design: Singles, parameters: np.ndarray) -> Singles:
        scores = design @ parameters.reshape(width, outputs).astype(np.float32)
        return scores if numeric else probabilities(scores)

    def loss_and_gradient(parameters: Floats) -> tuple[float, Floats]:
        predicted = predict(some, parameters)
        losses = np.square(predicted - truth) / 2 if numeric else -truth * np.log(predicted + 1e-9)
        gradient = (some.T @ (shares * (predicted - truth))).ravel() + parameters / keep
        return (shares * losses).sum() + parameters @ parameters / (2 * keep), gradient

    start = np.zeros(width * outputs)
    best = minimize(
        loss_and_gradient, start, method="L-BFGS-B", jac=True, options={"maxiter": 40}
    ).x
    predicted = predict(some, best)
    curvatures = (
        shares if numeric else shares * (predicted * (1 - predicted)).mean(axis=1, keepdims=True)
    )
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
    design[:, 0] *= _INTERCEPT_WEIGHT  # The first direction is that of the intercept alone.
    errors *= np.sqrt(_USUAL_PARAMETERS / width / errors.shape[1])
    gradients = (errors[:, :, None] * design[:, None, :]).reshape(rows, -1)
    gradients -= (weights / weights.sum()).astype(np.float32) @ gradients
    return gradients


def balanced_winners(gradients: Singles, kept: Rows, contenders: Rows, merits: Floats) -> Rows:
    """One row from each line of `contenders`, by its merit less what it adds to the imbalance.

    That is the squared sum of the gradients of the kept rows and the earlier winners.
    """
    winners = np.empty(len(contenders), np.int64)
    sums = gradients[kept].sum(axis=0, dtype=np.float64)
    contenders = np.ascontiguousarray(contenders, np.int64)
    _choose_winners(gradients, sums, contenders, merits.copy(), winners)
    return winners


@kernel
def _choose_winners(
    gradients: Singles, sums: Floats, contenders: Words, merits: Floats, winners: Words
) -> None:
    for turn in range(len(contenders)):
        best, winners[turn] = -np.inf, contenders[turn, 0]
        for lane in range(contenders.shape[1]):
            score, own = merits[turn, lane], gradients[contenders[turn, lane]]
            for at in range(len(sums)):
                score -= own[at] * (2 * sums[at] + own[at])
            if score > best:
                best, winners[turn] = score, contenders[turn, lane]
        for at in range(len(sums)):
            sums[at] += gradients[winners[turn], at]
