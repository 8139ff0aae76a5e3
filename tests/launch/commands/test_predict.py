import io
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from ateam import C45Classifier, load_model, save_model
from ateam.tables import new_rows

ROWS = 200


@pytest.fixture
def new(ateam, monkeypatch):
    """Rows for several batches, in new.csv, and a model's probabilities for them."""
    monkeypatch.setattr(new_rows, "_MOST_BATCH_CELLS", 1)
    rng = np.random.default_rng(0)
    X = pd.DataFrame({"x": rng.integers(40, size=ROWS) / 10, "kind": rng.choice(["p", "q"], ROWS)})
    y = np.array(["a", "b=1", "c"])[(X["x"] + rng.normal(size=ROWS)).clip(0, 2).astype(int)]
    model = C45Classifier().fit(X, y)
    save_model(model, "model.ateam")
    frame = X.assign(id=[f"{n:04}" for n in range(ROWS)])
    frame.to_csv("new.csv", index=False, float_format="%.2f")
    return frame, model.predict_proba(X), model.classes_


def printed(result):
    return pd.read_csv(io.StringIO(result.stdout), dtype=str, keep_default_na=False)


def test_columns_are_carried_as_they_came(ateam, new):
    frame, shares, classes = new
    out = printed(
        ateam("predict", "model.ateam", "new.csv", "--with", "id", "--with", "x", "--proba")
    )
    assert list(out) == ["id", "x", "prediction", "proba_a", "proba_b=1", "proba_c"]
    assert out["id"].tolist() == frame["id"].tolist()
    assert out["x"].tolist() == [f"{x:.2f}" for x in frame["x"]]
    assert out["prediction"].tolist() == classes[shares.argmax(axis=1)].tolist()
    assert [list(map(float, row)) for row in out.to_numpy()[:, 3:]] == shares.tolist()


def test_parquet_columns_keep_their_types(ateam, new):
    frame, shares, _ = new
    ids = pa.array([None] * 100 + list(range(2**62, 2**62 + 100)))
    pq.write_table(pa.table({"id": ids, "x": frame["x"], "kind": frame["kind"]}), "new.parquet")
    ateam("predict", "model.ateam", "new.parquet", "--with", "id", "--proba", "-o", "out.parquet")
    out = pq.read_table("out.parquet")
    assert out["id"].combine_chunks().equals(ids)
    assert out["proba_c"].to_pylist() == shares[:, 2].tolist()
    as_csv = printed(ateam("predict", "model.ateam", "new.parquet", "--with", "id"))
    assert as_csv["id"].tolist()[99:102] == ["", str(2**62), str(2**62 + 1)]


@pytest.mark.parametrize("limit", [0.05, 0.7])
def test_a_threshold_picks_its_class_above_it_and_only_there(ateam, new, limit):
    _, shares, classes = new
    out = printed(ateam("predict", "model.ateam", "new.csv", "--threshold", f"b=1={limit}"))
    others = np.where(shares[:, 0] >= shares[:, 2], "a", "c")
    expected = np.where(shares[:, 1] > limit, "b=1", others).tolist()
    assert out["prediction"].tolist() == expected != classes[shares.argmax(axis=1)].tolist()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--with", "name"], "'name' is no column; give a position from 1 to 3 or one of 'x', "),
        (["--threshold", "d=0.1"], "'d' is no class; give one of 'a', 'b=1', 'c'"),
        *((["--threshold", text], "from 0 to 1") for text in ("0.1", "a", "a=10", "a=nan")),
        (["--threshold", "a=0.1", "--threshold", "c=0.1"], "give it once"),
        (["-o", "out.doc"], "end it in .csv, "),
    ],
)
def test_bad_options_get_one_line(ateam, new, options, message):
    (line,) = ateam("predict", "model.ateam", "new.csv", *options, code=2).output.splitlines()
    assert message in line


def test_a_carried_column_cannot_hide_a_result(ateam, new):
    new[0].rename(columns={"id": "prediction"}).to_csv("new.csv", index=False)
    failed = ateam("predict", "model.ateam", "new.csv", "--with", "prediction", code=2)
    assert "has the name of a result" in failed.stderr


@pytest.mark.parametrize("output", ["-", "out.csv", "out.csv.gz", "out.parquet", "out.xlsx"])
def test_a_late_failure_leaves_no_output(ateam, new, output):
    with open("new.csv", "a") as file:
        file.write("oops,p,0\n")
    Path("out.csv").write_text("earlier")
    before = set(Path().iterdir())
    failed = ateam("predict", "model.ateam", "new.csv", "-o", output, code=2)
    assert failed.stdout == "" and f"line {ROWS + 2}: column 'x'" in failed.stderr
    assert set(Path().iterdir()) == before and Path("out.csv").read_text() == "earlier"


def test_no_output_replaces_a_file_of_the_run(ateam):
    shutil.copytree(Path(__file__).parents[2] / "stored" / "format-1", "old")
    shutil.copy("data.csv", "test.csv")
    quick = ("--agents", 0, "--effort", 0.01, "--keep", 10)
    ateam("launch", "data.csv", "--test", "test.csv", "--out", "run", *quick)
    shutil.copy("data.csv", "new.csv")
    Path("link.csv").symlink_to("data.csv")
    Path("kept.csv").symlink_to("old/run/prototypes.csv")
    for output in "data.csv", "test.csv", "new.csv", "link.csv", "kept.csv", "run/selection.csv":
        for source in "run", "run/model.ateam":
            failed = ateam("predict", source, "new.csv", "-o", output, code=2)
            assert "would be overwritten" in failed.stderr
    Path("data.csv").rename("moved.csv")
    ateam("predict", "run", "new.csv", "-o", "moved.csv", code=2)
    Path("other.csv").write_text("earlier")
    ateam("predict", "run", "new.csv", "-o", "other.csv")


def test_explain_gives_the_contributions_to_the_class_that_is_predicted(ateam, new):
    frame, _, classes = new
    result = ateam("predict", "model.ateam", "new.csv", "--explain", "--threshold", "a=0.1")
    out = pd.read_csv(io.StringIO(result.stdout))
    assert list(out) == ["prediction", "base_score", "contribution_x", "contribution_kind"]
    chosen = np.searchsorted(classes, out["prediction"])
    expected = load_model("model.ateam").explain(frame)[np.arange(ROWS), :, chosen]
    assert np.allclose(out.iloc[:, 1:], expected) and expected[:, 1].any()
