"""What a command was asked to do. The run folder keeps it, so that a resume can do the same."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Self

from ateam.errors import InputError
from ateam_launch.cluster.deployment import Deployment
from ateam_launch.runs.results import typed
from ateam_launch.runs.run_folder import RunFolder, refuse_run_file
from ateam_launch.settings import Settings

if TYPE_CHECKING:
    from ateam.tables.table import Table

LAYOUT_OPTIONS = ("header", "encoding", "sep", "decimal", "sheet", "skip")
COLUMN_OPTIONS = ("target", "ignore", "nominal", "numeric", "group")


@dataclass(frozen=True)
class Placement:
    """Where the search runs, and for how long. A resume may change it."""

    agents: int
    seconds: float | None = None  # for the whole command
    listen: str | None = None
    advertise: str | None = None
    join_file: str | None = None
    dask: str | None = None
    allow: list[str] = field(default_factory=list)

    def __post_init__(self) -> None:
        self.deployment()

    def deployment(self) -> Deployment:
        return Deployment(
            agents=self.agents,
            listen=self.listen,
            advertise=self.advertise,
            join_file=Path(self.join_file) if self.join_file else None,
            dask=self.dask,
            seconds=self.seconds,
            allow=tuple(self.allow),
            catch_interrupt=False,
        )


@dataclass(frozen=True)
class Request:
    data: list[str]  # empty for the demo
    reading: dict[str, Any]  # options of `read_table`
    settings: Settings
    placement: Placement
    holdout: float = 0.0
    test: str | None = None
    output: str | None = None
    selector: str | None = None  # a classical one, in place of the search
    neighbours: int = 3  # of that selector

    @property
    def inputs(self) -> list[str]:
        return [*self.data, *([self.test] if self.test else [])]

    @property
    def layout(self) -> dict[str, Any]:
        """The reading options that hold for a file whose columns are known."""
        return {name: self.reading[name] for name in LAYOUT_OPTIONS if name in self.reading}

    @property
    def allow(self) -> tuple[str, ...]:
        return tuple(self.placement.allow)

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
            output=_whole(self.output),
            placement=replace(self.placement, join_file=_whole(self.placement.join_file)),
        )

    def to_json(self) -> dict[str, Any]:
        return asdict(self.with_whole_paths())

    @classmethod
    def of(cls, run: RunFolder) -> Self:
        try:
            request = typed(run.settings(), cls)
        except (TypeError, KeyError) as error:
            raise InputError(f"{run.marker} is damaged. Start a new run.") from error
        known = request.reading.keys() & {*LAYOUT_OPTIONS, *COLUMN_OPTIONS}
        return replace(request, reading={name: request.reading[name] for name in known})


def _whole(name: str | None) -> str | None:
    return name and str(Path(name).absolute())
