"""The cores and memory that this process may use. A container grants less than its host has."""

import multiprocessing
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path, PurePosixPath

import psutil

MEMBERSHIP = Path("/proc/self/cgroup")
CGROUPS = Path("/sys/fs/cgroup")

# By the controller's name, which is empty in version 2 of Linux's control groups: the files of the
# limit and of the use, and the prefix in memory.stat of the counts that include subgroups.
_MEMORY_FILES = {
    "": ("memory.max", "memory.current", ""),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", "total_"),
}


def count_cores() -> int:
    """The least of the machine's cores, the process's affinity and a container's CPU quota."""
    from joblib import cpu_count  # It loads numpy, which `ateam --help` does without.

    return cpu_count()


def own_cores() -> int:
    """The cores that this process may fill. In a pool's worker, its siblings fill the others."""
    return count_cores() if multiprocessing.parent_process() is None else 1


def free_memory() -> int:
    """The bytes that this process can still take."""
    return min([psutil.virtual_memory().available, *_room_in_control_groups()])


def _room_in_control_groups() -> Iterator[int]:
    """What is left below the limit of the process's group, and of each group around that."""
    for line in MEMBERSHIP.read_text().splitlines() if MEMBERSHIP.exists() else ():
        _, controller, path = line.split(":", 2)
        if controller in _MEMORY_FILES:
            group = PurePosixPath(path.lstrip("/"))
            for folder in group, *group.parents:
                # A container sees only some of these folders, and "max" stands for no limit.
                with suppress(OSError, ValueError):
                    yield _room(CGROUPS / controller / folder, *_MEMORY_FILES[controller])


def _room(folder: Path, limit_file: str, use_file: str, prefix: str) -> int:
    limit, used = (int((folder / name).read_text()) for name in (limit_file, use_file))
    counts = dict(line.split() for line in (folder / "memory.stat").read_text().splitlines())
    # Cached files count as used, but give way when a process needs the memory.
    cached = sum(int(counts.get(f"{prefix}{age}_file", 0)) for age in ("active", "inactive"))
    return max(0, limit - used + cached)
