"""What a user sees of a run: its score, its log and its help."""

import builtins
import io
import json
import re
import time
from pathlib import Path
from types import SimpleNamespace

import pytest
from rich.console import Console

from ateam import ATeamClassifier, ATeamSelector
from ateam.protocol.progress import AgentProgress, LiveScore, Progress, TeamProgress
from ateam_launch.folder.log_lines import entry_in_words
from ateam_launch.watching.view import View
from made_up import mixed
from toy_search import ToyPlan, ToyWorker, search_in_process


def last_progress(plan):
    seen = []
    search_in_process(plan, SimpleNamespace(progress=seen.append), worker=ToyWorker())
    return seen[-1]


def test_the_score_is_the_plans_own_or_else_a_plain_fitness():
    plan = ToyPlan()
    progress = last_progress(plan)
    mean = sum(team.best for team in progress.teams) / 3
    assert progress.score == LiveScore("accuracy on the scoring rows", pytest.approx(mean))
    plan.fitness_name = None
    assert last_progress(plan).score is None
    plan.score = lambda history: LiveScore("share of epochs", len(history) / 8)
    assert last_progress(plan).score == LiveScore("share of epochs", 0.5)


def test_the_live_view_leads_with_the_score_and_counts_epochs_from_one():
    view, console = View(), Console(file=io.StringIO(), width=100)
    agent = AgentProgress("tabu-1", "tabu", "[red]far\x1b", 77, True, 3, 400, 2, 1234.0)
    teams, score = [TeamProgress(0, 0.4)], LiveScore("accuracy\x1b", 0.981)
    view.progress(Progress(0.25, 1.0, 2, 3, 400, 1, teams, [agent], score))
    console.print(view._draw())
    text = console.file.getvalue()
    assert text.startswith(r"98.1% accuracy\x1b, epoch 1 of 2, 25% done")
    assert re.search(r"tabu-1 +\[red\]far\\x1b +77 +3 +2 +1,234", text)


def test_the_live_view_shows_the_loss_over_time_and_who_lowered_it():
    view, console = View(), Console(file=io.StringIO(), width=100)
    agents = [
        AgentProgress(f"{kind}-1", kind, host, 7, True, 3, 400, 2, 1.0, gain)
        for kind, host, gain in [("tabu", "a", 0.1), ("error", "a", 0.1), ("error", "b", 0.3)]
    ]
    for loss in 90_000.0, 50_000.0, 20_000.0:
        view.progress(Progress(0.5, 1.0, 1, 3, 400, 1, [], agents, LiveScore("RMSE", loss, True)))
    console.print(view._draw())
    lines = [line.strip() for line in console.file.getvalue().splitlines()]
    assert lines[:2] == ["RMSE 20,000, 50% done", "█▄▁"]
    assert lines[-2:] == ["Gain by kind: error 80%, tabu 20%", "Gain by machine: b 60%, a 40%"]


@pytest.mark.parametrize(("command", "agents"), [("launch", 1), ("reduce", 0)])
def test_status_leads_with_the_score_and_logs_keep_every_event(ateam, command, agents):
    ateam(command, "data.csv", "--agents", agents, "--seed", 1, "--effort", 0.3, "--out", "run")
    score = json.loads(ateam("status", "run", "--json").stdout)["score"]
    second_line = ateam("status", "run").stdout.splitlines()[1]
    if command == "launch":
        assert second_line.startswith(f"out-of-fold log loss {score['value']:.4f}")
        assert score["value"] < 0.5
        page = Path(ateam("report", "run").stdout.strip()).read_text()
        assert "<h3>Loss over time" in page and "<h3>What each machine added" in page
    else:
        assert second_line.startswith(f"{score['value']:.1%} {score['name']}")
        assert score["value"] > 0.8
    events = map(json.loads, ateam("logs", "run", "--json").stdout.splitlines())
    for event, line in zip(events, ateam("logs", "run").stdout.splitlines(), strict=True):
        assert "?" not in line
        assert "loss" in event or "epoch" not in event or f"epoch {event['epoch'] + 1}" in line


def test_a_log_entry_shows_a_small_gain_and_survives_damage():
    entry = {"event": "improved", "agent": "tabu-1", "host": "far", "job_kind": "tabu", "team": 3}
    entry |= {"epoch": 0, "from": 9000, "to": 9001, "total": 10_000}
    assert entry_in_words(entry) == (
        "tabu-1 on far improved team 3 in epoch 1 by tabu search, "
        "from a fitness of 90.00% to 90.01%"
    )
    for name in entry:
        for odd in None, 0, "{x}\x1b", [], 10**400, float("nan"):
            assert entry_in_words(entry | {name: odd}).isprintable()


@pytest.mark.parametrize("kind", [ATeamClassifier, ATeamSelector])
def test_only_a_verbose_estimator_shows_its_progress(kind, capsys):
    kind(30, effort=0.05, n_agents=0).fit(*mixed(200))
    assert capsys.readouterr() == ("", "")
    kind(30, effort=0.05, n_agents=0, verbose=True).fit(*mixed(200))
    out, err = capsys.readouterr()
    assert not out and "100% done" in err and "Kept " in err


def test_a_notebook_gets_one_line_that_rewrites_itself(monkeypatch, capsys):
    shell = type("ZMQInteractiveShell", (), {})()
    monkeypatch.setattr(builtins, "get_ipython", lambda: shell, raising=False)
    monkeypatch.setattr("ateam_launch.watching.view._NOTEBOOK_SECONDS", 0.01)
    with View() as view:
        view.stage("A long name of a stage")
        seen = ""
        while "\r" not in seen:
            time.sleep(0.01)
            seen += capsys.readouterr().err
        view.notice("Done.")
    first_line = (seen + capsys.readouterr().err).split("\n")[0]
    assert re.fullmatch(r"Done\. {20,}", first_line.rpartition("\r")[2])


@pytest.mark.parametrize("command", ["launch", "reduce", "compare"])
def test_help_lists_each_option_once_in_a_short_section(ateam, command):
    sections = re.split(r"(?m)^[A-Z][\w ]+:$", ateam(command, "--help").stdout)[1:]
    options = [re.findall(r"(?m)^  (?:-\w, )?(--[\w-]+)", section) for section in sections]
    names = [name for section in options for name in section]
    assert len(set(names)) == len(names) > 25 and max(map(len, options)) <= 14
