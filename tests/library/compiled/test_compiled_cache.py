import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import pytest

import ateam

CALLEE = "from ateam.compiled.jit import step\n@step\ndef offset():\n    return {}\n"
CALLER = """
from ateam.compiled.jit import kernel
from ateam_toy import callee
@kernel
def shifted(x):
    return x + callee.offset()
"""
# A first call loads all that numba imports late, which another user might not be allowed to read.
PROGRAM = """
import os, sys, numba
from ateam_toy.caller import shifted
if user := int(sys.argv[1]):
    numba.njit(lambda: 0)()
    os.setuid(user)
print(shifted(1), sum(shifted.stats.cache_misses.values()))
"""
OTHER_USER = 54321

needs_root = pytest.mark.skipif(
    not hasattr(os, "geteuid") or os.geteuid() != 0, reason="only root can act as another user"
)


@pytest.fixture
def site():
    """A copy of the library's compiler and a toy kernel, in a folder that any user can read."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        folder.chmod(0o755)
        no_cache = shutil.ignore_patterns("__pycache__")
        shutil.copytree(Path(ateam.__file__).parent, folder / "lib/ateam", ignore=no_cache)
        (toy := folder / "lib/ateam_toy").mkdir()
        (toy / "__init__.py").touch()
        (toy / "caller.py").write_text(CALLER)
        (toy / "callee.py").write_text(CALLEE.format(10))
        yield folder


def call(site, lib="lib", user=0, home="home", **variables):
    """The kernel's result, whether it was compiled, and the warnings."""
    environment = {"PYTHONPATH": str(site / lib), "HOME": str(site / home), **variables}
    command = [sys.executable, "-P", "-c", PROGRAM, str(user)]
    done = subprocess.run(command, env=environment, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    result, misses = map(int, done.stdout.split())
    return result, bool(misses), done.stderr


def test_code_is_known_by_its_content(site):
    assert call(site) == (11, True, "")
    no_cache = shutil.ignore_patterns("__pycache__")
    shutil.copytree(site / "lib", site / "moved", ignore=no_cache, copy_function=shutil.copy)
    assert call(site, "moved") == (11, False, "")
    assert list((site / "moved").rglob("*.kernel"))  # for the other users of that installation
    (site / "moved/ateam_toy/callee.py").write_text(CALLEE.format(200))
    assert call(site, "moved") == (201, True, "")
    for file in site.rglob("*.kernel"):
        file.write_bytes(file.read_bytes()[:-100])
    assert call(site) == (11, True, "")


@needs_root
def test_a_read_only_cache_is_read_and_a_missing_one_is_reported(site):
    result, compiled, warnings = call(site, user=OTHER_USER)
    assert (result, compiled) == (11, True) and "Set NUMBA_CACHE_DIR" in warnings
    call(site, home="roots-home")
    assert call(site, user=OTHER_USER) == (11, False, "")


@needs_root
def test_two_users_share_a_cache(site):
    (shared := site / "shared").mkdir()
    shared.chmod(0o1777)
    call(site, NUMBA_CACHE_DIR=str(shared))
    assert call(site, user=OTHER_USER, NUMBA_CACHE_DIR=str(shared)) == (11, False, "")
    (file,) = shared.glob("*.kernel")
    file.unlink()
    file.with_suffix(".lock").touch(0o600)
    assert call(site, user=OTHER_USER, NUMBA_CACHE_DIR=str(shared)) == (11, True, "")
    assert file.stat().st_uid == OTHER_USER
