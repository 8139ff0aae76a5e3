"""The four searches. Each spends a budget of swaps on the individual that an evaluator holds."""

from collections.abc import Callable
from operator import itemgetter

from ateam_agents.search.evaluator import Evaluator
from ateam_agents.search.moves import Generator, Moves
from ateam_agents.search.selection import REFUSED

_AIMED_AT_ONCE = 64  # swaps drawn before looking at the individual again
_TABU_NEIGHBOURHOOD = 24
_TABU_TENURE = 5


def random_search(evaluator: Evaluator, moves: Moves, rng: Generator, budget: int) -> None:
    """Try random rows."""
    evaluator.climb(moves.anywhere(rng, budget), any_slot=True)


def neighbour_search(evaluator: Evaluator, moves: Moves, rng: Generator, budget: int) -> None:
    """Nudge prototypes to rows near them, which moves the borders a little."""
    for count in _portions(budget, _AIMED_AT_ONCE):
        evaluator.climb(moves.nearby(rng, count))


def error_search(evaluator: Evaluator, moves: Moves, rng: Generator, budget: int) -> None:
    """Bring in rows from where the learner is wrong."""
    for count in _portions(budget, _AIMED_AT_ONCE):
        evaluator.climb(moves.towards(rng, evaluator.misses(), count), any_slot=True)


def tabu_search(evaluator: Evaluator, moves: Moves, rng: Generator, budget: int) -> None:
    """Take the best of some swaps even if it loses, and leave its slot alone for a while."""
    start = best = evaluator.individual.copy()
    start_fitness = best_fitness = evaluator.fitness
    free_from: dict[int, int] = {}  # the turn from which a slot may change again
    for turn, count in enumerate(_portions(budget, min(_TABU_NEIGHBOURHOOD, -(-budget // 2)))):
        swaps = moves.anywhere(rng, count)
        offers = zip(evaluator.probe(swaps).tolist(), swaps.tolist(), strict=True)
        # A tabu swap is still taken if it beats everything seen so far.
        allowed = [
            (score, slot, candidate)
            for score, (slot, candidate) in offers
            if score != REFUSED and (free_from.get(slot, 0) <= turn or score > best_fitness)
        ]
        if not allowed:
            continue
        _, slot, candidate = max(allowed, key=itemgetter(0))
        current = evaluator.individual.copy()
        current[slot], free_from[slot] = candidate, turn + 1 + _TABU_TENURE
        evaluator.load(current)
        if evaluator.fitness >= best_fitness:
            best, best_fitness = current, evaluator.fitness
    evaluator.load(best)
    if best_fitness > start_fitness:
        evaluator.gains.append(evaluator.changes_since(start))


def _portions(budget: int, size: int) -> list[int]:
    whole, rest = divmod(budget, max(1, size))
    return [size] * whole + [rest] * (rest > 0)


SEARCHES: dict[str, Callable[[Evaluator, Moves, Generator, int], None]] = {
    "random": random_search,
    "neighbour": neighbour_search,
    "error": error_search,
    "tabu": tabu_search,
}
