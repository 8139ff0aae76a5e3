"""Each column's part of the default model's scores.

A split changes the expected scores by `lead * (gate - odds)` times its parent's reach. `lead` is
how much more the second child is worth than the first, and `odds` the training rows' mean gate.
"""

from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from ateam.compiled.jit import kernel, step
from ateam.dataset import Floats, Records, Rows
from ateam.ensembles.explaining import divide_change

if TYPE_CHECKING:
    from ateam.stack.model.ensemble import SparseEnsemble


class Expectations(NamedTuple):
    base: Floats  # (outputs,): the scores before any split is asked
    leads: Floats  # (splits, outputs)
    odds: Floats  # (splits,)


class _Tests(NamedTuple):
    """What the splits test, as in `SparseEnsemble`."""

    splits: Records
    terms: Records
    term_starts: Rows


def expectations(ensemble: "SparseEnsemble") -> Expectations:
    expected = ensemble.vote_table(ensemble.votes["value"])
    first, second = ensemble.shares[1::2] + 1e-300, ensemble.shares[2::2] + 1e-300
    odds = second / (first + second)
    for split, parent in reversed(list(enumerate(ensemble.splits["parent"]))):
        below, above = expected[2 * split + 1], expected[2 * split + 2]
        expected[parent] += (1 - odds[split]) * below + odds[split] * above
    return Expectations(expected[0], expected[2::2] - expected[1::2], odds)


def score_parts(ensemble: "SparseEnsemble", values: Floats) -> Floats:
    expected, starts = expectations(ensemble), ensemble.term_starts
    parts = np.zeros((len(values), 1 + values.shape[1], ensemble.n_classes))
    parts[:, 0] = expected.base
    # Copies are writable, whereas joblib's memory maps would make numba compile again.
    tests = _Tests(np.array(ensemble.splits), np.array(ensemble.terms), starts)
    shares = np.empty(len(ensemble.terms))
    for rows, reach, cells in ensemble.trace(values):
        _add_changes(tests, expected, reach, np.ascontiguousarray(cells), shares, parts[rows])
    return parts


@kernel
def _add_changes(
    tests: _Tests,
    expected: Expectations,
    reach: Floats,
    cells: Floats,
    shares: Floats,
    parts: Floats,
) -> None:
    """Add what each split changes to the parts of its columns. `shares` is scratch."""
    for row in range(len(parts)):
        for place in range(len(tests.splits)):
            split, lead = tests.splits[place], expected.leads[place]
            move = reach[row, 2 * place + 2] - expected.odds[place] * reach[row, split.parent]
            if move == 0:
                continue
            if split.named:
                _add(parts[row, 1 + split.column], move, lead)
                continue
            start, end = tests.term_starts[split.feature], tests.term_starts[split.feature + 1]
            for at in range(start, end):
                push = tests.terms[at]["weight"] * (cells[row, at] - tests.terms[at]["mean"])
                shares[at] = push if move > 0 else -push
            divide_change(shares[start:end])
            for at in range(start, end):
                _add(parts[row, 1 + tests.terms[at].column], shares[at] * move, lead)


@step
def _add(part: Floats, factor: float, lead: Floats) -> None:
    for output in range(len(part)):
        part[output] += factor * lead[output]
