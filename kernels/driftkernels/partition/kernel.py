"""The single-pass CUDA kernel behind every form of partition.

A block takes one tile. It loads and classifies the items, publishes its counts, sorts the items by bin in
shared memory, looks back for the counts of the earlier tiles, and copies each bin's run out. As in CUB, a tile
is its block's index, so the look-back relies on blocks starting in order.

A thread notes its items' bins in one bit mask for each bin but the last. Four rounds make a group, and each
has one byte of the mask, so a single scan over the warp ranks four rounds at once.
"""

import functools
from typing import Any

import numpy as np
from numba import int32, int64, uint8, uint32
from numba.extending import register_jitable

from driftkernels.gpu import cuda, cuda_kernel
from driftkernels.partition.layout import BLOCK_SIZES, Layout
from driftkernels.partition.predicates import Predicate, classifier, item_in, unsigned
from driftkernels.partition.warp import announce, from_lane, funnel, inlined, load, look_back, scan, store

STAGE_PADDING = 8  # bytes; a shifted copy reads one word past its run


@register_jitable
def _bit(round_: int, within: int, pack: int) -> int:
    return 1 << (8 * (round_ % 4) + round_ // 4 * pack + within)


@register_jitable
def _byte(word: int, which: int) -> int:
    return int32(word >> 8 * which & 0xFF)


def _fetcher(layout: Layout) -> Any:
    """Loads a thread's items, from `position` on. Past the end of the input, the last item stands in."""
    size, word, pack, rounds = layout
    words, narrow, wide = size // word, unsigned(word), unsigned(word * pack)

    def fetch(held: Any, tile_address: int, position: int, present: int, whole: bool) -> None:
        if whole:
            start = tile_address + position * size
            for round_ in range(rounds):
                for part in range(words):
                    held[round_ * words + part] = load(start + round_ * 32 * pack * size + part * word, wide)
            return
        for round_ in range(rounds):
            for part in range(words):
                packed = 0
                for within in range(pack):
                    item = min(int32(position + round_ * 32 * pack + within), int32(present - 1))
                    packed |= (
                        int64(load(tile_address + item * size + part * word, narrow)) << 8 * word * within
                    )
                held[round_ * words + part] = packed

    return inlined(fetch)


def _stager(layout: Layout, three_way: bool) -> Any:
    """Writes a thread's items to their slots in shared memory.

    `first` and `second` are the warp's next slots in those bins. An item of the last bin goes to
    `rest + step * (its place in the warp - first - second)`, which counts the items of that bin before it.
    """
    size, word, pack, rounds = layout
    words, narrow, groups = size // word, unsigned(word), (rounds + 3) // 4

    @inlined
    def ranks(mask: int, group: int) -> tuple[int, int]:
        own = uint32(0)
        for within in range(pack):
            own = uint32(own + (mask >> (group * pack + within) & 0x01010101))
        inclusive = scan(own)
        return uint32(inclusive - own), from_lane(inclusive, 31)

    def stage(held: Any, masks: Any, first: int, second: int, rest: int, step: int) -> None:
        slots = cuda.shared.array(0, narrow, alignment=16)
        for group in range(groups):
            below_first, all_first = ranks(masks[0], group)
            below_second, all_second = ranks(masks[1], group) if three_way else (uint32(0), uint32(0))
            for which in range(4):
                round_ = 4 * group + which
                if round_ < rounds:
                    a = int32(first + _byte(below_first, which))
                    b = int32(second + _byte(below_second, which))
                    for within in range(pack):
                        in_first = masks[0] & _bit(round_, within, pack) != 0
                        in_second = three_way and masks[1] & _bit(round_, within, pack) != 0
                        c = int32(rest + step * (round_ * 32 * pack + within - a - b))
                        slot = uint32((a if in_first else b if in_second else c) * words)
                        a, b = int32(a + in_first), int32(b + in_second)
                        for part in range(words):
                            offset = (round_ * pack + within) * size + part * word
                            slots[uint32(slot + part)] = item_in(held, offset, narrow)
                    first = int32(first + _byte(all_first, which))
                    second = int32(second + _byte(all_second, which))

    return inlined(stage)


def _drainer(layout: Layout) -> Any:
    """Copies `count` staged items to items `done` onward of an output, in words of four bytes or more."""
    size, shifted, word = layout.size, layout.word < 4, max(layout.word, 4)
    wide, log_word = unsigned(word), word.bit_length() - 1

    def drain(slot: int, count: int, out: int, done: int, room: int) -> None:
        if done + count > room:
            return
        staged = cuda.shared.array(0, wide, alignment=16)
        thread = int32(cuda.threadIdx.x)
        begin, length, target = int32(slot * size), int32(count * size), out + done * size
        if shifted:
            head = min(int32(-target & 3), length)
            edge = int32(thread if thread < head else thread + (length - head & ~3))
            if edge < length:
                store(target + edge, cuda.shared.array(0, uint8, alignment=16)[uint32(begin + edge)])
            begin, length, target = int32(begin + head), int32(length - head), target + head
        words, source = int32(length >> log_word), int32(begin >> log_word)
        # Each warp's stores start on a boundary of 32 words, so that they fill whole sectors.
        at = int32((thread >> 5 << 7) + (thread & 31) - (target >> log_word & 31))
        while at < words:
            for row in range(4):
                if uint32(at + 32 * row) < uint32(words):
                    index = uint32(source + at + 32 * row)
                    value = staged[index]
                    if shifted:
                        value = funnel(value, staged[uint32(index + 1)], uint32(8 * begin))
                    store(target + at * word + 32 * row * word, value)
            at = int32(at + 4 * cuda.blockDim.x)

    return inlined(drain)


@functools.lru_cache(maxsize=256)
def build(layout: Layout, judged: np.dtype, predicates: tuple[Predicate, ...]) -> Any:
    """The kernel for predicates on items of type `judged` or, with none, for flags of that type."""
    size, word, pack, rounds = layout
    items, judged_size = layout.items, judged.itemsize
    by_flags, three_way = not predicates, len(predicates) == 2
    held_words, held_type = rounds * size // word, unsigned(word * pack)
    flag_layout = Layout(judged_size, judged_size, pack, rounds) if by_flags else layout
    flags_type = unsigned(flag_layout.word * pack)
    fetch, fetch_flags = _fetcher(layout), _fetcher(flag_layout)
    stage, drain = _stager(layout, three_way), _drainer(layout)
    bin_of = classifier(judged, predicates, inlined)

    def partition_tiles(  # type: ignore[no-untyped-def]
        values, flags, length, out0, out1, out2, room0, room1, room2, reverse, statuses, launch, totals
    ):
        warp_counts = cuda.shared.array(32, uint32)
        before = cuda.shared.array(2, int64)
        tile, tiles = int64(cuda.blockIdx.x), int64(cuda.gridDim.x)
        lane, warp = int32(cuda.threadIdx.x & 31), int32(cuda.threadIdx.x >> 5)
        capacity = int32(cuda.blockDim.x * items)
        start = tile * capacity
        present = int32(min(length - start, capacity))
        position = int32(warp * 32 * items + lane * pack)

        held = cuda.local.array(held_words, held_type, alignment=16)
        fetch(held, values + start * size, position, present, present == capacity)
        if by_flags:
            held_flags = cuda.local.array(rounds, flags_type, alignment=16)
            fetch_flags(held_flags, flags + start * judged_size, position, present, present == capacity)
        first = second = uint32(0)
        for item in range(items):
            found = bin_of(held_flags, item * judged_size) if by_flags else bin_of(held, item * size)
            bit = _bit(item // pack, item % pack, pack)
            first = uint32(first | bit) if found == 0 else first
            second = uint32(second | bit) if three_way and found == 1 else second
        if present < capacity:
            # Stand-ins go to the end of the last bin, and are never copied out.
            for item in range(items):
                if position + item // pack * 32 * pack + item % pack >= present:
                    kept = ~_bit(item // pack, item % pack, pack)
                    first, second = uint32(first & kept), uint32(second & kept)

        # Both bins' counts travel in one word, 16 bits each.
        in_warp = scan(uint32(cuda.popc(first) | cuda.popc(second) << 16))
        if lane == 31:
            warp_counts[warp] = in_warp
        cuda.syncthreads()
        own = warp_counts[lane] if lane < cuda.blockDim.x >> 5 else uint32(0)
        running = scan(own)
        earlier, in_tile = from_lane(uint32(running - own), warp), from_lane(running, 31)
        firsts, seconds = int32(in_tile & 0xFFFF), int32(in_tile >> 16 if three_way else 0)
        rests = int32(present - firsts - seconds)

        # Warp 0 keeps the running count of the first bin, and warp 1 that of the second.
        counting, count = warp <= three_way, seconds if warp else firsts
        if counting and lane == 0:
            announce(statuses + 8 * tiles * warp, launch, tile, count)

        backward = reverse and not three_way
        step = int32(-1 if backward else 1)
        rest = int32(
            (capacity - 1 if backward else firsts + seconds) + step * (position + firsts * three_way)
        )
        second_slot = int32(firsts + (earlier >> 16) if three_way else 0)
        stage(held, (first, second), int32(earlier & 0xFFFF), second_slot, rest, step)

        if counting:
            total = look_back(statuses + 8 * tiles * warp, launch, tile, count, lane)
            if lane == 0:
                before[warp] = total
                if tile == tiles - 1:
                    store(totals + 8 * warp, total + count)
        cuda.syncthreads()

        drain(int32(0), firsts, out0, before[0], room0)
        rests_before = start - before[0]
        if three_way:
            drain(firsts, seconds, out1, before[1], room1)
            rests_before -= before[1]
        slot = int32(capacity - rests if backward else firsts + seconds)
        drain(slot, rests, out2, length - rests_before - rests if backward else rests_before, room2)

    return cuda_kernel(partition_tiles, launch_bounds=max(BLOCK_SIZES))
