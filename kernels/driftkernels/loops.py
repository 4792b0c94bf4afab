"""Loops whose turns are independent, written once for CPU threads and for CUDA."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from driftkernels import threads
from driftkernels.arrays import on_backend
from driftkernels.backend import Backend
from driftkernels.compiled import cpu_loop, inlined

BLOCK = 128
TASKS_PER_THREAD = 4  # so that a thread whose turns were light takes more


class Loop:
    """A decorator for `body(index, *arguments)`. `loop(backend, count, *arguments)` runs it for every index.

    On CUDA, NumPy arrays among the arguments are copied to the device and not back. So those that the body
    writes to must come from `driftkernels.arrays`.
    """

    def __init__(self, body: Callable[..., None], worth_a_thread: int = 1 << 13) -> None:
        self.body, self.worth_a_thread = inlined(body), worth_a_thread

    def __call__(self, backend: Backend, count: int, *arguments: Any) -> None:
        arguments = on_backend(backend, arguments)
        if backend == "cpu":
            spans = threads.spans(count, self.worth_a_thread, TASKS_PER_THREAD)
            threads.each(lambda span: self.on_cpu(span.start, span.stop, arguments), spans)
        elif count:
            from driftkernels import watchdog

            for blocks in watchdog.portions(-(-count // BLOCK)):
                self.on_cuda[len(blocks), BLOCK](blocks.start * BLOCK, int(count), arguments)

    @functools.cached_property
    def on_cpu(self) -> Any:
        body = self.body

        def turns(first: int, end: int, arguments: tuple[Any, ...]) -> None:
            for index in range(first, end):
                body(index, *arguments)

        return cpu_loop(self._named(turns))

    @functools.cached_property
    def on_cuda(self) -> Any:
        from driftkernels.gpu import cuda, cuda_kernel

        body = self.body

        def turn(first: int, end: int, arguments: tuple[Any, ...]) -> None:
            index = first + cuda.grid(1)
            if index < end:
                body(index, *arguments)

        return cuda_kernel(self._named(turn))

    def _named(self, kernel: Callable[..., None]) -> Callable[..., None]:
        """After the body, for profiles, and so that no two loops' machine code has the same symbol."""
        kernel.__name__ = self.body.__name__
        kernel.__qualname__ = f"{self.body.__module__}.{self.body.__name__}"
        return kernel


def heavy_loop(body: Callable[..., None]) -> Loop:
    """A `Loop` whose turns take a microsecond or more, such as those over a cell's records."""
    return Loop(body, 256)


@inlined
def first_above(values: np.ndarray, first: int, end: int, value: Any) -> int:
    """The first place from `first` on whose value is above this one, or `end`. The values are in order."""
    while first < end:
        middle = (first + end) >> 1
        if values[middle] <= value:
            first = middle + 1
        else:
            end = middle
    return first
