"""Inputs for timing partition, and the checks of its results.

An input repeats one random block, too long for a branch predictor to learn. Each bin then repeats that
block's own bin, as NumPy finds it, so a billion items are made and checked in milliseconds, where they are.
"""

import functools
from typing import Any

import numpy as np

from driftkernels.backend import Backend
from driftkernels.partition import Scratch, partition, three_way, trial, two_way
from driftkernels.partition.request import checked
from driftlab.benchmarking.harness import memory

PERIOD = 262_139  # items; a prime, so that no two tiles are alike
POISON = 0xEE


def dtype_of(name: str) -> np.dtype:
    if not name.startswith("record"):
        return np.dtype(name)
    words = int(name.removeprefix("record")) // 8
    return np.dtype([("key", "u8"), ("payload", "u8", (words - 1,))], align=True)


def bytes_needed(item_type: str, flag_type: str, items: int) -> int:
    """For the input, the outputs, and as much again for the copy or a rival's temporaries."""
    return items * (4 * dtype_of(item_type).itemsize + np.dtype(flag_type).itemsize + 1)


@functools.lru_cache(maxsize=16)
def _block(item_type: str, thresholds: tuple[float, ...]) -> tuple[np.ndarray, np.ndarray]:
    random = np.random.default_rng(0)
    bins = np.searchsorted(thresholds, random.random(PERIOD), "right")
    keys = bins * trial.BAND + random.integers(0, trial.BAND, PERIOD)
    dtype = dtype_of(item_type)
    if not dtype.names:
        return keys.astype(dtype), bins
    block = random.integers(0, 2**63, PERIOD * dtype.itemsize // 8).view(dtype)
    block["key"] = keys
    return block, bins


class Workload:
    """One variant's input and outputs on a back end. `thresholds` are the cumulative shares of the bins."""

    def __init__(
        self,
        variant: str,
        item_type: str,
        flag_type: str,
        items: int,
        thresholds: tuple[float, ...],
        backend: Backend,
    ) -> None:
        self.variant, self.item_type, self.flag_type = variant, item_type, flag_type
        self.backend, self.tools, self.scratch = backend, memory(backend), Scratch()
        self.one_array = variant.startswith("partition")
        block, bins = _block(item_type, thresholds)
        self.values = self._repeated(block, items)
        self.bytes_moved = 2 * items * block.itemsize

        predicates = (
            (trial.key_is_low, trial.key_is_not_high)
            if block.dtype.names
            else (trial.is_low, trial.is_not_high)
        )
        self.selectors: list[Any] = list(predicates[: len(thresholds)])
        if variant.endswith("flags"):
            self.selectors = [self._repeated((bins == 0).astype(flag_type), items)]
            self.bytes_moved += self.selectors[0].nbytes

        masks = [bins == which for which in range(len(thresholds) + 1)]
        self.counts = [
            items // PERIOD * int(mask.sum()) + int(mask[: items % PERIOD].sum()) for mask in masks
        ]
        self._bins = [block[mask] for mask in masks]
        self._patterns: dict[tuple[int, bool], Any] = {}
        self.outs = [self._poisoned(count) for count in ([items] if self.one_array else self.counts)]

    def _repeated(self, block: np.ndarray, items: int) -> Any:
        return self.tools.repeated(block.view(np.uint8), items * block.itemsize).view(block.dtype)

    def _poisoned(self, items: int) -> Any:
        return self._repeated(
            np.full(4096 * self.values.dtype.itemsize, POISON, np.uint8).view(self.values.dtype),
            max(items, 1),
        )

    def call(self) -> Any:
        """What is timed. On CUDA it only queues the kernel, as CUB's call does."""
        if self.backend == "cuda":
            from driftkernels.partition import device

            request = checked(self.values, self.selectors, self.outs, "cuda", self.one_array)
            device.launch(request, self.scratch)
            return functools.partial(device.counted, request, self.scratch)
        options: dict[str, Any] = {"backend": "cpu", "scratch": self.scratch}
        if self.one_array:
            count = partition(self.values, *self.selectors, out=self.outs[0], **options)[1]
            return lambda: [count, len(self.values) - count]
        form: Any = three_way if self.variant == "three_way" else two_way
        bins = form(self.values, *self.selectors, out=self.outs, **options)
        return lambda: [len(found) for found in bins]

    def check(self, counts: Any) -> bool:
        """Whether the outputs are right, and the counts that `counts()` gives. It spoils the outputs."""
        right = counts() == self.counts and self.holds(self.outs)
        for out in self.outs:
            self.tools.fill(out, POISON)
        return right

    def holds(self, outs: list[Any]) -> bool:
        """Whether these arrays start with the bins. One array has the rejected items reversed at its back."""
        size, runs = self.values.dtype.itemsize, [self.tools.as_bytes(out) for out in outs]
        if len(runs) == 1:
            runs.append(runs[0][self.counts[0] * size :] if self.counts[1] else None)
        for which, (run, count) in enumerate(zip(runs, self.counts, strict=True)):
            pattern = count and self._pattern(which, backward=which == len(outs))
            if count and (len(run) < count * size or not self.tools.repeats(run[: count * size], pattern)):
                return False
        return True

    def _pattern(self, which: int, backward: bool) -> Any:
        if (which, backward) not in self._patterns:
            items = self._bins[which]
            items = np.roll(items, -self.counts[which])[::-1].copy() if backward else items
            self._patterns[which, backward] = self._repeated(items, len(items)).view(np.uint8)
        return self._patterns[which, backward]
