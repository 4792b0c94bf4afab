"""The one module that imports numba.cuda. Import it only on the way to running or compiling CUDA code."""

import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from driftkernels import cards
from driftkernels.compiled import cached

# numba-cuda 0.30 still refers to this alias, which NumPy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda  # noqa: E402
from numba.cuda import dispatcher, extending, libdevice  # noqa: E402
from numba.cuda.core.errors import NumbaPerformanceWarning  # noqa: E402
from numba.cuda.typing.typeof import typeof  # noqa: E402

__all__ = ["cuda", "cuda_kernel", "extending", "libdevice", "ptx"]

Bounds = int | tuple[int, ...] | None  # the most threads in a block, and the blocks to have room for at once
# The threads and blocks that a multiprocessor holds, by compute capability. Other cards hold 1536 and 16.
RESIDENT = {(7, 5): (1024, 16)} | dict.fromkeys([(7, 0), (8, 0), (9, 0), (10, 0), (10, 3)], (2048, 32))

# Small grids are meant: the last lineages of a run, or a user's short array.
warnings.filterwarnings("ignore", ".*Grid size", NumbaPerformanceWarning)


def cuda_kernel(function: Callable[..., Any], launch_bounds: Bounds = None, **options: Any) -> Any:
    """Compile for CUDA, cached, with launch bounds that fit the card."""
    wanted = launch_bounds
    if isinstance(wanted, tuple) and cards.cards():
        launch_bounds = fitted(wanted, cuda.get_current_device().compute_capability)
    kernel = cached(cuda.jit(function, launch_bounds=launch_bounds, **options), dispatcher.CUDACache)
    kernel.wanted_bounds = wanted
    return kernel


def fitted(bounds: Bounds, capability: tuple[int, int]) -> Bounds:
    """With no more blocks than a multiprocessor holds. Else the compiler drops the bound on registers."""
    if not isinstance(bounds, tuple) or len(bounds) < 2:
        return bounds
    threads, blocks = RESIDENT.get(capability, (1536, 16))
    return bounds[0], min(bounds[1], blocks, threads // bounds[0]), *bounds[2:]


def ptx(kernel: Any, *arguments: Any, capability: tuple[int, int] = (9, 0)) -> str:
    """A kernel's PTX for arguments like these, with NumPy arrays for device arrays. It needs no GPU."""
    signature = tuple(typeof(argument) for argument in arguments)
    device = SimpleNamespace(compute_capability=capability)
    fastmath = kernel.targetoptions.get("fastmath", False)
    # `cc` does not reach a kernel's helpers, for which numba-cuda asks the current device.
    current, dispatcher.get_current_device = dispatcher.get_current_device, lambda: device
    try:
        return cuda.compile_ptx(kernel.py_func, signature, cc=capability, fastmath=fastmath)[0]
    finally:
        dispatcher.get_current_device = current
