"""How much work the default model's search gets. It goes by the table and the effort alone."""

import math
from typing import NamedTuple

from ateam.stack.fitting.fitter import batch_for

_STEPS = 600  # of gradient descent in a job
# The largest model that the teams grow has so many numbers for each root of rows times outputs.
_TOP, _MOST_TOP = 10, 5000
_POLISHED = 6000  # numbers times jobs' steps, in the last polish of a middling model
_POLISH_SECONDS = 1.0
_LONG_JOBS = 700  # numbers, below which the jobs on all rows are longer and fewer
_RUNG_SECONDS, _FINAL_SECONDS = 0.5, 1.5  # for all teams together, on a table of middling length


class StackBudget(NamedTuple):
    effort: float
    rows: int
    outputs: int

    @property
    def usual(self) -> "StackBudget":
        return self._replace(effort=1)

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
        usual = min(_TOP * math.sqrt(self.rows * (self.outputs + 2)), _MOST_TOP)
        usual *= min(max(self.effort, 0.1) ** 0.7, max(1, self.effort**0.2))
        return round(max(usual, 60 + 8 * self.outputs))

    def seconds(self, numbers: float, length: float = 1) -> float:
        """A forecast for one job, of `length` times the usual steps."""
        blocks = length * self.steps * batch_for(numbers)
        return 0.012 + blocks * (numbers + 20 * self.outputs) * 2.4e-8

    def rung_jobs(self, numbers: float) -> int:
        """For each team, in whole rounds."""
        return self._jobs(_RUNG_SECONDS, numbers, 1, 1, 2)

    def final_search(self, numbers: float, given: bool) -> tuple[int, int]:
        """Each team's jobs in an epoch on all rows, and their steps.

        Unless its size is `given`, a model has room for what the teams found, and only an effort
        above the usual one searches on. A small model's steps cost little beside the rest of a job.
        """
        length = min(2.5, max(1, math.sqrt(_LONG_JOBS / max(1, numbers))))
        seconds = _FINAL_SECONDS * (1 if given else 0.4 * max(0, 1 - 1 / self.effort))
        return self._jobs(seconds, numbers, length, 0, 8), round(length * self.steps)

    def last_polish(self, numbers: float) -> tuple[int, int]:
        """The jobs of all teams together, and their steps. A long job beats several short ones."""
        length = min(3, max(1.5, _POLISHED / max(1, numbers)))
        jobs = _POLISH_SECONDS * self.effort / (length * self.seconds(numbers))
        return max(2, round(jobs)), round(length * self.steps)

    def _jobs(self, seconds: float, numbers: float, length: float, fewest: int, most: int) -> int:
        """Any effort buys as many times the work that an effort of 1 does."""
        usual = self.usual.seconds(numbers, length)
        rounds = min(max(seconds * min(1, math.sqrt(self.rows / 3000)) / (8 * usual), fewest), most)
        jobs = 2 * rounds * self.effort * usual / self.seconds(numbers, length)
        return self.width * max(fewest, round(jobs / self.width))
