"""The one module that imports numba.cuda. Import it only on the way to running or compiling CUDA code."""

import warnings
from collections.abc import Callable
from types import SimpleNamespace
from typing import Any

import numpy as np

from driftkernels.compiled import cached

# numba-cuda 0.30 still refers to this alias, which NumPy 2.5 removed.
vars(np).setdefault("row_stack", np.vstack)

from numba import cuda  # noqa: E402
from numba.cuda import dispatcher, extending, libdevice  # noqa: E402
from numba.cuda.core.errors import NumbaPerformanceWarning  # noqa: E402
from numba.cuda.typing.typeof import typeof  # noqa: E402

__all__ = ["cuda", "cuda_kernel", "extending", "libdevice", "ptx"]

# Small grids are meant: the last lineages of a run, or a user's short array.
warnings.filterwarnings("ignore", ".*Grid size", NumbaPerformanceWarning)


def cuda_kernel(function: Callable[..., Any], **options: Any) -> Any:
    """Compile for CUDA, cached."""
    return cached(cuda.jit(function, **options), dispatcher.CUDACache)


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
