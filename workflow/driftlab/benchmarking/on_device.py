"""The harness's tools on the GPU: a stopwatch, a copy, and a comparison with a repeating pattern."""

import time
from collections.abc import Callable
from typing import Any

import numpy as np

from driftkernels.gpu import cuda, cuda_kernel

NAP = 10_000  # nanoseconds
LONGEST_HEAD_START = 0.002  # seconds
GRID = (2048, 256)


@cuda_kernel
def wait(naps: int) -> None:
    for _ in range(naps):
        cuda.nanosleep(NAP)


@cuda_kernel
def find_difference(data: Any, pattern: Any, found: Any) -> None:
    at, stride = cuda.grid(1), cuda.gridsize(1)
    phase, advance = at % len(pattern), stride % len(pattern)
    differences = 0
    for index in range(at, len(data), stride):
        differences |= data[index] ^ pattern[phase]
        phase += advance if phase + advance < len(pattern) else advance - len(pattern)
    if differences:
        found[0] = 1


class Stopwatch:
    """Times a call by CUDA events, from a cold L2 cache.

    The GPU is first kept waiting for longer than Python took over the last call. The call's kernels are then
    already queued when the clock starts, and the cost of launching them stays out of the time.
    """

    def __init__(self) -> None:
        self.start, self.stop = cuda.event(), cuda.event()
        self.filler = cuda.device_array(2 * cuda.get_current_device().L2_CACHE_SIZE, np.uint8)
        self.head_start = LONGEST_HEAD_START

    def __call__(self, call: Callable[[], Any]) -> tuple[float, Any]:
        fill(self.filler, 0)
        wait[1, 1](int(self.head_start * 1e9 / NAP))
        began = time.perf_counter()
        self.start.record()
        result = call()
        self.stop.record()
        self.head_start = min(3 * (time.perf_counter() - began), LONGEST_HEAD_START)
        self.stop.synchronize()
        return self.start.elapsed_time(self.stop) / 1000, result


def fill(array: Any, byte: int) -> None:
    cuda.driver.device_memset(array, byte, array.nbytes)


def as_bytes(array: Any) -> Any:
    if not array.size:
        return cuda.device_array(0, np.uint8)
    return (array if hasattr(array, "gpu_data") else cuda.as_cuda_array(array)).view(np.uint8)


def copy(target: Any, source: Any) -> None:
    cuda.driver.device_to_device(target, source, source.nbytes)


def repeated(pattern: np.ndarray, length: int) -> Any:
    """`length` bytes on the device, which repeat the bytes of `pattern`."""
    data = cuda.device_array(length, np.uint8)
    done = min(len(pattern), length)
    data[:done].copy_to_device(pattern[:done])
    while done < length:
        copy(data[done:], data[: min(done, length - done)])
        done *= 2
    return data


def repeats(data: Any, pattern: Any) -> bool:
    """Whether bytes on the device are as `repeated` would make them."""
    found = cuda.to_device(np.zeros(1, np.uint8))
    find_difference[GRID](data, pattern, found)
    return not found.copy_to_host()[0]


def free_bytes() -> int:
    context = cuda.current_context()
    context.memory_manager.deallocations.clear()  # numba puts off freeing
    return context.get_memory_info().free
