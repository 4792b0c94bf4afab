"""Choosing between CUDA and the CPU, and describing the one chosen."""

import ctypes
import functools
import importlib.util
import platform
from pathlib import Path
from typing import Literal

Backend = Literal["cpu", "cuda"]


class BackendError(RuntimeError):
    """The back end that was asked for cannot run here."""


@functools.cache
def _driver() -> ctypes.CDLL | None:
    # Asking the driver directly takes milliseconds, where importing numba.cuda takes a second.
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None
    return driver if driver.cuInit(0) == 0 else None


def gpu_count() -> int:
    count = ctypes.c_int(0)
    if driver := _driver():
        driver.cuDeviceGetCount(ctypes.byref(count))
    return count.value


def cuda_obstacle() -> str | None:
    """Why CUDA cannot run here, or None if it can."""
    if not gpu_count():
        return "no NVIDIA GPU was found"
    if not importlib.util.find_spec("numba_cuda"):
        return "numba-cuda is not installed (it comes with driftlab's `cuda` extra)"
    return None


def resolve(backend: str) -> Backend:
    if backend not in ("auto", "cpu", "cuda"):
        raise ValueError(f"backend is {backend!r}; use 'auto', 'cuda' or 'cpu'")
    if backend == "cpu":
        return "cpu"
    obstacle = cuda_obstacle()
    if obstacle and backend == "cuda":
        raise BackendError(f"backend is 'cuda', but {obstacle}; use 'auto' or 'cpu'")
    return "cpu" if obstacle else "cuda"


@functools.cache
def device_name(backend: Backend) -> str:
    if backend == "cuda" and (driver := _driver()):
        name = ctypes.create_string_buffer(256)
        driver.cuDeviceGetName(name, len(name), 0)
        return name.value.decode()
    return _linux_fact("/proc/cpuinfo", "model name") or platform.machine()


def driver_version(backend: Backend) -> str:
    """The NVIDIA driver's release and its CUDA version; 'none' for the CPU."""
    if backend == "cpu" or not (driver := _driver()):
        return "none"
    version = ctypes.c_int(0)
    driver.cuDriverGetVersion(ctypes.byref(version))
    words = _linux_fact("/proc/driver/nvidia/version", "NVRM version").split()
    release = [word for word in words if word[0].isdigit()][:1]
    return " ".join([*release, f"CUDA {version.value // 1000}.{version.value % 1000 // 10}"])


def _linux_fact(file: str, key: str) -> str:
    lines = Path(file).read_text().splitlines() if Path(file).exists() else []
    return next((line.partition(":")[2].strip() for line in lines if line.startswith(key)), "")
