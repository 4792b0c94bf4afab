"""What a change of habitat does to the counts: cells lose individuals at random, or gain newcomers."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint64

from driftkernels import sums
from driftkernels.arrays import empty, on_backend
from driftkernels.backend import Backend
from driftkernels.coalescence.fixups import fit_in
from driftkernels.coalescence.lineages import LINEAGE
from driftkernels.coalescence.timeline import Epoch
from driftkernels.compiled import inlined
from driftkernels.loops import Loop, first_above
from driftkernels.multiscale.counts import Counts, individuals_in, records_of
from driftkernels.multiscale.rewriting import Lists, Rewriter, site_loop
from driftkernels.multiscale.urns import binomial, bits_for, hypergeometric
from driftkernels.random import hashed

PROBES = 512  # newcomers of a cell that are given parents, and stand for the others
PROBES_AT_ONCE = {"cpu": 1 << 21, "cuda": 1 << 24}


class Change(NamedTuple):
    """From the `old` cells to the `new` ones. The other arrays are by new cell."""

    old: np.ndarray
    new: np.ndarray
    before: np.ndarray  # its place among the old cells, if it keeps anybody
    kept: np.ndarray  # individuals
    added: np.ndarray


class Newcomers(NamedTuple):
    """In the order of their sites."""

    sites: np.ndarray
    parents: np.ndarray  # the old cell
    individuals: np.ndarray


def change_between(old: np.ndarray, old_demes: np.ndarray, new: np.ndarray, new_demes: np.ndarray) -> Change:
    before = np.searchsorted(old, new).clip(max=len(old) - 1)
    kept = np.where(old[before] == new, np.minimum(old_demes[before], new_demes), 0)
    return Change(old, new, before, kept, new_demes - kept)


def changed(rewrite: Rewriter, counts: Counts, change: Change, epoch: Epoch, keys: np.ndarray) -> Counts:
    """`epoch` is the old landscape's, with the fix-ups that find newcomers parents. Each run has a key."""
    born = _newcomers(rewrite.backend, change, epoch, keys)
    records = len(counts.species) * max(len(change.new), len(change.old)) // len(change.old)
    return rewrite(_refill, len(keys) * len(change.new), records, counts, change, born, keys)


def _newcomers(backend: Backend, change: Change, epoch: Epoch, keys: np.ndarray) -> Newcomers:
    """By the cell of their parents, which the exact engine's fix-ups find for a few in each site."""
    growing = np.flatnonzero(change.added)
    if not len(growing):
        return Newcomers(*np.empty((3, 0), np.int64))
    starts = np.concatenate([[0], np.cumsum(np.minimum(change.added[growing], PROBES))])
    total, parts = len(keys) * int(starts[-1]), []
    tables, runs, *given = on_backend(
        backend, (epoch.scenario.tables, keys[:, None], change, growing, starts)
    )
    for first in range(0, total, PROBES_AT_ONCE[backend]):
        probes = empty(backend, min(PROBES_AT_ONCE[backend], total - first), LINEAGE)
        _place_probes(backend, len(probes), first, probes, *given)
        fit_in(backend, epoch, tables, runs, probes, None)
        (sites, parents, _, _), individuals = sums.sums_of(_count_probes, backend, len(probes), probes)
        parts.append((sites.astype(np.int64), np.searchsorted(change.old, parents), individuals))
    sites, parents, individuals = map(np.concatenate, zip(*parts, strict=True))
    # A site's probes may have been in two pieces, which must not show.
    pairs, pair = np.unique(sites * len(change.old) + parents, return_inverse=True)
    return Newcomers(*np.divmod(pairs, len(change.old)), np.bincount(pair, individuals).astype(np.int64))


@Loop
def _place_probes(
    at: int, first: int, probes: np.ndarray, change: Change, growing: np.ndarray, starts: np.ndarray
) -> None:
    """A probe's size is the newcomers that it stands for, and its signature is its site."""
    run, number = (first + at) // starts[len(growing)], (first + at) % starts[len(growing)]
    place = first_above(starts, 0, len(growing), number) - 1
    probe, cell, number = probes[at], growing[place], number - starts[place]
    probe["cell"], probe["level"], probe["run"] = change.new[cell], change.kept[cell] + number, run
    probe["size"] = (change.added[cell] + PROBES - 1 - number) // PROBES
    probe["signature"] = run * len(change.new) + cell


@Loop
def _count_probes(at: int, table: sums.Table, probes: Any) -> None:
    sums.add(table, probes[at]["size"], probes[at]["signature"], probes[at]["cell"], 0, 0)


@site_loop
def _refill(
    site: int, lists: Lists, counts: Counts, change: Change, born: Newcomers, keys: np.ndarray
) -> tuple[int, int]:
    run, cell = site // len(change.new), site % len(change.new)
    own, (key, more) = (
        run * len(change.old) + change.before[cell],
        hashed(change.new[cell], uint64(0), keys[run]),
    )
    first, end = (
        first_above(born.sites, 0, len(born.sites), site - 1),
        first_above(born.sites, 0, len(born.sites), site),
    )
    used = ordered = int64(counts.lengths[own]) if change.kept[cell] else 0
    if ordered > len(lists.species):
        return 0, ordered
    if ordered:
        _survivors(lists, counts, own, change.kept[cell], key)
    for group in range(first, end):
        source, left = run * len(change.old) + born.parents[group], born.individuals[group]
        total, key = individuals_in(counts, source), hashed(change.old[born.parents[group]], more, more)[0]
        for record in records_of(counts, source):
            name, individuals = counts.species[record], counts.individuals[record]
            copies = binomial(left, individuals / total, bits_for(name, key))
            if copies and used < len(lists.species):
                lists.species[used], lists.individuals[used] = name, copies
            left, total, used = left - copies, total - individuals, used + (copies > 0)
    return ordered, used


@inlined
def _survivors(lists: Lists, counts: Counts, site: int, kept: int, key: int) -> None:
    """List so many of a site's individuals, at random. The commonest species takes what the others leave."""
    first, total = counts.first[site], individuals_in(counts, site)
    last = first
    for record in records_of(counts, site):
        last = record if counts.individuals[record] > counts.individuals[last] else last
    for record in records_of(counts, site):
        name, individuals, survivors = counts.species[record], counts.individuals[record], 0
        if record != last:
            survivors = hypergeometric(individuals, kept, total, bits_for(name, key))
            kept, total = kept - survivors, total - individuals
        lists.species[record - first], lists.individuals[record - first] = name, survivors
    lists.individuals[last - first] = kept
