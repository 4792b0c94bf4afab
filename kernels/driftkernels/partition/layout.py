"""How a CUDA thread holds its items, and the tile shapes to choose from."""

import math
from typing import NamedTuple

from driftkernels.tuning import Settings

BLOCK_SIZES = (128, 192, 256, 384, 512)
MOST_ITEMS = 32  # a thread keeps a bit for each
PACKS = {1: 4, 2: 2, 4: 2}  # the items that a lane loads at once, by their size
STAGE_BYTES = 47 * 1024  # any GPU gives a block 48 KiB of shared memory


class Layout(NamedTuple):
    """A warp loads its items in rounds. In each, every lane takes `pack` neighbouring items."""

    size: int  # bytes in an item
    word: int  # bytes that move at a time
    pack: int
    rounds: int

    @property
    def items(self) -> int:
        return self.pack * self.rounds

    @property
    def is_pairs(self) -> bool:
        return (self.size, self.pack) == (4, 2)


def layout(size: int, items: int, values: int, outs: list[int], flags: int = 0, flag_size: int = 1) -> Layout:
    """The widest accesses that these addresses allow, for `items` items a thread."""
    word = math.gcd(8, size, values, *outs)
    widest = PACKS.get(size, 1) if word == size else 1
    pack = math.gcd(widest, items, values // size, 8 // flag_size, flags // flag_size)
    return Layout(size, word, pack, items // pack)


def usable(shape: Settings, size: int) -> tuple[int, int]:
    """A shape's block size and items a thread. Stored shapes can be edited, and a wrong one would hang."""
    block, items = shape["block_size"], shape["items_per_thread"]
    if block % 32 or not (
        64 <= block <= max(BLOCK_SIZES) and 1 <= items <= min(MOST_ITEMS, STAGE_BYTES // block // size)
    ):
        raise ValueError(f"the tuned settings {dict(shape)} do not suit items of {size} bytes; tune again")
    return block, items


def default(size: int) -> Settings:
    items = max(1, min(56 // size, MOST_ITEMS))
    return {"block_size": min(384, STAGE_BYTES // (size * items) // 32 * 32), "items_per_thread": items}


def candidates(size: int) -> list[Settings]:
    """The shapes that tuning tries. Small items come in whole packs."""
    if size < 4:
        counts = [*range(4, min(64 // size, MOST_ITEMS) + 1, 4)]
    elif size == 4:
        counts = [*range(4, 92 // size + 1, 2)]
    elif size <= 8:
        counts = [*range(4, 64 // size + 1), 80 // size, 92 // size]
    else:
        counts = [*range(1, 92 // size + 1)]
    shapes: list[Settings] = [
        {"block_size": block, "items_per_thread": items} for items in counts for block in BLOCK_SIZES
    ]
    return shapes or [default(size)]
