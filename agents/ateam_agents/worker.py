"""Doing jobs. The same code runs in an agent's process and in the coordinator's."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from importlib import import_module
from typing import Protocol

import numpy as np

from ateam.dataset import Ints
from ateam.protocol.jobs import KINDS, NO_SWAPS, RESCORE, Context, Job, Result

CACHED_CELLS = 4_000_000  # of the contexts that are kept ready; each takes some 50 bytes
# What an individual is: prototypes, or the genes of a model. A run loads only its own.
SWAPS, MODELS = "ateam_agents.search.worker", "ateam_agents.model_search.worker"


class _ContextWorker(Protocol):
    cells: int

    def run(self, job: Job, rng: np.random.Generator) -> Result: ...

    def fitness(self, individual: Ints) -> int: ...


class Worker:
    """Runs the jobs of one run, on one thread. It keeps only what it could fetch again."""

    def __init__(self, allow: tuple[str, ...] = ()) -> None:
        self._allow = allow
        self._cache: dict[int, tuple[int, _ContextWorker]] = {}  # by team, last used last
        self._rng = np.random.Generator(np.random.PCG64(0))
        self._rng_state = self._rng.bit_generator.state

    def run(self, job: Job, fetch: Callable[[], Context]) -> Result:
        """Do a job. `fetch` gives its context, and is called only if that is not at hand."""
        return self._prepare(job.team, job.epoch, fetch).run(job, self._seeded(job.seed))

    def fitness(self, team: int, epoch: int, fetch: Callable[[], Context], individual: Ints) -> int:
        """An individual's true fitness, or 0 if it breaks the rules of the context."""
        return self._prepare(team, epoch, fetch).fitness(individual)

    def _seeded(self, seed: int) -> np.random.Generator:
        """The worker's generator, started anew. Making one would take longer than a small job."""
        self._rng_state["state"]["state"] = seed
        self._rng.bit_generator.state = self._rng_state
        return self._rng

    def _prepare(self, team: int, epoch: int, fetch: Callable[[], Context]) -> _ContextWorker:
        entry = self._cache.pop(team, None)
        if entry is None or entry[0] != epoch:
            while sum(kept.cells for _, kept in self._cache.values()) > CACHED_CELLS:
                del self._cache[next(iter(self._cache))]
            context = fetch()
            if context.brief.genes:
                entry = epoch, import_module(MODELS).ModelWorker(context)
            else:
                entry = epoch, import_module(SWAPS).SwapWorker(context, self._allow)
        self._cache[team] = entry
        return entry[1]


def warm_up(*modules: str) -> None:
    """Compile or load the kernels that the jobs of SWAPS or MODELS use; by default, of both."""
    for module in modules or (SWAPS, MODELS):
        for context in import_module(module).example_contexts():
            run = partial(Worker().run, fetch=partial(replace, context))
            first = run(
                Job(0, 0, 0, RESCORE, 0, 1, np.empty((0, context.brief.size), np.int32), NO_SWAPS)
            )
            for kind in KINDS:
                run(Job(0, 0, 1, kind, 0, context.brief.evaluations, first.individuals, NO_SWAPS))
