"""A search's progress in words, the same for the live view, `status` and `agent`."""

from collections import defaultdict

from ateam.protocol.progress import AgentProgress, Progress
from ateam.text import amount, counted, printable, table_lines

_BARS = "▁▂▃▄▅▆▇█"
_MOST_NAMED = 6  # kinds or machines on a line


def duration(seconds: float) -> str:
    minutes, rest = divmod(round(seconds), 60)
    if minutes >= 60:
        return f"{minutes // 60} h {minutes % 60} min"
    return f"{minutes} min {rest} s" if minutes else f"{rest} s"


def headline(progress: Progress) -> list[str]:
    """The score, if there is one, and how far the search is. Text counts epochs from 1."""
    parts = []
    if (score := progress.score) and score.lower_is_better:
        parts.append(printable(f"{score.name} {amount(score.value)}"))
    elif score:
        parts.append(printable(f"{score.value:.1%} {score.name}"))
    if progress.teams and progress.epochs > 1:
        parts.append(f"epoch {1 + min(team.epoch for team in progress.teams)} of {progress.epochs}")
    return [*parts, f"{progress.done:.0%} done"]


def work_done(progress: Progress) -> str:
    return f"{counted(progress.jobs_done, 'job')} and {counted(progress.evaluations, 'evaluation')}"


def sparkline(values: list[float], width: int) -> str:
    """Values over time as a line of bars, from their least to their largest. Empty if all equal."""
    if len(set(values)) < 2:
        return ""
    low, span, width = min(values), max(values) - min(values), min(width, len(values))
    shown = (values[round(at * (len(values) - 1) / (width - 1))] for at in range(width))
    return "".join(_BARS[round((len(_BARS) - 1) * (value - low) / span)] for value in shown)


def gain_lines(agents: list[AgentProgress]) -> list[str]:
    """What each kind of agent and each machine added, where there are several."""
    lines = []
    for field, title in ("kind", "kind"), ("host", "machine"):
        gains = defaultdict[str, float](float)
        for agent in agents:
            gains[getattr(agent, field)] += agent.gain
        if len(gains) > 1 and (total := sum(gains.values())):
            names = sorted(gains, key=lambda name: -gains[name])[:_MOST_NAMED]
            shares = ", ".join(f"{name} {gains[name] / total:.0%}" for name in names)
            lines.append(printable(f"Gain by {title}: {shares}"))
    return lines


def agent_table(agents: list[AgentProgress], most: int) -> list[str]:
    """A line for each agent, with those that are gone last, and then `gain_lines`."""
    rows: list[list[object]] = [["agent", "host", "pid", "jobs", "improvements", "evaluations/s"]]
    for agent in sorted(agents, key=lambda agent: (not agent.present, agent.name))[:most]:
        rate = f"{agent.rate:,.0f}" if agent.present else "gone"
        rows.append(
            [agent.name, agent.host, agent.pid, f"{agent.jobs:,}", agent.improvements, rate]
        )
    rest = [f"and {len(agents) - most:,} more"] if len(agents) > most else []
    return table_lines(rows, texts=2) + rest + gain_lines(agents) if agents else []
