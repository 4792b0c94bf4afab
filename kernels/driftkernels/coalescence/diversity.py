"""The diversity of finished runs. Sums are in integers, so the order of species plays no part."""

from typing import NamedTuple

import numpy as np
from numba import uint64
from numba.extending import register_jitable

from driftkernels import threads
from driftkernels.atomics import atomic_max
from driftkernels.coalescence.cells import position
from driftkernels.coalescence.lineages import SPECIATED
from driftkernels.coalescence.sample import Sample, locate
from driftkernels.coalescence.state import Members
from driftkernels.compiled import cpu_kernel, cpu_loop, inlined
from driftkernels.loops import Loop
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
    run_of, groups = (species["run"] & np.uint64(SPECIATED - 1)).astype(np.uint32), len(members.first)
    if _out_of_order(run_of, members):  # shards deal individuals in turn
        order = np.lexsort((members.first, run_of[members.lineage]))
        members = Members(*(column[order] for column in members))
    labels = np.full(len(species), -sample.size)
    _find_labels("cpu", groups, members, labels)
    # Each thread has a table as long as the species, so few groups for each are not worth sharing.
    spans = threads.spans(groups, max(1 << 18, len(species)))
    lengths, given = np.zeros((len(spans), runs), np.int64), (run_of, -labels, members, sample)

    def fill(columns: tuple[np.ndarray, ...], firsts: np.ndarray) -> None:
        def work(at: int) -> None:
            lengths[at], span, record_of = 0, spans[at], np.full(len(species), -1)
            _records(*given, columns, span.start, span.stop, firsts[at], lengths[at], record_of)

        threads.each(work, range(len(spans)))

    fill(_columns(0), np.zeros(len(spans), np.int64))
    ends = np.cumsum(lengths.sum(axis=1))
    x, y, label, count = columns = _columns(ends[-1])
    fill(columns, ends - lengths.sum(axis=1))
    return x, y, label, count, lengths.sum(axis=0)


def _columns(records: int) -> tuple[np.ndarray, ...]:
    return tuple(np.empty(records, kind) for kind in (np.int32, np.int32, np.int64, np.int64))


def _out_of_order(run_of: np.ndarray, members: Members) -> bool:
    found = np.zeros(1, bool)
    _find_disorder("cpu", len(members.first) - 1, run_of, members, found)
    return bool(found[0])


@Loop
def _find_disorder(at: int, run_of: np.ndarray, members: Members, found: np.ndarray) -> None:
    earlier, later = run_of[members.lineage[at]], run_of[members.lineage[at + 1]]
    if later < earlier or (later == earlier and members.first[at + 1] < members.first[at]):
        found[0] = True


@Loop
def _find_labels(at: int, members: Members, negated: np.ndarray) -> None:
    if -members.first[at] > negated[members.lineage[at]]:
        atomic_max(negated, members.lineage[at], -members.first[at])


@cpu_loop
def _records(
    run_of: np.ndarray,
    labels: np.ndarray,
    members: Members,
    sample: Sample,
    columns: tuple[np.ndarray, ...],
    first: int,
    end: int,
    records: int,
    lengths: np.ndarray,
    record_of: np.ndarray,
) -> None:
    """Count by run the records of the cells that begin among these groups. If the columns are not empty,
    write the records there too, from number `records` on."""
    (x, y, label, count), at, strip = columns, max(first - 1, 0), 0
    while at < end:
        run, in_this_cell, ours = run_of[members.lineage[at]], records, at >= first
        cell, level, strip = locate(sample, members.first[at], strip)
        cell_end = members.first[at] - np.int64(level) + sample.each[strip]
        while at < len(members.first) and members.first[at] < cell_end and run_of[members.lineage[at]] == run:
            species = members.lineage[at]
            if ours and record_of[species] < in_this_cell:
                if len(x):
                    x[records], y[records] = position(cell)
                    label[records], count[records] = labels[species], 0
                record_of[species], records = records, records + 1
            if ours and len(x):
                count[record_of[species]] += members.individuals[at]
            at += 1
        if len(x):
            sort_pairs(label, count, in_this_cell, records)
        lengths[run] += records - in_this_cell


@register_jitable
def sort_pairs(keys: np.ndarray, values: np.ndarray, first: int, end: int) -> None:
    """Shell's sort of a stretch. numba takes seconds to compile its own sort, and has none for CUDA."""
    gap = end - first
    while gap > 1:
        gap = (gap + 1) // 3 | 1
        for start in range(first + gap, end):
            key, value, at = keys[start], values[start], start
            while at >= first + gap and keys[at - gap] > key:
                keys[at], values[at] = keys[at - gap], values[at - gap]
                at -= gap
            keys[at], values[at] = key, value
