"""What a run takes from its files, and what it leaves as it was."""

from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ateam_launch.cluster.deployment import Deployment
from ateam_launch.runs.holdout import read_split
from ateam_launch.runs.part_tasks import reduce_part
from ateam_launch.runs.request import Request
from ateam_launch.settings import Settings

QUICK = ("--agents", 0, "--effort", 0.02, "--seed", 1, "--keep", 12)


@pytest.fixture
def frame(ateam):
    rng = np.random.default_rng(0)
    frame = pd.DataFrame({"x": rng.normal(size=100).round(3), "kind": rng.choice(["p", "q"], 100)})
    frame["w"] = rng.integers(4, size=100)
    frame["class"] = np.where((frame["x"] > 0) ^ (frame["kind"] == "p"), "a", "b")
    frame.to_csv("train.csv", index=False)
    return frame


def test_held_out_rows_do_not_change_the_model(ateam, frame, monkeypatch):
    splits = []
    monkeypatch.setattr(
        "ateam_launch.runs.source.read_split",
        lambda *given: splits.append(read_split(*given)) or splits[-1],
    )
    ateam("launch", "train.csv", *QUICK, "--out", "one")
    frame.loc[splits[0].table.held_out, ["x", "kind"]] = [99.5, "new"]
    frame.to_csv("train.csv", index=False)
    ateam("launch", "train.csv", *QUICK, "--out", "two")
    assert Path("one/model.ateam").read_bytes() == Path("two/model.ateam").read_bytes()


def test_weights_reach_the_training_rows_and_a_parts_prototypes(ateam, frame):
    here, settings = Deployment(agents=0), Settings(task="reduce", keep=12, effort=0.02)
    request = Request(["train.csv"], {"weight": "w"}, settings, here, holdout=0.2)
    split = read_split(request, "train.csv", np.random.default_rng([settings.seed, 0]))
    assert split.training.weights.tolist() == frame["w"][split.rows].tolist()
    part = reduce_part(request, 0, here)
    assert part.counts.sum() == pytest.approx(80)
    assert part.weights.sum() == pytest.approx(split.training.weights.sum())
    frame.drop(columns="w").to_csv("test.csv", index=False)
    run = ateam("reduce", "train.csv", *QUICK, "--weight", "w", "--test", "test.csv")
    assert "'w' (weight)" in run.stderr
