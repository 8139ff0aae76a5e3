"""The integer model: its rounding, its file, and its header on real instruction sets."""

import re
import subprocess
from contextlib import suppress
from dataclasses import replace
from itertools import product
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

import chips
from ateam import InputError
from ateam.ensembles.explaining import contributions
from ateam.models.files import read_model, write_model
from ateam.stack.model.arrays import pack_integer, unpack_integer
from ateam.stack.model.ensemble import unbounded
from ateam.stack.model.flash import table_of
from ateam.stack.model.gaps import Fills
from ateam.stack.model.records import NUMBER, SPLIT, TERM, VOTE
from ateam.stack.model.rounding import rounded
from sparse_models import random_ensemble, random_integer_model


def results(ensemble, values):
    """What `ateam_predict_int` should return."""
    found = ensemble.predict(values)
    if ensemble.output_range:
        found = np.rint((found - ensemble.origin) / ensemble.step)
    return found.astype(int).tolist()


@pytest.mark.parametrize("n_classes", [1, 2, 3, 10])
def test_rounding_keeps_the_scores_and_all_signs(n_classes):
    _, values, exact = random_integer_model(n_classes, n_classes, 25, 5)
    exact = replace(exact, bounds=unbounded(5))
    found = rounded(exact, values)
    aims, scores = exact.outputs(values), found.outputs(values)
    assert np.std(scores - aims) < 0.06 * np.std(aims)
    order = exact.depth_first_order
    nodes = np.concatenate([[0], (2 * order[:, None] + [1, 2]).ravel()])
    before = {(node, label): value for node, label, value in exact.votes.tolist()}
    assert all(value * before[nodes[node], label] > 0 for node, label, value in found.votes if node)
    for at, split in enumerate(found.splits):
        weights = found.terms["weight"][found.terms["feature"] == split["feature"]]
        assert split["named"] or (weights * found.weights[found.sums.splits == at] >= 0).all()
    parts = contributions(found, values).sum(axis=1)
    sums = found.scores(values) - found.scores(values).mean(axis=1, keepdims=True)
    assert_allclose(parts, scores if n_classes == 1 else sums, atol=1e-9)


def stumps(thresholds, bounds, ends):
    """One step on one column for each threshold, each with a vote of a tenth of the range."""
    count, vote = len(thresholds), (ends[1] - ends[0]) / 10
    return replace(
        random_ensemble(np.zeros(1, np.int32), 1, np.random.default_rng(0), count),
        fills=Fills.constant(np.array([np.mean(bounds)])),
        terms=np.array([(0, 0, NUMBER, 1, 0)], TERM),
        splits=np.array([(0, 0, -1, 0, threshold, 0) for threshold in thresholds], SPLIT),
        votes=np.array(
            [(0, 0, ends[0] + vote), *((2 * at + 2, 0, vote) for at in range(count))], VOTE
        ),
        bounds=np.array([bounds], float),
        output_range=ends,
    )


@pytest.mark.parametrize("ends", [(0.0, 50.0), (1e-9, 3e-9), (1e12, 1e12 + 100), (-3e12, 0.0)])
@pytest.mark.parametrize(("scale", "code"), [(1, -9999), (0.01, -1e7), (1e6, -1e300)])
def test_steps_stay_exact_at_any_scale_and_beside_a_code_for_unknown(ends, scale, code):
    values = np.append(scale * np.arange(1000.0), code)[:, None]
    exact = stumps([code / 2, 0, 17.5 * scale, 998 * scale], (0, 999 * scale), ends)
    found = rounded(exact, values)
    assert_allclose(found.predict(values), exact.predict(values), 0, 0.003 * (ends[1] - ends[0]))
    assert (found.cells["scale"][0] == 1) == (scale == 1)
    assert found.origin == 0 or ends[0] == 1e12


def test_a_file_holds_the_model_and_damage_is_refused_or_safe(tmp_path):
    model, values, _ = random_integer_model(3, 3, 8, 5)
    write_model(model, tmp_path / "model.ateam")
    again, rng = read_model(tmp_path / "model.ateam").ensemble, np.random.default_rng(0)
    assert_array_equal(again.scores(values), model.ensemble.scores(values))
    assert table_of(again) == table_of(model.ensemble)
    packed, opened = pack_integer(again), 0
    for name in ["cells", "weights", "gates", "scale", "votes", "splits"] * 40:
        damaged = bytearray(packed[name])
        damaged[rng.integers(len(damaged))] = rng.choice([0, 1, 2, 127, 255])
        with suppress(InputError), np.errstate(all="ignore"):
            found = unpack_integer(packed | {name: bytes(damaged)}, again.arity, 3)
            assert found.flash_bytes > len(table_of(found).data) and found.scores(values).size
            opened += 1
    assert 0 < opened < 240


def test_fewer_trees_or_more_columns_leave_an_integer_model():
    model, values, _ = random_integer_model(5, 2, 25, 5)
    whole, trees = model.ensemble, range(model.ensemble.n_trees)
    assert_allclose(
        whole.base + sum(whole.tree_scores(t, values) for t in trees), whole.scores(values)
    )
    halved = whole.reweighted(np.full(len(trees), 0.5), -whole.base / 2, values)
    assert_allclose(halved.scores(values), whole.scores(values) / 2, atol=0.1)
    assert halved.flash_bytes == whole.flash_bytes
    arity = np.insert(whole.arity, 0, 0)
    wide = whole.widened(np.arange(1, 6), arity)
    assert_array_equal(wide.scores(np.insert(values, 0, 7, axis=1)), whole.scores(values))


@chips.needed
@pytest.mark.parametrize("seed", range(12))
def test_every_processor_gives_the_same_results_within_the_stated_flash(seed, tmp_path):
    model, values, _ = random_integer_model(seed, [1, 2, 3, 4, 10, 70][seed % 6])
    wild = np.random.default_rng(0).choice([-1e30, 1e30, np.nan], (20, values.shape[1]))
    values = np.vstack([values[:30], np.where(model.schema.arity, np.abs(wild), wild)])
    cells, expected = chips.as_cells(model, values), results(model.ensemble, values)
    assert chips.run_on_host(model, cells, tmp_path) == expected
    assert chips.run_as_thumb(model, cells, tmp_path) == expected
    assert chips.run_on_avr(model, cells, tmp_path).results == expected
    flash, ram = chips.avr_bytes(model, tmp_path)
    assert 0 <= model.ensemble.flash_bytes - chips.thumb_bytes(model, tmp_path) <= 60
    assert ram == 0 and flash <= model.ensemble.flash_bytes + 768


ARDUINO = """
#include <stdint.h>
enum { A0, A1, A2 };
volatile int pins[3];
const char *volatile printed;
static int analogRead(int pin) { return pins[pin]; }
static void delay(int) {}
static struct { void begin(long) {} void println(const char *text) { printed = text; } } Serial;
#include "sketch.ino"
int main() { for (setup();;) loop(); }
"""


@chips.needed
def test_the_manuals_sketch_comes_from_sensor_logs_and_links_no_float(ateam):
    page = (Path(__file__).parents[3] / "docs/export.md").read_text("utf-8")
    rng, poses = np.random.default_rng(0), {"upright": 0, "tilted": 50, "fallen": 100}
    Path("logs").mkdir()
    for (pose, tilt), take in product(poses.items(), "12"):
        readings = rng.normal([512 + tilt, 512, 612 - tilt], 15, (60, 3)).round().astype(int)
        frame = pd.DataFrame(readings, columns=["ax", "ay", "az"]).reset_index(names="millis")
        frame.assign(pose=pose).to_csv(f"logs/{pose}-{take}.csv", index=False)
    quickly = "--effort", 0.1, "--agents", 0, "--seed", 1
    launch, export = (line.split() for line in re.findall(r"^\$ ateam (.*)", page, re.M))
    ateam("launch", *sorted(Path().glob(launch[1])), *launch[2:], *quickly)
    assert "scaled" not in ateam(*export).stderr
    model = read_model("pose")
    cells = np.array([[512 + tilt, 512, 612 - tilt] for tilt in poses.values()], np.int16)
    assert model.classes[chips.run_on_avr(model, cells, Path.cwd()).results].tolist() == [*poses]
    assert chips.thumb_bytes(model, Path.cwd()) <= 1024
    Path("sketch.ino").write_text(re.search(r"```cpp\n(.*?)```", page, re.S)[1])
    Path("main.cpp").write_text(ARDUINO)
    flags = [flag for flag in chips.AVR[1:] if flag != "-std=c99"]
    subprocess.run(["avr-g++", "-std=gnu++11", *flags, "main.cpp", "-o", "sketch"], check=True)
    assert not re.search(r"__\w+sf|exp", subprocess.check_output(["avr-nm", "sketch"], text=True))
