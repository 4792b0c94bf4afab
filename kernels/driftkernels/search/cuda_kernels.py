"""The CUDA search kernels.

A block passes tiles of items through shared memory. Each warp keeps a few queries in registers, the same in
all its lanes, and each lane takes another item. So a warp never diverges, and it deals with a hit as a whole:
a ballot ranks hits in index order, and one step shifts 32 entries of a row of nearest items.
"""

import functools
import math
from typing import Any

import numpy as np
from llvmlite import ir
from numba import uint32
from numba.extending import intrinsic, register_jitable

from driftkernels.gpu import cuda, cuda_kernel
from driftkernels.search.cuda_screen import screen
from driftkernels.search.launch import ALL_LANES, WARP, Launch
from driftkernels.search.metric import NO_ITEM, Function, Layout, inlined, metric, named, precedes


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
                cuda.atomic.add(wrong, 0, 1)


@intrinsic
def _sign_bit(context: Any, value: Any) -> Any:
    """Adding this up takes one instruction, where adding up a comparison takes two."""

    def generate(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
        bits = builder.bitcast(arguments[0], ir.IntType(value.bitwidth))
        return builder.trunc(builder.lshr(bits, bits.type(value.bitwidth - 1)), ir.IntType(32))

    return uint32(value), generate


@functools.cache
def counter(layout: Layout, launch: Launch) -> Any:
    measure, _, limit_of, _ = metric(layout)
    (rows, tile), stage_queries, stage_items, hold, rough, offset, error = screen(layout, launch)
    real, columns, exact = np.dtype(layout.dtype).type, layout.columns(layout.queries), rough is measure
    (threads, held), per_block = launch, launch.queries_per_block

    def count_hits(
        items: Any, queries: Any, period: Any, exclude_self: bool, counts: Any, first_block: int
    ) -> None:
        tiled, asked = cuda.shared.array((rows, tile), real), cuda.shared.array((columns, per_block), real)
        limits, doubts = cuda.shared.array(per_block, real), cuda.shared.array(per_block, real)
        lane, seat = uint32(cuda.threadIdx.x & 31), uint32((cuda.threadIdx.x >> 5) * held)
        first, place = (first_block + cuda.blockIdx.x) * per_block, uint32(seat + lane)
        stage_queries(queries, first, asked, asked)
        if lane < held:
            limits[place] = limit_of(asked, place)
            doubts[place] = error(offset(asked, place), limits[place])
        cuda.syncwarp(ALL_LANES)
        mine = cuda.local.array((columns, held), real)
        boundary, closest = cuda.local.array(held, real), cuda.local.array(held, real)
        hits, in_tile = cuda.local.array(held, uint32), cuda.local.array(held, uint32)
        for own in range(held):
            hold(asked, seat + own, mine, own)
            boundary[own] = math.nextafter(limits[seat + own], real(np.inf)) - offset(asked, seat + own)
            hits[own] = 0

        for start in range(0, items.shape[1], tile):
            stage_items(items, start, tiled, asked)
            for own in range(held):
                in_tile[own], closest[own] = 0, real(np.inf)
            strip = uint32(0)
            while strip < tile:
                at, strip = uint32(strip + lane), uint32(strip + 2 * WARP)
                for own in range(held):
                    one = rough(tiled, at, mine, own, period) - boundary[own]
                    other = rough(tiled, at + WARP, mine, own, period) - boundary[own]
                    in_tile[own] += _sign_bit(one)
                    in_tile[own] += _sign_bit(other)
                    closest[own] = min(closest[own], min(abs(one), abs(other)))
            for own in range(held):
                if not exact and closest[own] <= doubts[seat + own]:  # too near the boundary to tell
                    in_tile[own], at = 0, lane
                    while at < tile:
                        in_tile[own] += measure(tiled, at, asked, seat + own, period) <= limits[seat + own]
                        at = uint32(at + WARP)
                hits[own] += in_tile[own]

        total = np.int64(0)
        for own in range(held):
            summed = np.int64(hits[own])
            for step in range(5):
                summed += cuda.shfl_xor_sync(ALL_LANES, summed, 1 << step)
            total = summed if own == lane else total
        query = first + place
        if lane < held and query < queries.shape[1]:
            if measure(items, items.shape[1] - 1, queries, query, period) <= limits[place]:
                total -= -items.shape[1] % tile  # the copies that filled the last tile
            if exclude_self and measure(items, query, queries, query, period) <= limits[place]:
                total -= 1
            counts[query] = total

    return cuda_kernel(named(count_hits, *layout, *launch), launch_bounds=threads)


@functools.lru_cache(maxsize=256)
def finder(layout: Layout, launch: Launch, take: Function) -> Any:
    """A kernel that passes what lies within a query's limit to `take`, a warp of items at a time.

    `take(query, item, distance, hit, state)` is called by all lanes. In a search for the nearest it returns
    the distance that is now the farthest in the row, and the state starts with the rows' offsets.
    """
    measure, distance, limit_of, limit_around = metric(layout)
    (rows, tile), stage_queries, stage_items, hold, rough, offset, error = screen(layout, launch)
    real, columns, nearest = np.dtype(layout.dtype).type, layout.columns(layout.queries), layout.nearest
    (threads, held), per_block = launch, launch.queries_per_block

    def set_limit(asked: Any, limits: Any, screens: Any, place: Any, limit: Any) -> None:
        """A negative limit closes the query."""
        shift = offset(asked, place)
        limits[place] = limit
        screens[place] = limit + error(shift, limit) - shift if limit >= 0 else real(-np.inf)

    set_limit = inlined(set_limit, *layout)

    def find_hits(
        items: Any, queries: Any, period: Any, exclude_self: bool, stride: int, state: Any, first_block: int
    ) -> None:
        tiled, asked = cuda.shared.array((rows, tile), real), cuda.shared.array((columns, per_block), real)
        limits, screens = cuda.shared.array(per_block, real), cuda.shared.array(per_block, real)
        lane, seat = uint32(cuda.threadIdx.x & 31), uint32((cuda.threadIdx.x >> 5) * held)
        first = (first_block + cuda.blockIdx.x) * per_block
        stage_queries(queries, first, asked, asked)
        mine = cuda.local.array((columns, held), real)
        screened, least = cuda.local.array(held, real), cuda.local.array(held, real)
        for own in range(held):
            hold(asked, seat + own, mine, own)
        if lane < held:
            limit = real(np.inf) if nearest else limit_of(asked, seat + lane)
            is_asked = first + seat + lane < queries.shape[1]
            set_limit(asked, limits, screens, seat + lane, limit if is_asked else real(-1))
        cuda.syncwarp(ALL_LANES)
        for own in range(held):
            screened[own] = screens[seat + own]

        start, end = 0, (items.shape[1] + tile - 1) // tile * tile
        for _ in range(0, end, tile):
            stage_items(items, start, tiled, asked)
            strip = uint32(0)
            while strip < tile:
                at, strip, near = uint32(strip + lane), uint32(strip + 2 * WARP), False
                for own in range(held):
                    least[own] = min(
                        rough(tiled, at, mine, own, period), rough(tiled, at + WARP, mine, own, period)
                    )
                    near |= least[own] <= screened[own]
                if not cuda.any_sync(ALL_LANES, near):
                    continue
                waiting = uint32(0)  # a bit for each query and half of the strip
                for own in range(held):
                    if cuda.any_sync(ALL_LANES, least[own] <= screens[seat + own]):
                        waiting = uint32(waiting | 3 << 2 * own)
                while waiting:
                    turn = uint32(cuda.ffs(waiting) - 1)
                    waiting = uint32(waiting & (waiting - 1))
                    place, spot = uint32(seat + (turn >> 1)), uint32(at + WARP * (turn & 1))
                    query, item, limit = first + place, start + spot, limits[place]
                    apart = measure(tiled, spot, asked, place, period)
                    hit = (apart <= limit) & (item < items.shape[1]) & ((item != query) | (not exclude_self))
                    if cuda.any_sync(ALL_LANES, hit):
                        farthest = real(take(query, item, distance(apart), hit, state))
                        if nearest:
                            cuda.syncwarp(ALL_LANES)
                            if lane == 0:
                                limit = min(limit, limit_around(farthest)) if farthest >= 0 else farthest
                                set_limit(asked, limits, screens, place, limit)
                            cuda.syncwarp(ALL_LANES)
                if nearest:
                    for own in range(held):
                        screened[own] = screens[seat + own]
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
    """A `take` that calls a user's function. One lane makes a query's calls, so they need no atomics."""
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
