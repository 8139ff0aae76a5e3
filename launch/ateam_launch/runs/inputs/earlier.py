"""`--from` and `init`: an earlier model, matched with the table by names and labels."""

import numpy as np

from ateam.dataset import Ints, Rows
from ateam.errors import InputError
from ateam.models.model import Model
from ateam.stack.fitting.start import Start
from ateam.stack.model.ensemble import SparseEnsemble
from ateam.tables.columns import Column
from ateam.tables.new_rows import find_labels
from ateam.tables.schema import Schema
from ateam.text import listed, quoted
from ateam.training import Training


def start_from(model: Model, training: Training) -> Start:
    """A model of other columns or classes, or of another kind, is refused."""
    ensemble, schema, classes = model.ensemble, training.schema, training.classes
    assert schema and classes is not None
    if not isinstance(ensemble, SparseEnsemble):
        raise InputError(
            "the earlier model is of a paper's preset, of reduce or of ateam 0.1; "
            "a search can start only from a default model"
        )
    columns, codes = _match_columns(model.schema, schema), []
    for at, column in enumerate(schema.features):
        earlier = model.schema.features[columns[at]] if columns[at] >= 0 else None
        if earlier and (earlier.type, earlier.temporal) != (column.type, column.temporal):
            if columns[at] in ensemble.columns_read:
                raise InputError(
                    f"{quoted(column.name)} holds {_contents(column)}, but the earlier model "
                    f"reads {_contents(earlier)} there; give it the same type"
                )
            earlier, columns[at] = None, -1
        codes.append(_match_categories(earlier, column))
    return Start(
        ensemble, columns, codes, same_classes("the earlier model", model.classes, classes)
    )


def same_classes(owner: str, theirs: np.ndarray, ours: np.ndarray) -> Rows:
    """Our number for each of another model's outputs. A numeric target has no classes."""
    labels = find_labels(map(str, theirs), ours)
    if len(theirs) != len(ours) or sorted(labels) != list(range(len(ours))):
        own, wanted = (
            f"the classes {listed(classes, 8)}" if len(classes) else "a numeric target"
            for classes in (theirs, ours)
        )
        raise InputError(f"{owner} has {own}, but the table has {wanted}")
    return np.array(labels or [0])


def _match_columns(earlier: Schema, schema: Schema) -> Rows:
    """Each feature's place among the earlier ones, or -1. Either side may ignore a column."""
    old, new = ([column.name for column in own.columns] for own in (earlier, schema))
    old_features, features = ([column.name for column in own.features] for own in (earlier, schema))
    if not (earlier.named and schema.named):  # All goes by position.
        old = old if len(old) == len(new) else old_features
        if len(old) != len(new):
            raise InputError(
                f"the earlier model has {len(old):,} columns, but the table has {len(new):,}"
            )
        features = [old[at] for at, column in enumerate(schema.columns) if column.type != "ignored"]
        new = old
    faults = {
        "the table lacks": sorted({*old_features} - {*new}),
        "it lacks": sorted({*features} - {*old, *earlier.header}),
    }
    if found := [f"{who} {listed(names, 8)}" for who, names in faults.items() if names]:
        raise InputError(f"the earlier model has other columns: {', and '.join(found)}")
    places = {name: at for at, name in enumerate(old_features)}
    return np.array([places.get(name, -1) for name in features])


def _match_categories(earlier: Column | None, column: Column) -> Ints:
    if not (earlier and earlier.categories):
        return np.empty(0, np.int32)
    codes = find_labels(column.categories, earlier.categories)
    return np.array([*codes, len(earlier.categories)], np.int32)


def _contents(column: Column) -> str:
    return "categories" if column.categories else f"{column.temporal or 'number'}s"
