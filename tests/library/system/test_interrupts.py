import _thread
import signal
import sys

import pytest

from ateam import read_table
from ateam.system.interrupts import interruptible
from made_up import write_mixed


@pytest.fixture(autouse=True)
def usual_handler():
    """A shell starts a background job with Ctrl-C ignored."""
    previous = signal.signal(signal.SIGINT, signal.default_int_handler)
    yield
    signal.signal(signal.SIGINT, previous)


def read_watched(path, on_call):
    """Read a table, and pass `on_call` the code of each function that starts or goes on."""
    sys.setprofile(lambda frame, event, _: event == "call" and on_call(frame.f_code))
    try:
        read_table(path)
    finally:
        sys.setprofile(None)


def test_ctrl_c_in_any_step_of_reading_a_gzip_ends_the_reading(tmp_path):
    path, called = write_mixed(tmp_path / "data.csv.gz", 30), set()
    read_table(path)
    read_watched(path, called.add)
    steps = [code for code in called if "formats" in code.co_filename or "gzip" in code.co_filename]
    assert len(steps) > 30
    for step in steps:
        with pytest.raises(KeyboardInterrupt):
            read_watched(path, lambda code, step=step: code is step and _thread.interrupt_main())


def test_ctrl_c_in_a_finaliser_is_not_lost():
    class Closing:
        def __del__(self):
            signal.raise_signal(signal.SIGINT)

    with pytest.raises(KeyboardInterrupt), interruptible():
        Closing()
    assert signal.getsignal(signal.SIGINT) is signal.default_int_handler
