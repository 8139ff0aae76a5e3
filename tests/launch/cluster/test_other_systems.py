"""What differs between machines: streams, processes, addresses and installed packages."""

import os
import shutil
import socket
import subprocess
import sys
import threading
from dataclasses import replace
from pathlib import Path

import pytest
import sklearn

from ateam.errors import InputError
from ateam.protocol.conditions import Conditions
from ateam.published.selectors import SELECTORS
from ateam.system import windows
from made_up import write_mixed
from processes import ATEAM

STORED = Path(__file__).parents[2] / "stored" / "format-1"
QUICK = ("data.csv", "--seed", 1, "--effort", 0.05)

only_linux = pytest.mark.skipif(sys.platform != "linux", reason="it needs Linux's devices or tools")


def test_agents_must_have_the_learners_packages_in_the_same_version():
    conditions = Conditions.here(["sklearn"])
    replace(conditions, numpy="0.1").require_here(())
    with pytest.raises(
        InputError, match=f"sklearn 0.1, and this machine has {sklearn.__version__}"
    ):
        replace(conditions, packages={"sklearn": "0.1"}).require_here(())
    with pytest.raises(InputError, match="this machine has none"):
        replace(conditions, packages={"absent": "1"}).require_here(("absent",))
    with pytest.raises(InputError, match="Give --allow this"):
        replace(conditions, packages={"this": "1"}).require_here(())
    assert "this" not in sys.modules


@only_linux
@pytest.mark.parametrize(
    ("arguments", "redirection", "code"),
    [(["predict", STORED / "run", STORED / "new.csv"], ">&-", 0), (["--help"], ">/dev/full", 1)],
)
def test_a_closed_or_full_standard_output_gives_no_traceback(arguments, redirection, code):
    command = ["sh", "-c", f'"$@" {redirection}', "sh", *ATEAM, *arguments]
    done = subprocess.run(command, capture_output=True, text=True)
    assert (done.returncode, len(done.stderr.splitlines())) == (code, code), done.stderr


def test_stop_abandons_a_selector_and_resume_starts_it_again(ateam, monkeypatch):
    released = threading.Event()

    def endless(*_):
        Path("run/stop").touch()
        released.wait(60)

    with monkeypatch.context() as patch:
        patch.setitem(SELECTORS, "drop3", endless)
        stopped = ateam("reduce", "data.csv", "--method", "drop3", "--out", "run", code=1)
    released.set()
    assert "Stopped before drop3 had a result" in stopped.stderr
    assert "run: stopped" in ateam("status", "run").stdout
    assert "Kept " in ateam("resume", "run").stdout


def test_a_file_is_replaced_once_its_reader_on_windows_lets_go(tmp_path, monkeypatch):
    refusals, replace_file = [PermissionError] * 3, Path.replace

    def busy(source, target):
        if refusals:
            raise refusals.pop()
        replace_file(source, target)

    (tmp_path / "new").write_text("new")
    with monkeypatch.context() as patch:
        patch.setattr(Path, "replace", busy)
        patch.setattr(sys, "platform", "win32")
        windows.replace_when_free(tmp_path / "new", tmp_path / "old")
    assert (tmp_path / "old").read_text() == "new"


@only_linux
def test_agents_that_are_spawned_as_on_macos_give_the_same_result(sandbox, ateam):
    (sandbox.folder / "site").mkdir()
    (sandbox.folder / "site" / "sitecustomize.py").write_text(
        "import multiprocessing as m, os\n"
        "m.get_context = lambda _=None, get=m.get_context: get('spawn')\n"
        "del os.fork\n"
    )
    path = os.pathsep.join([str(sandbox.folder / "site"), *sys.path])
    sandbox.run("launch", *QUICK, "--agents", 1, "--out", "spawned", PYTHONPATH=path)
    sandbox.assert_nothing_is_left()
    ateam("launch", *QUICK, "--agents", 0, "--out", "here")
    assert sandbox.result("spawned") == sandbox.result("here")


@only_linux
def test_a_name_with_only_an_ipv6_address_can_be_dialled(sandbox):
    try:
        socket.create_server(("::1", 0), family=socket.AF_INET6).close()
    except OSError:
        pytest.skip("this machine has no IPv6 loopback")
    # Each command gets a private view of /etc/hosts.
    (sandbox.folder / "hosts").write_text("::1 six.test\n")
    prefix = ["unshare", "--mount", "sh", "-c", 'mount --bind hosts /etc/hosts && exec "$@"', "sh"]
    if not shutil.which("unshare") or is_refused(prefix, sandbox.folder):
        pytest.skip("a mount namespace needs root")
    write_mixed(sandbox.folder / "data.csv")
    listening = "--agents", 0, "--listen", "six.test:0", "--join", "join.json", "--out", "run"
    sandbox.start("reduce", *QUICK, *listening, prefix=prefix)
    sandbox.status("run", lambda _: True)
    assert "running" in sandbox.run("status", "--join", "join.json", prefix=prefix)[0]


def is_refused(prefix, folder):
    return subprocess.run([*prefix, "true"], cwd=folder, capture_output=True).returncode != 0
