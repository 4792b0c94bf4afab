"""Keeping launches short on a GPU that drives a display, where the driver ends any that takes 2 s or so."""

from collections.abc import Iterator
from time import perf_counter

from driftkernels.gpu import cuda

LAUNCH = 0.25  # seconds to aim for
GROWTH = 4  # the most by which a portion is larger than the last, whose work may have been unusually light


def is_on() -> bool:
    return bool(cuda.get_current_device().KERNEL_EXEC_TIMEOUT)


def portions(blocks: int) -> Iterator[range]:
    """A grid's blocks, for one launch each time round. With no watchdog, the first portion is all."""
    if not is_on():
        yield range(blocks)
        return
    least = cuda.get_current_device().MULTIPROCESSOR_COUNT  # fewer would take as long
    done, size = 0, least
    while done < blocks:
        clock = perf_counter()
        yield range(done, min(done + size, blocks))
        cuda.synchronize()
        done, size = done + size, max(least, int(size * min(GROWTH, LAUNCH / (perf_counter() - clock))))
