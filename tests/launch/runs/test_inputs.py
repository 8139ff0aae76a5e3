"""What a run takes from its files, and what it leaves as it was."""

import errno
import io
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_digits

from ateam.dataset import Dataset
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.comparison.trial import forget_unseen
from ateam_launch.folder.run_folder import RunFolder
from ateam_launch.runs.inputs.files import write_demo
from ateam_launch.runs.inputs.holdout import read_split
from ateam_launch.runs.records.request import Request
from ateam_launch.runs.stages.part_tasks import reduce_part
from ateam_launch.runs.stages.run import Run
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
        "ateam_launch.runs.stages.source.read_split",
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


def test_a_category_of_a_comparisons_test_rows_is_unseen():
    def rows(*codes):
        return Dataset(np.array([codes]).T, np.zeros(3, np.int32), np.array([4], np.int32), 1)

    training, test = forget_unseen(rows(3, 1, np.nan), rows(0.0, 3, 2))
    np.testing.assert_array_equal(training.values[:, 0], [1, 0, np.nan])
    assert (test.values[:, 0].tolist(), test.arity.tolist()) == ([2, 1, 2], [2])


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("mode", ["a", "w"])
def test_a_change_to_the_input_loses_no_search(ateam, frame, monkeypatch, mode, parts):
    frame.to_csv("more.csv", index=False)
    search = Run.search

    def change_and_search(*given):
        frame[::-3].to_csv("train.csv", mode=mode, index=False, header=mode == "w")
        return search(*given)

    monkeypatch.setattr(Run, "search", change_and_search)
    run = ateam("reduce", *["train.csv", "more.csv"][:parts], *QUICK, "--out", "run", "--json")
    rows = pd.read_csv("run/selection.csv")["row"] - 1
    assert pd.read_csv("run/prototypes.csv").equals(frame.iloc[rows].reset_index(drop=True))
    assert ("has changed" in run.stderr) == (mode == "w")
    assert ('"accuracy": null' in run.stdout) == (mode == "w" and parts == 2)


def test_a_full_disk_at_the_start_blocks_no_later_run(ateam, frame, monkeypatch):
    class FullFile(io.FileIO):
        def write(self, _):
            raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(Path, "open", lambda path, mode, **_: FullFile(path, mode))
        for out in [], ["--out", "new/run"]:
            assert "No space left" in ateam("reduce", "train.csv", *out, code=2).stderr
    assert sorted(path.name for path in Path().iterdir()) == ["data.csv", "train.csv"]
    Path("run").mkdir()
    Path("run/run.json").touch()
    assert "never began" in ateam("resume", "run", code=2).stderr
    ateam("reduce", "train.csv", *QUICK, "--out", "run")


def test_the_demo_is_scikit_learns_digits(tmp_path):
    written = pd.read_csv(write_demo(RunFolder(tmp_path)))
    digits = load_digits(as_frame=True).frame.astype(int).rename(columns={"target": "digit"})
    pd.testing.assert_frame_equal(written, digits)
