"""The log's entries, read from its bytes and put into words. docs/machines.md lists the fields."""

import json
import time
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from ateam.text import counted, printable

# An entry's own fields, with the epoch counted from 1, and those that `_worked_out` adds.
_SENTENCES = {
    "started": "the search started, with {team_count} and at most {epoch_count}. A team's "
    "fitness or loss is on the rows that it fits, and is not the result's score",
    "resumed": "the search went on from its checkpoint, after {job_count}",
    "rescored": "began epoch {epoch} of team {team}, at a fitness of {after}",
    "improved": "improved team {team} in epoch {epoch} by {search}, "
    "from a fitness of {before} to {after}",
    "scored": "epoch {epoch} ended, and the latest {name} is {percent}",
    "joined": "joined, as process {pid}",
    "left": "left the run: {text}",
    "lost": "was lost, and any job of its goes to another agent: {text}",
    "crashed": "crashed, and any job of its goes to another agent: {text}",
    "failed": "ended the run, because {text}",
    "dropped": "sent a message that was dropped: {text}",
    "misreported": "an agent gave team {team} a fitness of {claimed} in epoch {epoch}, "
    "which was corrected to {true}",
    "ended": "the search {text} after {job_count}",
}
# In place of those, where an individual is a whole model.
_OF_MODELS = {
    "rescored": "began {stage} for team {team}, at a loss of {loss} with {size} numbers",
    "improved": "{move}, and team {team}'s loss fell from {loss_before} to {loss} "
    "with {size} numbers",
}
# A model that is still too large has no fitness.
_OF_LARGE_MODELS = {
    "rescored": "began {stage} for team {team}, with {size} numbers, which are too many",
    "improved": "{move}, and cut team {team}'s model to {size} numbers, with a loss of {loss}",
}
_STAGES = {
    "folds": "the next size, without one fold,",
    "all rows": "a search on all rows",
    "polish": "the last polish",
}
_MOVES = {
    "random": "grew splits between random prototypes",
    "neighbour": "moved splits towards neighbouring prototypes",
    "error": "grew splits where the errors are",
    "tabu": "forced parts out and grew others",
}
_WITHOUT_AGENT = {
    "crashed": "{text}",
    "dropped": "bad messages were dropped: {text}",
    "refused": "a connection was refused: {text}",
    "restarted": "{text}",
    "printed": "an agent printed: {text}",
}
_SEARCHES = {
    "random": "random search",
    "neighbour": "local search among neighbours",
    "error": "local search at errors",
    "tabu": "tabu search",
}


def entries(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The whole lines of a log. One that a crash cut short is skipped."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            with suppress(ValueError, TypeError, RecursionError):
                yield dict(json.loads(line))


def timed_line(entry: Mapping[str, Any]) -> str:
    """The entry in words, after its time of day."""
    try:
        clock = time.strftime("%H:%M:%S", time.localtime(entry["time"]))
    except (KeyError, TypeError, ValueError, OverflowError, OSError):
        clock = "--:--:--"
    return f"{clock} {entry_in_words(entry)}"


def entry_in_words(entry: Mapping[str, Any]) -> str:
    """One printable line. Of a traceback it shows the end."""
    fields = defaultdict[str, Any](lambda: "?", {**entry, **_worked_out(entry)})
    who, sentences = "{agent} on {host} ", _SENTENCES
    if "agent" not in entry:
        who, sentences = "", _SENTENCES | _WITHOUT_AGENT
    if "loss" in entry:
        sentences = sentences | (_OF_MODELS if entry.get("from") else _OF_LARGE_MODELS)
    sentence = sentences.get(str(fields["event"]), "{event}: {text}")
    return printable((who + sentence).format_map(fields))


def _worked_out(entry: Mapping[str, Any]) -> dict[str, Any]:
    """The values that sentences use. A damaged entry lacks some."""
    numbers = {name: value for name, value in entry.items() if type(value) in (int, float)}
    kind = str(entry.get("job_kind"))
    fields: dict[str, Any] = {
        "text": str(entry.get("text", "")).strip().rpartition("\n")[2],
        "search": _SEARCHES.get(kind, f"a job of the kind {kind}"),
    }
    for noun in "team", "epoch", "job":
        if f"{noun}s" in numbers:
            fields[f"{noun}_count"] = counted(numbers[f"{noun}s"], noun)
    with suppress(KeyError):
        fields["epoch"] = numbers["epoch"] + 1
    with suppress(KeyError, OverflowError):
        fields["percent"] = format(
            numbers["score"], ".4g" if entry.get("lower_is_better") else ".2%"
        )
    with suppress(KeyError, OverflowError):
        losses, stage = (numbers["loss_before"], numbers["loss"]), str(entry.get("stage"))
        digits = next((n for n in range(4, 9) if len({f"{x:.{n}g}" for x in losses}) > 1), 4)
        fields["loss_before"], fields["loss"] = (f"{loss:.{digits}g}" for loss in losses)
        fields["size"], fields["stage"] = f"{numbers['size']:,}", _STAGES.get(stage, stage)
        fields["move"] = "polished all numbers" if stage == "polish" else _MOVES.get(kind, kind)
    with suppress(KeyError, ArithmeticError):
        before, after = numbers["from"] / numbers["total"], numbers["to"] / numbers["total"]
        for digits in range(1, 8):  # As few as show the gain.
            fields["before"], fields["after"] = f"{before:.{digits}%}", f"{after:.{digits}%}"
            if before == after or fields["before"] != fields["after"]:
                break
    return fields
