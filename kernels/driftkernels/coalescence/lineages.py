"""Lineages as records, and what both drivers do to a single one."""

from typing import Any, NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from driftkernels.coalescence.sample import Sample, locate
from driftkernels.compiled import inlined
from driftkernels.random import mix

# What moves through a batch. `run` is replicate * speciation values + value, or'ed with the flags below,
# and `index` is the lineage's place in the arrays that stay put. A species has its name as cell and level.
MOVER = np.dtype([("cell", "u8"), ("level", "u8"), ("run", "u4"), ("index", "u4")], align=True)
# What is kept between batches. `size` counts the sampled individuals that descend from the lineage, and
# `signature` adds up a hash of each one's cell.
LINEAGE = np.dtype(
    [("cell", "u8"), ("level", "u8"), ("size", "u8"), ("signature", "u8"), ("run", "u8")], align=True
)
SPECIATED, MERGED = 1 << 30, 1 << 31
MOST_RUNS = SPECIATED
SURVIVOR = 1 << 31  # marks an entry of `parents` as a survivor's place in the unloaded list
SIZE, SIGNATURE = range(2)  # columns of `tallies`
KEY, SPECIATION = range(2)  # columns of `runs`
EMPTY = 0xFFFFFFFF
TILE = 16  # neighbouring slots share a cache line of the table that finds merges
PROBE = TILE + 1


class Share(NamedTuple):
    """The individuals first, first + stride, ... of a sample."""

    first: int
    stride: int
    size: int


def is_live(mover: Any) -> bool:
    return mover["run"] < SPECIATED


def is_species(mover: Any) -> bool:
    return mover["run"] < MERGED


@inlined
def individual_of(share: Share, number: int) -> tuple[int, int]:
    """The run and the individual of a lineage, when a share's are numbered run by run."""
    run = uint64(0) if number < share.size else uint64(number) // uint64(share.size)
    return int64(run), share.first + (number - int64(run) * share.size) * share.stride


@inlined
def seed_one(
    sample: Sample, share: Share, number: int, hint: int, movers: np.ndarray, tallies: np.ndarray, index: int
) -> int:
    run, individual = individual_of(share, number)
    cell, level, strip = locate(sample, individual, hint)
    _place(movers, tallies, index, cell, level, run, uint64(1), mix(cell))
    return strip


@inlined
def load_one(kept: Any, movers: np.ndarray, tallies: np.ndarray, index: int) -> None:
    _place(movers, tallies, index, kept["cell"], kept["level"], kept["run"], kept["size"], kept["signature"])


@inlined
def _place(
    movers: np.ndarray,
    tallies: np.ndarray,
    index: int,
    cell: int,
    level: int,
    run: int,
    size: int,
    signature: int,
) -> None:
    mover = movers[index]
    mover["cell"], mover["level"], mover["run"], mover["index"] = cell, level, run, index
    tallies[index, SIZE], tallies[index, SIGNATURE] = size, signature


@inlined
def unload_one(
    mover: Any, tallies: np.ndarray, parents: np.ndarray, lineages: np.ndarray, place: int
) -> None:
    kept, index = lineages[place], mover["index"]
    kept["cell"], kept["level"], kept["run"] = mover["cell"], mover["level"], mover["run"]
    kept["size"], kept["signature"] = tallies[index, SIZE], tallies[index, SIGNATURE]
    parents[index] = place | SURVIVOR


@inlined
def heir_of(parents: np.ndarray, index: int) -> int:
    """The place, in the unloaded list, of the lineage that this one has become part of."""
    parent = parents[index]
    while parent < SURVIVOR:
        parent = parents[parent]
    return uint32(parent - SURVIVOR)


@inlined
def bucket(mover: Any, large_demes: bool) -> int:
    """Where a slot goes in the table that finds merges, before the table's mask."""
    cell, level = mover["cell"], mover["level"]
    within = (level if large_demes else cell) & uint64(TILE - 1)
    cell, level = (cell, level - within) if large_demes else (cell - within, level)
    return mix(cell + (level + (uint64(mover["run"]) << uint64(40))) * uint64(0xD1B54A32D192ED03)) ^ within


@inlined
def together(one: Any, other: Any) -> bool:
    return (one["cell"] == other["cell"]) & (one["level"] == other["level"]) & (one["run"] == other["run"])
