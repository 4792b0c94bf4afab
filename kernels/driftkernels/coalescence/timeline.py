"""Epochs, and the clock that runs through them."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Literal, NamedTuple

import numpy as np
from numba import uint32

from driftkernels.coalescence.scenarios.interface import WHOLE, Scenario
from driftkernels.coalescence.step import TICKS_PER_TURNOVER
from driftkernels.compiled import cpu_kernel
from driftkernels.random import high, joined, philox10


class Time(NamedTuple):
    epoch: int  # its place in the timeline
    tick: int  # from the epoch's start; it may need more than 64 bits


@dataclass(frozen=True)
class Epoch:
    """A scenario from `start` generations ago back to the start of the next epoch."""

    scenario: Scenario
    speciation: Sequence[float]  # each replicate has a run for each value
    start: float = 0.0
    out_of_deme: Literal["abort", "disperse"] = "abort"
    out_of_habitat: Literal["abort", "uniform", "nearest"] = "abort"

    @property
    def ticks_per_generation(self) -> Fraction:
        return Fraction(self.scenario.turnover) * TICKS_PER_TURNOVER

    def tick_at(self, generations: float) -> int:
        return math.ceil((Fraction(generations) - Fraction(self.start)) * self.ticks_per_generation)


@dataclass(frozen=True)
class Timeline:
    """All that decides the events of every slot."""

    epochs: Sequence[Epoch]
    replicates: int = 1
    seed: int = 0
    first_stream: int = 0  # epoch e draws from stream first_stream + e
    first_replicate: int = 0

    @property
    def runs(self) -> int:
        return self.replicates * len(self.epochs[0].speciation)

    @property
    def first_on_oldest(self) -> int:
        """The first of the oldest epochs that differ in their speciation, and in nothing else."""
        for at in reversed(range(1, len(self.epochs))):
            later, epoch = self.epochs[at - 1 : at + 1]
            if list(later.speciation) == list(epoch.speciation) or not later.scenario.repeats(epoch.scenario):
                return at
        return 0

    def before(self, generations: float) -> Time:
        """The time at which every earlier event has happened, and no change of epoch at that very moment."""
        epoch = sum(older.start < generations for older in self.epochs[1:])
        return Time(epoch, max(0, self.epochs[epoch].tick_at(generations)))

    def generations(self, time: Time) -> float:
        epoch = self.epochs[time.epoch]
        return float(Fraction(epoch.start) + time.tick / epoch.ticks_per_generation)

    def end_of(self, epoch: int) -> Time | None:
        if epoch + 1 == len(self.epochs):
            return None
        return Time(epoch, self.epochs[epoch].tick_at(self.epochs[epoch + 1].start))

    def stream_tick(self, time: Time) -> int:
        """The place of a time in its epoch's random stream."""
        return time.tick

    def run_table(self, epoch: int, era: int) -> np.ndarray:
        """Each run's key and speciation probability. Era -1 has the keys of an epoch's fix-ups."""
        chances = np.array(
            [round(Fraction(value) * WHOLE) for value in self.epochs[epoch].speciation], np.uint64
        )
        keys = replicate_keys(self.seed, self.first_replicate, self.replicates, self.stream(epoch, era), era)
        return np.column_stack([np.repeat(keys, len(chances)), np.tile(chances, self.replicates)])

    def stream(self, epoch: int, era: int) -> int:
        return self.first_stream + epoch


@cpu_kernel
def replicate_keys(seed: int, first: int, replicates: int, stream: int, era: int) -> np.ndarray:
    keys = np.empty(replicates, np.uint64)
    for replicate in range(replicates):
        words = philox10(first + replicate, stream, uint32(era), high(era), uint32(seed), high(seed))
        keys[replicate] = joined(words[1], words[0])
    return keys
