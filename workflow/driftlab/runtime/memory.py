"""Refusing an input before it would exhaust the memory."""

import functools
import os
from pathlib import Path

from driftlab.runtime.errors import InputError

CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


@functools.cache
def machine_memory() -> int:
    limits = [file.read_text().strip() for file in CONTAINER_LIMITS if file.is_file()]
    physical = os.sysconf("SC_PAGE_SIZE") * os.sysconf("SC_PHYS_PAGES")
    return min([physical, *(int(limit) for limit in limits if limit.isdigit())])


def require_memory(needed: float, name: str, remedy: str) -> None:
    if needed > machine_memory():
        raise InputError(
            f"{name} needs about {needed / 1e9:,.1f} GB of memory, and this machine has "
            f"{machine_memory() / 1e9:,.1f} GB; {remedy}"
        )
