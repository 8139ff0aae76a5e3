"""A run's folder: its files' names, its state, and the lock that its coordinator holds."""

import itertools
import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self

from filelock import FileLock, Timeout

from ateam import __version__
from ateam.errors import AteamError, InputError, StoppedEmpty
from ateam.system.atomic import DRAFT, write_whole
from ateam_launch.folder.formats import FORMAT, read_fields

RUNS = Path("ateam-runs")
_LIVE_STATES = ("starting", "running", "finishing")


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self._root = root = path.absolute()
        self.marker = root / "run.json"  # the format's version, and the command's settings
        self.model = root / "model.ateam"
        self.prototypes = root / "prototypes.csv"
        self.selection = root / "selection.csv"
        self.summary = root / "summary.json"
        self.figures = root / "figures.json"
        self.report = root / "report.html"
        self.inputs = root / "inputs.json"  # the digests of the files that the run reads
        self.seen = root / "seen.npz"  # a hash of each row that the model has learned from
        self.start = root / "start.ateam"  # a copy of the model that the search starts from
        self.seen_before = root / "start-seen.npz"  # and of the hashes of that one's rows
        self.teacher = root / "teacher.npz"  # what a user's teacher has said
        self.demo = root / "digits.csv"
        self.log = root / "logs" / "run.jsonl"
        self.checkpoint = root / "checkpoint"
        self.join = root / "join.json"
        self.keys = root / "join.json.key"
        self.stop_request = root / "stop"
        self._status = root / "status.json"
        self._lock = root / "lock"
        self._made: list[Path] = []  # the folders that `create` made, innermost first

    @classmethod
    def create(cls, out: Path | None = None, settings: dict[str, Any] | None = None) -> Self:
        """A new run at `out`, or under ./ateam-runs. `settings` is any JSON that a resume needs."""
        marker = {"format": FORMAT, "version": __version__, "settings": settings or {}}
        try:
            fresh = [] if out or RUNS.exists() else [RUNS]
            run = cls(out or _new_path())
            run.refuse_if_used()
            run._made = [folder for folder in run.log.parents if not folder.exists()]
            run._made += [] if out else [run.path, *fresh]
            run._mark(json.dumps(marker, indent=2))
        except OSError as error:
            raise InputError(
                f"Cannot make a run in {out or RUNS}: {error.strerror}. Give another --out."
            ) from error
        return run

    def _mark(self, text: str) -> None:
        """Claim the folder. If that fails, as on a full disk, nothing stays to block a new try."""
        try:
            self.log.parent.mkdir(parents=True, exist_ok=True)
            if self._never_began():
                self.marker.unlink()
            with self.marker.open("x", encoding="utf-8") as file:
                file.write(text)
        except FileExistsError:  # Another command was quicker, and the folder is its own.
            raise
        except OSError:
            with suppress(OSError):
                self.discard()
            raise

    def _never_began(self) -> bool:
        """Whether a crash or a power cut has left an empty marker."""
        return self.marker.is_file() and self.marker.stat().st_size == 0

    @classmethod
    def find(cls, path: Path | None = None) -> Self:
        """The run at `path`, or the latest under ./ateam-runs."""
        run = cls(path or latest("run.json"))
        run.settings()
        return run

    def refuse_if_used(self) -> None:
        """Raise if a new run here would overwrite anything. It creates nothing."""
        if os.path.lexists(self.marker) and not self._never_began():
            raise InputError(f"{self.path} already holds a run. Give another --out.")
        for file in self._files():
            if os.path.lexists(file) and file != self.marker:
                raise InputError(f"A run would overwrite {file}. Give another --out.")

    def discard(self) -> None:
        """Remove a run that was refused before it had a result, and any folder made for it."""
        for file in self._files():
            file.unlink(missing_ok=True)
        for folder in self._made:
            with suppress(OSError):  # It was never made, or something else has been put there.
                folder.rmdir()

    def _files(self) -> list[Path]:
        paths = [path for path in vars(self).values() if isinstance(path, Path)]
        return [path for path in paths if path not in (self.path, self._root)]

    def settings(self) -> dict[str, Any]:
        if not self.marker.is_file():
            raise InputError(f"{self.path} is not a run's folder: it has no {self.marker.name}.")
        if self._never_began():
            raise InputError(f"The run in {self.path} never began. Start it again.")
        return dict(read_fields(self.marker).get("settings", {}))

    @contextmanager
    def hold(self) -> Iterator[Self]:
        """Be the run's one coordinator. It nests, and the outermost records how the run ended."""
        lock = FileLock(self._lock.resolve(), thread_local=False, is_singleton=True)
        try:
            lock.acquire(timeout=1)  # `status` takes the lock for a moment to see if it is free.
        except Timeout:
            raise InputError(f"{self.path} is still running. Wait, or use `ateam stop`.") from None
        except OSError as error:
            raise InputError(f"Cannot write to {self.path}: {error.strerror}.") from error
        outermost = lock.lock_counter == 1
        ending: dict[str, Any] = {"state": "failed", "error": "It was interrupted."}
        try:
            if outermost:
                with suppress(OSError):
                    for leftover in [self.stop_request, *self._root.glob(DRAFT.format("*"))]:
                        leftover.unlink(missing_ok=True)
                    self.update_status(state="starting", pid=os.getpid(), error=None, stopped=False)
            yield self
            ending = {"state": "stopped" if self._stored_status()["stopped"] else "finished"}
        except StoppedEmpty:
            ending = {"state": "stopped", "stopped": True}
            raise
        except Exception as error:
            ending["error"] = str(error) if isinstance(error, AteamError) else repr(error)
            raise
        finally:
            if outermost:
                with suppress(OSError):  # On a full disk, the error that is on its way says more.
                    self.stop_request.unlink(missing_ok=True)
                    if ending["state"] == "finished" and not self.join.exists():
                        self.keys.unlink(missing_ok=True)  # Only a resume had a use for them.
                    self.update_status(**ending)
            lock.release()

    def is_live(self) -> bool:
        try:
            with FileLock(self._lock, timeout=0.1, poll_interval=0.02):
                return False
        except OSError as error:  # A folder that we may not write to counts as at rest.
            return isinstance(error, Timeout)

    def status(self) -> dict[str, Any]:
        """`state` is starting, running, finishing, finished, stopped, failed or crashed.

        The other keys are those of `ateam.protocol.progress.Progress`, as last reported.
        """
        live, status = self.is_live(), self._stored_status()
        if not live and status["state"] in _LIVE_STATES and not self.is_live():
            status = self._stored_status()
            status["state"] = "crashed" if status["state"] in _LIVE_STATES else status["state"]
        if status["state"] != "running":
            status["server_pid"] = None
            status["agents"] = [agent | {"present": False} for agent in status["agents"]]
        return status

    def update_status(self, **fields: Any) -> None:
        """Values are JSON, or dataclasses of it."""
        write_whole(self._status, json.dumps(self._stored_status() | fields, default=vars).encode())

    def _stored_status(self) -> dict[str, Any]:
        status = {"format": FORMAT, "state": "starting", "stopped": False, "server_pid": None}
        status |= {"jobs_done": 0, "evaluations": 0, "done": 0.0, "seconds": 0.0}
        with suppress(InputError):  # A power cut may leave it empty, and nothing depends on it.
            status |= read_fields(self._status)
        return {"teams": [], "agents": [], **status}


def latest(*markers: str) -> Path:
    """The folder under ./ateam-runs with the newest file of one of these names."""
    found = [file for marker in markers for file in RUNS.glob(f"*/{marker}")]
    if not found:
        raise InputError(f"There is no run under ./{RUNS}. Name a run's folder.")
    return max(found, key=lambda file: (file.stat().st_mtime, file)).parent


def refuse_run_file(path: Path) -> None:
    """Raise if an output would take the place of a file that belongs to a run."""
    target = Path(os.path.realpath(path))
    run = RunFolder(target.parent)
    if run.marker.exists() and target.name.casefold() in [file.name for file in run._files()]:
        raise InputError(f"{path} belongs to a run and would be overwritten. Choose another name.")


def _new_path() -> Path:
    stamp = time.strftime("%Y-%m-%d-%H%M%S")
    RUNS.mkdir(exist_ok=True)
    names = (f"{stamp}-{number}" for number in itertools.count(2))
    path = RUNS / stamp
    while True:
        try:
            path.mkdir()
            return path
        except FileExistsError:
            path = RUNS / next(names)
