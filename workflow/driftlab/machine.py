"""The name under which a machine's accuracy, benchmark and tuning results are kept."""

import re

from driftkernels.backend import Backend, cuda_obstacle, device_name, driver_version


def label(backend: str) -> str:
    """The processor, and the GPU and its driver where the study's `backend` would use one."""
    used: list[Backend] = ["cpu"] if backend == "cpu" or cuda_obstacle() else ["cuda", "cpu"]
    words = [device_name(each) for each in used] + [driver_version("cuda")] * ("cuda" in used)
    return re.sub(r"[^a-z0-9.]+", "-", " ".join(words).lower()).strip("-")
