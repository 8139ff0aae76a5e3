import numpy as np
import pytest

from ateam.sampling import (
    draw_by_odds,
    draw_by_priority,
    ranks_in_groups,
    required_first,
    sample_by_importance,
)


def test_pinned_places_and_each_groups_floor_come_first():
    groups, pinned = np.array([0, 0, 1, 0, 1, 1, 0]), np.arange(7) == 6
    assert ranks_in_groups(groups).tolist() == [0, 1, 0, 2, 1, 2, 3]
    assert required_first(groups, pinned, np.array([1, 2])).tolist() == [0, 2, 4, 6, 1, 3, 5]


@pytest.mark.parametrize("draw", [draw_by_odds, draw_by_priority])
def test_draws_are_distinct_favour_high_odds_and_skip_zeros(draw):
    odds, rng = np.tile([0.0, 1, 9], 1000), np.random.default_rng(0)
    assert sorted(draw(odds, 3000, rng)) == np.flatnonzero(odds).tolist()
    assert np.mean(odds[draw(odds, 300, rng)] == 9) == pytest.approx(0.9, abs=0.05)


def test_a_weighted_sample_stands_in_for_all_rows_without_bias():
    rng = np.random.default_rng(0)
    importance, total = np.array([0, 0.5, 1, 1, 2, 3, 100]), np.zeros(7)
    for _ in range(4000):
        rows, weights = sample_by_importance(importance, 4, rng)
        total[rows] += weights
    assert total / 4000 == pytest.approx(importance, rel=0.1)
