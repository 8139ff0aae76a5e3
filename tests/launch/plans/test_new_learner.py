"""A learner costs one file and one line of a table."""

import json

from ateam_agents.learners import LEARNERS


def test_a_learner_from_one_file_works_in_reduce_and_compare(ateam, monkeypatch):
    monkeypatch.setitem(LEARNERS, "mean", "toy_learner:MeanLearner")
    job = ["data.csv", "--keep", 8, "--seed", 0, "--json"]
    summary = json.loads(ateam("reduce", *job, "--learner", "mean", "--agents", 0).stdout)
    assert summary["kept_rows"] == 8
    assert sum(summary["improvements"].values()) > 0
    assert all("Nearest mean" in baseline["name"] for baseline in summary["baselines"][:2])
    methods = ["--methods", "reduce+mean,random+mean,mean", "--cv", 2, "--jobs", 1]
    lines = json.loads(ateam("compare", *job, *methods).stdout)
    assert [line["error"] for line in lines] == [None] * 3
    assert lines[0]["kept"] == lines[1]["kept"] < lines[2]["kept"] == 1
