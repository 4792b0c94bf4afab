"""Tracing a future's individuals back to the start, and tallying whom they descend from."""

import functools
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from driftkernels.coalescence.cells import positions
from driftkernels.coalescence.engine import PIECE, Checkpoint, Engine
from driftkernels.coalescence.future import by_slot
from driftkernels.coalescence.lineages import SPECIATED, Share
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.state import State
from driftlab.forecast import tallies
from driftlab.forecast.inputs import Future, Observer, zone_at
from driftlab.forecast.tallies import NEW, OUTSIDE, STARTING
from driftlab.runtime.files import PathLike
from driftlab.runtime.memory import require_memory
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import running
from driftlab.simulation.community import communities

AT_ONCE = {"cpu": PIECE["cpu"], "cuda": PIECE["cuda"] // 4}  # lineages; their ancestors return to the host


@dataclass(frozen=True)
class Piece:
    """Some individuals of some replicates, at one time. Lineages need not know of others to be traced."""

    replicates: range
    time: int  # its place in `after`
    sample: Sample
    share: Share


def traced(
    future: Future,
    runner: running.Runner,
    shard: tuple[int, int, str] | None,
    done: int,
    resumed: Checkpoint | None,
    observe: Observer,
) -> Iterator[pd.DataFrame]:
    """The tallies of the pieces from number `done` on, the first of which may be `resumed`."""
    start, after = future.start, future.after
    pieces = _pieces(start, list(map(future.sample_at, after)), shard, AT_ONCE[runner.backend])
    weights = np.cumsum(
        [0, *(len(p.replicates) * p.share.size * (3 + math.log1p(after[p.time])) for p in pieces)]
    )
    tables = _starting_species(future.community, start, [piece.replicates for piece in pieces[done:]])
    for number, (piece, table) in enumerate(zip(pieces[done:], tables, strict=True), done):
        timeline = future.back_from(after[piece.time], piece.replicates)
        tracer = Engine(
            timeline,
            piece.sample,
            share=piece.share,
            backend=runner.backend,
            members=runner.community,
            settings=runner.settings,
            observer=functools.partial(observe, number, weights[number] / weights[-1]),
        )
        state, resumed = tracer.run(timeline.start, resumed or Checkpoint()), None
        yield _tally(state, piece, start, table, future.places, future.by_cell)


def _pieces(
    start: Setup, samples: Sequence[Sample], shard: tuple[int, int, str] | None, most: int
) -> list[Piece]:
    values = len(start.speciation)
    together = max(1, most // (values * max(each.size for each in (start.sample, *samples))))
    pieces = []
    for first in range(0, start.replicates, together):
        replicates = range(first, min(first + together, start.replicates))
        for time, sample in enumerate(samples):
            own = running.Shard(*shard).of_sample(sample.size) if shard else Share(0, 1, sample.size)
            size = max(1, most // values)
            for at in range(0, own.size, size):
                share = Share(own.first + at * own.stride, own.stride, min(size, own.size - at))
                pieces.append(Piece(replicates, time, sample, share))
    return pieces


def _starting_species(community: PathLike, start: Setup, batches: Sequence[range]) -> Iterator[np.ndarray]:
    """For each batch of replicates, the species in each sampled slot, by run and individual."""
    runs, size = communities(community), start.sample.size
    kind = np.dtype(np.int32 if size < 2**31 else np.int64)
    require_memory(
        2 * size * len(start.speciation) * kind.itemsize,
        f"the forecast of {size:,} individuals",
        "use a smaller map or fewer `speciation` values",
    )
    for replicates, same in itertools.groupby(batches):
        wanted = (run for replicate, _, run in runs if replicate in replicates)
        table = np.empty((len(replicates) * len(start.speciation), size), kind)
        for row, run in zip(table, wanted, strict=False):
            row[:] = np.repeat(run.species.astype(kind), run.individuals)
        by_slot(table, start.sample, replicates, start.seed)
        yield from (table for _ in same)


def _tally(
    state: State, piece: Piece, start: Setup, table: np.ndarray, places: np.ndarray | None, by_cell: bool
) -> pd.DataFrame:
    lineages, live = state.lineages, slice(state.ended, None)
    runs = (lineages["run"] & np.uint64(SPECIATED - 1)).astype(np.int64)
    origin, high, low = (
        np.full(len(lineages), NEW, np.int8),
        lineages["cell"].copy(),
        lineages["level"].copy(),
    )
    individual = individual_in(start.sample, high[live], low[live])
    inside = individual >= 0
    origin[live] = np.where(inside, STARTING, OUTSIDE)
    high[live][inside], low[live][inside] = 0, table[runs[live][inside], individual[inside]]
    runs += piece.replicates.start * len(start.speciation)
    columns = {"run": runs, "origin": origin, "high": high, "low": low}
    found = {"individuals": lineages["size"].astype(np.int64)}
    if state.members:
        columns = {name: values[state.members.lineage] for name, values in columns.items()}
        x, y = cell_of(piece.sample, state.members.first)
        found = {"individuals": state.members.individuals.astype(np.int64)}
        found |= {"x": x, "y": y} if by_cell else {}
        found |= {"zone": zone_at(places, x, y)} if places is not None else {}
    return tallies.summed(pd.DataFrame(columns | found, copy=False)).assign(time=piece.time)


def individual_in(sample: Sample, cells: np.ndarray, levels: np.ndarray) -> np.ndarray:
    """The number of the sampled individual in each slot, or -1. The sample has whole cells."""
    (x, y), (left, row) = (np.array(positions(each), np.int64) for each in (cells, sample.origin))
    strip = (np.searchsorted((row << 32) + left, (y << 32) + x, side="right") - 1).clip(0)
    along = x - left[strip]
    inside = (y == row[strip]) & (along >= 0) & (along < sample.lengths[strip])
    return np.where(inside, sample.before[strip] + along * sample.each[strip] + levels.astype(np.int64), -1)


def cell_of(sample: Sample, individuals: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    strip = np.searchsorted(sample.before, individuals, side="right") - 1
    left, row = np.array(positions(sample.origin), np.int64)
    return left[strip] + (individuals - sample.before[strip]) // sample.each[strip], row[strip]
