"""The default ensemble as flat arrays of bytes, and back, with every index checked."""

from collections.abc import Mapping

import numpy as np

from ateam.dataset import Ints
from ateam.ensembles.reading import all_below, read_array, require
from ateam.stack.model.ensemble import SparseEnsemble, unbounded
from ateam.stack.model.flash import SCALED_FILL, fits_its_integers
from ateam.stack.model.gaps import FILL_TERM, Fills
from ateam.stack.model.integer import (
    CELL,
    GATE,
    MOST_CELL,
    MOST_DEPTH,
    MOST_WEIGHT,
    IntegerEnsemble,
    taken_whole,
)
from ateam.stack.model.records import GAP, NUMBER, SPLIT, TERM, VOTE

# A change to one of these types needs a new format.
SPARSE_ARRAYS = {
    "fill_constants": np.dtype("<f8"),
    "fill_terms": FILL_TERM,
    "terms": TERM,
    "splits": SPLIT,
    "categories": np.dtype("<i4"),
    "votes": VOTE,
    "shares": np.dtype("<f8"),
    "importances": np.dtype("<f8"),
    "bounds": np.dtype("<f8"),
    "output_range": np.dtype("<f8"),
}
_INTEGER_ARRAYS = {
    "cells": CELL,
    "weights": np.dtype("i1"),
    "gates": GATE,
    "scale": np.dtype("<f8"),
}
_FORMAT_2 = {
    "terms": np.dtype([*TERM.descr[:3], ("weight", "<f4"), TERM.descr[4]]),
    "splits": np.dtype(SPLIT.descr[:-1]),
    "votes": np.dtype([*VOTE.descr[:-1], ("value", "<f4")]),
}


def pack_sparse(ensemble: SparseEnsemble) -> dict[str, bytes]:
    """The bytes of each of SPARSE_ARRAYS."""
    arrays = vars(ensemble) | {"output_range": ensemble.output_range or ()}
    arrays["fill_constants"], arrays["fill_terms"] = ensemble.fills
    return {name: np.asarray(arrays[name], kind).tobytes() for name, kind in SPARSE_ARRAYS.items()}


def upgrade_sparse(packed: Mapping[str, bytes], n_columns: int) -> dict[str, bytes]:
    """What format 2 lacks or has otherwise. Its steps are ramps of no width, and nothing clips."""
    changed = {"bounds": unbounded(n_columns).astype("<f8").tobytes(), "output_range": b""}
    for name, kind in _FORMAT_2.items():
        old = read_array(packed[name], kind)
        new = np.zeros(len(old), SPARSE_ARRAYS[name])
        new[list(kind.names or ())] = old
        changed[name] = new.tobytes()
    return changed


def unpack_sparse(packed: Mapping[str, bytes], arity: Ints, n_classes: int) -> SparseEnsemble:
    """The inverse of `pack_sparse`, for bytes that may be damaged. A number has no classes."""
    arrays = {name: read_array(packed[name], kind) for name, kind in SPARSE_ARRAYS.items()}
    bounds = arrays.pop("bounds")
    fields = [
        array[name] if name else array
        for array in arrays.values()
        for name in array.dtype.names or [""]
    ]
    require(all(np.isfinite(field).all() for field in fields), "a number is not finite")
    ends = tuple(arrays.pop("output_range").tolist())
    require(
        len(bounds) == 2 * len(arity)
        and (bounds[::2] <= bounds[1::2]).all()
        and (not ends if n_classes else len(ends) == 2 and ends[0] <= ends[1]),
        "a range is damaged",
    )
    fills, n_classes = Fills(arrays.pop("fill_constants"), arrays.pop("fill_terms")), n_classes or 1
    ensemble = SparseEnsemble(
        arity, n_classes, fills, **arrays, bounds=bounds.reshape(-1, 2), output_range=ends or None
    )
    n_nodes, votes = 2 * len(ensemble.splits) + 1, ensemble.votes
    require(
        len(fills.constants) == len(ensemble.importances) == len(arity)
        and len(ensemble.shares) == n_nodes,
        "the sizes of its arrays disagree",
    )
    require(
        all_below(votes["node"], n_nodes)
        and all_below(votes["label"], n_classes)
        and (np.diff(votes["node"].astype(np.int64) * n_classes + votes["label"]) > 0).all(),
        "a vote is out of range",
    )
    _check_fills(fills, arity)
    _check_terms(ensemble)
    _check_splits(ensemble)
    return ensemble


def pack_integer(model: IntegerEnsemble) -> dict[str, bytes]:
    arrays = vars(model) | {"scale": [model.step, model.origin]}
    own = {name: np.asarray(arrays[name], kind).tobytes() for name, kind in _INTEGER_ARRAYS.items()}
    return pack_sparse(model) | own


def unpack_integer(packed: Mapping[str, bytes], arity: Ints, n_classes: int) -> IntegerEnsemble:
    """Like `unpack_sparse`. The checks keep the exported C within its arrays and its integers."""
    exact, message = unpack_sparse(packed, arity, n_classes), "its integers are out of range"
    cells, weights, gates, scale = (
        read_array(packed[n], kind) for n, kind in _INTEGER_ARRAYS.items()
    )
    numbers = np.concatenate([scale, cells["offset"], cells["scale"]])
    require(len(scale) == 2 and scale[0] > 0 and np.isfinite(numbers).all(), message)
    model = IntegerEnsemble.of(exact, cells, weights.astype(np.int32), gates, *scale.tolist())
    low, high, fill, shift = (cells[name].astype(np.int64) for name in CELL.names[2:])  # type: ignore[index]
    whole = taken_whole(cells)
    scaled = (low == -MOST_CELL) & (high == MOST_CELL) & (fill % SCALED_FILL == 0) & (shift == 0)
    require(
        (len(cells), len(gates), len(weights))
        == (len(arity), len(exact.splits), len(model.sums.places))
        and all_below(np.concatenate([shift, gates["shift"]]), 16)
        and ((whole | scaled) & (low <= high) & (low >= -MOST_CELL)).all()
        and all_below(np.maximum(high - fill, fill - low) << shift, 1 << 16)
        and all_below(np.bincount(model.sums.splits, np.abs(model.weights)), MOST_WEIGHT + 1)
        and len(model.levels) <= MOST_DEPTH
        and np.array_equal(model.depth_first_order, np.arange(len(gates)))
        and not len(exact.fills.terms)
        and fits_its_integers(model),
        message,
    )
    return model


def _check_fills(fills: Fills, arity: Ints) -> None:
    columns, codes = [*fills.terms["column"], *fills.terms["source"]], fills.constants[arity > 0]
    require(
        all_below(np.array(columns), len(arity))
        and not arity[columns].any()
        and all_below(codes, arity[arity > 0] + 1)
        and (codes == np.floor(codes)).all(),
        "the rule for gaps is out of range",
    )


def _check_terms(ensemble: SparseEnsemble) -> None:
    terms, message = ensemble.terms, "a feature names no known column or category"
    steps = np.diff(terms["feature"], prepend=-1)
    require(all_below(terms["column"], len(ensemble.arity)) and all_below(steps, 2), message)
    arity, categories = ensemble.arity[terms["column"]], terms["category"]
    known = np.where(
        arity, (categories >= 0) & (categories <= arity), np.isin(categories, [NUMBER, GAP])
    )
    require(known.all() and steps[:1].all(), message)


def _check_splits(ensemble: SparseEnsemble) -> None:
    splits, message = ensemble.splits, "the splits do not form trees"
    parents, named, trees = splits["parent"], splits["named"], ensemble.tree_of_splits
    inner, nominal = parents[parents != 0], splits[named != 0]
    require(
        all_below(parents, 2 * np.arange(len(splits)) + 1)
        and (splits["width"] >= 0).all()
        and (np.where(named, splits["feature"], splits["column"]) == -1).all()
        and (trees[(inner - 1) // 2] == trees[parents != 0]).all()
        and all_below(splits["feature"][named == 0], ensemble.n_features)
        and all_below(nominal["column"], len(ensemble.arity))
        and ensemble.arity[nominal["column"]].all()
        and all_below(named, len(ensemble.categories) + 1)
        and named.sum(dtype=np.int64) == len(ensemble.categories),
        message,
    )
    limits = np.repeat(ensemble.arity[nominal["column"]] + 1, nominal["named"])
    owners = np.repeat(np.arange(len(splits)), named)
    rising = (np.diff(ensemble.categories) > 0) | (np.diff(owners) > 0)
    require(all_below(ensemble.categories, limits) and rising.all(), message)
