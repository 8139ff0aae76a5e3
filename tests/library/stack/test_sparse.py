"""The default ensemble's fitted form: its scores, its size and its bytes."""

from contextlib import suppress

import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from ateam import InputError
from ateam.stack.model.arrays import pack_sparse, unpack_sparse
from sparse_models import plain_scores, random_ensemble, random_rows

ARITY = np.array([0, 3, 0, 0, 70, 0], np.int32)


@pytest.mark.parametrize("seed", range(5))
def test_scores_follow_the_definition_and_add_up_over_the_trees(seed):
    rng = np.random.default_rng(seed)
    ensemble, rows = random_ensemble(ARITY, 3, rng), random_rows(ARITY, 150, rng)
    scores, base = ensemble.scores(rows), ensemble.subset([]).scores(rows)
    assert_allclose(scores, [plain_scores(ensemble, row) for row in rows], atol=1e-12)
    alone = [ensemble.subset([tree]).scores(rows) - base for tree in range(ensemble.n_trees)]
    assert_allclose(base + sum(alone), scores, atol=1e-9)


def test_damaged_bytes_are_refused_or_safe():
    rng = np.random.default_rng(0)
    ensemble, rows = random_ensemble(ARITY, 3, rng), random_rows(ARITY, 10, rng)
    packed, opened = pack_sparse(ensemble), 0
    assert_array_equal(unpack_sparse(packed, ARITY, 3).scores(rows), ensemble.scores(rows))
    for name in [name for name in packed if packed[name]] * 100:
        damaged = bytearray(packed[name])
        damaged[rng.integers(len(damaged))] = rng.choice([0, 1, 2, 127, 255])
        with suppress(InputError):
            found = unpack_sparse(packed | {name: bytes(damaged)}, ARITY, 3)
            assert_allclose(
                found.scores(rows[:2]), [plain_scores(found, row) for row in rows[:2]], atol=1e-9
            )
            opened += 1
    assert 0 < opened < 100 * len(packed)
