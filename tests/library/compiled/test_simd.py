import numpy as np
import pytest

from ateam.compiled import simd
from ateam.compiled.jit import kernel


@kernel
def masks(cells, at, bound):
    below, up_to = simd.mask_below(cells, at, bound), simd.mask_up_to(cells, at, bound)
    return below, up_to, simd.mask_equal(cells, at, bound), simd.mask_above(cells, at, bound)


@pytest.mark.parametrize(
    ("kind", "values"), [(np.uint16, [1, 40_000, 65_000]), (np.float64, [-1, 2, 3, np.nan])]
)
def test_masks_compare_as_numpy_does(kind, values):
    cells, bound = np.random.default_rng(0).choice(values, 70).astype(kind), kind(values[1])
    found = np.unpackbits(np.array(masks(cells, 6, bound)).view(np.uint8), bitorder="little")
    tests = np.less, np.less_equal, np.equal, np.greater
    assert np.array_equal(found.reshape(4, 64), [test(cells[6:], bound) for test in tests])
