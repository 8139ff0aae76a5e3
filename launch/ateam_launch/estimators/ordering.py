"""The `order` that an estimator's `fit` takes."""

import warnings
from typing import Any

from ateam.errors import InputError
from ateam.tables.clock import given_order
from ateam.tables.schema import with_reasons
from ateam.text import listed, quoted
from ateam.training import Training
from ateam_launch.runs.inputs.clock_features import misleading_features, without_features


def in_order(training: Training, order: Any) -> Training:
    """The rows with their times, and without the features that would mislead on later rows.

    `order` is None, a time for each row, or the name of a numeric feature.
    """
    if order is None:
        return training
    assert training.schema
    name, column = order if isinstance(order, str) else None, None
    if name is not None:
        timers = {
            c.name: at for at, c in enumerate(training.schema.features) if c.type == "numeric"
        }
        if name not in timers:
            raise InputError(
                f"order is {quoted(name)}, which is no column of dates or numbers; give a time for "
                f"each row, or one of {listed(timers)}"
            )
        order = training.data.values[:, timers[name]]
        column = training.schema.features[timers[name]]
    training = training._replace(order=given_order(order, training, column))
    if reasons := misleading_features(training, name):
        training = without_features(training, reasons)
        assert training.schema
        dropped = [column for column in training.schema.columns if column.name in reasons]
        warnings.warn(f"not used as features: {with_reasons(dropped)}", stacklevel=3)
    return training
