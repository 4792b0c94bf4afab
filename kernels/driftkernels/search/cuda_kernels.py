"""The CUDA search kernels.

A block passes tiles of items through shared memory. Each warp keeps a few queries in registers, the same in
all its lanes, and each lane takes another item. So a warp never diverges, and it deals with a hit as a whole:
a ballot ranks hits in index order, and one step shifts 32 entries of a row of nearest items.
"""

import functools
from typing import Any

import numpy as np
from llvmlite import ir
from numba import uint32
from numba.extending import intrinsic, register_jitable

from driftkernels.gpu import cuda, cuda_kernel
from driftkernels.search.launch import WARP, Launch
from driftkernels.search.metric import NO_ITEM, Function, Layout, inlined, metric, named, precedes

ALL_LANES = 0xFFFFFFFF
TILE_BYTES = 16384
STRIP = 2 * WARP  # items between looks at the limits


def tile_size(layout: Layout) -> int:
    size = layout.columns(layout.items) * np.dtype(layout.dtype).itemsize
    return min(1024, 1 << (TILE_BYTES // size).bit_length() - 1)


@cuda_kernel
def pack(source: Any, table: Any, first: int, floor: int, largest: float, wrong: Any) -> None:
    """Copy a part to the table's columns from `first`. `floor` is 1 for radii and 2 for upper corners."""
    row = cuda.grid(1)
    if row < table.shape[1]:
        for axis in range(source.shape[1]):
            value = source[min(row, source.shape[0] - 1), axis]
            least = table[axis, row] if floor == 2 else 0.0 if floor == 1 else -largest
            table[first + axis, row] = value
            if not least <= value <= largest:
                wrong[0] = 1


@intrinsic
def _sign_bit(context: Any, value: Any) -> Any:
    """Adding this up takes one instruction, where adding up a comparison takes two."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(value.bitwidth))
        return builder.trunc(builder.lshr(bits, bits.type(value.bitwidth - 1)), ir.IntType(32))

    return uint32(value), generate


@functools.cache
def _stager(columns: int, size: int, threads: int) -> Function:
    def stage(table: Any, start: int, shared: Any) -> None:
        """Copy shapes to shared memory, repeating the last one beyond the table's end."""
        cuda.syncthreads()
        for turn in range((size + threads - 1) // threads):
            at = uint32(turn * threads + cuda.threadIdx.x)
            if size % threads == 0 or at < size:
                row = np.uint64(min(start + at, table.shape[1] - 1))
                for column in range(columns):
                    shared[column, at] = table[column, row]
        cuda.syncthreads()

    return inlined(stage, columns, size, threads)


@functools.cache
def counter(layout: Layout, launch: Launch) -> Any:
    measure, _, _, limit_of, _ = metric(layout)
    real, tile = np.dtype(layout.dtype).type, tile_size(layout)
    (threads, held), per_block = launch, launch.queries_per_block
    item_columns, query_columns = layout.columns(layout.items), layout.columns(layout.queries)
    stage_items, stage_queries = (
        _stager(item_columns, tile, threads),
        _stager(query_columns, per_block, threads),
    )

    def count_hits(items: Any, queries: Any, period: Any, exclude_self: bool, counts: Any) -> None:
        tiled = cuda.shared.array((item_columns, tile), real)
        asked = cuda.shared.array((query_columns, per_block), real)
        limits = cuda.shared.array(per_block, real)
        lane, seat = uint32(cuda.threadIdx.x & 31), uint32((cuda.threadIdx.x >> 5) * held)
        first = cuda.blockIdx.x * per_block
        stage_queries(queries, first, asked)
        if lane < held:
            limits[seat + lane] = limit_of(asked, seat + lane)
        cuda.syncwarp(ALL_LANES)
        mine = cuda.local.array((query_columns, held), real)
        limit = cuda.local.array(held, real)
        misses = cuda.local.array(held, uint32)
        for own in range(held):
            limit[own], misses[own] = limits[seat + own], 0
            for column in range(query_columns):
                mine[column, own] = asked[column, seat + own]

        for start in range(0, items.shape[1], tile):
            stage_items(items, start, tiled)
            for strip in range(tile // STRIP):
                for own in range(held):
                    at = uint32(strip * STRIP + lane)
                    misses[own] += _sign_bit(limit[own] - measure(tiled, at, mine, own, period))
                    misses[own] += _sign_bit(
                        limit[own] - measure(tiled, uint32(at + WARP), mine, own, period)
                    )

        missed = 0
        for own in range(held):
            summed = np.int64(misses[own])
            for step in range(5):
                summed += cuda.shfl_xor_sync(ALL_LANES, summed, 1 << step)
            missed = summed if own == lane else missed
        query, last, padding = first + seat + lane, items.shape[1] - 1, -items.shape[1] % tile
        if lane < held and query < queries.shape[1]:
            if measure(items, last, queries, query, period) > limits[seat + lane]:
                missed -= padding
            if exclude_self and measure(items, query, queries, query, period) <= limits[seat + lane]:
                missed += 1
            counts[query] = items.shape[1] - missed

    return cuda_kernel(named(count_hits, *layout, *launch), launch_bounds=threads)


@functools.lru_cache(maxsize=256)
def finder(layout: Layout, launch: Launch, take: Function) -> Any:
    """A kernel that passes what lies within a query's limit to `take`, a warp of items at a time.

    `take(query, item, distance, hit, state)` is called by all lanes. In a search for the nearest it returns
    the distance that is now the farthest in the row.
    """
    measure, estimate, distance, limit_of, limit_around = metric(layout)
    real, tile = np.dtype(layout.dtype).type, tile_size(layout)
    (threads, held), per_block = launch, launch.queries_per_block
    item_columns, query_columns = layout.columns(layout.items), layout.columns(layout.queries)
    stage_items, stage_queries = (
        _stager(item_columns, tile, threads),
        _stager(query_columns, per_block, threads),
    )
    nearest = layout.nearest

    def find_hits(items: Any, queries: Any, period: Any, exclude_self: bool, stride: int, state: Any) -> None:
        tiled = cuda.shared.array((item_columns, tile), real)
        asked = cuda.shared.array((query_columns, per_block), real)
        limits = cuda.shared.array(per_block, real)
        lane, seat = uint32(cuda.threadIdx.x & 31), uint32((cuda.threadIdx.x >> 5) * held)
        first = cuda.blockIdx.x * per_block
        stage_queries(queries, first, asked)
        if lane < held:
            wanted = real(np.inf) if nearest else limit_of(asked, seat + lane)
            limits[seat + lane] = wanted if first + seat + lane < queries.shape[1] else real(-1)
        cuda.syncwarp(ALL_LANES)
        mine = cuda.local.array((query_columns, held), real)
        limit = cuda.local.array(held, real)
        rough = cuda.local.array(held, real)
        for own in range(held):
            limit[own] = limits[seat + own]
            for column in range(query_columns):
                mine[column, own] = asked[column, seat + own]

        start, end = 0, (items.shape[1] + tile - 1) // tile * tile
        for _ in range(0, end, tile):
            stage_items(items, start, tiled)
            for strip in range(tile // STRIP):
                at, near = uint32(strip * STRIP + lane), False
                for own in range(held):
                    rough[own] = min(
                        estimate(tiled, at, mine, own, period),
                        estimate(tiled, uint32(at + WARP), mine, own, period),
                    )
                    near |= rough[own] <= limit[own]
                if not cuda.any_sync(ALL_LANES, near):
                    continue
                waiting = uint32(0)  # a bit for each query and half of the strip
                for own in range(held):
                    if cuda.any_sync(ALL_LANES, rough[own] <= limits[seat + own]):
                        waiting = uint32(waiting | 3 << 2 * own)
                while waiting:
                    turn = uint32(cuda.ffs(waiting) - 1)
                    waiting = uint32(waiting & (waiting - 1))
                    place, spot = uint32(seat + (turn >> 1)), uint32(at + WARP * (turn & 1))
                    query, item = first + place, start + spot
                    apart = measure(tiled, spot, asked, place, period)
                    hit = (apart <= limits[place]) & (item < items.shape[1])
                    hit &= (item != query) | (not exclude_self)
                    if cuda.any_sync(ALL_LANES, hit):
                        farthest = take(query, item, distance(apart), hit, state)
                        if nearest:
                            cuda.syncwarp(ALL_LANES)
                            if lane == 0:
                                limits[place] = limit_around(real(farthest)) if farthest >= 0 else real(-1)
                            cuda.syncwarp(ALL_LANES)
                if nearest:
                    for own in range(held):
                        limit[own] = limits[seat + own]
            start += stride * tile
            start -= end if start >= end else 0

    return cuda_kernel(named(find_hits, *layout, *launch), launch_bounds=threads)


@cuda_kernel
def clear(indices: Any, distances: Any) -> None:
    at = cuda.grid(1)
    if at < len(indices):
        indices[at], distances[at] = NO_ITEM, np.inf


@register_jitable
def keep_nearest(query: int, item: int, distance: Any, hit: bool, state: Any) -> Any:
    """Insert the hits in the query's sorted row. An empty row's farthest distance is -1."""
    offsets, indices, distances = state
    lane = cuda.threadIdx.x & 31
    begin, end = offsets[np.uint64(query)], offsets[np.uint64(query + 1)]
    if begin == end:
        return np.float32(-1)
    while True:
        farthest = distances[np.uint64(end - 1)]
        hit &= precedes(distance, item, farthest, indices[np.uint64(end - 1)])
        lanes = cuda.ballot_sync(ALL_LANES, hit)
        if not lanes:
            return farthest
        giver = cuda.ffs(lanes) - 1
        new_distance, new_item = cuda.shfl_sync(ALL_LANES, distance, giver), item - lane + giver
        hit &= lane != giver
        gap, moved = end, WARP
        while moved == WARP:
            at = np.uint64(max(gap - 1 - lane, begin))
            old_distance, old_item = distances[at], indices[at]
            moves = (gap - lane > begin) & precedes(new_distance, new_item, old_distance, old_item)
            moved = cuda.popc(cuda.ballot_sync(ALL_LANES, moves))
            cuda.syncwarp(ALL_LANES)
            # The first lane that moves nothing fills the gap that the others leave.
            if lane <= moved and gap - lane < end:
                distances[np.uint64(gap - lane)] = old_distance if moves else new_distance
                indices[np.uint64(gap - lane)] = old_item if moves else new_item
            cuda.syncwarp(ALL_LANES)
            gap -= moved


@register_jitable
def store(query: int, item: int, distance: Any, hit: bool, state: Any) -> int:
    """Append the hits to the query's row."""
    cursors, indices, distances = state
    lanes, cursor = cuda.ballot_sync(ALL_LANES, hit), cursors[query]
    cuda.syncwarp(ALL_LANES)
    if hit:
        at = cursor + cuda.popc(uint32(lanes) & cuda.lanemask_lt())
        indices[at], distances[at] = item, distance
    if cuda.laneid == 0:
        cursors[query] = cursor + cuda.popc(lanes)
    cuda.syncwarp(ALL_LANES)
    return 0


@functools.lru_cache(maxsize=64)
def caller(callback: Function) -> Function:
    """A `take` that calls a user's function. One lane makes all of a query's calls, so they need no atomics."""
    compiled = cuda.jit(callback, device=True)

    def call(query: int, item: int, distance: Any, hit: bool, state: Any) -> int:
        lanes = uint32(cuda.ballot_sync(ALL_LANES, hit))
        while lanes:
            giver = cuda.ffs(lanes) - 1
            lanes = uint32(lanes & (lanes - 1))
            given = cuda.shfl_sync(ALL_LANES, distance, giver)
            if cuda.laneid == 0:
                compiled(query, item + giver, given, *state)
        return 0

    return cuda.jit(call, device=True)


@functools.lru_cache(maxsize=64)
def replayer(callback: Function) -> Any:
    compiled = cuda.jit(callback, device=True)

    def replay(offsets: Any, indices: Any, distances: Any, arguments: Any) -> None:
        query = cuda.grid(1)
        if query < len(offsets) - 1:
            for at in range(offsets[query], offsets[query + 1]):
                compiled(query, indices[at], distances[at], *arguments)

    return cuda_kernel(replay)
