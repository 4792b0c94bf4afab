"""The single-pass CUDA kernel behind every form of partition.

A block takes one tile. It loads and classifies the items, publishes its counts, sorts the items by bin in
shared memory, looks back for the counts of the earlier tiles, and copies each bin's run out. As in CUB, a
tile is its block's index, so the look-back relies on blocks starting in order. Memory would stand idle while
blocks wait for each other, so each block first has a later tile brought into the L2 cache.

A thread notes its items' bins in one bit mask for each bin but the last. Four rounds make a group, and each
has one byte of the mask, so a single scan over the warp ranks four rounds at once.
"""

import functools
from typing import Any

import numpy as np
from numba import int32, int64, uint8, uint32
from numba.extending import register_jitable

from driftkernels.gpu import cuda, cuda_kernel
from driftkernels.partition import ptx
from driftkernels.partition.layout import BLOCK_SIZES, Layout
from driftkernels.partition.lookback import LINE, announce, inlined, look_back
from driftkernels.partition.predicates import Predicate, classifier, unsigned

STAGE_PADDING = 8  # bytes; a shifted copy reads one word past its run
AHEAD = 1 << 20  # bytes; on an H100, half to four times as far is as good


@register_jitable
def _bit(round_: int, within: int, pack: int) -> int:
    return 1 << (8 * (round_ % 4) + round_ // 4 * pack + within)


@register_jitable
def _byte(word: int, which: int) -> int:
    return int32(ptx.bytes_of(word, 0x4440 + which))


@inlined
def _prefetch(address: int, length: int) -> None:
    at = int32(cuda.threadIdx.x * LINE)
    while at < length:
        ptx.prefetch(address + at)
        at = int32(at + cuda.blockDim.x * LINE)


def _fetcher(layout: Layout) -> Any:
    """Loads a thread's items, from `position` on. Past the end of the input, the last item stands in."""
    size, word, pack, rounds = layout
    words, narrow, wide = size // word, unsigned(word), unsigned(word * pack)

    def fetch(held: Any, tile_address: int, position: int, present: int, whole: bool) -> None:
        if whole:
            start = tile_address + position * size
            for round_ in range(rounds):
                for part in range(words):
                    held[round_ * words + part] = ptx.load(
                        start + round_ * 32 * pack * size + part * word, wide
                    )
            return
        for round_ in range(rounds):
            for part in range(words):
                packed = 0
                for within in range(pack):
                    item = min(int32(position + round_ * 32 * pack + within), int32(present - 1))
                    packed |= (
                        int64(ptx.load(tile_address + item * size + part * word, narrow)) << 8 * word * within
                    )
                held[round_ * words + part] = packed

    return inlined(fetch)


def _noter(layout: Layout, bin_of: Any) -> Any:
    """Sets an item's bit in the mask of its bin."""
    size, word, pack, _ = layout
    narrow_pack, pair = pack > 1 and word * pack <= 4, layout.is_pairs

    def note_bin(item: int, masks: tuple[int, int], held: Any) -> tuple[int, int]:
        round_, within = item // pack, item % pack
        alone = cuda.local.array(1, uint32)
        if narrow_pack:
            alone[0] = ptx.bytes_of(held[round_], 0x3210 >> 4 * size * within)
            found = bin_of(alone, 0)
        elif pair:
            alone[0] = held[round_] >> 32 * within  # floats that are read in place get a load each
            found = bin_of(alone, 0)
        else:
            found = bin_of(held, item * size)
        bit = _bit(round_, within, pack)
        return uint32(masks[0] | (bit if found == 0 else 0)), uint32(masks[1] | (bit if found == 1 else 0))

    return inlined(note_bin)


def _stager(layout: Layout, three_way: bool) -> Any:
    """Writes a thread's items to their slots, which are addresses in shared memory.

    `first` and `second` are the warp's next slots in those bins. An item of the last bin goes to
    `rest + step * (its offset among the thread's - first - second)`, which skips that bin's earlier items.
    """
    size, word, pack, rounds = layout
    words, narrow, groups = size // word, unsigned(word), (rounds + 3) // 4

    @inlined
    def ranks(mask: int, group: int) -> tuple[int, int]:
        own = uint32(0)
        for within in range(pack):
            own = uint32(own + (mask >> (group * pack + within) & 0x01010101))
        inclusive = ptx.scan(own)
        return uint32(inclusive - own), ptx.from_lane(inclusive, 31)

    def stage(held: Any, masks: Any, first: int, second: int, rest: int, step: int) -> None:
        for group in range(groups):
            below_first, all_first = ranks(masks[0], group)
            below_second, all_second = ranks(masks[1], group) if three_way else (uint32(0), uint32(0))
            for which in range(4):
                round_ = 4 * group + which
                if round_ < rounds:
                    a = int32(first + size * _byte(below_first, which))
                    b = int32(second + size * _byte(below_second, which) if three_way else 0)
                    for within in range(pack):
                        bit = _bit(round_, within, pack)
                        slot = int32(rest + step * ((round_ * 32 * pack + within) * size - a - b))
                        if three_way:
                            slot, b = (
                                ptx.choose(masks[1], bit, b, slot),
                                ptx.add_if_set(masks[1], bit, b, size),
                            )
                        slot, a = ptx.choose(masks[0], bit, a, slot), ptx.add_if_set(masks[0], bit, a, size)
                        for part in range(words):
                            value = held[round_ * words + part] >> 8 * word * within
                            ptx.store_shared(slot + part * word, value, narrow)
                    first = int32(first + size * _byte(all_first, which))
                    second = int32(second + size * _byte(all_second, which))

    return inlined(stage)


def _drainer(layout: Layout) -> Any:
    """Copies `count` staged items to items `done` onward of an output, in words of four bytes or more."""
    size, word = layout.size, max(layout.word, 4)
    copy_rows = {4: ptx.copy_rows_of_4, 8: ptx.copy_rows_of_8}.get(layout.word, ptx.copy_shifted_rows)
    shifted, log_word = layout.word < word, word.bit_length() - 1

    def drain(source: int, count: int, out: int, done: int, room: int) -> None:
        if done + count > room:
            return
        thread, length, target = int32(cuda.threadIdx.x), int32(count * size), out + done * size
        if shifted:
            head = min(int32(-target & 3), length)
            edge = int32(thread if thread < head else thread + (length - head & ~3))
            if edge < length:
                ptx.copy_byte(source + edge, target + edge)
            source, length, target = int32(source + head), int32(length - head), target + head
        words = int32(length >> log_word)
        # Each warp's stores start on a boundary of 32 words, so that they fill whole sectors.
        at = int32((thread & ~31) * ptx.ROWS + (thread & 31) - (target >> log_word & 31))
        while at < words:
            copy_rows(at, words, source + at * word, target + at * word)
            at = int32(at + ptx.ROWS * cuda.blockDim.x)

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
    note_bin = _noter(flag_layout, classifier(judged, predicates, inlined))

    def partition_tiles(  # type: ignore[no-untyped-def]
        values, flags, length, out0, out1, out2, room0, room1, room2, reverse, scratch, launch
    ):
        warp_counts = cuda.shared.array(32, uint32)
        before = cuda.shared.array(2, int64)
        tile, tiles = int64(cuda.blockIdx.x), int64(cuda.gridDim.x)
        lane, warp = int32(cuda.threadIdx.x & 31), int32(cuda.threadIdx.x >> 5)
        capacity = int32(cuda.blockDim.x * items)
        start = tile * capacity
        present = int32(min(length - start, capacity))
        position = int32(warp * 32 * items + lane * pack)

        ahead = start + AHEAD // size
        if ahead + capacity <= length:
            _prefetch(values + ahead * size, int32(capacity * size))
            if by_flags:
                _prefetch(flags + ahead * judged_size, int32(capacity * judged_size))

        held = cuda.local.array(held_words, held_type, alignment=16)
        fetch(held, values + start * size, position, present, present == capacity)
        if by_flags:
            held_flags = cuda.local.array(rounds, flags_type, alignment=16)
            fetch_flags(held_flags, flags + start * judged_size, position, present, present == capacity)
        first, second = ptx.unrolled(
            note_bin, items, (uint32(0), uint32(0)), held_flags if by_flags else held
        )
        second = second if three_way else uint32(0)
        if present < capacity:
            # Stand-ins go to the end of the last bin, and are never copied out.
            for item in range(items):
                if position + item // pack * 32 * pack + item % pack >= present:
                    kept = ~_bit(item // pack, item % pack, pack)
                    first, second = uint32(first & kept), uint32(second & kept)

        # Both bins' counts travel in one word, 16 bits each.
        in_warp = ptx.scan(uint32(cuda.popc(first) | cuda.popc(second) << 16))
        if lane == 31:
            warp_counts[warp] = in_warp
        cuda.syncthreads()
        own = warp_counts[lane] if lane < cuda.blockDim.x >> 5 else uint32(0)
        running = ptx.scan(own)
        earlier, in_tile = ptx.from_lane(uint32(running - own), warp), ptx.from_lane(running, 31)
        firsts, seconds = int32(in_tile & 0xFFFF), int32(in_tile >> 16 if three_way else 0)
        rests = int32(present - firsts - seconds)

        # Warp 0 keeps the running count of the first bin, and warp 1 that of the second.
        counting, count = warp <= three_way, seconds if warp else firsts
        statuses = scratch + LINE * (1 + tiles * warp)
        if counting and lane == 0:
            announce(statuses, launch, tile, count)
        cuda.syncwarp()  # or ptxas may put that store off until after the staging, while later tiles wait

        # The shuffle keeps ptxas from working this address out again at every use.
        staged = int32(ptx.from_lane(ptx.shared_address(cuda.shared.array(0, uint8, alignment=16)), 0))
        first_slot = int32(staged + size * (earlier & 0xFFFF))
        second_slot = int32(staged + size * (firsts + (earlier >> 16)))
        backward = reverse and not three_way
        step = int32(-1 if backward else 1)
        origins = 2 * staged + size * firsts if three_way else staged
        rest = (
            staged
            + size * (capacity - 1 if backward else firsts + seconds)
            + step * (size * position + origins)
        )
        stage(held, (first, second), first_slot, second_slot, int32(rest), step)

        if counting:
            total = look_back(statuses, launch, tile, count, lane)
            if lane == 0:
                before[warp] = total
                if tile == tiles - 1:
                    ptx.post(scratch + 8 * warp, total + count)
        cuda.syncthreads()

        drain(staged, firsts, out0, before[0], room0)
        rests_before = start - before[0]
        if three_way:
            drain(int32(staged + size * firsts), seconds, out1, before[1], room1)
            rests_before -= before[1]
        slot = int32(staged + size * (capacity - rests if backward else firsts + seconds))
        drain(slot, rests, out2, length - rests_before - rests if backward else rests_before, room2)

    # Three of the largest blocks at once means 40 registers a thread, and two means 64.
    registers = rounds * (-(-size * pack // 4) + by_flags * -(-judged_size * pack // 4))
    # Pairs leave room for a third block, which keeps memory busy while the others look back.
    few = 33 if layout.is_pairs and not (by_flags and judged_size > 2) else 16
    blocks = 3 if registers <= few else 2 if registers <= 40 else 1
    return cuda_kernel(partition_tiles, launch_bounds=(max(BLOCK_SIZES), blocks))
