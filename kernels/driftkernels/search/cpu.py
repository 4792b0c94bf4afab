"""Search on the CPU. Threads share the queries; each counts a tile's hits with SIMD, then looks closer."""

import functools
from typing import Any

import numba
import numpy as np
from numba import uint64
from numba.extending import register_jitable

from driftkernels import threads
from driftkernels.compiled import cpu_loop
from driftkernels.search.metric import (
    NO_ITEM,
    Function,
    Layout,
    Problem,
    inlined,
    metric,
    named,
    offsets_of,
    precedes,
    scattering_stride,
)
from driftkernels.search.shapes import Shapes

TILE = 256  # items
STRIP = 32
COUNTING_TILE = 1024
PAIRS_PER_TASK = 1 << 20  # at least; fewer are not worth waking a thread


def table(shapes: Shapes, dtype: np.dtype) -> np.ndarray:
    return shapes.table(dtype)


def upload(values: np.ndarray) -> np.ndarray:
    return values


def count(problem: Problem) -> np.ndarray:
    counts = np.zeros(problem.queries.shape[1], np.int64)
    _run(_counter(problem.layout), problem, counts)
    return counts


def rows(problem: Problem, lengths: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    offsets = offsets_of(lengths, problem.queries.shape[1])
    indices = np.full(offsets[-1], NO_ITEM)
    distances = np.full(offsets[-1], np.inf, problem.layout.dtype)
    if problem.layout.nearest:
        stride = scattering_stride(-(-problem.items.shape[1] // TILE))
        _run(_nearest(problem.layout), problem, stride, offsets, indices, distances)
    else:
        _run(_visitor(problem.layout, _store), problem, (offsets[:-1].copy(), indices, distances))
    return offsets, indices, distances


def visit(problem: Problem, callback: Function, arguments: tuple[Any, ...]) -> None:
    _run(_visitor(problem.layout, _compiled(callback)), problem, arguments)


def visit_rows(found: tuple[Any, ...], callback: Function, arguments: tuple[Any, ...]) -> None:
    _replay(*found, _compiled(callback), arguments)


@functools.lru_cache(maxsize=64)
def _compiled(callback: Function) -> Function:
    return numba.njit(callback)


@cpu_loop
def _replay(offsets: Any, indices: Any, distances: Any, callback: Any, arguments: Any) -> None:
    for query in range(len(offsets) - 1):
        for at in range(offsets[query], offsets[query + 1]):
            callback(query, indices[at], distances[at], *arguments)


def _run(kernel: Function, problem: Problem, *rest: Any) -> None:
    items, queries = problem.items.shape[1], problem.queries.shape[1]
    limits = np.empty(queries, problem.layout.dtype)
    spans = threads.spans(queries, least=1 + PAIRS_PER_TASK // (items + 1), per_thread=8)
    threads.each(lambda span: kernel(*problem.arguments, span.start, span.stop, limits, *rest), spans)


@functools.cache
def _tile_counter(layout: Layout) -> Function:
    measure = metric(layout).measure

    def hits(items: Any, start: int, stop: int, queries: Any, query: int, period: Any, limit: Any) -> Any:
        # Unsigned indices need no check for counting from the end, which would stop SIMD.
        found = np.int32(0)
        for item in range(uint64(start), uint64(stop)):
            found = np.int32(found + (measure(items, item, queries, uint64(query), period) <= limit))
        return found

    return inlined(hits, *layout)


@functools.cache
def _counter(layout: Layout) -> Function:
    hits, limit_of = _tile_counter(layout), metric(layout).limit_of

    def count_hits(
        items: Any,
        queries: Any,
        period: Any,
        exclude_self: bool,
        first: int,
        last: int,
        limits: Any,
        counts: Any,
    ) -> None:
        for query in range(first, last):
            limits[query] = limit_of(queries, query)
            if exclude_self:
                counts[query] -= hits(items, query, query + 1, queries, query, period, limits[query])
        for start in range(0, items.shape[1], COUNTING_TILE):
            stop = min(start + COUNTING_TILE, items.shape[1])
            for query in range(first, last):
                counts[query] += hits(items, start, stop, queries, query, period, limits[query])

    return cpu_loop(named(count_hits, *layout))


@register_jitable
def _store(query: int, item: int, distance: Any, cursors: Any, indices: Any, distances: Any) -> None:
    indices[cursors[query]], distances[cursors[query]] = item, distance
    cursors[query] += 1


@functools.lru_cache(maxsize=256)
def _visitor(layout: Layout, callback: Function) -> Function:
    hits, (measure, distance, limit_of, _) = _tile_counter(layout), metric(layout)

    def visit_hits(
        items: Any,
        queries: Any,
        period: Any,
        exclude_self: bool,
        first: int,
        last: int,
        limits: Any,
        arguments: Any,
    ) -> None:
        for query in range(first, last):
            limits[query] = limit_of(queries, query)
        for start in range(0, items.shape[1], TILE):
            stop = min(start + TILE, items.shape[1])
            for query in range(first, last):
                limit = limits[query]
                if hits(items, start, stop, queries, query, period, limit):
                    for item in range(start, stop):
                        apart = measure(items, uint64(item), queries, uint64(query), period)
                        if apart <= limit and not (exclude_self and item == query):
                            callback(query, item, distance(apart), *arguments)

    return cpu_loop(named(visit_hits, *layout, callback.__name__))


@register_jitable(forceinline=True)
def _sink(indices: Any, distances: Any, root: int, size: int, index: int, distance: Any) -> None:
    """Put an item in the place of the root of a heap whose root is its farthest item."""
    at = 0
    while 2 * at + 1 < size:
        child = root + 2 * at + 1
        if 2 * at + 2 < size:
            child += precedes(distances[child], indices[child], distances[child + 1], indices[child + 1])
        if not precedes(distance, index, distances[child], indices[child]):
            break
        indices[root + at], distances[root + at] = indices[child], distances[child]
        at = child - root
    indices[root + at], distances[root + at] = index, distance


@functools.cache
def _nearest(layout: Layout) -> Function:
    hits, (measure, distance, _, limit_around) = _tile_counter(layout), metric(layout)

    def find_nearest(
        items: Any,
        queries: Any,
        period: Any,
        exclude_self: bool,
        first: int,
        last: int,
        limits: Any,
        stride: int,
        offsets: Any,
        indices: Any,
        distances: Any,
    ) -> None:
        for query in range(first, last):
            limits[query] = np.inf if offsets[query + 1] > offsets[query] else -1
        tiles = (items.shape[1] + TILE - 1) // TILE
        for turn in range(tiles):
            start = turn * stride % tiles * TILE
            stop = min(start + TILE, items.shape[1])
            for query in range(first, last):
                limit = limits[query]
                if not hits(items, start, stop, queries, query, period, limit):
                    continue
                root, size = offsets[query], offsets[query + 1] - offsets[query]
                for strip in range(start, stop, STRIP):
                    end = min(strip + STRIP, stop)
                    for item in range(
                        strip, end if hits(items, strip, end, queries, query, period, limit) else 0
                    ):
                        apart = measure(items, uint64(item), queries, uint64(query), period)
                        if apart <= limit and not (exclude_self and item == query):
                            apart = distance(apart)
                            if precedes(apart, item, distances[root], indices[root]):
                                _sink(indices, distances, root, size, item, apart)
                                limit = limit_around(distances[root])
                limits[query] = limit
        for query in range(first, last):
            root = offsets[query]
            for end in range(offsets[query + 1] - 1, root, -1):
                index, apart = indices[end], distances[end]
                indices[end], distances[end] = indices[root], distances[root]
                _sink(indices, distances, root, end - root, index, apart)

    return cpu_loop(named(find_nearest, *layout))
