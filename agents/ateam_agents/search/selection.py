"""The individual that an evaluator holds, and the swaps that it admits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.jit import kernel
from ateam.compiled.pinning import pinned_kernel
from ateam.dataset import Ints, Words

REFUSED = -1  # the score of a swap that was not allowed, and so not evaluated


class Selection(NamedTuple):
    """Candidates are numbered by their place in the problem, not by their training row."""

    individual: Ints  # (slots,)
    chosen: NDArray[np.bool_]  # (candidates,)
    groups: Ints  # (candidates,): clusters in a strict problem, else classes. None may die out.
    members: Ints  # (groups,): prototypes of each
    fitness: NDArray[np.int64]  # (1,)


@kernel
def admits(selection: Selection, slot: int, candidate: int) -> bool:
    """Whether the candidate is new, and the slot's group would keep a prototype."""
    leaving = selection.groups[selection.individual[slot]]
    spare = selection.members[leaving] > 1 or leaving == selection.groups[candidate]
    return spare and not selection.chosen[candidate]


@kernel
def swap(selection: Selection, slot: int, candidate: int, fitness: int) -> None:
    """Put a candidate into a slot."""
    leaving = selection.individual[slot]
    selection.chosen[leaving], selection.chosen[candidate] = False, True
    selection.members[selection.groups[leaving]] -= 1
    selection.members[selection.groups[candidate]] += 1
    selection.individual[slot], selection.fitness[0] = candidate, fitness


@pinned_kernel
def move_to(selection: Selection, individual: Ints, changed: Words) -> int:
    """Hold another individual. List the slots that changed, and count them."""
    count = 0
    for slot in range(len(individual)):
        leaving = selection.individual[slot]
        if individual[slot] != leaving:
            changed[count] = slot
            count += 1
            if leaving >= 0:
                selection.chosen[leaving] = False
                selection.members[selection.groups[leaving]] -= 1
    for slot in changed[:count]:
        selection.individual[slot] = candidate = individual[slot]
        selection.chosen[candidate] = True
        selection.members[selection.groups[candidate]] += 1
    return count
