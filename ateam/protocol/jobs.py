"""What the coordinator, the memory and the agents hand to each other.

An individual is an int32 array of distinct row numbers of the training table, one per slot. For the
default model it is instead the *genes* of a whole model, whose splits name their prototypes.
"""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Individuals = NDArray[np.int32]  # (individuals, slots)
Fitnesses = NDArray[np.int64]  # (individuals,)
Swaps = NDArray[np.int32]  # (swaps, 2): a slot, and the row to put there

# Random search, local search among neighbours, local search aimed at errors, tabu search.
KINDS = ("random", "neighbour", "error", "tabu")
# The kind of an epoch's job 0, which repairs and rescores the population, or makes the first one.
RESCORE = "rescore"
STRATEGIES = ("elitist", "rm-rr", "rm-rw")
MAX_SWAPS = 64  # in a job's hints, and in a result's gains
NO_SWAPS = np.empty((0, 2), np.int32)


@dataclass(frozen=True)
class Rules:
    """What holds for a whole run."""

    teams: int
    rows: int  # in the training table
    population: int  # individuals per team
    width: int  # job k is drawn from the population as it stood after commit k - width
    strategy: str
    seed: int
    elastic: bool = False  # The width grows with the agents, so the seed does not fix the result.


@dataclass(frozen=True)
class Brief:
    """What the memory needs to know of a context: one team's orders for one epoch."""

    size: int  # slots or genes in an individual
    total: int  # the fitness of an individual that gets every scoring row right
    jobs: int  # search jobs in the epoch, after job 0
    evaluations: int  # per search job
    patience: int  # the epoch ends early after this many evaluations with no better best
    genes: bool = False  # whether an individual is genes, which the memory does not read
    # For the log, where an individual is a model: what the epoch is for, and the loss that each
    # unit of fitness below `total` stands for.
    stage: str = ""
    loss_unit: float = 0.0


@dataclass(frozen=True, eq=False)
class Context:
    """All that a fitness depends on. Only agents look inside `options` and `arrays`."""

    brief: Brief
    options: Mapping[str, bool | int | float | str]
    arrays: Mapping[str, NDArray[np.generic]]  # contexts often share these very objects

    def array(self, name: str, dtype: type, ndim: int = 1) -> Any:
        """One of the arrays, as compiled code needs it. Raises KeyError or ValueError."""
        if self.arrays[name].dtype != dtype or self.arrays[name].ndim != ndim:
            raise ValueError(f"{name} has the wrong type")
        # A read-only array would make numba compile every kernel again.
        return np.require(self.arrays[name], requirements=["C", "W", "A", "E"])


@dataclass(eq=False, slots=True)  # A frozen one takes three times as long to make.
class Job:
    """A pure piece of work: with the context of (team, epoch), it fixes its result."""

    team: int
    epoch: int
    number: int  # within the team's epoch
    kind: str  # one of KINDS, or RESCORE
    seed: int
    evaluations: int  # for RESCORE, the count of individuals to return
    parents: Individuals  # one to improve; for RESCORE the last population, at first empty
    hints: Swaps  # gains of the latest commits, to merge into the parent


@dataclass(eq=False, slots=True)
class Result:
    """An agent's answer to the job (team, epoch, number)."""

    team: int
    epoch: int
    number: int
    individuals: Individuals  # one; for RESCORE the whole population
    fitness: Fitnesses
    gains: Swaps  # the job's own swaps that raised the fitness
    evaluations: int
    size: int = 0  # of the first individual's model, for the log


@dataclass(frozen=True, eq=False)
class Standing:
    """A team at the end of an epoch, or at the moment that the run was stopped."""

    individuals: Individuals  # the population, best first
    fitness: Fitnesses
    start: NDArray[np.int32]  # the best individual of job 0, before any search in this epoch
    start_fitness: int
    jobs: int  # committed in this epoch
    evaluations: int  # of those jobs
