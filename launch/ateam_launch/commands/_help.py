"""The help of a command that has many options."""

import click

# An option that is not named here is the command's own, and comes first.
_SECTIONS = {
    "Testing": "--holdout --test --order-by --group-by-file",
    "The search": "--metric --seed --effort --time",
    "Columns": "--target --ignore --nominal --numeric --group --weight",
    "Reading the file": "--header --encoding --sep --decimal --sheet --skip --date-order",
    "Agents and machines": "--agents --jobs --width --listen --advertise --join --dask --allow",
    "The published methods": "--preset --folds --prune --combine --population --strategy "
    "--iterations --patience --score-on --clustering --delta --kernel-width --fuzziness",
}
_SECTION_OF = {name: title for title, names in _SECTIONS.items() for name in names.split()}


class GroupedHelp(click.Command):
    """Lists the options under headings."""

    def format_options(self, ctx: click.Context, formatter: click.HelpFormatter) -> None:
        records: dict[str, list[tuple[str, str]]] = {title: [] for title in ("Options", *_SECTIONS)}
        for parameter in self.get_params(ctx):
            if isinstance(parameter, click.Option) and (record := parameter.get_help_record(ctx)):
                records[_SECTION_OF.get(parameter.opts[0], "Options")].append(record)
        for title, rows in records.items():
            if rows:
                with formatter.section(title):
                    formatter.write_dl(rows, col_max=22)
