"""The decoupled look-back of Merrill and Garland (2016): a running count over the tiles, in one pass."""

from numba import uint32

from driftkernels.gpu import cuda
from driftkernels.partition.ptx import peek, post

ALL_LANES = 0xFFFFFFFF
LINE = (
    128  # bytes; each status has a cache line to itself, or polling it would hold up its neighbours' stores
)
PAUSE = 800  # nanoseconds before the first look, which would seldom find the earlier tiles ready

# A tile's status is one word, so it needs no fence: the launch's number, a bit that says whether the count
# includes all earlier tiles, and the count. Words of earlier launches read as "not yet", so none is cleared.
COUNT_BITS = 40
INCLUSIVE = 1 << COUNT_BITS
LAUNCH_SHIFT = COUNT_BITS + 1
LAST_LAUNCH = (1 << 63 - LAUNCH_SHIFT) - 1

inlined = cuda.jit(device=True, forceinline=True)


@inlined
def announce(statuses: int, launch: int, tile: int, count: int) -> None:
    """Publish a tile's own count."""
    post(statuses + LINE * tile, launch << LAUNCH_SHIFT | count)


@inlined
def look_back(statuses: int, launch: int, tile: int, count: int, lane: int) -> int:
    """The sum of the earlier tiles' counts, by a whole warp. Publishes the new sum."""
    cuda.nanosleep(PAUSE)
    total = 0
    other = tile - 1 - lane
    while True:
        status = INCLUSIVE
        if other >= 0:
            status = peek(statuses + LINE * other)
            while status >> LAUNCH_SHIFT != launch:
                status = peek(statuses + LINE * other)
        inclusive = uint32(cuda.ballot_sync(ALL_LANES, status & INCLUSIVE != 0))
        if inclusive & ((1 << lane) - 1) == 0:
            total += status & (INCLUSIVE - 1)
        if inclusive:
            break
        other -= 32
    for step in range(5):
        total += cuda.shfl_xor_sync(ALL_LANES, total, 1 << step)
    if lane == 0:
        announce(statuses, launch, tile, INCLUSIVE | total + count)
    return total
