"""The limits that a shell, a container or a cluster sets on this process's memory."""

from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import psutil

OWN_GROUPS = Path("/proc/self/cgroup")
GROUPS = Path("/sys/fs/cgroup")
# By a group's controllers, which are empty in version 2: its limit, its use, and the part of that which can be freed.
_GROUP_FILES = {
    "": ("memory.max", "memory.current", ("active_file", "inactive_file")),
    "memory": ("memory.limit_in_bytes", "memory.usage_in_bytes", ("total_active_file", "total_inactive_file")),
}


def room_under_limits() -> Iterator[int]:
    """The bytes that are left under each limit. Only Linux enforces them."""
    if psutil.LINUX:
        yield from _under_ulimit()
        yield from _under_control_groups()


def _under_ulimit() -> Iterator[int]:
    process = psutil.Process()
    used = process.memory_info()
    for kind, taken in ((psutil.RLIMIT_AS, used.vms), (psutil.RLIMIT_DATA, used.data)):
        limit, _ = process.rlimit(kind)
        if limit != psutil.RLIM_INFINITY:
            yield limit - taken


def _under_control_groups() -> Iterator[int]:
    """A group is bound by the limits of those above it, and in a container it is mounted at the top."""
    for line in OWN_GROUPS.read_text().splitlines() if OWN_GROUPS.exists() else []:
        _, controllers, name = line.split(":", 2)
        if controllers not in _GROUP_FILES:
            continue
        limit_file, use_file, freeable = _GROUP_FILES[controllers]
        group = Path(name.lstrip("/"))
        for folder in (GROUPS / controllers / each for each in (group, *group.parents)):
            # Without a limit, the file is absent or says `max`.
            with suppress(OSError, ValueError):
                room = int((folder / limit_file).read_text()) - int((folder / use_file).read_text())
                yield room + _counted(folder / "memory.stat", freeable)


def _counted(path: Path, names: tuple[str, ...]) -> int:
    lines = path.read_text().splitlines() if path.exists() else []
    return sum(int(count) for name, count in map(str.split, lines) if name in names)
