import numpy as np
import pytest

from ateam.models.intervals import Intervals, as_good_as_final


def draw(kind, rows, rng):
    """The true means of some rows, and their targets."""
    signal, noise = rng.normal(size=(2, rows))
    if kind == "skewed":
        return np.exp(1.5 * signal + 0.5), np.exp(1.5 * signal + noise)
    if kind == "zeros":
        odds = 1 / (1 + np.exp(0.5 - 0.7 * signal))
        return odds * np.exp(signal + 0.5), (rng.random(rows) < odds) * np.exp(signal + noise)
    if kind == "steps":
        return signal.round(), signal.round() + noise * (1 + abs(signal.round()))
    return 1e12 + signal, 1e12 + signal + noise


@pytest.mark.parametrize("kind", ["skewed", "zeros", "steps", "huge"])
def test_intervals_cover_their_level_in_each_fifth(kind):
    rng = np.random.default_rng(0)
    means, targets = draw(kind, 5000, rng)
    limits = targets.min(), targets.max()
    intervals = Intervals.fit(means, targets, np.ones(5000), limits)
    means, targets = draw(kind, 20_000, rng)
    low, high = intervals.bounds(means, 0.9, limits).T
    inside = ((low <= targets) & (targets <= high))[np.argsort(means, kind="stable")]
    assert inside.mean() == pytest.approx(0.9, abs=0.02)
    assert inside.reshape(5, -1).mean(axis=1) == pytest.approx(0.9, abs=0.05)
    wider = intervals.bounds(means, 0.97, limits)
    assert (wider[:, 0] <= low).all() and (high <= wider[:, 1]).all() and wider.min() >= limits[0]


def test_rows_count_by_their_weights():
    rng, heavy = np.random.default_rng(0), np.arange(4000) % 2 == 0
    targets = rng.normal(size=4000) * np.where(heavy, 1, 10)
    intervals = Intervals.fit(np.zeros(4000), targets, np.where(heavy, 1000.0, 1), (-99, 99))
    assert intervals.bounds(np.zeros(1), 0.9, (-99, 99))[0] == pytest.approx([-1.64, 1.64], 0.1)


@pytest.mark.parametrize(
    ("final_error", "low", "high"), [(0.8, 1, 1), (0.56, 0.7, 0.85), (2, 1.5, 2)]
)
def test_errors_follow_the_final_models_lead_over_the_folds(final_error, low, high):
    """The folds' models err by 1 on new rows and by 0.8 on their own."""
    (targets, noise), ones = np.random.default_rng(0).normal(size=(2, 1000)), np.ones(1000)
    predictions = (targets + size * noise for size in (1, 0.8, final_error))
    moved = as_good_as_final(*predictions, targets, ones)
    assert low <= round(np.std(moved - targets) / noise.std(), 6) <= high
