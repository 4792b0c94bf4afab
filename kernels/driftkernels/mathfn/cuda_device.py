"""The accuracy suite's `Device` on a GPU."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from driftkernels import watchdog
from driftkernels.gpu import cuda, cuda_kernel
from driftkernels.mathfn.screen import COUNTERS, lane_screen

BLOCK = 256
BLOCKS_PER_PROCESSOR = 4
ITEM_BYTES = 8 * (4 + 1 + 3)  # four arguments, a result and a double-double
LARGEST_BATCH = 1 << 24  # long enough to hide the cost of launches
WATCHED_BATCH = 1 << 20  # a display's GPU is slow at the references, which are in float64
PROCESS_BYTES = 2 << 30  # a context and its batches, with room to spare


def most_processes() -> int:
    """How many processes can use this GPU at once."""
    if cuda.get_current_device().COMPUTE_MODE != 0:  # the card admits one context
        return 1
    return max(1, cuda.current_context().get_memory_info().free // PROCESS_BYTES)


class Cuda:
    def __init__(self, sharers: int) -> None:
        self.lanes = cuda.get_current_device().MULTIPROCESSOR_COUNT * BLOCKS_PER_PROCESSOR * BLOCK
        share = cuda.current_context().get_memory_info().free // (2 * sharers)
        self.batch = max(
            BLOCK, min(WATCHED_BATCH if watchdog.is_on() else LARGEST_BATCH, share // ITEM_BYTES)
        )

    def compiled(self, function: Callable[..., Any], fastmath: bool = False) -> Any:
        return _inner(function, fastmath)

    def loop(self, body: Callable[..., None], fastmath: bool = False) -> Callable[..., None]:
        kernel = _over_items(body, fastmath)

        def launch(count: int, *arguments: Any) -> None:
            self.launch(kernel, count, arguments)

        return launch

    def screen(self, count: int, counters: Any, *arguments: Any) -> None:
        self.launch(_screen, count, counters, arguments)

    def launch(self, kernel: Any, *arguments: Any) -> None:
        kernel[self.lanes // BLOCK, BLOCK](*arguments)

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any:
        # numba would sit on freed batches, which other processes may need.
        cuda.current_context().memory_manager.deallocations.clear()
        return cuda.device_array(shape, dtype)

    def put(self, array: np.ndarray) -> Any:
        return cuda.to_device(np.ascontiguousarray(array))

    def get(self, array: Any) -> np.ndarray:
        return array.copy_to_host()


@functools.cache
def _inner(function: Callable[..., Any], fastmath: bool = False) -> Any:
    return cuda.jit(function, device=True, fastmath=fastmath)


@functools.cache
def _over_items(body: Callable[..., None], fastmath: bool) -> Any:
    step = _inner(body, fastmath)

    def over_items(count: int, arguments: tuple[Any, ...]) -> None:
        for item in range(cuda.grid(1), count, cuda.gridsize(1)):
            step(item, *arguments)

    return cuda_kernel(over_items, fastmath=fastmath)


def _count(counters: Any, index: int) -> None:
    cuda.atomic.add(counters, index, np.uint32(1))


_screen_lane = _inner(lane_screen(_inner(_count)))


@cuda_kernel
def _screen(count: int, counters: Any, arguments: tuple[Any, ...]) -> None:
    of_block = cuda.shared.array(COUNTERS, np.uint32)
    mine = cuda.threadIdx.x
    if mine < COUNTERS:
        of_block[mine] = 0
    cuda.syncthreads()
    lane = cuda.grid(1)
    _screen_lane(lane, (lane, count, cuda.gridsize(1)), of_block, *arguments)
    cuda.syncthreads()
    if mine < COUNTERS:
        cuda.atomic.add(counters, (0, mine), np.uint64(of_block[mine]))
