"""A strong, cross-fitted model of a table: boosted trees, a forest and kernel regression.

Each fold has its own three, which learn from the other folds alone. Only the count of boosted
trees and the members' weights are shared, and those are chosen by the loss over all folds.
"""

from functools import cached_property, partial

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Rows, Singles
from ateam.sampling import sample_by_importance
from ateam.system.threads import one_thread, side_by_side
from ateam.teaching.members import LANDMARKS, Members, ideal_outputs, probabilities

_BLOCK_CELLS = 1 << 19  # rows times outputs or landmarks, that are predicted at once
_TUNING_CELLS = 200_000  # rows times outputs, on which the shared settings are chosen
_MOST_STAGES = 16
_USUAL_WEIGHTS = np.array([0.5, 0.25, 0.125, 0.125, 0.0])  # of the members' opinions
_HOLD = 8.0  # how firmly the weights are held near those, against the summed loss


class Teacher:
    """Its outputs are the classes' probabilities, or one column of predictions.

    Probabilities are float32. A prediction never leaves the range of the targets.
    """

    def __init__(
        self, data: Dataset, weights: Floats, folds: Ints, care: float, rng: np.random.Generator
    ) -> None:
        self._values, self._folds, self._numeric = data.values, folds, data.targets is not None
        self.n_outputs = data.n_outputs
        if data.targets is not None:
            self._low, self._range = data.targets.min(), np.ptp(data.targets)
            data = data._replace(targets=(data.targets - self._low) / (self._range or 1))
        outside = [weights * (folds != fold) for fold in range(folds.max() + 1)]
        self._models = side_by_side(
            *(
                partial(Members, data, own if own.any() else weights, care, child)
                for own, child in zip(outside, rng.spawn(len(outside)), strict=True)
            )
        )
        rows, weights = sample_by_importance(weights, _TUNING_CELLS // (self.n_outputs + 9), rng)
        order = np.argsort(folds[rows], kind="stable")
        rows, weights = rows[order], weights[order] / weights.mean()
        held = [data.values[rows[folds[rows] == fold]] for fold in range(len(outside))]
        truth = ideal_outputs(data.take(rows))
        self._boost(held, truth, weights)
        opinions = side_by_side(
            *(partial(m.finish, own) for m, own in zip(self._models, held, strict=True))
        )
        self.member_weights = self._fit_mix(np.concatenate(opinions, axis=1), truth, weights)

    @cached_property
    def out_of_fold(self) -> np.ndarray:
        """(rows, outputs): for each training row, by the models that never saw its fold."""
        return self.predict_rows(np.arange(len(self._folds)))

    def predict_rows(self, rows: Rows) -> np.ndarray:
        """`out_of_fold` for some of the rows only."""
        found = np.empty((len(rows), self.n_outputs), np.float64 if self._numeric else np.float32)
        for fold in np.unique(self._folds[rows]):
            own = self._folds[rows] == fold
            found[own] = self.predict(self._values[rows[own]], fold)
        return found

    def predict(self, values: Floats, without: int | None = None) -> np.ndarray:
        """(rows, outputs), by the models that never saw a fold, or the mean of all folds'."""
        models = self._models if without is None else [self._models[without]]

        def answer(block: Floats) -> Singles:
            mixed = (np.tensordot(self.member_weights, m.opinions(block), 1) for m in models)
            return np.mean([self._link(scores) for scores in mixed], axis=0)

        blocks = 1 + len(values) * (self.n_outputs + LANDMARKS // 2) // _BLOCK_CELLS
        with one_thread():
            parts = side_by_side(*(partial(answer, b) for b in np.array_split(values, blocks)))
        found = np.concatenate(parts)
        return self._low + self._range * found.clip(0, 1).astype(float) if self._numeric else found

    def _link(self, scores: Singles) -> Singles:
        return scores if self._numeric else probabilities(scores)

    def _loss(self, scores: Singles, truth: Singles, weights: Floats) -> float:
        if self._numeric:
            return float(weights @ np.square(scores - truth)[:, 0])
        return float(-weights @ np.log((self._link(scores) * truth).sum(axis=1) + 1e-6))

    def _boost(self, held: list[Floats], truth: Singles, weights: Floats) -> None:
        """Add stages of trees to every fold's booster, for as long as the held rows gain."""
        boosters = [model.boost(own) for model, own in zip(self._models, held, strict=True)]
        least = np.inf
        for _ in range(_MOST_STAGES):
            scores = np.concatenate(side_by_side(*(partial(next, own) for own in boosters)))
            if (loss := self._loss(scores, truth, weights)) > 0.999 * least:
                break
            least = loss

    def _fit_mix(self, opinions: Singles, truth: Singles, weights: Floats) -> Singles:
        """The members' weights that predict the held rows best, by damped steps of Newton's."""
        mix, hold = _USUAL_WEIGHTS, _HOLD
        if self._numeric:  # The loss is in units of its variance, as a log likelihood is.
            usual = self._loss(np.tensordot(mix, opinions, 1), truth, weights)
            hold *= 10 * usual / len(truth) + 1e-12

        def penalised(mix: Floats) -> float:
            loss = self._loss(np.tensordot(mix.astype(np.float32), opinions, 1), truth, weights)
            return loss / (1 + self._numeric) + hold / 2 * np.square(mix - _USUAL_WEIGHTS).sum()

        for _ in range(6):
            predicted = self._link(np.tensordot(mix.astype(np.float32), opinions, 1))
            centred, curvature = opinions, weights[:, None]
            if not self._numeric:
                centred = opinions - np.einsum("mrk,rk->mr", opinions, predicted)[:, :, None]
                curvature = curvature * predicted
            flat = centred.reshape(len(mix), -1).astype(np.float64)
            gradient = flat @ ((predicted - truth) * weights[:, None]).ravel()
            hessian = (flat * curvature.ravel()) @ flat.T + hold * np.eye(len(mix))
            step = np.linalg.solve(hessian, gradient + hold * (mix - _USUAL_WEIGHTS))
            mix = min((mix - step * length for length in (1, 0.3, 0)), key=penalised)
        return mix.astype(np.float32)


def fit_teacher(
    data: Dataset, weights: Floats, folds: Ints, rng: np.random.Generator, care: float = 1
) -> Teacher:
    """`folds` numbers each row's fold from 0. If only one has weight, its models see it too.

    With a `care` below 1, the teacher does only that share of its usual work.
    """
    with one_thread():
        return Teacher(data, weights, folds, care, rng)
