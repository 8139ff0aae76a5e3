"""The records that the default model is made of. A change to one needs a new file format."""

import numpy as np

# In place of a term's category.
NUMBER = -1
GAP = -2

# A feature is the sum, in order, of `weight * x` over its terms. x is the column's filled value
# (NUMBER), 1 if the cell was a gap (GAP), or 1 if the filled cell is the given category, else 0.
# In a feature of several terms, a value is first clipped to its column's bounds.
TERM = np.dtype(
    [
        ("feature", "<i4"),
        ("column", "<i4"),
        ("category", "<i4"),
        ("weight", "<f8"),  # 1 for a feature's first term
        ("mean", "<f8"),  # of x on the training rows; prediction does not need it
    ]
)
# A ramp's gate is `clip((feature - threshold) / width + 0.5, 0, 1)`. A step has no width, and its
# gate is `feature > threshold`. If the split names categories, the gate is whether the filled cell
# of the nominal `column` is one of them.
SPLIT = np.dtype(
    [
        ("parent", "<i4"),
        ("feature", "<i4"),  # or -1
        ("column", "<i4"),  # or -1
        ("named", "<i4"),  # the count of categories
        ("threshold", "<f8"),
        ("width", "<f8"),
    ]
)
VOTE = np.dtype([("node", "<i4"), ("label", "<i4"), ("value", "<f8")])
