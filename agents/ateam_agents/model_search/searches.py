"""The four searches on a model. Each takes it past its bound in its own way, and settles it."""

import numpy as np

from ateam.stack.fitting.draft import Draft
from ateam.stack.fitting.fitter import Fitter

_OVER = 0.5  # the share by which a model outgrows its bound before it is pruned


def random_search(fitter: Fitter, draft: Draft) -> Draft:
    """Grow splits that lie between random prototypes, and let the polish find a use for them."""
    draft = fitter.grown(draft, 0.6 * fitter.room(draft, _OVER), greedy=False)
    draft = fitter.polished(draft, 0.15)
    return fitter.settled(fitter.widened(draft, fitter.room(draft, _OVER)))


def neighbour_search(fitter: Fitter, draft: Draft) -> Draft:
    """Grow no split. Move steps towards the next prototypes, turn sums and regroup categories."""
    draft = fitter.softened(draft)
    return fitter.settled(fitter.widened(draft, fitter.room(draft, 0.7 * _OVER)))


def error_search(fitter: Fitter, draft: Draft) -> Draft:
    """Grow the best splits where the errors are."""
    draft = fitter.grown(draft, 0.75 * fitter.room(draft, _OVER), greedy=True)
    return fitter.settled(fitter.widened(draft, fitter.room(draft, _OVER)))


def tabu_search(fitter: Fitter, draft: Draft) -> Draft:
    """Force out a random split and the weakest parts, though the loss rises, and grow again.

    The inputs of that split are tabu, so that it cannot simply come back.
    """
    task, rng = fitter.task, fitter.rng
    if len(draft.splits):
        # Young splits have less beneath them.
        split = rng.integers(len(draft.splits), size=2).max()
        inputs = draft.terms["input"][draft.terms["feature"] == draft.splits["feature"][split]]
        fitter.tabu[rng.choice(inputs)] = True
        if len(draft.columns(task)) >= task.most_columns:
            draft = fitter.without_column(draft, task.inputs["column"][fitter.tabu][0])
        else:
            draft = draft.without_splits(np.arange(len(draft.splits)) == split)
        draft = fitter.pruned(draft, task.bound * rng.uniform(0.75, 0.95))
    return error_search(fitter, fitter.polished(draft, 0.1))


SEARCHES = {
    "random": random_search,
    "neighbour": neighbour_search,
    "error": error_search,
    "tabu": tabu_search,
}
