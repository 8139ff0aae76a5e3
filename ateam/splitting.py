"""The one splitter, behind held-out rows, validation rows and all folds.

It keeps groups whole. With a clock it cuts between moments, and otherwise it stratifies.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from ateam.dataset import Flags, Floats, Ints, Rows
from ateam.sampling import Generator, spread_rows
from ateam.training import Training

# Classes were recorded in turn if they change at most this share as often as shuffled ones would.
_MOST_CHANGES = 0.1


def make_folds(training: Training, n_folds: int, rng: Generator) -> Ints:
    """Each row's fold. With a clock, folds are unbroken spans of time, and a higher one is later.

    Where classes were recorded one after another, a fold has one such span of each class.
    """
    groups = training.groups
    if training.order is not None:
        for places, _ in _places_in_time(training, n_folds):
            folds = (places * n_folds).astype(np.int32)
            if np.bincount(folds, minlength=n_folds).all():
                break
        return folds
    if groups is not None:
        return (rng.permutation(groups.max() + 1) % n_folds).astype(np.int32)[groups]
    places = spread_rows(training.data.labels, rng)
    return (places * n_folds).astype(np.int32).clip(max=n_folds - 1)


def hold_out(training: Training, share: float, rng: Generator) -> Flags:
    """Flags for about a share of the rows, which are the latest if there is a clock.

    No class loses all its rows, and the included rows and their groups are never among them.
    The table's values are not read.
    """
    if training.order is not None:
        return _latest(training, share)
    labels, groups, spared = training.data.labels, training.groups, training.included
    places = spread_rows(labels, rng) if groups is None else rng.random(groups.max() + 1)[groups]
    last = np.zeros(labels.max() + 1)
    np.maximum.at(last, labels, places)
    free = ~np.isin(places, last if spared is None else np.append(last, places[spared]))
    count = min(round(share * len(labels)), int(free.sum()))
    if count == 0:
        return np.zeros(len(labels), bool)
    return free & (places <= np.partition(places[free], count - 1)[count - 1])


def recordings(training: Training) -> Rows | None:
    """Each row's unbroken run of one class in time, if classes were recorded one after another."""
    labels, order = training.data.labels, training.order
    if order is None or training.data.targets is not None:
        return None
    # A file may list the rows of each moment by class, so those count in a shuffled order.
    shuffled = np.random.default_rng(0).permutation(len(labels))
    shuffled = shuffled[np.argsort(order[shuffled], kind="stable")]
    changes = np.count_nonzero(np.diff(labels[shuffled]))
    by_chance = len(labels) - np.square(np.bincount(labels)).sum() / len(labels)
    if not 0 < changes <= _MOST_CHANGES * by_chance:
        return None
    in_time = np.argsort(order, kind="stable")
    runs = np.empty(len(labels), np.intp)
    runs[in_time] = np.cumsum(np.diff(labels[in_time], prepend=labels[in_time[0]]) != 0)
    return runs


def _latest(training: Training, share: float) -> Flags:
    places, tracks = next(_places_in_time(training, 2))
    by_track = pd.Series(places).groupby(tracks)
    first, last = (by_track.transform(end).to_numpy() for end in ("min", "max"))
    held = (places >= np.minimum(1 - share, last)) & (places > first) & (share > 0)
    spared = np.array([] if training.included is None else training.included, np.intp)
    if training.data.targets is None:
        spared = np.append(spared, pd.Series(places).groupby(training.data.labels).idxmin())
    if training.groups is not None:
        spared = np.flatnonzero(np.isin(training.groups, training.groups[spared]))
    held[spared] = False
    return held


def _places_in_time(training: Training, n_spans: int) -> Iterator[tuple[Floats, Ints]]:
    """Each row's place from 0 to 1 on its track, and that track; then the same in finer steps.

    All rows lie on one track, or each class on its own if they were recorded one after another.
    Rows share a place if they share a group or else, at first, a recording or a moment.
    """
    labels, order, groups = training.data.labels, training.order, training.groups
    assert order is not None
    runs, rows = recordings(training), np.arange(len(labels))
    mixed = groups is not None and pd.Series(labels).groupby(groups).nunique().max() > 1
    tracks = np.zeros_like(labels) if runs is None or mixed else labels
    steps: list[tuple[Rows, bool]] = [(rows, True)]
    if groups is not None:
        steps = [(groups, True), (groups, False)]
    elif runs is None:
        steps.insert(0, (pd.factorize(order)[0], True))
    elif pd.Series(runs).groupby(labels).nunique().min() >= n_spans:
        steps.insert(0, (runs, True))
    for units, by_rows in steps:
        yield _midpoints(units, order, tracks, by_rows), tracks


def _midpoints(units: Rows, order: Floats, tracks: Ints, by_rows: bool) -> Floats:
    """Line up each track's units by their mean time, each as long as its rows or all alike."""
    _, firsts, units, sizes = np.unique(
        units, return_index=True, return_inverse=True, return_counts=True
    )
    times = np.bincount(units, order - order.min()) / sizes
    lengths = pd.Series(sizes if by_rows else np.ones(len(sizes)))
    lengths = lengths.iloc[np.argsort(times, kind="stable")]
    by_track = lengths.groupby(tracks[firsts][lengths.index])
    places = (by_track.cumsum() - lengths / 2) / by_track.transform("sum")
    return places.sort_index().to_numpy()[units]
