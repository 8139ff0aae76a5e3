"""The price of a number, which rises and falls so that the default ensemble meets its size."""

from typing import NamedTuple

import numpy as np

from ateam.dataset import Floats

_GROWING_SHARE = 0.7  # of the epochs, in which validation rows judge the sizes
_BOUNDED_GROWING_SHARE = 0.3  # if the size is given
_PATIENCE = 0.3  # the share of those epochs with no better loss that ends them
_STEEPEST_FALL = 1.4  # of the price from one epoch to the next
_OVERSHOOT = 1.1  # The model grows past a given size at first, and the weakest parts then go.
_STANDARD_ERRORS = 0.25  # by which a loss may exceed the best one and still count as good


class _Size(NamedTuple):
    numbers: int
    losses: Floats  # of each judging row, weighted


class Sizing:
    """While the model is `growing`, the price falls and each epoch's losses are noted.

    After that the size has a bound, which the price steers towards. Prices are in nats, and a mean
    loss within `tolerance` of the best counts as good even if the judging rows can tell them apart.
    """

    def __init__(
        self, bound: int | None, epochs: int, first: float, floor: float, tolerance: float
    ) -> None:
        self.bound, self.floor, self.growing = bound, floor, True
        self._epochs, self._done, self._tolerance = epochs, 0, tolerance
        share = _BOUNDED_GROWING_SHARE if bound else _GROWING_SHARE
        self._growing_epochs = max(1, round(epochs * share))
        falling = max(1, 0.8 * self._growing_epochs - 1)
        self.price = min(first, floor * _STEEPEST_FALL**falling)
        self._decay = (floor / self.price) ** (1 / falling)
        self._seen: list[_Size] = []

    def note(self, size: int, losses: Floats) -> None:
        """Take in an epoch's size and losses, and set the next price."""
        self._done += 1
        if self.bound is None:
            self.price = max(self.price * self._decay, self.floor)
        else:
            slack = np.clip((0.85 - self._done / self._epochs) / 0.4, 0, 1)
            excess = size / (self.bound * (1 + (_OVERSHOOT - 1) * slack))
            self.price = max(self.price * float(np.clip(excess, 0.5, 1.5)) ** 0.8, self.floor)
        if self.growing:
            self._seen.append(_Size(size, losses))
            stale = len(self._seen) - 1 - self._best() if self.price < 4 * self.floor else 0
            if self._done >= self._growing_epochs or stale > _PATIENCE * self._growing_epochs:
                self.end_growth()

    def end_growth(self) -> None:
        """Unless the size is given, take the smallest that the judging rows find as good.

        If that is the latest one, the model is still improving, and it stays without a bound.
        """
        self.growing = False
        if self.bound is None and self._seen:
            best = self._seen[self._best()].losses
            good = [size for size in self._seen if self._good(size.losses - best)]
            if good[0] is not self._seen[-1]:
                self.bound = min(size.numbers for size in good)
            self._epochs = self._done  # so that there is no overshoot

    def _best(self) -> int:
        return int(np.argmin([size.losses.sum() for size in self._seen]))

    def _good(self, more: Floats) -> bool:
        noise = _STANDARD_ERRORS * more.std() / np.sqrt(len(more))
        return bool(more.mean() <= max(noise, self._tolerance))
