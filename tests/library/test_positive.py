import numpy as np
import pytest

from ateam.positive import positive_class


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        (["No", "Yes"], 1),
        (["YES", "no"], 0),
        ([False, True], 1),
        ([0.0, 1.0], 1),
        (["-1", "1"], 1),
        (["1", "2"], None),
        (["bad", "good"], None),
        (["maybe", "no", "yes"], None),
    ],
)
def test_only_a_known_pair_has_a_positive_class_of_its_own(classes, expected):
    assert positive_class(np.array(classes)) == expected
