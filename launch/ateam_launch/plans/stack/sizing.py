"""The choice of a model's size, from the out-of-fold losses of a ladder of sizes."""

import math
from dataclasses import dataclass, field

_GAIN = 0.006  # the share of the loss that twice the size must save, unless the size is given
_CHEAP = 1000  # numbers, up to which a rung that gains nothing does not end the climb


@dataclass
class Ladder:
    """Each rung has twice the size of the one below. Sizes are in the units of the prices."""

    rungs: list[int]
    most: int  # the size of the final model, at most
    given: bool  # whether the user set `most`
    number: float  # the price of a typical number
    losses: list[float] = field(default_factory=list)  # of the rungs that were climbed

    @classmethod
    def up_to(cls, least: int, top: int, most: int, given: bool, number: float) -> "Ladder":
        """The teams can afford models of the size `top`."""
        top = most if most < 1.5 * top else top
        count = 1 + max(0, math.floor(math.log2(top / least)))
        return cls([top >> shift for shift in range(count)][::-1], most, given, number)

    @property
    def best(self) -> int:
        """The rung whose loss is least, once each doubling has paid its price."""
        price = 1 - _GAIN / 2 if self.given else 1 + _GAIN
        return min(range(len(self.losses)), key=lambda rung: self.losses[rung] * price**rung)

    @property
    def finished(self) -> bool:
        climbed = len(self.losses)
        if climbed in (0, len(self.rungs)):
            return climbed > 0
        cheap = self.rungs[climbed] <= _CHEAP * self.number
        return climbed - 1 - self.best >= (2 if cheap else 1)

    @property
    def size(self) -> int:
        """That of the best rung or, if the loss still falls at the top, up to four times that.

        Each further doubling is taken to gain half of what the one before it did.
        """
        best, doublings = self.best, 0
        if 0 < best == len(self.rungs) - 1:
            gain = 1 - self.losses[best] / self.losses[best - 1]
            doublings = int(gain > 2 * _GAIN) + int(gain > 4 * _GAIN)
        return min(self.most, self.rungs[best] << doublings)
