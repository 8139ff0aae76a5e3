"""The commands, run in this process."""

import csv
import gzip
import io
import json
import re
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ateam import load_model, read_table
from ateam.published.selectors import SELECTORS
from ateam_launch.settings import SELECTOR_NAMES
from made_up import mixed, write_mixed

QUICK = ("--agents", 0, "--seed", 1, "--effort", 0.1)


def summary(run="run"):
    return json.loads(Path(run, "summary.json").read_text())


def test_a_run_keeps_the_users_own_rows_and_predicts(ateam):
    printed = ateam("launch", "data.csv", "--keep", "20%", "--out", "run", *QUICK)
    assert "The target is 'class'" in printed.stderr
    assert "on random rows" in printed.stdout and "trees on all rows" in printed.stdout
    lines, kept = Path("data.csv").read_text().splitlines(), pd.read_csv("run/selection.csv")
    assert Path("run/prototypes.csv").read_text().splitlines() == [
        lines[at] for at in [0, *kept.row]
    ]
    assert (summary()["train_rows"], summary()["kept_rows"]) == (480, len(kept))
    assert len(kept) <= 96 and summary()["accuracy"] > 0.85

    new, labels = mixed(50, seed=2)
    new.iloc[:, ::-1].to_csv("new.csv", index=False)
    said = pd.read_csv(io.StringIO(ateam("predict", "run", "new.csv", "--proba").stdout))
    assert list(said) == ["prediction", "proba_high", "proba_low", "proba_odd"]
    assert said.prediction.tolist() == load_model("run").predict(new).tolist()
    assert np.mean(said.prediction == labels) > 0.8
    assert re.search(r"^(\|   )*colour = red", ateam("show", "run").stdout, re.MULTILINE)
    gain = r"grew splits .*, and team \d+'s loss fell from [\d.]+ to [\d.]+ with \d+ numbers"
    assert re.search(gain, ateam("logs", "run").stdout)
    assert json.loads(ateam("status", "run", "--json").stdout)["state"] == "finished"


@pytest.mark.parametrize("command", ["launch", "reduce"])
def test_held_out_rows_steer_nothing(ateam, command):
    ateam("reduce", "data.csv", "--out", "training", "--keep", 480, *QUICK)
    frame = pd.read_csv("data.csv")
    held = ~frame.index.isin(pd.read_csv("training/selection.csv").row - 1)
    frame.loc[held, ["x", "y", "noise"]] *= -1000
    frame.to_csv("other.csv", index=False)
    for name in "data", "other":
        ateam(command, f"{name}.csv", "--out", name, "--keep", 60, *QUICK)
    assert Path("data/model.ateam").read_bytes() == Path("other/model.ateam").read_bytes()
    assert summary("other")["accuracy"] < summary("data")["accuracy"] - 0.2


def test_groups_stay_together_and_duplicates_are_counted(ateam):
    frame = pd.read_csv("data.csv")[:150].assign(patient=range(150))
    pd.concat([frame] * 4).to_csv("visits.csv", index=False)
    ateam("launch", "visits.csv", "--ignore", "patient", "--out", "mixed", *QUICK)
    ateam("launch", "visits.csv", "--group", "patient", "--out", "apart", *QUICK)
    assert summary("mixed")["duplicate_test_rows"] > 100
    assert (summary("apart")["duplicate_test_rows"], summary("apart")["test_rows"]) == (0, 120)


def test_a_test_file_or_no_test_at_all(ateam):
    write_mixed("test.csv", 70, seed=5)
    ateam("launch", "data.csv", "--test", "test.csv", "--out", "run", *QUICK)
    assert (summary()["train_rows"], summary()["test_rows"]) == (600, 70)
    ateam("launch", "data.csv", "--holdout", 0, "--out", "all", *QUICK)
    assert summary("all")["accuracy"] is None
    assert ateam("report", "all").stdout.strip().endswith("report.html")


@pytest.mark.parametrize("name", ["small.csv", "small.tsv.gz", "small.arff", "small.xlsx"])
def test_reduce_writes_exactly_so_many_rows(ateam, name):
    Path("data.csv.gz").write_bytes(gzip.compress(Path("data.csv").read_bytes()))
    ateam(
        "reduce",
        "data.csv.gz",
        "--keep",
        33,
        "-o",
        name,
        "--learner",
        "knn",
        "--out",
        "run",
        *QUICK,
    )
    rows, whole = pd.read_csv("run/selection.csv").row - 1, read_table("data.csv")
    assert len(rows) == 33 and rows.is_monotonic_increasing
    assert read_table(name).y.tolist() == whole.y[rows].tolist()
    assert [score["kind"] for score in summary()["baselines"]] == ["random", "all", "majority"]


def test_a_learner_goes_by_name_and_parameters(ateam):
    learner = "--learner", "sklearn.svm.SVC", "--params", '{"C": 10}'
    columns = "--ignore", "colour", "--ignore", "y"
    printed = ateam("reduce", "data.csv", "--keep", 30, *learner, *columns, "--out", "run", *QUICK)
    assert "SVC on the kept rows" in printed.stdout
    assert summary()["settings"]["learner"]["C"] == 10


def test_every_selector_runs_through_reduce(ateam):
    assert set(SELECTOR_NAMES) == set(SELECTORS)
    for name in SELECTOR_NAMES:
        ateam("reduce", "data.csv", "--method", name, "--out", name, "--holdout", 0, "--seed", 2)
        expected = SELECTORS[name](read_table("data.csv").dataset, 2)
        assert (pd.read_csv(f"{name}/selection.csv").row - 1).tolist() == expected.tolist()


def write_parts():
    frame = pd.concat(mixed(3000), axis=1)
    parts = (
        frame[:1000].query("colour != 'red'"),
        frame[1000:2000].query("`class` == 'low'"),
        frame[2000:],
    )
    for number, part in enumerate(parts):
        part.to_csv(f"part-{number}.csv", index=False)
    return [f"part-{number}.csv" for number in range(3)], sum(map(len, parts))


@pytest.mark.parametrize("keep", ["40", "2%", "90%"])
def test_parts_may_lack_a_class_or_a_category(ateam, keep):
    names, total = write_parts()
    ateam("reduce", *names, "--keep", keep, "--out", "run", *QUICK)
    found, kept = summary(), Path("run/prototypes.csv").read_text().splitlines()[1:]
    assert found["train_rows"] + found["test_rows"] == total
    assert len(kept) == (40 if keep == "40" else int(keep[:-1]) * found["train_rows"] // 100)
    lines = {name: Path(name).read_text().splitlines() for name in names}
    places = pd.read_csv("run/selection.csv")
    assert kept == [
        lines[Path(name).name][row] for name, row in zip(places.file, places.row, strict=True)
    ]
    assert keep == "90%" or found["accuracy"] > found["baselines"][0]["accuracy"]


def test_parts_and_trials_give_the_same_on_dask(ateam, dask_cluster):
    names, _ = write_parts()
    dask = "--dask", dask_cluster.scheduler.address
    ateam("reduce", *names, "--keep", 40, "--out", "here", *QUICK)
    ateam("reduce", *names, "--keep", 40, "--out", "there", *QUICK, *dask)
    assert Path("here/prototypes.csv").read_bytes() == Path("there/prototypes.csv").read_bytes()
    assert summary("here")["accuracy"] == summary("there")["accuracy"]
    compare = "compare", "data.csv", "--methods", "cnn,random", "--json", "--jobs", 1
    here, there = (
        json.loads(ateam(*compare, *more).stdout) for more in ([], [*dask, "--out", "far"])
    )
    assert [line["accuracy"] for line in here] == [line["accuracy"] for line in there]


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("launch missing.csv", "no such file"),
        ("launch empty.csv", "empty"),
        ("launch data.csv --target nope", "'colour'"),
        ("launch one.csv", "only one class"),
        ("launch data.csv --target x --metric accuracy", "continuous"),
        ("launch data.csv --keep 2", "3 classes"),
        ("launch data.csv --keep many", "a count"),
        ("launch data.csv --holdout 1", "below 1"),
        ("launch data.csv --out used", "already holds a run"),
        ("launch data.csv --out data.csv", "another --out"),
        ("launch data.csv --listen nowhere", "HOST:PORT"),
        ("reduce data.csv --keep 9000", "only 480"),
        ("reduce data.csv --keep 9 -o data.csv", "is an input"),
        ("reduce data.csv --keep 9 -o used/prototypes.csv", "belongs to a run"),
        ("reduce data.csv --keep 9 -o small.doc", "which format"),
        ("reduce data.csv --learner forest", "no learner"),
        ("reduce data.csv --learner os.system", "--allow os"),
        ('reduce data.csv --learner sklearn.svm.SVC --params {"Q":1}', "'Q'"),
        ("reduce data.csv --learner sklearn.svm.SVC", "text columns and gaps"),
        ("reduce data.csv --method cnn --keep 9", "sets the size"),
        ("reduce data.csv one.csv", "differ in the columns"),
        ("predict empty.csv data.csv", "damaged"),
        ("predict used one.csv", "lacks columns"),
        ("show used --tree 999", "--tree from 1"),
        ("resume", "no run"),
        ("compare data.csv --methods c45,magic", "fast-rotation-forest"),
        ("compare data.csv --cv 10x1", "10x10"),
    ],
)
def test_bad_input_gets_one_line_and_leaves_nothing(ateam, arguments, cause):
    Path("empty.csv").touch()
    Path("one.csv").write_text("x,class\n1.5,a\n2.5,a\n")
    if "used" in arguments:
        ateam("reduce", "data.csv", "--keep", 30, "--out", "used", *QUICK)
    before = sorted(Path().rglob("*"))
    printed = ateam(*arguments.split(), code=2)
    assert cause in printed.stderr and len(printed.output.splitlines()) == 1
    assert sorted(Path().rglob("*")) == before


def test_resume_goes_on_after_a_time_limit_unless_the_data_has_changed(ateam):
    ateam("launch", "data.csv", "--out", "whole", *QUICK)
    ateam("launch", "data.csv", "--out", "run", "--time", 0, *QUICK)
    assert summary()["stopped"] and summary()["accuracy"] > 0.5
    original = Path("data.csv").read_bytes()
    Path("data.csv").write_bytes(original.replace(b"red", b"blue", 1))
    assert "has changed" in ateam("resume", "run", code=2).stderr
    Path("data.csv").write_bytes(original)
    checkpoint = Path("run/checkpoint")
    good = checkpoint.read_bytes()
    checkpoint.write_bytes(good[:-1])
    assert "is damaged" in ateam("resume", "run", code=2).stderr
    checkpoint.write_bytes(good)
    ateam("resume", "run")
    assert Path("run/model.ateam").read_bytes() == Path("whole/model.ateam").read_bytes()
    assert "already finished" in ateam("resume", "run").stderr


def test_users_text_stays_text(ateam):
    frame = pd.read_csv("data.csv").rename(columns={"x": "<script>x\x1b[2J", "class": "<b>$a$"})
    frame["<b>$a$"] = frame["<b>$a$"].replace(
        {"high": "=1+1", "low": "<img src=x>", "odd": "$\\x$"}
    )
    frame.to_csv("<i>.csv", index=False)
    printed = [ateam("launch", "<i>.csv", *QUICK), ateam("inspect", "<i>.csv"), ateam("show")]
    assert not any("\x1b" in result.output for result in printed)
    (run,) = Path("ateam-runs").iterdir()
    assert "\n'=1+1" in ateam("predict", run, "<i>.csv").stdout
    pages = [Path(ateam("report").stdout.strip()).read_text()]
    ateam("compare", "<i>.csv", "--methods", "c45,fast-random-forest", "--cv", "1x2", "--jobs", 1)
    pages.append(Path(ateam("report").stdout.strip()).read_text())
    assert [page.count("<img alt") for page in pages] == [15, 3]
    assert "&lt;script&gt;" in pages[0] and "&lt;i&gt;" in pages[1]
    assert not re.search("<script|<b>|<i>|<img src=x|\x1b|https?:", "".join(pages))


def test_files_from_the_wild_launch_and_predict(ateam, data_folder):
    with (data_folder / "wild" / "INDEX.tsv").open(encoding="utf-8") as index:
        entries = list(csv.DictReader(index, delimiter="\t"))
    refused = ("ReutersCorn-test.arff", "house-votes-84-quoted-lines.data")
    for entry in (e for e in entries if e["class_counts"] and e["file"] not in refused):
        name, path = entry["file"], data_folder / "wild" / entry["file"]
        position = re.search(r"column (\d+)", entry["class_column"])
        target = ("--target", position[1]) if position else ()
        assert json.loads(ateam("inspect", path, "--json", *target).stdout)["rows"] == int(
            entry["rows"]
        )
        ateam("launch", path, "--out", name, "--folds", 3, *target, *QUICK)
        assert len(ateam("predict", name, path).stdout.splitlines()) == 1 + int(entry["rows"])
