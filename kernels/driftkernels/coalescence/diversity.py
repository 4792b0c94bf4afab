"""The diversity of finished runs. Sums are in integers, so the order of species plays no part."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numba.extending import register_jitable

from driftkernels.coalescence.cells import position
from driftkernels.coalescence.lineages import SPECIATED
from driftkernels.coalescence.sample import Sample, locate
from driftkernels.coalescence.state import Members
from driftkernels.compiled import cpu_kernel, inlined
from driftkernels.portable import high_product, log2
from driftkernels.random import mix

BITS_OF_ENTROPY = 2.0**57  # the unit of its sum
NATS_PER_BIT = 0.6931471805599453


class Diversity(NamedTuple):
    """By run."""

    individuals: np.ndarray
    richness: np.ndarray
    singletons: np.ndarray
    simpson: np.ndarray  # NaN for a sample of one
    shannon: np.ndarray
    fingerprint: np.ndarray


def diversity(species: np.ndarray, runs: int, sample_size: int) -> Diversity:
    individuals, richness, singletons, pairs_high, pairs_low, entropy, fingerprint = _sums(
        species, runs, sample_size
    )
    all_pairs = float(sample_size * (sample_size - 1)) or np.nan
    return Diversity(
        individuals.astype(np.int64),
        richness.astype(np.int64),
        singletons.astype(np.int64),
        (pairs_high * 2.0**64 + pairs_low) / all_pairs,
        entropy / BITS_OF_ENTROPY * NATS_PER_BIT,
        fingerprint.copy(),
    )


@inlined
def _entropy(size: int, sample_size: int) -> int:
    return uint64(size / sample_size * log2(sample_size / size) * BITS_OF_ENTROPY)


@cpu_kernel
def _sums(species: np.ndarray, runs: int, sample_size: int) -> np.ndarray:
    sums = np.zeros((7, runs), np.uint64)
    individuals, richness, singletons, pairs_high, pairs_low, entropy, fingerprint = sums
    rare = np.zeros(min(sample_size + 1, 1024), np.uint64)
    for individuals_of_one in range(1, len(rare)):
        rare[individuals_of_one] = _entropy(individuals_of_one, sample_size)
    for one in species:
        run, size = one["run"] & uint64(SPECIATED - 1), one["size"]
        individuals[run] += size
        richness[run] += uint64(1)
        singletons[run] += uint64(size == 1)
        pairs = size * (size - uint64(1))
        pairs_low[run] += pairs
        pairs_high[run] += high_product(size, size - uint64(1)) + uint64(pairs_low[run] < pairs)
        entropy[run] += rare[size] if size < len(rare) else _entropy(size, sample_size)
        fingerprint[run] += mix(one["signature"] + mix(size))
    return sums


def community(
    species: np.ndarray, members: Members, sample: Sample, runs: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The x, y, species and count of each species in each cell, run after run; and each run's records.

    A species is labelled by its first sampled individual.
    """
    run_of = (species["run"] & np.uint64(SPECIATED - 1)).astype(np.uint32)
    if not _in_order(run_of, members):  # shards deal individuals in turn
        order = np.lexsort((members.first, run_of[members.lineage]))
        members = Members(*(column[order] for column in members))
    return _records(run_of, members, sample, runs)


@cpu_kernel
def _in_order(run_of: np.ndarray, members: Members) -> bool:
    for at in range(1, len(members.first)):
        earlier, later = run_of[members.lineage[at - 1]], run_of[members.lineage[at]]
        if later < earlier or (later == earlier and members.first[at] < members.first[at - 1]):
            return False
    return True


@cpu_kernel
def _records(
    run_of: np.ndarray, members: Members, sample: Sample, runs: int
) -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    groups = len(members.first)
    x, y = np.empty(groups, np.int32), np.empty(groups, np.int32)
    label, count, lengths = np.empty(groups, np.int64), np.empty(groups, np.int64), np.zeros(runs, np.int64)
    label_of, record_of = np.full(len(run_of), -1, np.int64), np.full(len(run_of), -1, np.int64)
    at, records, strip = 0, 0, 0
    while at < groups:
        run, in_this_cell = run_of[members.lineage[at]], records
        cell, level, strip = locate(sample, members.first[at], strip)
        cell_end = members.first[at] - np.int64(level) + sample.each[strip]
        while at < groups and members.first[at] < cell_end and run_of[members.lineage[at]] == run:
            species = members.lineage[at]
            if label_of[species] < 0:
                label_of[species] = members.first[at]
            if record_of[species] < in_this_cell:
                x[records], y[records] = position(cell)
                label[records], count[records], record_of[species] = label_of[species], 0, records
                records += 1
            count[record_of[species]] += members.individuals[at]
            at += 1
        _sort_pairs(label[in_this_cell:records], count[in_this_cell:records])
        lengths[run] += records - in_this_cell
    return x[:records], y[:records], label[:records], count[:records], lengths


@register_jitable
def _sort_pairs(keys: np.ndarray, values: np.ndarray) -> None:
    """Shell's sort. numba takes seconds to compile its own sort."""
    gap = len(keys)
    while gap > 1:
        gap = (gap + 1) // 3 | 1
        for start in range(gap, len(keys)):
            key, value, at = keys[start], values[start], start
            while at >= gap and keys[at - gap] > key:
                keys[at], values[at] = keys[at - gap], values[at - gap]
                at -= gap
            keys[at], values[at] = key, value
