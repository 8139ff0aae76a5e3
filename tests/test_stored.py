"""What a release wrote opens in every later one. Never make these files again."""

import json
import re
import shutil
from pathlib import Path

import pandas as pd
import pytest

from ateam import load_model

STORED = sorted((Path(__file__).parent / "stored").glob("format-*"))


@pytest.mark.parametrize("folder", STORED, ids=lambda folder: folder.name)
def test_a_stored_run_and_comparison_open_whole(ateam, folder):
    shutil.copytree(folder, "old")
    ateam("predict", "old/run", "old/new.csv", "--proba", "-o", "now.csv")
    pd.testing.assert_frame_equal(pd.read_csv("now.csv"), pd.read_csv("old/predictions.csv"))
    summary = json.loads(Path("old/run/summary.json").read_text())
    assert len(load_model("old/run").sample_indices_) == summary["kept_rows"]
    assert json.loads(ateam("status", "old/run", "--json").stdout)["state"] == "finished"
    assert f"Kept {summary['kept_rows']} of" in ateam("resume", "old/run").stdout
    assert re.search(r"improved team|team \d's loss fell", ateam("logs", "old/run").stdout)
    assert "Tree 2" in ateam("show", "old/run").stdout
    for name in "run", "comparison":
        assert "<img" in Path(ateam("report", f"old/{name}").stdout.strip()).read_text()


@pytest.mark.parametrize("crashed", [False, True])
def test_an_unfinished_run_of_an_earlier_release_resumes_from_its_request(ateam, crashed):
    shutil.copytree(Path(__file__).parent / "stored/unfinished-format-1", ".", dirs_exist_ok=True)
    if crashed:
        for name in "summary.json", "figures.json", "model.ateam", "prototypes.csv":
            Path("run", name).unlink()
        status = json.loads(Path("run/status.json").read_text())
        Path("run/status.json").write_text(json.dumps(status | {"state": "running"}))
    assert ("crashed" if crashed else "stopped") in ateam("status", "run").stdout
    assert "The search begins again" in ateam("resume", "run").stderr
    assert json.loads(ateam("status", "run", "--json").stdout)["state"] == "finished"
    request = "--seed", 0, "--folds", 2, "--effort", 0.2, "--agents", 0
    ateam("launch", "data.csv", *request, "--out", "anew")
    for name in "model.ateam", "selection.csv":
        assert Path("run", name).read_bytes() == Path("anew", name).read_bytes()
    assert "<img" in Path(ateam("report", "run").stdout.strip()).read_text()
