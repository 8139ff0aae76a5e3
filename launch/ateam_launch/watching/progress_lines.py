"""A search's progress in words, the same for the live view, `status` and `agent`."""

from ateam.protocol.progress import AgentProgress, Progress
from ateam.text import aligned, counted, printable


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def headline(progress: Progress) -> list[str]:
    """The score, if there is one, and how far the search is. Text counts epochs from 1."""
    score = progress.score
    parts = [printable(f"{score.value:.1%} {score.name}")] if score else []
    if progress.teams and progress.epochs > 1:
        parts.append(f"epoch {1 + min(team.epoch for team in progress.teams)} of {progress.epochs}")
    return [*parts, f"{progress.done:.0%} done"]


def work_done(progress: Progress) -> str:
    return f"{counted(progress.jobs_done, 'job')} and {counted(progress.evaluations, 'evaluation')}"


def agent_table(agents: list[AgentProgress], most: int) -> list[str]:
    """A line for each agent, with those that are gone last."""
    rows: list[list[object]] = [["agent", "host", "pid", "jobs", "improvements", "evaluations/s"]]
    for agent in sorted(agents, key=lambda agent: (not agent.present, agent.name))[:most]:
        rate = f"{agent.rate:,.0f}" if agent.present else "gone"
        rows.append(
            [agent.name, agent.host, agent.pid, f"{agent.jobs:,}", agent.improvements, rate]
        )
    rest = [f"and {len(agents) - most:,} more"] if len(agents) > most else []
    return aligned(rows, texts=2) + rest if agents else []
