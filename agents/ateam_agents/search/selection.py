"""The individual that an evaluator holds, and the swaps that it admits."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ateam.compiled.jit import kernel
from ateam.compiled.pinning import brief_kernel
from ateam.dataset import Ints, Words

REFUSED = -1  # the score of a swap that was not allowed, and so not evaluated


class Selection(NamedTuple):
    """Candidates are numbered by their place in the problem, not by their training row."""

    individual: Ints  # (slots,)
    chosen: NDArray[np.bool_]  # (candidates,)
    groups: Ints  # (candidates,): clusters in a strict problem, else classes
    members: Ints  # (groups,): prototypes of each
    floors: Ints  # (groups,): the fewest that each may have
    pinned: NDArray[np.bool_]  # (candidates,): those that never leave
    fitness: NDArray[np.int64]  # (1,)


@kernel
def admits(selection: Selection, slot: int, candidate: int) -> bool:
    """Whether the candidate is new, and the slot's prototype and group can spare the slot."""
    leaving = selection.individual[slot]
    group = selection.groups[leaving]
    spare = selection.members[group] > selection.floors[group]
    allowed = spare or group == selection.groups[candidate]
    return allowed and not (selection.chosen[candidate] or selection.pinned[leaving])


@kernel
def swap(selection: Selection, slot: int, candidate: int, fitness: int) -> None:
    """Put a candidate into a slot."""
    leaving = selection.individual[slot]
    selection.chosen[leaving], selection.chosen[candidate] = False, True
    selection.members[selection.groups[leaving]] -= 1
    selection.members[selection.groups[candidate]] += 1
    selection.individual[slot], selection.fitness[0] = candidate, fitness


@brief_kernel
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
