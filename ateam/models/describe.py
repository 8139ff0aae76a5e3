"""A model's trees as text, in the user's column names, categories and units."""

from collections.abc import Iterator, Sequence

from ateam.models.model import Model
from ateam.text import counted, printable


def tree_lines(model: Model, trees: Sequence[int] | None = None) -> Iterator[str]:
    """Lines that are safe to print, for all trees or for those at the given places, from 0."""
    ensemble = model.ensemble
    places = range(ensemble.n_trees) if trees is None else trees
    yield (
        f"{counted(ensemble.n_trees, 'tree')} with {counted(ensemble.n_nodes, 'node')} and "
        f"{counted(ensemble.size, 'number')}, for {printable(model.target) or 'the target'}."
    )
    yield from map(printable, ensemble.lines(model.schema.features, model.classes, places))
