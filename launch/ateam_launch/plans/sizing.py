"""The price of a number, which rises and falls so that the default ensemble meets its size."""

import numpy as np

from ateam.dataset import Floats

_GROWING_SHARE = 0.7  # of the epochs, in which validation rows judge the sizes
_BOUNDED_GROWING_SHARE = 0.3  # if the size is given
_PATIENCE = 0.3  # the share of those epochs with no better loss that ends them
_SMALLEST_AUTO = 250  # A lower bound would save little, and an easy table stays below this anyway.
_FEWEST_JUDGES = 200  # Fewer validation rows could not tell even a poor model from the best.
_OVERSHOOT = 1.3  # The model grows past its bound at first, and the weakest parts then go.
_STANDARD_ERRORS = 0.5


class Sizing:
    """While *growing*, the price falls and each epoch's validation losses are noted.

    After that the size has a bound, which the price steers towards. Prices are in nats.
    """

    def __init__(self, bound: int | None, epochs: int, first: float, floor: float) -> None:
        self.bound, self.price, self.floor, self.growing = bound, first, floor, True
        self._epochs, self._done = epochs, 0
        self._growing_epochs = max(
            1, round(epochs * (_BOUNDED_GROWING_SHARE if bound else _GROWING_SHARE))
        )
        self._decay = (floor / first) ** (1 / max(1, 0.8 * self._growing_epochs))
        self._seen: list[tuple[int, Floats]] = []

    def note(self, size: int, losses: Floats) -> None:
        """Take in an epoch's size, and the weighted loss of each validation row."""
        self._done += 1
        if self.growing:
            self._seen.append((size, losses))
        if self.bound is None:
            self.price = max(self.price * self._decay, self.floor)
        else:
            slack = np.clip((0.85 - self._done / self._epochs) / 0.4, 0, 1)
            excess = size / (self.bound * (1 + (_OVERSHOOT - 1) * slack))
            self.price = max(self.price * float(np.clip(excess, 0.5, 1.5)) ** 0.8, self.floor)
        stale = len(self._seen) - 1 - self._best() if self.price < 4 * self.floor else 0
        if self.growing and (
            self._done >= self._growing_epochs or stale > _PATIENCE * self._growing_epochs
        ):
            self.end_growth()

    def end_growth(self) -> None:
        """Unless the size is given, take the smallest that the validation rows find as good."""
        self.growing = False
        if self.bound is None and self._seen:
            best = self._seen[self._best()][1]
            sizes = [size for size, losses in self._seen if _as_good(losses, best)]
            if len(best) < _FEWEST_JUDGES:
                sizes = [max(size for size, _ in self._seen)]
            self.bound = max(_SMALLEST_AUTO, min(sizes))
            self._epochs = self._done  # no overshoot

    def _best(self) -> int:
        return int(np.argmin([losses.sum() for _, losses in self._seen]))


def _as_good(losses: Floats, best: Floats) -> bool:
    """Whether a model's loss is within the noise of the best one's, on the same rows."""
    more = losses - best
    return len(more) == 0 or more.mean() <= _STANDARD_ERRORS * more.std() / np.sqrt(len(more))
