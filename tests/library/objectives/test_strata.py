import numpy as np
import pytest

from ateam.objectives.strata import strata_of


@pytest.mark.parametrize("zeros", [0, 0.7, 0.999, 1])
def test_strata_rise_with_the_target_and_none_is_empty(zeros):
    targets = np.random.default_rng(0).lognormal(size=1000) * (np.arange(1000) >= 1000 * zeros)
    labels, count = strata_of(targets)
    assert sorted(set(labels)) == list(range(count))
    assert (np.diff(labels[np.argsort(targets)]) >= 0).all()
    assert zeros or np.bincount(labels).tolist() == [100] * 10


def test_new_targets_fall_in_the_strata_of_the_known_ones():
    labels, count = strata_of(np.array([-5.0, 55, 1e9]), np.arange(100.0))
    assert (labels.tolist(), count) == ([0, 5, 9], 10)
