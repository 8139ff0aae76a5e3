"""The server's logic on a simulated network that loses, delays, doubles and reorders messages."""

import random
from functools import cache

import pytest

from ateam.protocol import messages
from ateam.protocol.arrays import Manifest
from ateam.protocol.conditions import Conditions
from ateam.protocol.jobs import KINDS, RESCORE, STRATEGIES, Job
from ateam_launch.coordinator.epochs import Epochs
from ateam_memory.population.memory import Memory, key_of
from ateam_memory.server import control
from ateam_memory.server.activity import Activity
from ateam_memory.server.dispatcher import MAX_COMPLAINTS, MAX_LOSSES, Dispatcher
from toy_search import ToyPlan, ToyWorker, essence, search_in_process

CONDITIONS = Conditions.here()


class Rig:
    """A dispatcher with a coordinator. Replies pile up in `replies`, and `dead` peers get none."""

    def __init__(self, plan):
        self.epochs = Epochs(plan, ToyWorker(), None, ())
        self.replies, self.dead, self.log, self.failures, self.now = [], set(), [], [], 0.0
        activity = Activity(plan.epochs, best=[None] * plan.rules.teams)
        self.saved = control.CONTROL.encode(
            control.Snapshot([], Memory(plan.rules), activity, False)
        )
        self.restart()

    def restart(self):
        state = control.CONTROL.decode(self.saved)[0]
        start = control.Start("run", "", 0, "", "", None, CONDITIONS, state.memory, state.activity)
        self.dispatcher = Dispatcher(start, self.send, self.tell)
        for epoch, contexts in self.epochs.contexts.items():
            self.open(epoch, contexts)

    def plan_ahead(self):
        if contexts := self.epochs.open_next():
            self.open(self.epochs.opened - 1, contexts)

    def open(self, epoch, contexts):
        manifests = [Manifest(context.brief, {}, {}) for context in contexts]
        self.dispatcher.obey(control.Open(epoch, manifests, 0), self.now)

    def send(self, peer, data):
        if data and peer not in self.dead:
            self.replies.append((peer, messages.REPLIES.decode(data)[0]))
        return peer not in self.dead

    def tell(self, message):
        if isinstance(message, control.Snapshot):
            self.saved = control.CONTROL.encode(message)
            for standings in message.epochs:
                self.epochs.close_next(standings, checked=True)
        elif isinstance(message, control.Report):
            self.log += message.entries
        else:
            self.failures.append(message.text)

    def post(self, peer, request):
        self.dispatcher.receive(peer, messages.REQUESTS.encode(request), self.now)

    def wait(self, seconds):
        self.now += seconds
        self.dispatcher.tick(self.now)

    def join(self, peer, kind=None):
        self.post(peer, messages.Hello(peer.decode(), kind, "host", 1, None))

    def do(self, job):
        return ToyWorker().run(job, lambda: self.epochs.contexts[job.epoch][job.team])

    def take_jobs(self):
        replies, self.replies = self.replies, []
        return [(peer, reply) for peer, reply in replies if isinstance(reply, Job)]


def small_plan(strategy):
    return ToyPlan(teams=2, epochs=3, jobs=4, width=2, strategy=strategy, patience=5)


@cache
def undisturbed(strategy):
    return essence(search_in_process(small_plan(strategy), worker=ToyWorker()))


@pytest.mark.parametrize("strategy", STRATEGIES)
def test_every_schedule_gives_the_same_result(strategy):
    results = {}  # Jobs are pure, so each is done once. All that fixes a result is in its key.
    for seed in range(700):
        rig, draw, requests = Rig(small_plan(strategy)), random.Random(seed), []
        peers = [b"%d" % i for i in range(draw.randint(1, 5))]
        for _ in range(20_000):
            if rig.epochs.finished:
                break
            dice = draw.random()
            if dice < 0.003:
                rig.restart()
            elif dice < 0.05:
                rig.wait(draw.expovariate(1))
            elif dice < 0.15:
                rig.plan_ahead()
            elif dice < 0.17 or not (requests or rig.replies):  # An agent tires of waiting.
                requests.append((draw.choice(peers), messages.Pull(None)))
            elif rig.replies and (dice < 0.6 or not requests):
                peer, reply = rig.replies.pop(draw.randrange(len(rig.replies)))
                if isinstance(reply, messages.Stranger):
                    requests.append((peer, messages.Hello(peer.decode(), None, "host", 1, None)))
                elif isinstance(reply, Job) and reply.epoch in rig.epochs.contexts:
                    key = *key_of(reply), reply.seed, reply.parents.tobytes(), reply.hints.tobytes()
                    result = results[key] = results.get(key) or rig.do(reply)
                    requests += [(peer, messages.Pull(result))] * draw.choice([0, 1, 1, 1, 1, 1, 2])
                else:
                    requests.append((peer, messages.Pull(None)))
            else:
                rig.post(*requests.pop(draw.randrange(len(requests))))
        assert essence(rig.epochs.outcome(rig.dispatcher.memory, 0)) == undisturbed(strategy), seed


def rig_after_job_zero(width, job_seconds=0.01):
    """One team with `width` jobs waiting, and a first search job timed."""
    rig = Rig(ToyPlan(teams=1, epochs=1, jobs=999, width=width, patience=10**6))
    rig.plan_ahead()
    rig.join(b"first")
    rig.post(b"first", messages.Pull(None))
    for kind in (RESCORE, KINDS[0]):
        [(_, job)] = rig.take_jobs()
        assert job.kind == kind
        rig.now += job_seconds
        rig.post(b"first", messages.Pull(rig.do(job)))
    rig.post(b"first", messages.Leave("left", ""))
    rig.take_jobs()
    return rig


def test_an_agent_takes_its_own_kind_first_and_then_the_oldest_job():
    rig = rig_after_job_zero(width=4)
    for peer in (b"a", b"b"):
        rig.join(peer, "tabu")
        rig.post(peer, messages.Pull(None))
    assert [job.kind for _, job in rig.take_jobs()] == ["tabu", "neighbour"]


def test_a_stalled_job_is_soon_handed_out_again_but_ever_more_rarely():
    rig = rig_after_job_zero(width=1)
    for number in range(50):
        rig.join(b"%d" % number)
        rig.post(b"%d" % number, messages.Pull(None))
    copies = []
    while rig.now < 60:
        rig.wait(0.05)
        for peer, reply in rig.replies[:]:
            if isinstance(reply, messages.Idle):
                rig.post(peer, messages.Pull(None))
        copies += [rig.now for _ in rig.take_jobs()]
    assert copies[1] < 0.5
    assert len(copies) <= 9


def test_a_slow_learner_gets_no_duplicates():
    rig = rig_after_job_zero(width=1, job_seconds=30)
    rig.join(b"busy")
    rig.post(b"busy", messages.Pull(None))
    rig.join(b"idle")
    for _ in range(100):
        rig.post(b"idle", messages.Pull(None))
        rig.wait(0.6)
    assert [peer for peer, _ in rig.take_jobs()] == [b"busy"]


def test_a_job_that_keeps_killing_its_agents_ends_the_run():
    rig = rig_after_job_zero(width=1, job_seconds=30)
    for number in range(MAX_LOSSES):
        assert not rig.failures
        rig.join(peer := b"%d" % number)
        rig.post(peer, messages.Pull(None))
        assert len(rig.take_jobs()) == 1
        rig.dead.add(peer)
        rig.wait(0.3)
    assert "Agents keep dying" in rig.failures[0]
    assert sum(entry["event"] == "lost" for entry in rig.log) == MAX_LOSSES


def test_a_flood_of_bad_messages_makes_few_lines_of_log():
    rig = rig_after_job_zero(width=1)
    for _ in range(1000):
        rig.dispatcher.receive(b"x", b"nonsense", rig.now)
    rig.wait(1)
    rig.wait(1)
    dropped = [entry["text"] for entry in rig.log if entry["event"] == "dropped"]
    assert len(dropped) == MAX_COMPLAINTS + 1
    assert dropped[-1] == f"{1000 - MAX_COMPLAINTS} more"
