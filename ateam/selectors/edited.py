"""Wilson's edited nearest neighbour rule."""

from ateam.dataset import Ints
from ateam.distance import Flags, Layout
from ateam.neighbours import nearest, vote_all


def enn(layout: Layout, labels: Ints, k: int) -> Flags:
    """Keep the rows that their k nearest neighbours in the whole table classify rightly."""
    return vote_all(nearest(layout, layout, k, skip_self=True).rows, labels) == labels
