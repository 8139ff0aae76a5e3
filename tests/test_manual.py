"""The manual's examples run, its links lead somewhere, and the installed package works."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import sysconfig
from pathlib import Path

import pytest

from made_up import mixed

ROOT = Path(__file__).resolve().parents[1]
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def examples(page):
    return re.findall(r"^```(python|sh)\n(.*?)^```", page.read_text("utf-8"), re.M | re.S)


@pytest.mark.parametrize("page", [p for p in PAGES if examples(p)], ids=lambda page: page.name)
def test_the_examples_run(ateam, page):
    mixed(20, seed=1)[0].to_csv("new.csv", index=False)
    names = {}
    for language, code in examples(page):
        if language == "python":
            exec(code, names)
            continue
        for line in code.splitlines():
            command, *arguments = shlex.split(line, comments=True)
            assert command == "ateam"
            ateam(*arguments)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_links_lead_to_files(page):
    targets = re.findall(r"\]\(([^)#]+)", page.read_text("utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_a_wheel_runs_the_same_job_outside_the_checkout(sandbox):
    pytest.importorskip("hatchling")
    build = [sys.executable, "-m", "hatchling", "build", "-t", "wheel", "-d", sandbox.folder]
    subprocess.run(build, cwd=ROOT, check=True)
    (wheel,) = sandbox.folder.glob("*.whl")
    shutil.unpack_archive(wheel, sandbox.folder / "site", "zip")
    job = ["launch", "--agents", "2", "--seed", "1", "--folds", "2", "--out"]
    sandbox.run(*job, "checkout")
    # -S leaves out the editable install, and the dependencies come back through PYTHONPATH.
    path = os.pathsep.join([str(sandbox.folder / "site"), sysconfig.get_path("purelib")])
    command = [sys.executable, "-S", "-m", "ateam_launch", *job, "wheel"]
    environment = sandbox.environment | {"PYTHONPATH": path}
    environment.pop("NUMBA_CACHE_DIR", None)  # Compiled code should then lie in the package.
    subprocess.run(command, cwd=sandbox.folder, env=environment, check=True)
    assert sandbox.result("wheel") == sandbox.result("checkout")
    assert list((sandbox.folder / "site" / "ateam" / "compiled").rglob("*.kernel"))
