"""Real `ateam` processes for the tests."""

import json
import os
import signal
import subprocess
import sys
import time
from contextlib import suppress

import psutil

from ateam_launch.folder.run_folder import RunFolder

ATEAM = [sys.executable, "-m", "ateam_launch"]
PATIENCE = 240  # seconds; a first run compiles


def wait_for(condition, seconds=PATIENCE):
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.03)
    return found


def _hear_interrupts():
    """A shell makes its background jobs ignore Ctrl-C, and children inherit that."""
    signal.signal(signal.SIGINT, signal.SIG_DFL)


class Sandbox:
    """Starts commands in a scratch folder, and finds what they leave by their own TMPDIR."""

    def __init__(self, folder):
        self.folder, self.temporary, self.started = folder, folder / "tmp", []
        self.temporary.mkdir()
        self.environment = os.environ | {"TMPDIR": str(self.temporary)}

    def start(self, *arguments, prefix=(), **variables):
        process = subprocess.Popen(
            [*prefix, *ATEAM, *map(str, arguments)],
            cwd=self.folder,
            env=self.environment | variables,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
            preexec_fn=None if os.name == "nt" else _hear_interrupts,
        )
        self.started.append(process)
        return process

    def finish(self, process, code=0):
        out, err = process.communicate(timeout=PATIENCE)
        assert process.returncode == code, err
        assert "Traceback" not in err, err
        return out, err

    def run(self, *arguments, code=0, **more):
        return self.finish(self.start(*arguments, **more), code)

    def status(self, run, condition):
        """The status of a running search, once it meets the condition."""

        def look():
            folder = RunFolder(self.folder / run)
            status = folder.status() if folder.marker.exists() else {"state": "starting"}
            assert status["state"] in ("starting", "running", "crashed"), status
            if status["state"] == "running":
                status["agents"] = [agent for agent in status["agents"] if agent["present"]]
                return condition(status) and status

        return wait_for(look)

    def events(self, run):
        lines = (self.folder / run / "logs" / "run.jsonl").read_text().splitlines()
        return [json.loads(line) for line in lines if line.endswith("}")]

    def result(self, run):
        """All that a seed must fix."""
        summary = json.loads((self.folder / run / "summary.json").read_text())
        files = [
            (self.folder / run / name).read_bytes() for name in ("model.ateam", "selection.csv")
        ]
        return files, summary["evaluations"], summary["improvements"], summary["accuracy"]

    def processes(self):
        found = []
        for process in psutil.process_iter():
            with suppress(psutil.Error):
                if process.environ().get("TMPDIR") == str(self.temporary):
                    found.append(process)
        return found

    def assert_nothing_is_left(self):
        wait_for(lambda: not self.processes(), 15)
        assert not list(self.temporary.iterdir())

    def close(self):
        for process in self.processes():
            with suppress(psutil.Error):
                process.kill()
        for process in self.started:
            if not process.stdout.closed:
                process.communicate()
