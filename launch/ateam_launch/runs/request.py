"""What a command was asked to do. The run folder keeps it, so that a resume can do the same."""

from dataclasses import asdict, dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from ateam.errors import InputError
from ateam_launch.deployment import Deployment
from ateam_launch.results import typed
from ateam_launch.run_folder import RunFolder
from ateam_launch.settings import Settings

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

    def to_json(self) -> dict[str, Any]:
        """With whole paths, since a resume may start in another folder."""
        whole = replace(
            self,
            data=[str(Path(name).absolute()) for name in self.data],
            test=_whole(self.test),
            output=_whole(self.output),
            placement=replace(self.placement, join_file=_whole(self.placement.join_file)),
        )
        return asdict(whole)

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
