"""The choice of a model's size, from the out-of-fold losses of a ladder of sizes."""

import math
from dataclasses import dataclass, field

_GAIN = 0.003  # the share of the loss that twice the size must save, unless the size is given
_HARM = 0.015  # the share by which it must raise the loss, for a given size not to be used
_FLOOR = 0.1  # the share of a constant's loss that is added to each, so a tiny loss is not chased
_VOTE_GAINS = 0.012, 0.028  # of the top rungs, above which two teams vote, and four
# A vote that adds a share to the loss saved over a constant earns so many numbers times that share.
_VOTE_NUMBERS = 7000
_CHEAP = 1500  # numbers, up to which a rung that gains nothing does not end the climb
_UNBOUNDED = 1 << 40


@dataclass
class Ladder:
    """Each rung has twice the size of the one below. Sizes are in the units of the prices."""

    rungs: list[int]
    most: int  # the size of the final model, at most
    given: bool  # whether the user set `most`
    number: float  # the price of a typical number
    high: int  # A rung above half of this is as high as the usual effort gets.
    blind_loss: float = 0.0  # of a constant
    losses: list[float] = field(default_factory=list)  # of the rungs that were climbed

    @classmethod
    def up_to(
        cls, least: int, affordable: int, most: int | None, number: float, usual: int = _UNBOUNDED
    ) -> "Ladder":
        """Each team can afford to grow `affordable` numbers, and at the usual effort `usual`."""
        top = round(affordable * number)
        top = most if most and most < max(2 * top, _CHEAP * number) else top
        count = 1 + max(0, math.floor(math.log2(top / least)))
        rungs = [top >> shift for shift in reversed(range(count))]
        high = top if top == most else min(top, round(usual * number))
        return cls(rungs, most or _UNBOUNDED, most is not None, number, high)

    @property
    def best(self) -> int:
        """The rung with the least loss. More size must pay for itself, unless it was asked for."""
        price = 1 - _HARM if self.given else 1 + _GAIN
        return min(range(len(self.losses)), key=lambda rung: self._cost(rung) * price**rung)

    @property
    def finished(self) -> bool:
        climbed = len(self.losses)
        if climbed in (0, len(self.rungs)):
            return climbed > 0
        cheap = self.rungs[climbed] <= _CHEAP * self.number
        return climbed - 1 - self.best >= (3 if cheap else 1)

    @property
    def voters(self) -> int:
        """The teams whose models are joined: more than one if the loss still falls at the top.

        A higher rung that more effort has tried in vain does not take that vote away.
        """
        best = self.best
        if not best or 2 * self.rungs[best] <= self.high or self.rungs[best] == self.most:
            return 1
        doublings = min(2, best)  # One alone is too noisy a measure.
        gain = 1 - (self._cost(best) / self._cost(best - doublings)) ** (1 / doublings)
        return 4 if self.given else 2 ** sum(gain > least for least in _VOTE_GAINS)

    def room_for_vote(self, gain: float) -> int:
        """What a team's model may grow by, if the teams' vote has so much less loss than they."""
        saved = max(0.0, self.blind_loss - self.losses[self.best]) + _FLOOR**2 * self.blind_loss
        return round(_VOTE_NUMBERS * self.number * max(0.0, gain) / saved)

    def _cost(self, rung: int) -> float:
        return self.losses[rung] + _FLOOR * self.blind_loss
