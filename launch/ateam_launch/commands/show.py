"""`ateam show`"""

from pathlib import Path

import click

from ateam.errors import InputError
from ateam.models.describe import tree_lines
from ateam.models.files import read_model
from ateam_launch.commands._watch import run_argument
from ateam_launch.folder.run_folder import RunFolder


@click.command()
@run_argument
@click.option(
    "--tree", "trees", type=int, multiple=True, metavar="N", help="Only this one, from 1."
)
def show(run: Path | None, trees: tuple[int, ...]) -> None:
    """Print the trees of a run or a model file. RUN defaults to the latest."""
    model = read_model(run or RunFolder.find().path)
    count = model.ensemble.n_trees
    if not all(1 <= tree <= count for tree in trees):
        raise InputError(f"The model has {count:,} tree(s). Give --tree from 1 to {count}.")
    click.echo("\n".join(tree_lines(model, [tree - 1 for tree in trees] or None)))
