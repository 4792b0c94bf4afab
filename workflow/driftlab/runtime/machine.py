"""The name under which a machine's accuracy, benchmark and tuning results are kept."""

import re
from collections.abc import Iterable

from driftkernels.backend import Backend, cuda_obstacle, device_name, driver_version

WORTH_A_GPU = 2048  # lineages for each CPU thread; with fewer, `auto` stays on the CPU


def label(backend: str) -> str:
    """The processor, and the GPU and its driver where the study's `backend` would use one."""
    used: list[Backend] = ["cpu"] if backend == "cpu" or cuda_obstacle() else ["cuda", "cpu"]
    words = [device_name(each) for each in used] + ([driver_version("cuda")] if "cuda" in used else [])
    return slug(words)


def slug(words: Iterable[str]) -> str:
    return re.sub(r"[^a-z0-9.]+", "-", " ".join(words).lower()).strip("-")
