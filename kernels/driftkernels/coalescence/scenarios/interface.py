"""What the engine asks of a scenario.

A scenario's tables are a NamedTuple of arrays, numbers and further such tuples, with three methods that
numba compiles for the CPU and for CUDA:

- `deme(cell)`: the slots in a cell, 0 where there is no habitat.
- `rates(cell)`: what `rates_of` returns, for a habitat cell.
- `move(cell, draw, fresh)`: the cell and level that a leaving lineage goes to. `fresh` is 64 random bits,
  and `chain(draw, fresh)` gives more.

The leaving share may include jumps that turn out to stay. The remainder must be jumps that certainly do.

More methods are optional, and only save time:

- `is_uniform()`: whether all cells have the same rates.
- `has_lookdown()`: False, if every ring is a jump.
- `prefetch_move(cell, fresh)`, for large tables. Only the CPU calls it, a little before `move`.
- `chained_move(cell, fresh, more)`: `move`, where all that it needs of `draw` is `more`, the first word of
  `chain(draw, fresh)`. The CPU works that out for many lineages at once.
- `attempt(cell, draw, fresh, failed)`, for a move by rejection: the `Attempt` that follows `failed` others.
  GPU threads then need not wait for the unluckiest of their warp. `move` is `until_accepted`.
"""

import functools
import hashlib
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np
from numba import uint32, uint64

from driftkernels.coalescence.dispatch import has, method
from driftkernels.compiled import inlined
from driftkernels.portable import bits_of, high_product, product


class Attempt(NamedTuple):
    accepted: bool
    cell: int
    level: int
    draw: int  # this and `fresh` are for the next attempt
    fresh: int


def _at_once(tables: Any, cell: int, draw: int, fresh: int, failed: int) -> Attempt:
    parent, level = move(tables, cell, draw, fresh)
    return Attempt(True, uint64(parent), uint64(level), draw, fresh)


deme = method("deme")
rates = method("rates")
move = method("move")
attempt = method("attempt", _at_once)
chained_move = method("chained_move", lambda tables, cell, fresh, more: (cell, more))
has_chained_move = has("chained_move")
has_lookdown = method("has_lookdown", lambda tables: True)
is_uniform = method("is_uniform", lambda tables: False)
prefetch_move = method("prefetch_move", lambda tables, cell, fresh: None)

# A cell's rates in 2**-62 of the landscape's highest turnover halved `halvings` times:
# (turnover, leaving, looking down per level, halvings, 1 if lineages speciate there).
Rates = tuple[int, int, int, int, int]
WHOLE = 1 << 63  # a share of 1


@dataclass(frozen=True, eq=False)
class Scenario:
    tables: Any
    turnover: float = 1.0  # the highest; it sets the length of a tick
    mobility: float = 1.0  # a typical lineage's moves per turnover; it only guides the lengths of slices
    large_demes: bool = False  # only guides the layout of the table that finds merges
    costly_moves: bool = False  # only guides how GPU threads keep in step
    components: np.ndarray | None = None  # by row and column, where lineages in different ones never meet
    extent: tuple[int, int] | None = None  # width and height, if all habitat lies within them
    wraps: bool = False
    mosaic: bool = False  # endless, or nearly so, and not uniform beyond its map
    individuals: float = 0  # in all its habitat, if that is finite

    @functools.cached_property
    def islands(self) -> int:
        """The components that have habitat."""
        return 1 if self.components is None else int(self.components.max()) + 1

    @functools.cached_property
    def digest(self) -> str:
        """Equal for two scenarios that give the same events."""
        digest = hashlib.sha256(repr(self.turnover).encode())
        for table in _leaves(self.tables):
            digest.update(repr((table.dtype.str, table.shape)).encode())
            digest.update(np.ascontiguousarray(table).data)
        return digest.hexdigest()[:32]

    def repeats(self, other: "Scenario") -> bool:
        """Whether the two give the same events."""
        return self is other or (self.individuals == other.individuals and self.digest == other.digest)


def _leaves(tables: Any) -> Iterator[np.ndarray]:
    if isinstance(tables, tuple):
        for part in tables:
            yield from _leaves(part)
    else:
        yield np.asarray(tables)


@inlined
def until_accepted(tables: Any, cell: int, draw: int, fresh: int) -> tuple[int, int]:
    failed = uint32(0)
    while True:
        accepted, parent, level, draw, fresh = attempt(tables, cell, draw, fresh, failed)
        if accepted:
            return parent, level
        failed = uint32(failed + 1)


@inlined
def scaled(rate: int, share: int) -> int:
    """A share, out of WHOLE, of a rate of at most 2**62."""
    return high_product(uint64(rate) << uint64(1), share)


@inlined
def pace(turnover: float) -> tuple[int, int]:
    """A turnover in (0, 1] as a rate in (2**61, 2**62], and the halvings that go with it."""
    bits = bits_of(turnover) - uint64(1)
    mantissa = (bits & uint64((1 << 52) - 1)) + uint64((1 << 52) + 1)
    return mantissa << uint64(9), uint64(1022) - (bits >> uint64(52))


@inlined
def rates_of(turnover: float, leaving: float, slots: int, speciates: bool) -> Rates:
    """From a cell's turnover relative to the highest, the share of its rings that leave, and its deme."""
    rate, halvings = pace(turnover)
    leave = scaled(rate, uint64(product(leaving, 2.0**63)))
    # Each pair in the cell merges at 2 * staying / slots, and that is the upper one looking down.
    per_level = uint64(2) * (rate - leave) // uint64(slots) if slots > 1 and leaving < 1.0 else uint64(0)
    return rate, leave, per_level, halvings, uint64(speciates)
