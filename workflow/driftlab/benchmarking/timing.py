"""Timing one call, again and again, until its noise is low or time is up."""

import functools
import statistics
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor, wait
from dataclasses import dataclass
from typing import Any, Literal

import numpy as np
import psutil

from driftlab.study.benchmarks.base import Limits

Clock = Literal["events", "wall"]
QUARTILES_IN_SIGMAS = 1.349  # of a normal distribution
MOST_REPEATS = 1000
BETWEEN_LOOKS = 0.002  # seconds


@dataclass(frozen=True)
class Timing:
    samples: list[float]  # seconds
    stopped: str  # 'low noise', 'time limit' or 'repeat limit'
    result: Any  # what the last call returned

    @property
    def seconds(self) -> float:
        return float(np.median(self.samples))


def noise(samples: list[float]) -> float:
    """The samples' relative standard deviation, from their quartiles so that a few outliers do not count."""
    if len(samples) < 2:
        return np.nan
    low, median, high = statistics.quantiles(samples, method="inclusive")
    return (high - low) / QUARTILES_IN_SIGMAS / median if median else np.nan


def measure(
    call: Callable[[], Any], clock: Clock, limits: Limits, warm_up: bool = True, earlier: Sequence[float] = ()
) -> Timing:
    """Time `call`, adding to any `earlier` samples. For 'events', its GPU work goes on a blocking stream."""
    once = _stopwatch(clock)
    if warm_up and not earlier:
        once(call)
    samples = list(earlier)
    began = time.perf_counter()
    while True:
        seconds, result = once(call)
        samples.append(seconds)
        if stopped := _reason_to_stop(
            samples, len(samples) - len(earlier), time.perf_counter() - began, limits
        ):
            return Timing(samples, stopped, result)
        del result  # or two results would be in memory at once


def peaks(call: Callable[[], Any], **gauges: Callable[[], float]) -> tuple[Any, dict[str, float]]:
    """What a call returns, and the most that each gauge shows meanwhile. `peak_bytes` is the process's."""
    # Not ru_maxrss, which a process inherits from its parent.
    process = psutil.Process()
    gauges["peak_bytes"] = lambda: process.memory_info().rss
    most = {name: gauge() for name, gauge in gauges.items()}
    with ThreadPoolExecutor(1) as pool:
        running = pool.submit(call)
        while wait([running], BETWEEN_LOOKS).not_done:
            most = {name: max(most[name], gauge()) for name, gauge in gauges.items()}
    return running.result(), most


def _reason_to_stop(samples: list[float], new: int, spent: float, limits: Limits) -> str | None:
    if new < limits.repeats:
        return None
    # A few samples can agree by chance.
    if spent >= limits.seconds / 10 and len(samples) >= 5 and noise(samples) < limits.noise:
        return "low noise"
    if spent >= limits.seconds:
        return "time limit"
    return "repeat limit" if new >= MOST_REPEATS else None


def _by_wall_clock(call: Callable[[], Any]) -> tuple[float, Any]:
    began = time.perf_counter()
    result = call()
    return time.perf_counter() - began, result


@functools.cache
def _stopwatch(clock: Clock) -> Callable[[Callable[[], Any]], tuple[float, Any]]:
    if clock == "wall":
        return _by_wall_clock
    from driftlab.benchmarking.on_device import Stopwatch

    return Stopwatch()
