"""The papers' presets on the command line."""

from pathlib import Path


def test_small_jobs_stay_in_the_process_unless_agents_are_asked_for(ateam):
    given = "launch", "data.csv", "--preset", "abis", "--effort", 0.02, "--seed", 1
    assert "no agent starts" in ateam(*given, "--out", "alone").stderr
    assert "no agent starts" not in ateam(*given, "--out", "helped", "--agents", 1).stderr
    assert '"joined"' in Path("helped/logs/run.jsonl").read_text()
    assert '"joined"' not in Path("alone/logs/run.jsonl").read_text()
    assert Path("alone/selection.csv").read_bytes() == Path("helped/selection.csv").read_bytes()


def test_by_default_only_the_agents_start_that_can_be_busy(ateam):
    said = ateam("reduce", "data.csv", "--keep", 30, "--seed", 0).stderr
    assert "seed 0, 1 agent." in said and "idle" not in said
