"""The most events a second that the random generator allows."""

from typing import Any

import numpy as np

from driftkernels.backend import Backend
from driftkernels.generator_rate import KEY, cpu
from driftlab.benchmarking.harness import Bench

# Two searches of a window (the one with the ring, and on average one that has no more), and the outcome.
CALLS_PER_EVENT = 3
CALLS = 1000
COUNTERS = {"cpu": 1 << 12, "cuda": 1 << 22}


def events_ceiling(bench: Bench, backend: Backend) -> float:
    """For the GPU, or for one core. The generator gets a row of its own."""
    counters = np.arange(4 * COUNTERS[backend], dtype=np.uint32).reshape(4, -1)
    source: Any = counters
    out: Any = np.zeros_like(counters)
    iterate = cpu.iterate
    if backend == "cuda":
        from driftkernels.generator_rate import cuda as on_gpu
        from driftkernels.gpu import cuda

        iterate, source, out = on_gpu.iterate, cuda.to_device(source), cuda.to_device(out)

    def check(_: None) -> bool:
        found = out.copy_to_host() if backend == "cuda" else out
        return found[:, -1].tolist() == plain_philox(counters[:, -1].tolist(), KEY, CALLS)

    calls = CALLS * COUNTERS[backend]
    timing = bench.time(
        "generator",
        {"items": calls},
        lambda: iterate(source, *KEY, CALLS, out),
        check,
        backend=backend,
        unit="Philox calls",
        note="seven rounds" + ", on one core" * (backend == "cpu"),
    )
    return calls / timing.seconds / CALLS_PER_EVENT


def plain_philox(counter: list[int], key: tuple[int, int], calls: int) -> list[int]:
    a, b, c, d = counter
    for number in list(range(7)) * calls:
        (upper, lower), (other_upper, other_lower) = (
            divmod(c * 0xCD9E8D57, 2**32),
            divmod(a * 0xD2511F53, 2**32),
        )
        k0, k1 = (key[0] + number * 0x9E3779B9) % 2**32, (key[1] + number * 0xBB67AE85) % 2**32
        a, b, c, d = upper ^ b ^ k0, lower, other_upper ^ d ^ k1, other_lower
    return [a, b, c, d]
