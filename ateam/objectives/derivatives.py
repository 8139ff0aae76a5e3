"""What a loss is given, and what it gives back."""

from typing import NamedTuple

from ateam.dataset import Singles


class Derivatives(NamedTuple):
    """The scores of a block of rows, and the loss's derivatives by them, each (outputs, LANES)."""

    scores: Singles
    gradients: Singles
    hessians: Singles  # only the diagonal
