"""Partition on CPU threads: one pass notes each item's bin, and a second moves the items."""

import functools
from typing import Any

import numpy as np
from numba.core import cgutils, types
from numba.extending import intrinsic

from driftkernels import threads, tuning
from driftkernels.compiled import cpu_helper, cpu_loop
from driftkernels.partition.predicates import Predicate, classifier, explained
from driftkernels.partition.request import LARGEST_ITEM, Request, Scratch, address

DEFAULT = {"chunk_kib": 1024}
CANDIDATES = [{"chunk_kib": kib} for kib in (256, 1024, 4096, 16384)]


def run(request: Request, scratch: Scratch) -> tuple[list[Any], list[int]]:
    values, size = request.values, request.values.dtype.itemsize
    if scratch.bins is None or len(scratch.bins) < len(values):
        scratch.bins = np.empty(len(values), np.uint8)
    chunk = tuning.settings("partition", "cpu", request.key, DEFAULT)["chunk_kib"] * 1024 // size
    chunks = threads.spans(len(values), least=chunk, per_thread=16)

    judged = values if request.flags is None else request.flags
    classify = _classify(judged.dtype, request.predicates)
    with explained(judged.dtype, request.predicates):
        found = threads.each(lambda part: classify(judged[part].view(np.uint8), scratch.bins[part]), chunks)
    *before, totals = np.cumsum([(0, 0, 0), *found], axis=0).tolist()
    counts = totals[: request.bins]

    lengths = request.lengths(counts)
    outs = request.outs or [np.empty(length, values.dtype) for length in lengths]
    sink = np.empty((len(chunks), LARGEST_ITEM + 64), np.uint8)  # a cache line apart
    if request.one_array:
        targets = [(address(outs[0]), size), (address(outs[0]) + (len(values) - 1) * size, -size), None]
    else:
        targets = [None if out is None else (address(out), size) for out in [*outs, None][:3]]
    source, scatter = address(values), _scatter(size, request.bins == 3)

    def move(at: int) -> None:
        starts, steps = zip(*(target or (address(sink[at]), 0) for target in targets), strict=True)
        cursors = tuple(
            start + step * done for start, step, done in zip(starts, steps, before[at], strict=True)
        )
        scatter(source + chunks[at].start * size, scratch.bins[chunks[at]], cursors, steps)

    threads.each(move, range(len(chunks)))
    return [None if out is None else out[:length] for out, length in zip(outs, lengths, strict=True)], counts


@functools.lru_cache(maxsize=256)
def _classify(dtype: np.dtype, predicates: tuple[Predicate, ...]) -> Any:
    bin_of = classifier(dtype, predicates, cpu_helper)
    size = dtype.itemsize

    def classify(memory: Any, bins: Any) -> tuple[int, int, int]:
        second = third = 0
        for at in range(len(bins)):
            found = bin_of(memory, at * size)
            bins[at] = found
            second += found & 1
            third += found >> 1
        return len(bins) - second - third, second, third

    return cpu_loop(classify)


@intrinsic
def _copy(typing: Any, target: Any, source: Any, size: Any) -> Any:
    def build(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        to, start = (builder.inttoptr(argument, cgutils.voidptr_t) for argument in arguments[:2])
        cgutils.raw_memcpy(builder, to, start, arguments[2], 1)

    return types.void(types.int64, types.int64, types.int64), build


@functools.cache
def _scatter(size: int, three_way: bool) -> Any:
    def scatter(source: int, bins: Any, cursors: tuple[Any, ...], steps: tuple[int, ...]) -> None:
        first, second, third = cursors
        for at in range(len(bins)):
            # Masks of all ones or all zeros: a branch here would be mispredicted half the time.
            found = np.int64(bins[at])
            in_second, in_third = (-(found & 1), -(found >> 1)) if three_way else (-found, 0)
            in_first = ~(in_second | in_third)
            _copy(first & in_first | second & in_second | third & in_third, source + at * size, size)
            first += steps[0] & in_first
            second += steps[1] & in_second
            third += steps[2] & in_third

    return cpu_loop(scatter)
