"""Device arrays whose memory is used again, since the driver takes longer to give it than a search."""

import math
import weakref
from collections import defaultdict
from typing import Any

import numpy as np

from driftkernels.gpu import cuda

LARGEST_KEPT = 1 << 24  # bytes in a block
MOST_KEPT = 4  # blocks of one size, so 128 MiB in all

_spare: dict[tuple[int, int], list[Any]] = defaultdict(list)


class _Loan:
    """It lives as long as any array on its block."""


def empty(shape: tuple[int, ...], dtype: Any) -> Any:
    size = math.prod(shape) * np.dtype(dtype).itemsize
    if not 0 < size <= LARGEST_KEPT:
        return cuda.device_array(shape, dtype)
    size = 1 << (size - 1).bit_length()
    spare = _spare[cuda.get_current_device().id, size]
    try:
        block = spare.pop()
        cuda.synchronize()  # its last user may have left work on a stream of their own
    except IndexError:
        block = cuda.device_array(size, np.uint8)
    loan = _Loan()
    weakref.finalize(loan, _take_back, spare, block).atexit = False
    view = {"shape": shape, "typestr": np.dtype(dtype).str, "strides": None}
    return cuda.from_cuda_array_interface(block.__cuda_array_interface__ | view, owner=loan)


def _take_back(spare: list[Any], block: Any) -> None:
    if len(spare) < MOST_KEPT:
        spare.append(block)


def upload(values: Any) -> Any:
    """An array as numba's device array. Anything else stays as it is."""
    if isinstance(values, np.ndarray):
        values = np.require(values, values.dtype.newbyteorder("="), ["C", "W"])
        if values.dtype.kind not in "iuf" or not (values.size and values.ndim):
            return cuda.to_device(values)
        copy = empty(values.shape, values.dtype)
        cuda.driver.host_to_device(copy, values, values.nbytes)
        return copy
    foreign = not hasattr(values, "gpu_data") and hasattr(values, "__cuda_array_interface__")
    return cuda.as_cuda_array(values) if foreign else values
