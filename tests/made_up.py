"""Seeded tables for the tests."""

import numpy as np
import pandas as pd

from ateam.dataset import Dataset


def awkward(seed, rows=150):
    """Ties, categories, gaps, a constant column and noisy labels, in a mix that the seed picks."""
    rng = np.random.default_rng(seed)
    arity = rng.choice([0, 0, 0, 2, 3, 9], rng.integers(2, 7)).astype(np.int32)
    n_classes = int(rng.integers(2, 5))
    values = rng.normal(size=(rows, len(arity))).round(rng.integers(0, 4))
    values = np.where(arity > 0, rng.integers(arity.clip(1), size=values.shape), values)
    labels = (np.abs(values[:, :2].sum(axis=1)) + (rng.random(rows) < 0.2)).astype(np.int32)
    labels[:n_classes] = range(n_classes)
    if seed % 3 == 0:
        values[:, -1] = 1
    if seed % 2:
        values[rng.random(values.shape) < 0.12] = np.nan
    return Dataset(np.ascontiguousarray(values, float), labels % n_classes, arity, n_classes)


def mixed(rows=600, seed=0):
    """A frame with numbers, text and gaps, and three classes that can be learned from it."""
    rng = np.random.default_rng(seed)
    x, y, noise = rng.normal(size=(3, rows)).round(3)
    colour = rng.choice(["red", "green", "blue"], rows)
    labels = np.where(x + y > 0.6, "high", np.where((colour == "red") & (x < 0), "odd", "low"))
    labels = np.where(rng.random(rows) < 0.03, "low", labels)
    frame = pd.DataFrame({"x": x, "y": y, "noise": noise, "colour": colour})
    frame.loc[rng.random(rows) < 0.03, "y"] = np.nan
    return frame, pd.Series(labels, name="class")


def write_mixed(path, rows=600, seed=0):
    pd.concat(mixed(rows, seed), axis=1).to_csv(path, index=False)
    return path


def priced(rows=600, seed=0):
    """The frame of `mixed`, and a skewed numeric target whose noise grows with it."""
    frame, rng = mixed(rows, seed)[0], np.random.default_rng([seed, 1])
    logs = 0.6 * frame["x"] + 0.5 * (frame["colour"] == "red") + rng.normal(0, 0.3, rows)
    return frame, (1000 * np.exp(logs)).round(2).rename("price")
