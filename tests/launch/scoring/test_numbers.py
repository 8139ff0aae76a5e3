"""A run on a numeric target, from its verdict to its predictions."""

import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from sklearn import metrics

from ateam import load_model
from made_up import priced

QUICK = ("--agents", 0, "--seed", 1, "--effort", 0.1, "--size", 40, "--out", "run")


@pytest.mark.parametrize(("metric", "unit"), [("rmse", 1e-12), ("mae", 1e9)])
def test_a_numeric_run_is_scored_reported_and_used(ateam, metric, unit):
    for seed, name in enumerate(["train.csv", "test.csv"]):
        X, y = priced(800, seed)
        X.assign(price=(y := y * unit)).to_csv(name, index=False)
    printed = ateam("launch", "train.csv", "--test", "test.csv", "--metric", metric, *QUICK).stdout
    found, said = json.loads(Path("run/summary.json").read_text()), load_model("run").predict(X)
    oracles = metrics.root_mean_squared_error, metrics.mean_absolute_error, metrics.r2_score
    expected = [oracle(y, said) for oracle in oracles]
    assert np.allclose([found["rmse"], found["mae"], found["r2"]], expected, atol=0)
    baselines = {score["kind"]: score for score in found["baselines"]}
    assert list(baselines) == ["random", "all", "linear", "mean"] and found["accuracy"] is None
    assert min(baselines["all"]["r2"], baselines["linear"]["r2"]) > 0.5 > baselines["mean"]["r2"]
    assert printed.startswith("This model has an RMSE of") and "a linear model." in printed
    titles = re.findall("<h3>(.*?)</h", Path(ateam("report", "run").stdout.strip()).read_text())
    assert {"Predicted against true", "Residuals", "The effect of colour"} <= set(titles)

    done = ateam("predict", "run", "test.csv", "--interval", 0.9, "--explain", "-o", "out.csv")
    out = pd.read_csv("out.csv")
    assert "On the 800 rows with a target, the RMSE is" in done.stderr
    assert np.allclose(out["prediction"], said, atol=0)
    assert np.allclose(out.filter(regex="base|contribution|clipping").sum(axis=1), said, 1e-4, 0)
    assert y.between(out["lower"], out["upper"]).mean() == pytest.approx(found["interval_coverage"])
    assert "for classes" in ateam("predict", "run", "test.csv", "--proba", code=2).stderr
    assert "level" in ateam("predict", "run", "test.csv", "--interval", 90, code=2).stderr


def test_the_verdict_gives_the_bytes_of_a_model_for_a_chip(ateam):
    pd.concat(priced(), axis=1).to_csv("train.csv", index=False)
    printed = ateam("launch", "train.csv", *QUICK, "--size", "600B").stdout
    taken = json.loads(Path("run/summary.json").read_text())["flash_bytes"]
    assert taken == load_model("run").ensemble_.flash_bytes <= 600
    assert f"at most {taken} bytes" in printed
