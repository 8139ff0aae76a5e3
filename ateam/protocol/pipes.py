"""The pipe over which a child process takes its parent's orders."""

import os
from typing import BinaryIO


def take_standard_input() -> BinaryIO:
    """The pipe under a new descriptor, with the null device left in its place.

    On Windows, a thread that waits on descriptor 0 blocks the loading of every DLL. On Linux, a
    forked process would inherit the lock of `sys.stdin` from such a thread, and never get it.
    """
    pipe = os.fdopen(os.dup(0), "rb")
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)
    return pipe
