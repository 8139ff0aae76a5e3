"""How much work the default model's search gets. It goes by the table and the effort alone."""

import math
from typing import NamedTuple

_STEPS = 600  # of gradient descent in a job
# The largest model that the teams grow has so many numbers for each root of rows times outputs.
_TOP, _MOST_TOP = 12, 6000
_RUNG_SECONDS, _FINAL_SECONDS = 0.5, 3.0  # for all teams together, on a table of middling length


class Budget(NamedTuple):
    effort: float
    rows: int
    outputs: int

    @property
    def width(self) -> int:
        """The jobs that one team has under way."""
        return max(1, round(2 * math.sqrt(self.effort)))

    @property
    def steps(self) -> int:
        return round(_STEPS * min(max(self.effort, 0.05) ** 0.4, max(1, self.effort**0.2)))

    @property
    def top(self) -> int:
        """Many classes need a larger model before it tells them apart at all."""
        usual = min(_TOP * math.sqrt(self.rows * self.outputs), _MOST_TOP)
        usual *= min(max(self.effort, 0.1) ** 0.7, max(1, self.effort**0.2))
        return round(max(usual, 60 + 8 * self.outputs))

    def seconds(self, numbers: float) -> float:
        """A forecast for one job."""
        batch = min(max(numbers / 400, 4), 24)
        return 0.012 + self.steps * batch * (numbers + 20 * self.outputs) * 2.4e-8

    def rung_jobs(self, numbers: float) -> int:
        """For each team, in whole rounds."""
        return self._jobs(_RUNG_SECONDS, numbers, 1, 2)

    def final_jobs(self, numbers: float) -> int:
        """For each team, in each of the two epochs that search on all rows."""
        return self._jobs(_FINAL_SECONDS / 2, numbers, 0, 8)

    def _jobs(self, seconds: float, numbers: float, fewest: int, most: int) -> int:
        """Any effort buys as many times the work that an effort of 1 does."""
        usual, length = self._replace(effort=1), min(1, math.sqrt(self.rows / 3000))
        rounds = min(max(seconds * length / (8 * usual.seconds(numbers)), fewest), most)
        jobs = 2 * rounds * self.effort * usual.seconds(numbers) / self.seconds(numbers)
        return self.width * max(fewest, round(jobs / self.width))
