"""The state of one search, and what both transports do with it: epochs, checkpoints, stopping."""

import time
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from ateam.errors import InputError
from ateam.protocol.arrays import ArrayInfo, Manifest, array_info
from ateam.protocol.jobs import Context, Standing
from ateam.protocol.progress import LiveScore, Monitor
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.coordinator.checkpoint import (
    Checkpoint,
    fingerprint,
    load_checkpoint,
    save_checkpoint,
)
from ateam_launch.coordinator.epochs import Epochs
from ateam_launch.folder.recorder import Recorder
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.plans.base import Outcome, Plan
from ateam_memory.population.memory import Memory
from ateam_memory.server.activity import Activity
from ateam_memory.server.dispatcher import MAX_AGENTS

CHECKPOINT_SECONDS = 0.9  # at least, between two
CHECKPOINT_SHARE = 0.05  # of the time, at most


class Coordinator:
    def __init__(
        self,
        plan: Plan,
        deployment: Deployment,
        monitor: Monitor | None,
        interrupted: Callable[[], bool],
        worker: Any = None,  # in place of the usual `Worker`
        folder: RunFolder | None = None,
    ) -> None:
        self.deployment, self._interrupted = deployment, interrupted
        self._began = time.monotonic()
        self.folder = folder
        rules = replace(plan.rules, seed=plan.rules.seed % (1 << 63))  # as the wire can carry it
        in_flight = MAX_AGENTS if rules.elastic else rules.teams * rules.width
        self.recorder = Recorder(self.folder, monitor, in_flight)
        self.epochs = Epochs(plan, worker, self.recorder.note, deployment.allow)
        self._trusted = deployment.in_process and worker is None
        self.memory = Memory(rules)
        self.activity = Activity(
            plan.epochs, best=[None] * rules.teams, fitness_name=plan.fitness_name
        )
        self.score: LiveScore | None = None  # the plan's latest
        self.manifests: dict[int, list[Manifest]] = {}  # of the open epochs
        self._fingerprints: list[str] = []
        self._saved: Checkpoint | None = None
        self._next_checkpoint = self._next_look = self._began
        if self.folder:
            self._saved = load_checkpoint(self.folder.checkpoint, self.recorder.notice)
        if self._saved:
            if (self._saved.memory.rules, self._saved.activity.epochs) != (rules, plan.epochs):
                raise _changed()
            self.memory, self.activity = self._saved.memory, self._saved.activity
            self.activity.dismiss_all()
        self._earlier_seconds = self.activity.seconds

    def begin(self) -> None:
        """For a resumed run, replay the plan up to the checkpoint. That can take a while."""
        saved, self._saved = self._saved, None
        if saved is None:
            self.recorder.note(
                "started", teams=self.memory.rules.teams, epochs=self.activity.epochs
            )
            return
        for epoch, expected in enumerate(saved.fingerprints):
            if self.open_next() is None or self._fingerprints[epoch] != expected:
                raise _changed()
            if epoch < len(saved.history):
                self.close_epochs([saved.history[epoch]], replayed=True)
        self.recorder.note("resumed", jobs=self.memory.jobs_done)

    def must_stop(self) -> bool:
        now, limit = time.monotonic(), self.deployment.seconds
        if self._interrupted() or (limit is not None and now - self._began >= limit):
            return True
        if self.folder and now >= self._next_look:
            if self.folder.stop_request.exists():
                return True
            self._next_look = now + 0.1
        return False

    def open_next(self) -> list[Context] | None:
        """The next epoch's contexts, if it can be planned now."""
        epoch, contexts = self.epochs.opened, self.epochs.open_next()
        if contexts is not None and (self.folder or not self.deployment.in_process):
            self.manifests[epoch] = self._describe(contexts)
            self._fingerprints.append(fingerprint(self.manifests[epoch]))
        return contexts

    def close_epochs(self, epochs: list[list[Standing]], *, replayed: bool = False) -> None:
        """Fitnesses are checked unless they were before, or this process found them itself."""
        for standings in epochs:
            epoch = len(self.epochs.history)
            self.manifests.pop(epoch, None)
            self.epochs.close_next(standings, checked=replayed or self._trusted)
            if (score := self.epochs.plan.score(self.epochs.history)) and score != self.score:
                self.score = self.activity.score = score = replace(score, value=float(score.value))
                if not replayed:
                    self.recorder.note(
                        "scored",
                        epoch=epoch,
                        name=score.name,
                        score=score.value,
                        lower_is_better=score.lower_is_better,
                    )

    def checkpoint(self, *, now: bool = False) -> None:
        """Save the state, if it is time to."""
        began = time.monotonic()
        if self.folder and (now or began >= self._next_checkpoint):
            fingerprints = self._fingerprints[: self.memory.opened]
            state = Checkpoint(self.epochs.history, fingerprints, self.memory, self.activity)
            with self.recorder.writing():
                save_checkpoint(self.folder.checkpoint, state)
            spent = time.monotonic() - began
            self._next_checkpoint = began + max(CHECKPOINT_SECONDS, spent / CHECKPOINT_SHARE)

    def finish(self) -> Outcome:
        self.checkpoint(now=True)
        seconds = self._earlier_seconds + time.monotonic() - self._began
        outcome = self.epochs.outcome(self.memory, seconds)
        how = "was stopped" if outcome.stopped else "finished"
        self.recorder.note("ended", text=how, jobs=self.memory.jobs_done)
        self.recorder.end(outcome.stopped)
        return outcome

    def _describe(self, contexts: list[Context]) -> list[Manifest]:
        """The contexts' manifests. An array that several share is hashed only once.

        Arrays are told apart by `id`, which is safe since the open contexts keep them alive.
        """
        known: dict[int, ArrayInfo] = {
            id(array): manifest.arrays[name]
            for epoch, manifests in self.manifests.items()
            for context, manifest in zip(self.epochs.contexts[epoch], manifests, strict=True)
            for name, array in context.arrays.items()
        }
        for context in contexts:
            known |= {id(a): array_info(a) for a in context.arrays.values() if id(a) not in known}
        return [
            Manifest(item.brief, item.options, {k: known[id(a)] for k, a in item.arrays.items()})
            for item in contexts
        ]


def _changed() -> InputError:
    return InputError(
        "The data or settings have changed since the checkpoint. Restore them, or start a new run."
    )
