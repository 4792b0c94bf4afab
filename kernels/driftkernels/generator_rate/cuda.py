"""On a CUDA device, with a thread for each counter."""

from typing import Any

import numpy as np

from driftkernels.gpu import cuda, cuda_kernel
from driftkernels.random import philox

BLOCK = 256


@cuda_kernel
def iterate_kernel(counters: np.ndarray, k0: int, k1: int, calls: int, out: np.ndarray) -> None:
    i = cuda.grid(1)
    if i < counters.shape[1]:
        a, b, c, d = counters[0, i], counters[1, i], counters[2, i], counters[3, i]
        for _ in range(calls):
            a, b, c, d = philox(a, b, c, d, k0, k1)
        out[0, i], out[1, i], out[2, i], out[3, i] = a, b, c, d


def iterate(counters: Any, k0: int, k1: int, calls: int, out: Any) -> None:
    """It takes device arrays, and does not wait."""
    iterate_kernel[-(-counters.shape[1] // BLOCK), BLOCK](counters, k0, k1, calls, out)
