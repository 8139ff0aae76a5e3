"""What a release wrote opens in every later one. Never make these files again."""

import json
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
    assert "improved team" in ateam("logs", "old/run").stdout
    assert "Tree 2" in ateam("show", "old/run").stdout
    for name in "run", "comparison":
        assert "<img" in Path(ateam("report", f"old/{name}").stdout.strip()).read_text()
