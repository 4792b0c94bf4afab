"""The CUDA kernel for up to 32 nearest items a query.

Its sweep has no branch and looks at no hit. A lane's items in a tile are a *group*, and for each query the
lane only notes which two of its groups came nearest, and how near the third did. Afterwards the warp measures
the few groups that can hold one of the k nearest, and sorts them into a row that has an entry in each lane.
"""

import functools
from typing import Any

import numpy as np
from numba import int32, uint32, uint64
from numba.extending import register_jitable

from driftkernels.gpu import cuda, cuda_kernel
from driftkernels.search.cuda_screen import screen
from driftkernels.search.launch import ALL_LANES, WARP, Launch
from driftkernels.search.metric import NO_ITEM, Layout, inlined, metric, named, precedes

RUN = 4  # neighbouring items of a group, which one instruction loads
TWIST = 13  # runs, by which lanes shift from tile to tile, or a lattice's neighbours would all be one lane's
NOTED, RANKS = 2, 3  # the groups that a lane names, and those whose nearness it keeps


@functools.cache
def nearest_few(layout: Layout, launch: Launch) -> Any:
    measure, distance, _, limit_around = metric(layout)
    (rows, tile), stage_queries, stage_items, hold, rough, offset, error = screen(layout, launch)
    real, columns = np.dtype(layout.dtype).type, layout.columns(layout.queries)
    (threads, held), per_block = launch, launch.queries_per_block
    infinity, largest = real(np.inf), np.finfo(real).max

    def member(owner: int, number: int) -> int:
        """The item that this lane measures, of the group that another has in a tile."""
        lane, run = cuda.threadIdx.x & 31, owner + TWIST * number & 31
        return number * tile + (lane // RUN * WARP + run) * RUN + lane % RUN

    member = inlined(member, *layout)

    def row_of(problem: Any, asked: Any, place: Any, query: int, k: int, least: Any, noted: Any) -> Any:
        """This lane's entry in a query's row."""
        items, period, exclude_self = problem
        lane, shift, count = cuda.threadIdx.x & 31, offset(asked, place), items.shape[1]
        # Each lane has other items, but for the copies that fill the last tile.
        bound = _kth_least(least[0] if noted[0] < count // tile else least[1], k + exclude_self)
        bound = max(bound + shift, real(0))
        limit = limit_around(distance(bound + error(shift, bound)))
        entry = farthest = infinity, NO_ITEM
        for rank in range(RANKS):
            nearness = least[0] if rank == 0 else least[1] if rank == 1 else least[2]
            within = min(limit + error(shift, limit) - shift, largest)
            lanes = uint32(cuda.ballot_sync(ALL_LANES, nearness <= within))
            while lanes:
                owner = cuda.ffs(lanes) - 1
                lanes = uint32(lanes & (lanes - 1))
                best = cuda.shfl_sync(ALL_LANES, noted[0], owner)
                second = cuda.shfl_sync(ALL_LANES, noted[1], owner)
                number = int32(best if rank == 0 else second if rank == 1 else 0)
                end = int32(number + 1 if rank < NOTED else (count + tile - 1) // tile)
                while number < end:
                    if rank == NOTED:  # four groups at a time, since nearly none has a hit
                        apart = infinity
                        for ahead in range(4):
                            item = min(member(owner, number + ahead), count - 1)
                            apart = min(apart, measure(items, uint64(item), asked, place, period))
                        if not cuda.any_sync(ALL_LANES, apart <= limit):
                            number = int32(number + 4)
                            continue
                    item = member(owner, number)
                    apart = measure(items, uint64(min(item, count - 1)), asked, place, period)
                    hit = (apart <= limit) & (lane < tile // WARP) & (item < count)
                    hit &= (item != query) | (not exclude_self)
                    hit &= (rank < NOTED) | ((number != best) & (number != second))
                    if cuda.any_sync(ALL_LANES, hit):
                        entry, farthest = _insert((distance(apart), item), hit, entry, farthest, k)
                    number = int32(number + 1)
            limit = min(limit, limit_around(farthest[0]))
        return entry

    row_of = inlined(row_of, *layout, *launch)

    def find_nearest(
        items: Any, queries: Any, period: Any, exclude_self: bool, each: int, found: Any, first_block: int
    ) -> None:
        """Unless it is 0, `each` is the length of all rows, and the offsets are yet to be written."""
        tiled = cuda.shared.array((rows, tile), real, alignment=16)
        asked = cuda.shared.array((columns, per_block), real)
        lane, seat = uint32(cuda.threadIdx.x & 31), uint32((cuda.threadIdx.x >> 5) * held)
        first = (first_block + cuda.blockIdx.x) * per_block
        stage_queries(queries, first, asked, asked)
        mine, in_group = cuda.local.array((columns, held), real), cuda.local.array(held, real)
        least, noted = cuda.local.array((RANKS, held), real), cuda.local.array((NOTED, held), int32)
        for own in range(held):
            hold(asked, seat + own, mine, own)
            least[0, own] = least[1, own] = least[2, own] = infinity
            noted[0, own] = noted[1, own] = 0

        for number in range((items.shape[1] + tile - 1) // tile):
            stage_items(items, number * tile, tiled, asked)
            for own in range(held):
                in_group[own] = infinity
            run = uint32(lane + TWIST * number & 31)
            while run < tile // RUN:
                at, run = uint64(run) * uint64(RUN), uint32(run + WARP)
                for own in range(held):
                    one, two = (
                        rough(tiled, at, mine, own, period),
                        rough(tiled, at + uint64(1), mine, own, period),
                    )
                    three, four = (
                        rough(tiled, at + uint64(2), mine, own, period),
                        rough(tiled, at + uint64(3), mine, own, period),
                    )
                    in_group[own] = min(in_group[own], min(min(one, two), min(three, four)))
            for own in range(held):
                new, best, second = in_group[own], least[0, own], least[1, own]
                other = int32(number) if new < second else noted[1, own]
                noted[1, own] = noted[0, own] if new < best else other
                noted[0, own] = int32(number) if new < best else noted[0, own]
                least[0, own], least[1, own] = min(best, new), min(second, max(best, new))
                least[2, own] = min(least[2, own], max(second, new))

        offsets, indices, distances = found
        for place in range(seat, min(seat + held, queries.shape[1] - first)):
            query = first + place
            if each and lane < 2:
                offsets[uint64(query + lane)] = (query + lane) * each
            begin = query * each if each else offsets[uint64(query)]
            end = begin + each if each else offsets[uint64(query + 1)]
            if begin < end:
                state = (least[0, 0], least[1, 0], least[2, 0]), (noted[0, 0], noted[1, 0])
                problem = items, period, exclude_self
                apart, item = row_of(problem, asked, uint32(place), query, end - begin, *state)
                if begin + lane < end:
                    distances[uint64(begin + lane)], indices[uint64(begin + lane)] = apart, item
            for own in range(held - 1):  # an index that varied would move the arrays out of registers
                least[0, own], noted[0, own] = least[0, own + 1], noted[0, own + 1]
                least[1, own], noted[1, own] = least[1, own + 1], noted[1, own + 1]
                least[2, own] = least[2, own + 1]

    return cuda_kernel(named(find_nearest, *layout, *launch), launch_bounds=threads)


@register_jitable
def _kth_least(value: Any, k: int) -> Any:
    """Of the lanes' values, or infinity if k is more than there are lanes."""
    rank = int32(0)
    for other in range(WARP):
        rank = int32(rank + (cuda.shfl_sync(ALL_LANES, value, other) <= value))
    value = value if rank >= k else np.float32(np.inf)
    for step in range(5):
        value = min(value, cuda.shfl_xor_sync(ALL_LANES, value, 1 << step))
    return value


@register_jitable
def _of_lane(entry: Any, lane: int) -> Any:
    return cuda.shfl_sync(ALL_LANES, entry[0], lane), cuda.shfl_sync(ALL_LANES, entry[1], lane)


@register_jitable
def _insert(offered: Any, hit: bool, entry: Any, farthest: Any, k: int) -> Any:
    """Sort the hits into the row. Returns this lane's entry and the k-th, each a distance and an item."""
    lane = cuda.threadIdx.x & 31
    while True:
        hit &= precedes(*offered, *farthest)
        lanes = cuda.ballot_sync(ALL_LANES, hit)
        if not lanes:
            return entry, farthest
        giver = cuda.ffs(lanes) - 1
        hit &= lane != giver
        new, nearer = _of_lane(offered, giver), _of_lane(entry, max(lane - 1, 0))
        if precedes(*new, *entry):
            entry = nearer if (lane > 0) & precedes(*new, *nearer) else new
        farthest = _of_lane(entry, k - 1)
