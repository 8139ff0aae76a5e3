import os
import subprocess
import sys
from typing import NamedTuple

import numpy as np
import pytest

from ateam.compiled.layouts import layout_test
from ateam.compiled.pinning import brief_kernel

RECORD = [("a", "f4"), ("b", "i4")]


class State(NamedTuple):
    cells: np.ndarray
    inner: tuple


def arguments(cells=None, inner=None, factor=2):
    cells = np.ones((2, 3)) if cells is None else cells
    return State(cells, inner or (np.zeros(2, RECORD), 1.0)), factor


@brief_kernel
def scaled(state, factor):
    return state.cells[0, 0] * factor


@pytest.mark.parametrize(
    "changed",
    [
        arguments(np.ones((2, 3), np.int64)),
        arguments(np.ones(6)),
        arguments(np.ones((2, 3), order="F")),
        arguments(np.ones((2, 6))[:, ::2]),
        arguments(np.frombuffer(bytes(48)).reshape(2, 3)),
        arguments(inner=(np.zeros(2, RECORD[::-1]), 1.0)),
        arguments(inner=(np.zeros(2, RECORD),)),
        arguments(inner=(None, 1.0)),
        arguments(factor=2.5),
        arguments()[:1],
    ],
)
def test_a_pinned_kernel_refuses_other_types(changed):
    assert scaled(*arguments()) == 2
    with pytest.raises(TypeError, match="scaled takes"):
        scaled(*changed)
    assert scaled(*arguments(np.full((1, 5), 3.0), factor=4)) == 12


def test_the_quick_test_passes_other_arrays_of_the_same_types():
    unchanged = layout_test((State(np.ones((2, 3)), (1,)), 2))
    other = State(np.ones((1, 9), np.dtype(float).newbyteorder("<")), (7,)), 5
    assert unchanged(id(other))


def test_running_without_the_compiler_is_refused_in_a_line(tmp_path):
    command = [sys.executable, "-m", "ateam_launch", "launch"]
    environment = os.environ | {"NUMBA_DISABLE_JIT": "1"}
    done = subprocess.run(command, env=environment, cwd=tmp_path, capture_output=True, text=True)
    assert done.returncode == 2 and "unset NUMBA_DISABLE_JIT" in done.stderr
    assert len(done.stderr.splitlines()) == 1
