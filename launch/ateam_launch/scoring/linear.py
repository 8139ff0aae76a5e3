"""The linear baseline for a numeric target: scikit-learn's ridge regression.

It takes weights and scikit-learn's own preprocessing, unlike the linear judge of a reduction.
"""

import numpy as np

from ateam.dataset import Dataset, Floats
from ateam.system.threads import one_thread

MOST_CELLS = 2_000_000  # of the rows that it is fitted on
_MOST_CATEGORIES = 50  # of a column; the rarer ones share an indicator
_HUGE = 1e100  # The square of a larger cell could overflow.


def linear_predictions(train: Dataset, weights: Floats, tests: Floats) -> Floats:
    """From standardised numbers, with the mean for a gap, and indicators of the categories."""
    from sklearn.compose import make_column_transformer  # It takes a second to load.
    from sklearn.impute import SimpleImputer
    from sklearn.linear_model import Ridge
    from sklearn.pipeline import make_pipeline
    from sklearn.preprocessing import OneHotEncoder, StandardScaler

    numbers = make_pipeline(SimpleImputer(keep_empty_features=True), StandardScaler())
    indicators = OneHotEncoder(handle_unknown="ignore", max_categories=_MOST_CATEGORIES)
    columns = make_column_transformer((numbers, train.arity == 0), (indicators, train.arity > 0))
    assert train.targets is not None
    with one_thread():
        cells = columns.fit_transform(train.values.clip(-_HUGE, _HUGE))
        model = Ridge().fit(cells, train.targets, weights / weights.mean())
        found = model.predict(columns.transform(tests.clip(-_HUGE, _HUGE)))
    return np.clip(found, train.targets.min(), train.targets.max())
