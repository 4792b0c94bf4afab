"""A loop that is run many times over, each time on the results of the last."""

import functools
from collections.abc import Callable
from typing import Any

from driftkernels.backend import Backend
from driftkernels.compiled import cpu_loop
from driftkernels.loops import Loop

# With fewer turns, a sweep is done before threads or a launch could start, so one call takes them all.
FEW = {"cpu": 1 << 14, "cuda": 1 << 15}
BLOCK = 512


class Sweeps(Loop):
    """A decorator for `body(index, sweep, *arguments)`. Its arrays must be in the back end's memory."""

    def run(self, backend: Backend, count: int, sweeps: int, *arguments: Any) -> None:
        if count >= FEW[backend]:
            for sweep in range(sweeps):
                self(backend, count, sweep, *arguments)
        elif backend == "cpu":
            self.all_on_cpu(count, sweeps, arguments)
        else:
            self.all_on_cuda[1, BLOCK](count, sweeps, arguments)

    @functools.cached_property
    def all_on_cpu(self) -> Any:
        body = self.body

        def turns(count: int, sweeps: int, arguments: tuple[Any, ...]) -> None:
            for sweep in range(sweeps):
                for index in range(count):
                    body(index, sweep, *arguments)

        return cpu_loop(self._named_all(turns))

    @functools.cached_property
    def all_on_cuda(self) -> Any:
        from driftkernels.gpu import cuda, cuda_kernel

        body = self.body

        def turns(count: int, sweeps: int, arguments: tuple[Any, ...]) -> None:
            for sweep in range(sweeps):
                for index in range(cuda.threadIdx.x, count, BLOCK):
                    body(index, sweep, *arguments)
                cuda.syncthreads()

        return cuda_kernel(self._named_all(turns), BLOCK)

    def _named_all(self, kernel: Callable[..., None]) -> Callable[..., None]:
        self._named(kernel).__qualname__ += "_sweeps"
        return kernel
