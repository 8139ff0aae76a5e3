"""The two ways in which a teacher sets the stack's targets: on blends, or on the real rows."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Dataset, Floats, Ints, Singles
from ateam.stack.fitting.teacher import MOST_SMOOTHED_ROWS, denoised, fit_mix, opinions

_LATER_SAY = 0.6  # of the second teacher, which has seen more rows than the first


class Material(NamedTuple):
    """What a teacher learns from. The first one does not see the `held` rows."""

    data: Dataset
    weights: Floats
    held: Ints
    rng: np.random.Generator


class BlendTeacher:
    """Gives the blends their probabilities."""

    say = 1.0  # in a target; the rest is the label's

    def __init__(self, material: Material, blends: Dataset) -> None:
        self._material, self._blends = material, blends
        data, weights, held, rng = material
        self._smooth = len(weights) <= MOST_SMOOTHED_ROWS
        fitted = np.delete(np.arange(len(weights)), held)
        asked = blends._replace(
            values=np.vstack([blends.values, data.values[held]]),
            labels=np.concatenate([blends.labels, rng.choice(blends.labels, len(held))]),
        )
        found = opinions(data.take(fitted), weights[fitted], asked, self._smooth, rng)
        self._logs, on_held = np.split(found, [len(blends.labels)], axis=1)
        judges = on_held, data.labels[held], weights[held]
        self._mix = fit_mix(*judges)
        self.noise = self._mix.loss_share(*judges)

    def shares(self) -> Singles:
        """(blends, classes)"""
        return self._mix.shares(self._logs)

    def learn_from_all(self) -> None:
        data, weights, _, rng = self._material
        later = opinions(data, weights, self._blends, self._smooth, rng)
        self._logs += _LATER_SAY * (later - self._logs)


class Softener:
    """Softens the labels of a table that is too long for blends."""

    say, noise = 0.8, 1.0

    def __init__(self, material: Material, shares: Singles) -> None:
        self._material, self._shares = material, shares

    @classmethod
    def if_useful(cls, material: Material) -> "Softener | None":
        shares = denoised(*material)
        return None if shares is None else cls(material, shares)

    def shares(self) -> Singles:
        """(rows, classes)"""
        return self._shares

    def learn_from_all(self) -> None:
        later = denoised(*self._material._replace(held=self._material.held[:0]))
        assert later is not None  # No rows are left that could refute it.
        self._shares += _LATER_SAY * (later - self._shares)
