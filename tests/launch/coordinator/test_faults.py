"""Real processes die, and the model is still that of an undisturbed run."""

import json
import os
import random
import re
import shutil
import signal
import socket
import subprocess
import sys
from dataclasses import replace

import numpy as np
import psutil
import pytest

from ateam.errors import InputError
from ateam.protocol import messages
from ateam.protocol.codec import VERSION
from ateam.protocol.jobs import KINDS
from ateam.protocol.join import read_join
from ateam.protocol.progress import Progress
from ateam_agents.process.agent import Orders, run_agent
from ateam_agents.process.connection import Connection
from made_up import write_mixed
from processes import Sandbox, wait_for

pytestmark = pytest.mark.skipif(sys.platform == "win32", reason="these tests send POSIX signals")

JOB = ("launch", "data.csv", "--seed", 5, "--effort", 1.2, "--out", "run")


@pytest.fixture(scope="module")
def undisturbed(tmp_path_factory):
    box = Sandbox(tmp_path_factory.mktemp("undisturbed"))
    write_mixed(box.folder / "data.csv", 3000)
    box.run(*JOB, "--agents", 0)
    return box.result("run")


@pytest.fixture(autouse=True)
def data(sandbox):
    write_mixed(sandbox.folder / "data.csv", 3000)


def under_way(sandbox, agents=4, done=0.1):
    return sandbox.status("run", lambda s: len(s["agents"]) >= agents and s["done"] >= done)


def ends_as_undisturbed(sandbox, process, undisturbed, *events):
    sandbox.finish(process)
    assert sandbox.result("run") == undisturbed
    assert {entry["event"] for entry in sandbox.events("run")} >= set(events)
    assert not list((sandbox.folder / "run").glob("join*"))
    sandbox.assert_nothing_is_left()


def test_half_the_agents_are_killed_and_one_is_frozen(sandbox, undisturbed):
    process = sandbox.start(*JOB, "--agents", 6)
    agents = under_way(sandbox, 6)["agents"]
    for agent, how in zip(agents, [signal.SIGKILL] * 3 + [signal.SIGSTOP], strict=False):
        os.kill(agent["pid"], how)
    ends_as_undisturbed(sandbox, process, undisturbed, "crashed")


def test_the_server_is_killed(sandbox, undisturbed):
    process = sandbox.start(*JOB)
    os.kill(under_way(sandbox)["server_pid"], signal.SIGKILL)
    ends_as_undisturbed(sandbox, process, undisturbed, "restarted")


def test_the_coordinator_is_killed_and_the_run_resumed(sandbox, undisturbed):
    process = sandbox.start(*JOB)
    under_way(sandbox, done=0.5)
    process.kill()
    sandbox.assert_nothing_is_left()
    assert json.loads(sandbox.run("status", "run", "--json")[0])["state"] == "crashed"
    ends_as_undisturbed(sandbox, sandbox.start("resume", "run"), undisturbed, "resumed")


@pytest.mark.parametrize("how", ["interrupt", "stop"])
def test_a_stopped_run_gives_its_best_so_far_and_can_go_on(sandbox, undisturbed, how):
    process = sandbox.start(*JOB)
    under_way(sandbox)
    if how == "stop":
        assert "stopped" in sandbox.run("stop", "run")[0]
    else:
        process.send_signal(signal.SIGINT)
    assert "stopped early" in sandbox.finish(process)[0]
    assert sandbox.result("run")[1] < undisturbed[1] and sandbox.result("run")[3] > 0.8
    sandbox.assert_nothing_is_left()
    ends_as_undisturbed(sandbox, sandbox.start("resume", "run", "--agents", 0), undisturbed)


def test_a_dask_worker_is_killed(sandbox, undisturbed, dask_cluster):
    process = sandbox.start(*JOB, "--agents", 0, "--dask", dask_cluster.scheduler.address)
    victim = under_way(sandbox, 2)["agents"][0]["pid"]
    assert victim in dask_cluster.run(os.getpid).values()
    os.kill(victim, signal.SIGKILL)
    ends_as_undisturbed(sandbox, process, undisturbed, "lost")
    wait_for(
        lambda: not dask_cluster.run_on_scheduler(lambda dask_scheduler: len(dask_scheduler.tasks)),
        10,
    )


def test_a_full_disk_keeps_the_last_checkpoint(sandbox, undisturbed):
    process = sandbox.start(*JOB)
    under_way(sandbox, done=0.3)
    log = sandbox.folder / "run" / "logs" / "run.jsonl"
    (sandbox.folder / "full").symlink_to("/dev/full")
    (sandbox.folder / "full").replace(log)
    assert "No space left" in sandbox.finish(process, code=1)[1]
    log.unlink()
    ends_as_undisturbed(sandbox, sandbox.start("resume", "run"), undisturbed, "resumed")


def test_only_holders_of_the_secret_are_served(sandbox, undisturbed, monkeypatch):
    process = sandbox.start(*JOB, "--agents", 0, "--listen", "127.0.0.1:0", "--join", "join.json")
    server = sandbox.status("run", lambda _: True)["server_pid"]
    join = read_join(sandbox.folder / "join.json")
    assert (sandbox.folder / "join.json").stat().st_mode & 0o777 == 0o600
    assert {c.laddr.ip for c in psutil.Process(server).net_connections()} == {"127.0.0.1"}

    wrong = replace(join, secret="ab" * 32).text()
    assert "refused the secret" in sandbox.run("agent", code=2, ATEAM_JOIN=wrong)[1]
    other = "import ateam; ateam.__version__ = '0.0.1'; import ateam_launch.__main__"
    command = [sys.executable, "-c", other, "agent", "--join", "join.json"]
    older = subprocess.run(command, cwd=sandbox.folder, capture_output=True, text=True)
    assert older.returncode == 2 and f"runs ateam {VERSION}" in older.stderr
    monkeypatch.setattr(np.random, "default_rng", lambda s: np.random.Generator(np.random.SFC64(s)))
    with pytest.raises(InputError, match="draws other random numbers"):
        run_agent(Orders(join, "other numpy", "random"))
    monkeypatch.undo()
    taken = sandbox.run("launch", "data.csv", "--listen", join.address, "--out", "second", code=2)
    assert "in use" in taken[1]
    with Connection(join) as link:
        rng, hello = (
            random.Random(0),
            messages.REQUESTS.encode(messages.Hello("s", None, "h", 1, None), 1),
        )
        for _ in range(200):
            link.socket.send(hello[: rng.randrange(len(hello))] + rng.randbytes(3))
        assert link.ask(messages.GetStatus(), Progress).jobs_done == 0

    follower = sandbox.start(
        "logs", "--follow", "--json", "--join", "join.json", "--agent", "tabu-1"
    )
    agents = sandbox.start("agent", "--processes", 4, "--verbose", ATEAM_JOIN=join.text())
    under_way(sandbox)
    assert not any(join.secret in " ".join(p.cmdline()) for p in sandbox.processes())
    assert "tabu-1" in sandbox.run("status", "--join", "join.json")[0]
    assert '"improved"' in sandbox.finish(follower)[0]
    told = sandbox.finish(agents)[1].splitlines()
    assert sum("loss fell from" in line for line in told) > 10
    evaluations = int(re.search(r"This machine did .* and (\S+) ev", told[-1])[1].replace(",", ""))
    assert evaluations >= undisturbed[1]
    ends_as_undisturbed(sandbox, process, undisturbed, "refused", "dropped")
    files = [path for path in (sandbox.folder / "run").rglob("*") if path.is_file()]
    assert not any(join.secret.encode() in path.read_bytes() for path in files)


def test_agents_stand_by_for_the_next_run_and_give_up_without_wait(sandbox):
    standing = sandbox.start("agent", "--join", "join.json", "--processes", 1, "--wait", 200)
    for run in "first", "second":
        sandbox.run(
            "launch",
            "data.csv",
            "--agents",
            0,
            "--join",
            "join.json",
            "--effort",
            0.1,
            "--out",
            run,
        )
        assert sandbox.result(run)[1] > 0
    standing.send_signal(signal.SIGINT)
    sandbox.finish(standing)
    with socket.socket() as holder:  # It keeps the port ours, and does not listen.
        holder.bind(("127.0.0.1", 0))
        closed = replace(read_join(sandbox.folder / "join.json"), port=holder.getsockname()[1])
        assert "Cannot reach" in sandbox.run("agent", code=1, ATEAM_JOIN=closed.text())[1]
    sandbox.assert_nothing_is_left()


def test_the_demo_has_all_four_searches_at_work(sandbox):
    assert "held-out rows" in sandbox.run("launch", "--agents", 8, "--seed", 0, "--out", "run")[0]
    gains = [entry for entry in sandbox.events("run") if entry["event"] == "improved"]
    assert {entry["job_kind"] for entry in gains} == set(KINDS)
    fields = "time agent host team epoch job from to total evaluations run_evaluations stage size"
    for entry in gains:
        assert set(entry) >= set(fields.split())
        assert entry["to"] > entry["from"] and entry["loss"] < entry["loss_before"]
    assert len({entry["agent"] for entry in sandbox.events("run") if "pid" in entry}) == 8
    assert sandbox.result("run")[3] > 0.94
    light = "import sys; from ateam_launch.commands.cli import main; main(standalone_mode=False)"
    light += "; print(*sys.modules)"
    for arguments in ["--help"], ["launch", "--help"], ["logs", "run"], ["status", "run"]:
        printed = subprocess.check_output(
            [sys.executable, "-c", light, *arguments], cwd=sandbox.folder, text=True
        )
        assert not {"numba", "pandas", "sklearn"} & set(printed.split())


@pytest.fixture
def hosts():
    """Prefixes that run a command on a hub, or on one of two hosts that each have a link to it."""
    if os.geteuid() != 0 or not (shutil.which("ip") and shutil.which("nft")):
        pytest.skip("network namespaces need root, iproute2 and nftables")
    names = [f"ateam-{os.getpid()}-{number}" for number in range(3)]
    if subprocess.run(["ip", "netns", "add", names[0]]).returncode:
        pytest.skip("this system does not allow network namespaces")
    commands = [f"-n {names[0]} link set lo up"]
    for number, name in list(enumerate(names))[1:]:
        commands += [
            f"netns add {name}",
            f"-n {names[0]} link add to{number} type veth peer name hub netns {name}",
            f"-n {names[0]} address add 10.9.{number}.1/24 dev to{number}",
            f"-n {names[0]} link set to{number} up",
            f"-n {name} address add 10.9.{number}.2/24 dev hub",
            f"-n {name} link set hub up",
            f"-n {name} route add default via 10.9.{number}.1",
        ]
    try:
        for command in commands:
            subprocess.run(["ip", *command.split()], check=True)
        yield [["ip", "netns", "exec", name] for name in names]
    finally:
        for name in names:
            subprocess.run(["ip", "netns", "delete", name])


def test_three_hosts_and_a_partition_that_heals(hosts, sandbox, undisturbed):
    endpoint = "--listen", "0.0.0.0:5555", "--advertise", "10.9.1.1", "--join", "join.json"
    process = sandbox.start(*JOB, "--agents", 0, *endpoint, prefix=hosts[0])
    joining = "agent", "--join", "join.json", "--processes", 1, "--wait", 100
    agents = [sandbox.start(*joining, prefix=host) for host in hosts[1:]]
    under_way(sandbox, 2, done=0.02)

    def cut(link):
        chain = f"chain {link} {{ type filter hook input priority 0; iifname {link} drop; }}"
        subprocess.run(
            [*hosts[0], "nft", "-f", "-"],
            input=f"table inet {link} {{\n{chain}\n}}\n",
            text=True,
            check=True,
        )

    # One host is cut off while the other works. Then they change places, so both must serve.
    cut("to1")
    done = under_way(sandbox, 1, 0)["done"]
    under_way(sandbox, 1, done + 0.2)
    cut("to2")
    subprocess.run([*hosts[0], "nft", "delete", "table", "inet", "to1"], check=True)
    sandbox.finish(process)
    for agent in agents:
        agent.send_signal(signal.SIGINT)
        sandbox.finish(agent)
    assert sandbox.result("run") == undisturbed
    sandbox.assert_nothing_is_left()
