"""Which individual a job starts from, and which one its result replaces.

`born` is the number of the job that brought each individual, and `draw` is a large random number.
"""

from collections.abc import Callable
from typing import NamedTuple


class Strategy(NamedTuple):
    choose: Callable[[list[int], list[int], int], int]  # (fitness, born, draw) -> the parent
    displace: Callable[[list[int], list[int], int, int], int | None]  # (..., the result's fitness)
    hints: bool  # whether jobs are told of each other's gains


def _best(fitness: list[int], born: list[int], draw: int) -> int:
    """The newest among equals, so that the search drifts across plateaus."""
    return max(zip(fitness, born, range(len(born)), strict=True))[2]


def _any(fitness: list[int], born: list[int], draw: int, newcomer: int = 0) -> int:
    return draw % len(fitness)


def _worst(fitness: list[int], born: list[int], draw: int, newcomer: int) -> int | None:
    lowest, _, place = min(zip(fitness, born, range(len(born)), strict=True))
    return place if newcomer >= lowest else None


def _first_worse(fitness: list[int], born: list[int], draw: int, newcomer: int) -> int | None:
    for place, value in enumerate(fitness):
        if value < newcomer:
            return place
    return None


BY_NAME = {
    "elitist": Strategy(_best, _worst, hints=True),
    "rm-rr": Strategy(_any, _any, hints=False),
    "rm-rw": Strategy(_any, _first_worse, hints=False),
}
