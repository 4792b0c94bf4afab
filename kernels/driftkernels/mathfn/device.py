"""The little that the accuracy suite asks of a back end, and the CPU's way of doing it."""

import functools
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from driftkernels import threads
from driftkernels.backend import Backend
from driftkernels.compiled import cpu_helper, cpu_loop
from driftkernels.mathfn.screen import COUNTER_ROWS, lane_screen

Launch = Callable[..., None]


class Device(Protocol):
    lanes: int  # threads of the screen, each with its own worst cases
    batch: int  # inputs held at a time

    def __hash__(self) -> int: ...

    def compiled(self, function: Callable[..., Any], fastmath: bool = False) -> Any:
        """A Python function, made callable from this device's code."""

    def loop(self, body: Callable[..., None], fastmath: bool = False) -> Launch:
        """`launch(count, *arguments)`, which runs `body(item, *arguments)` for each item below `count`."""

    def screen(self, count: int, counters: Any, *arguments: Any) -> None:
        """Run the screen over `count` items, adding to the rows of `counters` in any way."""

    def empty(self, shape: tuple[int, ...], dtype: Any) -> Any: ...

    def put(self, array: np.ndarray) -> Any: ...

    def get(self, array: Any) -> np.ndarray: ...


@functools.cache
def device_for(backend: Backend, sharers: int = 1) -> Device:
    """`sharers` is the number of processes that use the GPU's memory at once."""
    if backend == "cpu":
        return Cpu()
    from driftkernels.mathfn.cuda_device import Cuda

    return Cuda(sharers)


class Cpu:
    lanes = COUNTER_ROWS
    batch = 1 << 18

    def compiled(self, function: Callable[..., Any], fastmath: bool = False) -> Any:
        return _inner(function, fastmath)

    def loop(self, body: Callable[..., None], fastmath: bool = False) -> Launch:
        kernel = _over_items(body, fastmath)

        def launch(count: int, *arguments: Any) -> None:
            threads.each(lambda span: kernel(span.start, span.stop, arguments), threads.spans(count, 4096))

        return launch

    def screen(self, count: int, counters: np.ndarray, *arguments: Any) -> None:
        def work(lanes: slice) -> None:
            for lane in range(lanes.start, lanes.stop):
                items = count * lane // self.lanes, count * (lane + 1) // self.lanes, 1
                _screen(lane, items, counters[lane], *arguments)

        threads.each(work, threads.spans(self.lanes))

    def empty(self, shape: tuple[int, ...], dtype: Any) -> np.ndarray:
        return np.empty(shape, dtype)

    def put(self, array: np.ndarray) -> np.ndarray:
        return np.ascontiguousarray(array)

    def get(self, array: np.ndarray) -> np.ndarray:
        return array


@functools.cache
def _inner(function: Callable[..., Any], fastmath: bool = False) -> Any:
    # Closures cached by different processes can share a symbol name, so none may be left for the linker.
    return cpu_helper(function, fastmath=fastmath, forceinline=True, _nrt=False)


@functools.cache
def _over_items(body: Callable[..., None], fastmath: bool) -> Any:
    step = _inner(body, fastmath)

    def over_items(start: int, stop: int, arguments: tuple[Any, ...]) -> None:
        for item in range(start, stop):
            step(item, *arguments)

    return cpu_loop(over_items)


def _count(counters: np.ndarray, index: int) -> None:
    counters[index] += 1


_screen = cpu_loop(lane_screen(_inner(_count)))
