"""`ateam reduce`"""

from typing import Any

import click

from ateam.errors import InputError
from ateam_agents.learners import DEFAULT_LEARNER, recipe_of
from ateam_launch.commands._help import GroupedHelp
from ateam_launch.commands._options import allow_option, parameters_from, run_options
from ateam_launch.commands._start import settings_from, start
from ateam_launch.settings import SELECTOR_NAMES


@click.command(cls=GroupedHelp)
@click.argument("data", nargs=-1, required=True)
@click.option("--keep", metavar="200|1%|auto", help="Exactly this many rows.  [default: auto]")
@click.option(
    "--within",
    type=float,
    metavar="POINTS",
    help="In place of --keep: about the fewest rows that score so near to all rows. "
    "For a numeric target, it is a percentage of their error.",
)
@click.option("--include", metavar="FILE", help="Rows that must stay. They count towards --keep.")
@click.option("--output", "-o", metavar="FILE", help="Write them in the format that it names.")
@click.option(
    "--learner",
    metavar="NAME",
    help="What the rows are for: any, c45, knn, or an estimator such as sklearn.svm.SVC.  "
    "[default: any, and knn with --method]",
)
@click.option("--params", "--learner-params", metavar="JSON", help="That estimator's parameters.")
@allow_option("Build the learner from this package, as well as from scikit-learn.")
@click.option(
    "--method",
    type=click.Choice(("ateam", *SELECTOR_NAMES)),
    default="ateam",
    help="A classical selector in place of the search. It sets the size itself.",
)
@click.option("--neighbours", type=int, default=3, metavar="K", help="That selector's k.")
@run_options
def reduce(
    data: tuple[str, ...],
    include: str | None,
    output: str | None,
    learner: str | None,
    params: str | None,
    method: str,
    neighbours: int,
    **options: Any,
) -> None:
    """Choose exactly --keep rows of DATA. Several files are reduced as parts of one table."""
    selector = None if method == "ateam" else method
    if selector and options["keep"]:
        raise InputError(f"{selector} sets the size itself. Leave out --keep, or --method.")
    if selector and len(data) > 1:
        raise InputError(f"{selector} takes one file. Join the parts, or leave out --method.")
    searching = {"--within": options["within"], "--include": include, "--weight": options["weight"]}
    for name, value in searching.items():
        if selector and value is not None:
            raise InputError(f"{selector} cannot honour {name}. Leave out {name}, or --method.")
    if options["within"] is not None and options["keep"]:
        raise InputError("--within finds the size itself. Leave out --keep, or --within.")
    if options["within"] is not None and len(data) > 1:
        raise InputError("--within compares with all rows, so it takes one file. Give --keep.")
    recipe = recipe_of(learner or ("knn" if selector else DEFAULT_LEARNER), parameters_from(params))
    settings = settings_from(options, task="reduce", learner=recipe)
    start(
        list(data),
        settings,
        options,
        output=output,
        include=include,
        selector=selector,
        neighbours=neighbours,
    )
