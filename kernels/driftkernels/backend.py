"""Choosing between CUDA and the CPU, and describing the one chosen."""

import functools
import logging
import platform
import subprocess
import sys
from pathlib import Path
from typing import Literal

from driftkernels import cards

Backend = Literal["cpu", "cuda"]


class BackendError(RuntimeError):
    """The back end that was asked for cannot run here."""


def gpu_count() -> int:
    return len(cards.cards())


def usable_gpus() -> list[int]:
    """The numbers of those that the kernels can run on; none, unless the first is one."""
    return [] if cards.obstacle() else [at for at in range(gpu_count()) if not cards.obstacle(at)]


@functools.cache
def cuda_obstacle() -> str | None:
    """Why CUDA cannot run here, or None if it can."""
    obstacle = cards.obstacle()
    return obstacle.cause if obstacle else None


def resolve(backend: str) -> Backend:
    if backend not in ("auto", "cpu", "cuda"):
        raise ValueError(f"backend is {backend!r}; use 'auto', 'cuda' or 'cpu'")
    if backend == "cpu":
        return "cpu"
    if not (obstacle := cuda_obstacle()):
        return "cuda"
    if backend == "cuda":
        raise BackendError(
            f"backend is 'cuda', but {obstacle}; use 'auto' or 'cpu', or see `driftlab doctor`"
        )
    if obstacle != cards.NO_GPU.cause:
        _warn_of(obstacle)
    return "cpu"


@functools.cache
def _warn_of(obstacle: str) -> None:
    logging.getLogger("driftlab").warning("using the CPU, since %s; see `driftlab doctor`", obstacle)


@functools.cache
def device_name(backend: Backend) -> str:
    if backend == "cuda" and gpu_count():
        return cards.cards()[0].name
    if sys.platform == "darwin":
        asked = ["/usr/sbin/sysctl", "-n", "machdep.cpu.brand_string"]
        return subprocess.run(asked, capture_output=True, text=True).stdout.strip() or platform.machine()
    return _linux_fact("/proc/cpuinfo", "model name") or platform.machine()


def driver_version(backend: Backend) -> str:
    """The NVIDIA driver's release and its CUDA version; 'none' for the CPU."""
    if backend == "cpu" or not gpu_count():
        return "none"
    words = _linux_fact("/proc/driver/nvidia/version", "NVRM version").split()
    release = [word for word in words if word[0].isdigit()][:1]
    return " ".join([*release, f"CUDA {cards.dotted(cards.driver_cuda())}"])


def _linux_fact(file: str, key: str) -> str:
    lines = Path(file).read_text().splitlines() if Path(file).exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(key)), "")
