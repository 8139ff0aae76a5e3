"""Wilson's edited nearest neighbour rule."""

from ateam.dataset import Flags, Ints
from ateam.neighbours.hvdm import Embedding
from ateam.neighbours.index import nearest
from ateam.neighbours.voting import commonest_classes


def enn(embedding: Embedding, labels: Ints, k: int) -> Flags:
    """Keep the rows that their k nearest neighbours in the whole table classify rightly."""
    return (
        commonest_classes(nearest(embedding, embedding, k, skip_self=True).rows, labels) == labels
    )
