"""What a command was asked to do. The run folder keeps it, so that a resume can do the same."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ateam.errors import InputError
from ateam.records import from_json
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.folder.run_folder import RunFolder, refuse_run_file
from ateam_launch.settings import Settings

if TYPE_CHECKING:
    from ateam.tables.table import Table

LAYOUT_OPTIONS = ("header", "encoding", "sep", "decimal", "sheet", "skip", "date_order")
COLUMN_OPTIONS = (
    *("target", "ignore", "nominal", "numeric", "numeric_target"),
    *("group", "group_by_file", "weight", "order_by", "guess_order"),
)


@dataclass(frozen=True)
class Request:
    data: list[str]  # empty for the demo
    reading: dict[str, Any]  # options of `read_table`
    settings: Settings
    deployment: Deployment  # A resume may change it. Its `seconds` are for the whole command.
    holdout: float = 0.0
    test: str | None = None
    output: str | None = None
    selector: str | None = None  # a classical one, in place of the search
    neighbours: int = 3  # of that selector
    include: str | None = None  # a file of rows that a reduction must keep
    default_agents: bool = False  # whether the user left the count of agents to the program
    teacher: Any = None  # a recipe, as a learner has
    earlier: str | None = None  # the run or model file from which the search starts

    @property
    def inputs(self) -> list[str]:
        return [*self.data, *filter(None, [self.test, self.include])]

    @property
    def layout(self) -> dict[str, Any]:
        """The reading options that hold for a file whose columns are known."""
        return {name: self.reading[name] for name in LAYOUT_OPTIONS if name in self.reading}

    @property
    def allow(self) -> tuple[str, ...]:
        return self.deployment.allow

    def check_output(self, table: "Table | None" = None) -> None:
        """Refuse before the search an output that could not be written after it."""
        if self.output:
            from ateam.tables.write import check_output_path  # loads pandas

            check_output_path(self.output, self.inputs, table)
            refuse_run_file(Path(self.output))

    def with_whole_paths(self) -> Self:
        """For a resume or a Dask worker, which may start in another folder."""
        return replace(
            self,
            data=[str(Path(name).absolute()) for name in self.data],
            test=_whole(self.test),
            include=_whole(self.include),
            earlier=_whole(self.earlier),
            output=_whole(self.output),
            deployment=replace(self.deployment, join_file=_whole(self.deployment.join_file)),
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self.with_whole_paths())

    @classmethod
    def of(cls, run: RunFolder) -> Self:
        stored = run.settings()
        try:
            request = from_json(stored, cls)
        except ValueError as error:
            raise InputError(f"{run.marker} is damaged. Start a new run.") from error
        known = request.reading.keys() & {*LAYOUT_OPTIONS, *COLUMN_OPTIONS}
        return replace(request, reading={name: request.reading[name] for name in known})


def _whole(name: str | None) -> str | None:
    return name and str(Path(name).absolute())
