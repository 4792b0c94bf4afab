"""All that is known of a set of runs at one time."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from driftkernels import threads
from driftkernels.arrays import empty, end_to_end, is_on_device, on_host
from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.lineages import LINEAGE, SPECIATED, Share, individual_of
from driftkernels.coalescence.sample import Sample, locate
from driftkernels.coalescence.timeline import Time
from driftkernels.compiled import cpu_kernel, cpu_loop
from driftkernels.loops import Loop
from driftkernels.random import mix


class Members(NamedTuple):
    """The sampled individuals that descend from each lineage, in groups that share a cell."""

    lineage: np.ndarray  # its place in `State.lineages`
    first: np.ndarray  # the group's first individual, which also tells its cell
    individuals: np.ndarray

    def moved(self, places: np.ndarray, kept: int = 0) -> "Members":
        """After lineage kept + i has gone to kept + places[i]."""
        lineage = np.empty(len(self.lineage), np.uint32)
        _move("cpu", len(lineage), self.lineage, np.ascontiguousarray(places, np.uint32), kept, lineage)
        return self._replace(lineage=lineage)


@Loop
def _move(group: int, lineage: np.ndarray, places: np.ndarray, kept: int, moved: np.ndarray) -> None:
    moved[group] = lineage[group] if lineage[group] < kept else kept + places[lineage[group] - kept]


@dataclass(frozen=True)
class State:
    time: Time
    lineages: np.ndarray  # the species, and then the live ones; on the device only where that was asked for
    ended: int  # how many are species
    members: Members | None  # None where only the abundances are wanted

    @property
    def live(self) -> np.ndarray:
        return self.lineages[self.ended :]

    def labels(self) -> np.ndarray:
        """Each lineage's first member, by which a community knows a species."""
        assert self.members
        labels = np.full(len(self.lineages), np.iinfo(np.int64).max)
        np.minimum.at(labels, self.members.lineage, self.members.first)
        return labels

    def copy(self) -> "State":
        return replace(self, lineages=end_to_end([on_host(self.lineages)]))

    def on_host(self) -> "State":
        return replace(self, lineages=on_host(self.lineages), members=on_host(self.members))

    def sorted(self) -> "State":
        """In an order that no back end or grouping has a part in."""
        order = np.lexsort([self.lineages[key] for key in ("level", "cell", "run")])
        order = np.concatenate([order[order < self.ended], order[order >= self.ended]])
        members = self.members.moved(np.argsort(order)) if self.members else None
        return State(self.time, self.lineages.take(order), self.ended, members)

    def succeeded_by(self, time: Time, lineages: np.ndarray, ended: int, heirs: np.ndarray | None) -> "State":
        """After the live lineages have become `lineages`, of which the first `ended` are species.

        It takes over this state's memory, so that the species, which may be many, are not copied each time.
        """
        members = self.members
        if members and heirs is not None:
            members = members.moved(heirs, self.ended)
        if self.ended:
            kept = self.lineages[: self.ended + len(lineages)]
            kept[self.ended :].view(np.uint64)[:] = lineages.view(np.uint64)
            lineages = kept
        return State(time, lineages, self.ended + ended, members)

    def with_species(self, chosen: np.ndarray) -> "State":
        """Succeeded by a state in which the live lineages that a mask chooses are species."""
        order, ended = np.argsort(~chosen, kind="stable"), int(chosen.sum())
        lineages = self.live.take(order)
        lineages["run"][:ended] |= np.uint64(SPECIATED)
        return self.succeeded_by(self.time, lineages, ended, np.argsort(order))

    def selected(self, chosen: np.ndarray) -> "State":
        """With only the lineages that a boolean mask chooses."""
        members = self.members
        if members:
            members = Members(*(column[chosen[members.lineage]] for column in members)).moved(
                np.cumsum(chosen) - 1
            )
        return State(self.time, self.lineages[chosen], int(chosen[: self.ended].sum()), members)


def nobody(time: Time, members: bool) -> State:
    none = Members(np.empty(0, np.uint32), np.empty(0, np.int64), np.empty(0, np.uint32))
    return State(time, np.empty(0, LINEAGE), 0, none if members else None)


def pooled(states: Sequence[State]) -> tuple[np.ndarray, Members | None]:
    """The lineages and members of several states, end to end, with nothing merged."""
    return end_to_end([state.lineages for state in states]), pooled_members(states)


def pooled_members(states: Sequence[State]) -> Members | None:
    offsets = np.cumsum([0] + [len(state.lineages) for state in states]).astype(np.uint32)
    parts = [
        state.members._replace(lineage=state.members.lineage + offset)
        for state, offset in zip(states, offsets, strict=False)
        if state.members
    ]
    return _all_members(parts) if parts else None


@cpu_kernel
def signatures(cells: np.ndarray) -> np.ndarray:
    """Of lineages with one descendant each, in these cells."""
    return np.array([mix(cell) for cell in cells], np.uint64)


def from_labels(sample: Sample, labels: np.ndarray, run: int) -> State:
    """A finished run, from any label of each individual's species."""
    _, heirs, sizes = np.unique(labels, return_inverse=True, return_counts=True)
    species, (x, y, each) = np.zeros(len(sizes), LINEAGE), sample.cells()
    species["run"], species["size"] = run | SPECIATED, sizes
    np.add.at(species["signature"], heirs, np.repeat(signatures(cells_at(x, y)), each))
    members = members_of(sample, Share(0, 1, sample.size), 0, heirs.astype(np.uint32), len(species))
    return State(Time(0, 0), species, len(species), members)


def members_of(sample: Sample, share: Share, first: int, heirs: np.ndarray, lineages: int) -> Members:
    """From the heir of each of a share's individuals, starting with its lineage number `first`.

    Heirs that are on the device stay there, and each individual is then a group of its own.
    """
    if is_on_device(heirs):
        members = Members(heirs, empty("cuda", len(heirs), np.int64), empty("cuda", len(heirs), np.uint32))
        _one_by_one("cuda", len(heirs), share, first, members)
        return members

    def work(span: slice) -> Members:
        # Only the pages that are written to take memory.
        room = Members(*(np.empty(span.stop - span.start, kind) for kind in (np.uint32, np.int64, np.uint32)))
        groups = _group(sample, share, first + span.start, heirs[span], np.full(lineages, -1, np.int32), room)
        return Members(*(column[:groups] for column in room))

    return _all_members(threads.each(work, threads.spans(len(heirs), 1 << 20)))


@Loop
def _one_by_one(number: int, share: Share, first: int, members: Members) -> None:
    members.first[number], members.individuals[number] = individual_of(share, first + number)[1], 1


def _all_members(parts: Sequence[Members]) -> Members:
    return parts[0] if len(parts) == 1 else Members(*map(end_to_end, zip(*parts, strict=True)))


@cpu_loop
def _group(
    sample: Sample, share: Share, start: int, heirs: np.ndarray, latest: np.ndarray, room: Members
) -> int:
    """Fill the room with groups, and count them. `latest` is for each lineage's latest group."""
    lineage, first, individuals = room
    groups, in_this_cell, strip, cell_start, cell_end = 0, 0, 0, 0, 0
    for number, heir in enumerate(heirs):
        individual = individual_of(share, start + number)[1]
        if not cell_start <= individual < cell_end:
            _, level, strip = locate(sample, individual, strip)
            in_this_cell, cell_start = groups, individual - np.int64(level)
            cell_end = cell_start + sample.each[strip]
        if latest[heir] < in_this_cell:
            lineage[groups], first[groups], individuals[groups], latest[heir] = heir, individual, 0, groups
            groups += 1
        individuals[latest[heir]] += 1
    return groups
