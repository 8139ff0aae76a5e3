"""The log's entries, read from its bytes and put into words. docs/machines.md lists the fields."""

import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from contextlib import suppress
from typing import Any

from ateam.text import printable

_SENTENCES = {
    "started": "the search started, with {teams} teams and at most {epochs} epochs",
    "resumed": "the search resumed after {jobs} jobs",
    "rescored": "began epoch {epoch} of team {team} at {to} of {total}",
    "improved": "improved team {team} from {from} to {to} of {total} ({job_kind}, epoch {epoch})",
    "joined": "joined, as process {pid}",
    "misreported": "a fitness of team {team}, epoch {epoch}, was given as {claimed} and is {true}",
    "restarted": "{text}",
    "ended": "the search {text} after {jobs} jobs",
}


def entries(chunks: Iterable[bytes]) -> Iterator[dict[str, Any]]:
    """The whole lines of a log. One that a crash cut short is skipped."""
    rest = b""
    for chunk in chunks:
        *lines, rest = (rest + chunk).split(b"\n")
        for line in lines:
            with suppress(ValueError, TypeError, RecursionError):
                yield dict(json.loads(line))


def entry_in_words(entry: Mapping[str, Any]) -> str:
    """One printable line. Of a traceback it shows the end."""
    fields = defaultdict[str, Any](str, entry)
    fields["text"] = str(fields["text"]).strip().rpartition("\n")[2]
    who = "{agent} on {host} " if "agent" in entry else ""
    sentence = _SENTENCES.get(str(fields["event"]), "{event}: {text}")
    return printable((who + sentence).format_map(fields))
