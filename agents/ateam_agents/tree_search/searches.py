"""The four searches on a tree. Each takes a count of moves, and returns the best that it saw."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from ateam.dataset import Ints
from ateam.sampling import draw_by_odds
from ateam.stack.fitting.grower import Grower
from ateam.stack.fitting.tree import Tree, route
from ateam.stack.fitting.votes import Votes

Generator = np.random.Generator
_TABU_TENURE = 3


class Individual(NamedTuple):
    prototypes: Ints  # places among the candidates, in rising order
    tree: Tree  # with only the splits that pay
    votes: Votes

    @property
    def gain(self) -> float:
        return float(self.votes.gains[0])


def judged(grower: Grower, prototypes: Ints, tree: Tree) -> Individual:
    """Pruning can change the votes a little, so it goes on until judging again changes nothing."""
    votes = grower.judge(tree)
    while not votes.gains[tree.splits].all():
        tree = tree.pruned(votes.gains > 0)[0]
        votes = grower.judge(tree)
    return Individual(prototypes, tree, votes)


def random_search(grower: Grower, best: Individual, rng: Generator, moves: int) -> Individual:
    """Grow a random branch again, on random prototypes."""
    for _ in range(moves):
        best = _better(best, _regrown(grower, best, _some_branch(best, rng), rng))
    return best


def neighbour_search(grower: Grower, best: Individual, rng: Generator, moves: int) -> Individual:
    """Turn and shift each split a little, to suit the rows near it."""
    for _ in range(moves):
        moved = grower.move_splits(best.tree, best.votes.odds, rng)
        best = _better(best, judged(grower, best.prototypes, moved))
    return best


def error_search(grower: Grower, best: Individual, rng: Generator, moves: int) -> Individual:
    """Give up the weakest splits, and grow on where the stack is most wrong."""
    errors = grower.task.errors[: grower.task.candidates].sum(axis=(1, 2, 3), dtype=np.float64)
    for _ in range(moves):
        splits = best.tree.splits
        weakest = splits[np.argsort(best.votes.gains[splits], kind="stable")[: len(splits) // 5]]
        prototypes = np.sort(draw_by_odds(errors + 1e-12, len(best.prototypes), rng)).astype(
            np.int32
        )
        tree = best.tree.pruned(~np.isin(np.arange(len(best.tree.nodes)), weakest))[0]
        tree = grower.grow(tree, np.flatnonzero(tree.nodes["first"] == 0), prototypes, rng, True)
        best = _better(best, judged(grower, prototypes, tree))
    return best


def tabu_search(grower: Grower, best: Individual, rng: Generator, moves: int) -> Individual:
    """Grow a branch again even if that loses, and leave branches at its depth alone for a while."""
    current, resting = best, list[int]()
    for _ in range(moves):
        depths = _depths(current.tree)
        branch = _some_branch(current, rng, np.isin(depths, resting[-_TABU_TENURE:]))
        resting.append(depths[branch])
        current = _regrown(grower, current, branch, rng)
        best = _better(best, current)
    return best


def _better(old: Individual, new: Individual) -> Individual:
    return new if new.gain >= old.gain else old


def _some_branch(individual: Individual, rng: Generator, barred: np.ndarray | bool = False) -> int:
    """A random split below the root, or the root if there is none."""
    odds = 1.0 * (individual.votes.gains > 0) * np.logical_not(barred)
    odds[0] = 0
    return int(draw_by_odds(odds, 1, rng)[0]) if odds.any() else 0


def _depths(tree: Tree) -> np.ndarray:
    depths = np.zeros(len(tree.nodes), np.intp)
    for node in tree.splits:
        depths[tree.nodes["first"][node] :][:2] = depths[node] + 1
    return depths


def _regrown(grower: Grower, old: Individual, branch: int, rng: Generator) -> Individual:
    """Swap a branch's prototypes for other candidates that reach it, and grow it on those."""
    tree, homes = old.tree.pruned(np.arange(len(old.tree.nodes)) != branch)
    candidates = np.arange(grower.task.candidates, dtype=np.int32)
    inside, chosen = route(tree, grower.task.cells, candidates) == homes[branch], candidates < 0
    chosen[old.prototypes] = True
    chosen[inside] = rng.permutation(chosen[inside])
    prototypes = candidates[chosen]
    return judged(grower, prototypes, grower.grow(tree, homes[[branch]], prototypes, rng, True))


SEARCHES: dict[str, Callable[[Grower, Individual, Generator, int], Individual]] = {
    "random": random_search,
    "neighbour": neighbour_search,
    "error": error_search,
    "tabu": tabu_search,
}
