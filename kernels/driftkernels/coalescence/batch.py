"""Lineages that move through slices of time together, on one back end."""

from abc import ABC, abstractmethod
from typing import Any

import numpy as np

from driftkernels.arrays import empty, on_host
from driftkernels.backend import Backend
from driftkernels.coalescence.lineages import LINEAGE, MOVER, Share, is_live, is_species
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.scenarios.interface import Scenario
from driftkernels.partition import Scratch, three_way

BYTES_PER_LINEAGE = 3 * MOVER.itemsize + 16 + 4 + 16
MOST_LINEAGES = 1 << 30


def table_size(lineages: int) -> int:
    return 1 << (2 * lineages - 1).bit_length()


class Batch(ABC):
    """Its arrays are kept from one filling to the next, so that slices allocate nothing."""

    backend: Backend
    longest_launch: float | None = None  # seconds, where a watchdog ends long ones
    width = 0  # so many lineages take hardly longer than fewer
    movers: Any
    spare: Any
    species: Any

    def __init__(self) -> None:
        self.capacity = self.loaded = self.live = self.ended = 0
        self.scratch = Scratch()

    def seed(self, sample: Sample, share: Share, first: int, count: int) -> None:
        """Fill with `count` of a share's lineages, numbered run by run."""
        self._begin(count)
        self._seed(sample, share, first)

    def load(self, *parts: Any) -> None:
        """Fill with arrays of lineages, end to end. Each is on the host or on the device."""
        self._begin(sum(map(len, parts)))
        first = 0
        for lineages in filter(len, parts):
            self._load(lineages, first)
            first += len(lineages)

    def step(self, scenario: Scenario, runs: np.ndarray, start: int, stop: int) -> None:
        """Perform the events from tick `start` to before `stop` of an era, and merge."""
        self._advance(scenario, runs, np.uint64(start), np.uint64(stop))
        self.merge(scenario.large_demes)

    def tables_of(self, scenario: Scenario) -> Any:
        """Its tables, in the memory that the batch is in."""
        return scenario.tables

    def merge(self, large_demes: bool) -> None:
        """Make one lineage of those in one slot, and set the species aside."""
        self._merge(table_size(self.live), large_demes)
        movers, places = self.movers[: self.live], (self.spare, self.species[self.ended :], None)
        live, ended, _ = three_way(
            movers, is_live, is_species, backend=self.backend, out=places, scratch=self.scratch
        )
        self.movers, self.spare = self.spare, self.movers
        self.live, self.ended = len(live), self.ended + len(ended)

    def unload(self, to_host: bool = True) -> Any:
        """The species and then the live lineages. The batch can go on afterwards."""
        lineages = self._empty(self.ended + self.live, LINEAGE)
        for movers, count, first in (self.species, self.ended, 0), (self.movers, self.live, self.ended):
            if count:
                self._unload(movers[:count], lineages, first)
        return on_host(lineages) if to_host else lineages

    def heirs(self, to_host: bool = True) -> Any:
        """For each lineage that the batch was filled with, its heir's place in the list just unloaded."""
        heirs = self._empty(self.loaded, np.uint32)
        self._heirs(heirs)
        return on_host(heirs) if to_host else heirs

    def _begin(self, count: int) -> None:
        if count > MOST_LINEAGES:
            raise MemoryError(f"{count:,} lineages at once are more than the limit of {MOST_LINEAGES:,}")
        if count > self.capacity:
            self.movers, self.spare, self.species = (self._empty(count, MOVER) for _ in range(3))
            self.tallies, self.parents = self._empty((count, 2), np.uint64), self._empty(count, np.uint32)
            self.table, self.capacity = self._empty(table_size(count), np.uint32), count
        self.loaded, self.live, self.ended = count, count, 0

    def _empty(self, shape: Any, dtype: Any) -> Any:
        return empty(self.backend, shape, dtype)

    @abstractmethod
    def _seed(self, sample: Sample, share: Share, first: int) -> None: ...

    @abstractmethod
    def _load(self, lineages: Any, first: int) -> None: ...

    @abstractmethod
    def _advance(self, scenario: Scenario, runs: np.ndarray, start: np.uint64, stop: np.uint64) -> None: ...

    @abstractmethod
    def _merge(self, size: int, large_demes: bool) -> None: ...

    @abstractmethod
    def _unload(self, movers: Any, lineages: Any, first: int) -> None: ...

    @abstractmethod
    def _heirs(self, heirs: Any) -> None: ...
