"""Refusing an input before it would exhaust the memory."""

import resource
from collections.abc import Iterator
from functools import cache
from pathlib import Path

import psutil

from driftlab.runtime.errors import InputError

CGROUPS, OWN_CGROUPS = Path("/sys/fs/cgroup"), Path("/proc/self/cgroup")
# The option of `ulimit` that sets each, and what psutil calls the memory that counts against it.
PROCESS_LIMITS = ((resource.RLIMIT_AS, "-v", "vms"), (resource.RLIMIT_DATA, "-d", "data"))


@cache
def machine_memory() -> int:
    """In bytes: that of the machine, or less in a container or a cluster's job."""
    limits = [file.read_text().strip() for file in _limit_files() if file.is_file()]
    return min([psutil.virtual_memory().total, *(int(limit) for limit in limits if limit.isdigit())])


def _limit_files() -> Iterator[Path]:
    """Those of this process's cgroup, and of every one above it, since each of their limits holds."""
    for line in OWN_CGROUPS.read_text().splitlines() if OWN_CGROUPS.exists() else []:
        _, controllers, path = line.split(":", 2)
        own = Path(path.lstrip("/"))
        for group in own, *own.parents:
            if not controllers:  # version 2
                yield CGROUPS / group / "memory.max"
            elif "memory" in controllers.split(","):
                yield CGROUPS / "memory" / group / "memory.limit_in_bytes"


def _room() -> tuple[int, str]:
    """The most bytes that this process can take, and what says so."""
    rooms = [(machine_memory(), "this machine has")]
    for limit, option, kind in PROCESS_LIMITS:
        if (most := resource.getrlimit(limit)[0]) != resource.RLIM_INFINITY:
            used = getattr(psutil.Process().memory_info(), kind, 0)
            rooms.append((max(0, most - used), f"`ulimit {option}` leaves this process"))
    return min(rooms)


def usable_memory() -> int:
    return _room()[0]


def require_memory(needed: float, name: str, remedy: str) -> None:
    room, holder = _room()
    if needed > room:
        raise InputError(
            f"{name} needs about {needed / 1e9:,.1f} GB of memory, and {holder} "
            f"{room / 1e9:,.1f} GB; {remedy}"
        )
