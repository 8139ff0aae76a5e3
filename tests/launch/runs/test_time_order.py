import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from ateam import ATeamClassifier, read_table
from ateam.errors import InputError
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.runs.inputs.holdout import read_split
from ateam_launch.runs.records.request import Request
from ateam_launch.settings import Settings

N = 1200
ROWS = np.arange(N)
RNG = np.random.default_rng(0)
X, CHANCE, SHUFFLED = RNG.normal(size=N), RNG.logistic(size=N), RNG.permutation(N)
PLAIN = np.where(2 * X + CHANCE > 0, "yes", "no")
IN_TURN = np.repeat(["air", "tea", "soap"], N // 3)
QUICK = "--effort", 0.05, "--agents", 0, "--size", 40, "--seed", 0


def days(counts):
    return np.datetime_as_string(np.datetime64("2024-01-01") + counts)


def write(path, labels=PLAIN, rows=ROWS, **columns):
    pd.DataFrame({"x": X, **columns, "class": labels}).iloc[rows].to_csv(path, index=False)
    return str(path)


def split(*paths, **reading):
    request = Request([*paths], {"guess_order": True, **reading}, Settings(), Deployment(), 0.2)
    return read_split(request, [*paths], np.random.default_rng(0))


def features(found):
    return [column.name for column in found.table.schema.features]


@pytest.mark.parametrize(
    ("name", "times"),
    [
        ("shipped", ROWS // 4),
        ("shipped", (N - ROWS) // 4),
        ("shipped", ROWS + RNG.integers(20, size=N)),
        ("shipped", ROWS % 100),
        ("shipped", (ROWS + 400) % N + RNG.integers(9, size=N)),
        ("Time (s)", ROWS * 0.02),
        ("t", ROWS),
        ("sale_year", 2000 + ROWS // 100),
        ("week", ROWS % 100),
    ],
)
def test_a_clock_by_which_rows_are_sorted_holds_out_the_latest(tmp_path, name, times):
    found = split(write(tmp_path / "t.csv", **{name: days(times) if name == "shipped" else times}))
    held = found.table.held_out
    assert times[~held].max() < times[held].min() and 0.15 < held.mean() < 0.26
    assert features(found) == ["x"]


@pytest.mark.parametrize(
    "columns",
    [
        {"born": days(SHUFFLED)},
        {"price": ROWS * 1.5},
        {"full_time": ROWS // 800},
        {"price_per_day": ROWS * 1.5},
        {"day": ROWS // 5 % 31},
        {"time": SHUFFLED * 0.5},
    ],
)
def test_other_columns_are_no_clock(tmp_path, columns):
    found = split(write(tmp_path / "t.csv", **columns))
    assert found.training.order is None and features(found) == ["x", *columns]


def test_a_coarse_clock_is_refined_by_the_columns_that_are_sorted_within_it(tmp_path):
    months = 11 + ROWS // 100
    found = split(write(tmp_path / "t.csv", month=months % 12 + 1, year=2020 + months // 12))
    assert (found.table.held_out == (ROWS >= 1000)).all()
    assert found.table.clock.spell(1000) == "2021, month 10"


def test_visits_in_order_within_each_patient_make_a_clock(tmp_path):
    path = write(
        tmp_path / "t.csv", patient_id=ROWS // 3, seen=days(SHUFFLED[ROWS // 3] + ROWS % 3)
    )
    for found in split(path), split(path, group="patient_id"):
        assert found.table.clock.column.name == "seen"
    assert (found.table.held_out.reshape(-1, 3).std(axis=1) == 0).all()


@pytest.mark.parametrize(
    ("times", "fault"),
    [
        (np.where(ROWS == 7, "", days(ROWS)), "line 9: the clock 'when' has a gap"),
        (np.where(ROWS == 7, "soon", days(ROWS)), "line 9: the clock 'when' holds 'soon'"),
        (days(1 * (ROWS > 5)), "too few distinct values"),
    ],
)
def test_an_unusable_clock_is_refused_only_if_it_was_named(tmp_path, times, fault):
    found = split(path := write(tmp_path / "t.csv", when=times))
    assert found.training.order is None and "split at random" in found.table.notices[0]
    with pytest.raises(InputError, match=fault):
        split(path, order_by="when")


def test_a_clock_stays_a_feature_where_a_trend_goes_on(tmp_path):
    labels = np.where(X + CHANCE + 8 * (ROWS / N - 0.6) > 0, "yes", "no")
    assert features(split(write(tmp_path / "t.csv", labels, when=days(ROWS)))) == ["x", "when"]


@pytest.mark.parametrize("ticks", [ROWS * 250, ROWS % 400 * (250 + ROWS // 400), ROWS // 50])
def test_nothing_that_tells_the_time_is_a_feature_of_classes_recorded_in_turn(tmp_path, ticks):
    columns = {"millis": ticks, "minute": ROWS // 30 % 60, "sample": ROWS**2, "level": ROWS // 400}
    found = split(write(tmp_path / "t.csv", IN_TURN, **columns))
    assert features(found) == ["x", "level"]
    assert (found.table.held_out == (ROWS % 400 >= 320)).all()


def test_files_are_held_out_whole_if_every_class_has_several(tmp_path):
    paths = [write(tmp_path / f"{n}.csv", IN_TURN, ROWS[n * 200 :][:200]) for n in range(6)]
    assert (split(*paths).table.held_out == (ROWS // 200 % 2 == 1)).all()
    assert split(*paths, group_by_file=False).table.held_out.mean() == 0.2
    assert (split(*paths[:5]).table.held_out[800:] == (ROWS[:200] >= 160)).all()
    with pytest.raises(InputError, match="'soap' is in one file only"):
        split(*paths[:5], group_by_file=True)
    pd.read_csv(paths[1]).iloc[:, ::-1].to_parquet(turned := tmp_path / "turned.parquet")
    assert np.allclose(read_table([paths[0], turned, paths[2]]).X["x"], X[:600])
    with pytest.raises(InputError, match="differ in the columns 'z'"):
        read_table([paths[0], write(tmp_path / "other.csv", z=X)])


def test_the_summary_says_what_was_tested(ateam):
    def launch(name, *arguments):
        said = ateam("launch", *arguments, *QUICK, "--out", name).stdout
        return said, json.loads(Path(name, "summary.json").read_text())

    files = [
        write(f"{n}.csv", IN_TURN, ROWS[n * 400 :][:400], timestamp=ROWS * 9) for n in range(3)
    ]
    said, summary = launch("recorded", *files)
    assert summary["accuracy"] < 0.45 and summary["ignored"] == ["timestamp"]
    assert "'timestamp'" in said and "no new recording was tested" in said
    kept, origins = pd.read_csv("recorded/prototypes.csv"), pd.read_csv("recorded/selection.csv")
    starts = origins["file"].map(lambda file: int(Path(file).stem) * 400)
    assert np.allclose(kept["x"], X[starts + origins["row"] - 1])

    path = write(
        "t.csv", np.where((CHANCE > 2) == ROWS // 300 % 2, "a", "b"), SHUFFLED, day=days(ROWS)
    )
    assert "leans on 'day', and later rows were not tested" in launch("unsorted", path)[0]
    said, summary = launch("named", path, "--order-by", "day")
    assert summary["time_order"]["cut"] == days(960) and "--holdout 0" in said


def test_parts_hold_out_the_latest_rows_of_them_all(ateam):
    files = [write(f"{n}.csv", rows=ROWS[n * 150 :][:150], day=days(ROWS)) for n in range(8)]
    options = "--keep", 300, "--learner", "knn", "--json", "-o", "kept.csv"
    summary = json.loads(ateam("reduce", *files[::-1], *options, *QUICK[:4]).stdout)
    assert summary["time_order"]["cut"] in days(np.arange(959, 962))
    assert 230 < summary["test_rows"] <= 241
    assert (pd.read_csv("kept.csv")["day"] > days(961)).sum() <= 2


def test_python_takes_the_order_as_values_or_as_a_name():
    frame = pd.DataFrame({"x": X, "when": pd.to_datetime(days(ROWS))})
    model = ATeamClassifier(size=40, effort=0.05, n_agents=0, random_state=0)
    for order in "when", days(ROWS):
        with pytest.warns(UserWarning, match="not used as features: 'when'"):
            model.fit(frame, IN_TURN, order=order)
        assert model.score(frame[["x"]], IN_TURN) < 0.45
    for order, fault in ("y", "no column"), (ROWS[:5], "shape"), (ROWS * np.nan, "has a gap"):
        with pytest.raises(InputError, match=fault):
            model.fit(frame, IN_TURN, order=order)
