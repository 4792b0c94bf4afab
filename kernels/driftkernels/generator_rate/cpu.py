"""On one core, as SIMD code."""

from typing import Any

import numpy as np

from driftkernels.compiled import cpu_loop
from driftkernels.random import philox

WIDTH = 256
LANES = np.dtype([("words", np.uint64, (4, WIDTH))], align=True)  # a record, so that LLVM knows the strides


@cpu_loop
def _iterate(lanes: Any, k0: int, k1: int, calls: int) -> None:
    w = lanes.words
    for _ in range(calls):
        for i in range(WIDTH):
            w[0, i], w[1, i], w[2, i], w[3, i] = philox(w[0, i], w[1, i], w[2, i], w[3, i], k0, k1)


def iterate(counters: np.ndarray, k0: int, k1: int, calls: int, out: np.ndarray) -> None:
    lanes = np.zeros(1, LANES)[0]
    for first in range(0, counters.shape[1], WIDTH):
        part = counters[:, first : first + WIDTH]
        words = lanes["words"][:, : part.shape[1]]
        words[:] = part
        _iterate(lanes, k0, k1, calls)
        out[:, first : first + WIDTH] = words
