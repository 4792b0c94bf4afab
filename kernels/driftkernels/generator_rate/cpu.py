"""On one core, as SIMD code."""

import numpy as np

from driftkernels.compiled import cpu_kernel
from driftkernels.random import philox

WIDTH = 256
LANES = np.dtype([(word, np.uint64, WIDTH) for word in "abcd"], align=True)


@cpu_kernel
def iterate(counters: np.ndarray, k0: int, k1: int, calls: int, out: np.ndarray) -> None:
    lanes = np.zeros(1, LANES)[0]
    for first in range(0, counters.shape[1], WIDTH):
        count = min(WIDTH, counters.shape[1] - first)
        for i in range(count):
            lanes.a[i], lanes.b[i], lanes.c[i], lanes.d[i] = counters[:, first + i]
        for _ in range(calls):
            for i in range(WIDTH):
                words = philox(lanes.a[i], lanes.b[i], lanes.c[i], lanes.d[i], k0, k1)
                lanes.a[i], lanes.b[i], lanes.c[i], lanes.d[i] = words
        for i in range(count):
            out[:, first + i] = lanes.a[i], lanes.b[i], lanes.c[i], lanes.d[i]
