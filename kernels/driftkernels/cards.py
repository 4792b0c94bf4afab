"""The NVIDIA GPUs here, and which CUDA compiler can serve them.

Asking the driver directly takes milliseconds, where importing numba.cuda takes a second. `make` runs this
module before anything is installed, to print the extra that suits the machine.
"""

import ctypes
import functools
import importlib.util
from typing import Any, NamedTuple

Version = tuple[int, int]

OLDEST_CARD = {12: (7, 0), 13: (7, 5)}  # the compute capability from which our kernels link, by CUDA
FIRST_DRIVER = 525  # the release that brought CUDA 12
NO_DEVICE, PROHIBITED, EXCLUSIVE = 100, 2, 3  # the driver's numbers for an error and two compute modes
WATCHDOG, COMPUTE_MODE, MAJOR, MINOR = 17, 20, 75, 76  # and for a device's attributes


class Card(NamedTuple):
    name: str
    capability: Version
    watchdog: bool
    prohibited: bool
    exclusive: bool = False  # it admits one process at a time


class Compiler(NamedTuple):
    version: Version
    capabilities: list[Version]


class Obstacle(NamedTuple):
    cause: str
    remedy: str = ""


NO_GPU = Obstacle("no NVIDIA GPU was found")


@functools.cache
def _driver() -> tuple[Any, int]:
    """The library, and the error with which it started."""
    try:
        driver = ctypes.CDLL("libcuda.so.1")
    except OSError:
        return None, NO_DEVICE
    return driver, driver.cuInit(0)


def _asked(question: str, *arguments: int) -> int:
    answer, (driver, error) = ctypes.c_int(0), _driver()
    if not error:
        getattr(driver, question)(ctypes.byref(answer), *arguments)
    return answer.value


def driver_cuda() -> Version:
    """The newest CUDA that the driver knows, or (0, 0). It runs what any compiler of that major one makes."""
    major, rest = divmod(_asked("cuDriverGetVersion"), 1000)
    return major, rest // 10


@functools.cache
def cards() -> list[Card]:
    """Those that this process may see. The first is the one that it uses."""
    found = []
    for device in range(_asked("cuDeviceGetCount")):
        name = ctypes.create_string_buffer(256)
        _driver()[0].cuDeviceGetName(name, len(name), device)
        major, minor, watchdog, mode = (
            _asked("cuDeviceGetAttribute", each, device) for each in (MAJOR, MINOR, WATCHDOG, COMPUTE_MODE)
        )
        modes = mode == PROHIBITED, mode == EXCLUSIVE
        found.append(Card(name.value.decode(), (major, minor), bool(watchdog), *modes))
    return found


def extra_for(*served: Card) -> str:
    """The newest of driftlab's extras that serves as many of these cards as any does. It may be none."""
    counts = {
        cuda: sum(card.capability >= oldest for card in served)
        for cuda, oldest in OLDEST_CARD.items()
        if cuda <= driver_cuda()[0]
    }
    return f"cuda{max(counts, key=lambda cuda: (counts[cuda], cuda))}" if any(counts.values()) else ""


@functools.cache
def compiler() -> Compiler | None:
    """The one that numba-cuda would load, from a wheel, conda or the system, if it is whole."""
    if not importlib.util.find_spec("numba_cuda"):
        return None
    from cuda import pathfinder
    from cuda.bindings import nvrtc

    try:
        for library in "nvrtc", "nvvm", "nvJitLink":
            pathfinder.load_nvidia_dynamic_lib(library)
    except pathfinder.DynamicLibNotFoundError:
        return None
    (_, major, minor), (_, known) = nvrtc.nvrtcVersion(), nvrtc.nvrtcGetSupportedArchs()
    return Compiler((major, minor), [divmod(each, 10) for each in known])


def obstacle(device: int = 0) -> Obstacle | None:
    """What keeps the kernels from running on a GPU."""
    if (error := _driver()[1]) not in (0, NO_DEVICE):
        return Obstacle(
            f"the NVIDIA driver does not start (CUDA error {error})",
            "see whether `nvidia-smi` works; a driver that was updated needs a restart",
        )
    if not cards():
        return NO_GPU
    card = cards()[device]
    return _of_the_machine(card) or _of_the_compiler(card)


def _of_the_machine(card: Card) -> Obstacle | None:
    other = "if there is another GPU, name it in CUDA_VISIBLE_DEVICES"
    if card.capability < OLDEST_CARD[12]:
        return Obstacle(f"{_described(card)}, and the kernels need {dotted(OLDEST_CARD[12])}", other)
    if not extra_for(card):
        return Obstacle(
            f"the NVIDIA driver is for CUDA {dotted(driver_cuda())}, and the kernels need CUDA 12",
            f"update the driver to release {FIRST_DRIVER} or later",
        )
    if card.prohibited:
        return Obstacle(f"the compute mode of the {card.name} prohibits computing", other)
    return None


def _of_the_compiler(card: Card) -> Obstacle | None:
    install = f"install driftlab's `{extra_for(card)}` extra"
    if not (found := compiler()):
        return Obstacle(
            "numba-cuda or its CUDA compiler is not installed", f"{install}; in a clone, run `make`"
        )
    # With both installed, numba-cuda takes CUDA 13.
    replace = f"{install} in a new environment; in a clone, `make` replaces the compiler"
    installed = f"the installed compiler, CUDA {dotted(found.version)},"
    if found.version[0] > driver_cuda()[0]:
        return Obstacle(f"{installed} is too new for a driver for CUDA {dotted(driver_cuda())}", replace)
    if card.capability < min(found.capabilities):
        return Obstacle(f"{_described(card)}, which {installed} no longer serves", replace)
    if card.capability not in found.capabilities:
        newer = f"install a CUDA compiler that knows it, as the newest `cuda{max(OLDEST_CARD)}` extra may"
        return Obstacle(f"{_described(card)}, which {installed} does not know", newer)
    return None


def _described(card: Card) -> str:
    return f"the {card.name} has compute capability {dotted(card.capability)}"


def dotted(version: Version) -> str:
    return "{}.{}".format(*version)


if __name__ == "__main__":
    print(extra_for(*cards()))
