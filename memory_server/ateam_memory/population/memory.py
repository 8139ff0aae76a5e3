"""The common memory of all teams. It holds no socket and no clock, and evaluates nothing.

Whatever the order in which results arrive, and however often, it goes through the same states.
"""

from dataclasses import dataclass, field

from ateam.protocol.jobs import KINDS, Brief, Job, Result, Rules, Standing
from ateam_memory.population.team import Commit, Team

Key = tuple[int, int, int]  # a job's team, epoch and number


def key_of(item: Job | Result) -> Key:
    return item.team, item.epoch, item.number


@dataclass(eq=False)
class Memory:
    """The fields are what a checkpoint stores. Results that wait for their turn are done again."""

    rules: Rules
    closed: int = 0  # epochs that every team has finished, and that were taken
    briefs: list[list[Brief]] = field(default_factory=list)  # [epoch - closed][team]
    standings: list[list[Standing | None]] = field(default_factory=list)  # likewise
    teams: list[Team] = field(default_factory=list)  # each in its latest epoch
    jobs_done: int = 0
    evaluations: int = 0
    improvements: dict[str, int] = field(default_factory=lambda: dict.fromkeys(KINDS, 0))

    def __post_init__(self) -> None:
        self._drawn = [job for team in self.teams for job in team.pending]
        self._early: list[dict[int, tuple[Result, str]]] = [{} for _ in range(self.rules.teams)]

    @property
    def opened(self) -> int:
        """The count of epochs opened so far."""
        return self.closed + len(self.briefs)

    def open_epoch(self, briefs: list[Brief]) -> None:
        """Open the next epoch. Teams that have finished the one before begin it at once."""
        self.briefs.append(briefs)
        self.standings.append([None] * self.rules.teams)
        if self.teams:
            for team in self.teams:
                self._move_on(team)
        else:
            self.teams = [Team(self.rules, brief, i, 0) for i, brief in enumerate(briefs)]
            self._drawn += [team.begin(None) for team in self.teams]

    def feed(self, agents: int) -> None:
        """If the rules are elastic, keep enough jobs under way for so many agents."""
        for team in self.teams if self.rules.elastic else []:
            team.agents = -(-agents // self.rules.teams)
            if team.commits and not team.finished:
                self._drawn += team.draw_jobs()

    def take_jobs(self) -> list[Job]:
        """The jobs drawn since the last call. Each is given out here once."""
        drawn, self._drawn = self._drawn, []
        return drawn

    def awaited(self, key: Key) -> Job | None:
        """The job with that key, if its result is still wanted."""
        index, epoch, number = key
        if not 0 <= index < len(self.teams) or number in self._early[index]:
            return None
        team = self.teams[index]
        return team.job(number) if team.epoch == epoch else None

    def submit(self, result: Result, agent: str) -> list[Commit]:
        """Take a result, and return the commits that it allows. A late or doubled one is dropped.

        Raises ProtocolError, and changes nothing, if the result does not fit its job.
        """
        job = self.awaited(key_of(result))
        if job is None:
            return []
        self.teams[job.team].check(job, result)
        return self.accept(result, agent)

    def accept(self, result: Result, agent: str) -> list[Commit]:
        """Like `submit`, for an awaited result that this process worked out itself."""
        team, early, commits = self.teams[result.team], self._early[result.team], []
        early[result.number] = result, agent
        while not team.finished and team.commits in early:
            commit, drawn = team.commit(*early.pop(team.commits))
            self._drawn += drawn
            self._count(commit)
            commits.append(commit)
        if team.finished:
            early.clear()
            self.standings[team.epoch - self.closed][team.index] = team.standing()
            self._move_on(team)
        return commits

    def take_epochs(self) -> list[list[Standing]]:
        """The standings of the epochs that all teams have finished since the last call."""
        epochs = []
        while self.standings and all(self.standings[0]):
            epochs.append([standing for standing in self.standings.pop(0) if standing])
            del self.briefs[0]
            self.closed += 1
        return epochs

    def unfinished_epochs(self) -> list[list[Standing | None]]:
        """The standings of the open epochs as they are now, for a run that stops early."""
        epochs = [list(standings) for standings in self.standings]
        for team in self.teams:
            if not team.finished:
                epochs[team.epoch - self.closed][team.index] = team.standing()
        return epochs

    def _move_on(self, team: Team) -> None:
        epoch = team.epoch + 1
        if team.finished and epoch < self.opened and (standing := team.standing()):
            brief = self.briefs[epoch - self.closed][team.index]
            self.teams[team.index] = successor = Team(self.rules, brief, team.index, epoch)
            self._drawn.append(successor.begin(standing.individuals))

    def _count(self, commit: Commit) -> None:
        self.jobs_done += 1
        self.evaluations += commit.evaluations
        if commit.after > commit.before:
            self.improvements[commit.job.kind] += 1
