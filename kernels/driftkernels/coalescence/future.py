"""A landscape's future, traced back from any of its times to its start.

The clock of the random stream is tied to the start, not to the time that is sampled. So all times lie on one
genealogy, and futures have the same births wherever their landscapes are alike.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from numba import int64, uint64

from driftkernels.coalescence.timeline import Epoch, Time, Timeline
from driftkernels.compiled import inlined
from driftkernels.random import below, hashed

START_TICK = 2**120 + 2**61  # the stream runs back in time, so later times have lower ticks
# Far from the streams of any history. The fix-ups of the change to stage s have CHANGES + s.
BIRTHS, SLOTS, CHANGES = 2**31, 2**31 + 1, 2**31 + 2


@dataclass(frozen=True)
class Future(Timeline):
    """Its epochs are the stages up to some time, last first, and then the starting landscape."""

    ticks: Sequence[int] = ()  # from the start to where each epoch ends, going forward

    @property
    def start(self) -> Time:
        return Time(len(self.epochs) - 1, 0)

    def end_of(self, epoch: int) -> Time | None:
        return (
            Time(epoch, self.ticks[epoch] - self.ticks[epoch + 1]) if epoch + 1 < len(self.epochs) else None
        )

    def stream_tick(self, time: Time) -> int:
        return START_TICK - self.ticks[time.epoch] + time.tick

    def stream(self, epoch: int, era: int) -> int:
        return BIRTHS if era >= 0 else CHANGES + len(self.epochs) - 1 - epoch


def back_from(after: float, start: Epoch, stages: Sequence[Epoch], replicates: range, seed: int) -> Future:
    """The timeline from `after` generations back to the start.

    A stage begins at its `start`, which counts forward and is 0 for the first. Its fix-ups say where the
    individuals that it adds come from.
    """
    begun = [stage for stage in stages if stage.start <= after]
    ends, ticks = [0.0, *(stage.start for stage in begun[1:]), after], [0]
    for stage, end in zip(begun, ends[1:], strict=True):
        ticks.append(
            ticks[-1] + math.ceil((Fraction(end) - Fraction(stage.start)) * stage.ticks_per_generation)
        )
    epochs = [
        replace(epoch, start=after - end, out_of_deme=later.out_of_deme, out_of_habitat=later.out_of_habitat)
        for epoch, end, later in zip([start, *begun], ends, [*begun, begun[-1]], strict=True)
    ]
    return Future(epochs[::-1], len(replicates), seed, 0, replicates.start, ticks[::-1])


@inlined
def shuffle_cell(row: np.ndarray, first: int, size: int, key: int) -> None:
    """Deal a cell's individuals to its slots. They are the `size` from number `first` on, in a run's row.

    Lookdown gives a cell's levels different fates, so which individual is on which must be left to chance.
    """
    for level in range(1, size):
        bits = hashed(uint64(first), uint64(level), key)[0]
        here, there = first + level, first + int64(below(bits, uint64(level + 1)))
        row[here], row[there] = row[there], row[here]
