"""Tracing a future's individuals back to the start, and tallying whom they descend from."""

import itertools
import json
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from driftkernels.coalescence import future
from driftkernels.coalescence.cells import positions
from driftkernels.coalescence.engine import PIECE, Checkpoint, Engine, Progress
from driftkernels.coalescence.fixups import DoesNotFit
from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.lineages import SPECIATED, Share
from driftkernels.coalescence.sample import Sample
from driftkernels.coalescence.state import State
from driftkernels.coalescence.timeline import Epoch
from driftlab.forecast import tallies
from driftlab.forecast.inputs import zone_at
from driftlab.forecast.tallies import NEW, OUTSIDE, STARTING
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, checksum
from driftlab.runtime.memory import require_memory
from driftlab.scenario import scenario_file
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import running
from driftlab.simulation.checkpoints import Checkpoints
from driftlab.simulation.community import communities
from driftlab.simulation.progress import steady_bar

AT_ONCE = {"cpu": PIECE["cpu"], "cuda": PIECE["cuda"] // 4}  # lineages; their ancestors return to the host


@dataclass(frozen=True)
class Piece:
    """Some individuals of some replicates, at one time. Lineages need not know of others to be traced."""

    replicates: range
    time: int  # its place in `after`
    sample: Sample
    share: Share


def trace_future(
    scenario: PathLike,
    community: PathLike,
    stages: Sequence[PathLike],
    zones: PathLike | None,
    after: Sequence[float],
    by_cell: bool,
    shard: tuple[int, int, str] | None,
    path: PathLike,
    checkpoint: PathLike | None,
    backend: str,
    memory_gb: float | None,
) -> None:
    """Write the tally of one future at all its times, or a shard of it."""
    start = scenario_file.read_to_simulate(scenario)
    later = [scenario_file.read_to_simulate(stage) for stage in stages]
    if not later or later[0].periods[0].start > 0:
        later.insert(0, start)
    epochs = _epochs(start, later)
    places = artefacts.read(zones, "zones")["place"].values if zones else None
    runner = running.runner(start, backend, by_cell or places is not None, memory_gb)
    samples = [[each.sample for each in later if each.periods[0].start <= time][-1] for time in after]
    pieces = _pieces(start, samples, shard, AT_ONCE[runner.backend])

    saved, tally, done = None, tallies.empty(*["zone"] * bool(zones), *["y", "x"] * by_cell), 0
    if checkpoint:
        what = [[each.identity for each in (start, *later)], list(after), by_cell, shard, runner.backend]
        saved = Checkpoints(checkpoint, json.dumps([*what, zones and checksum(zones)]))
    resumed = saved.latest() if saved else None
    if saved and resumed:
        tally, done = tallies.from_dataset(saved.beside), int(saved.beside["pieces"])
    parts = [tally]
    weights = np.cumsum(
        [0, *(len(p.replicates) * p.share.size * (3 + math.log1p(after[p.time])) for p in pieces)]
    )
    tables = _starting_species(community, start, [piece.replicates for piece in pieces[done:]])
    with steady_bar() as show:
        for number, (piece, table) in enumerate(zip(pieces[done:], tables, strict=True), done):

            def observe(progress: Progress, number: int = number) -> None:
                show(weights[number] / weights[-1])
                if saved:
                    saved(progress, lambda: tallies.to_dataset(pd.concat(parts)).assign(pieces=number))

            timeline = future.back_from(
                after[piece.time], start.timeline.epochs[0], epochs, piece.replicates, start.seed
            )
            tracer = Engine(
                timeline,
                piece.sample,
                share=piece.share,
                backend=runner.backend,
                members=runner.community,
                settings=runner.settings,
                observer=observe,
            )
            try:
                state = tracer.run(timeline.start, resumed or Checkpoint())
            except DoesNotFit as error:
                raise InputError(f"{error} That key goes in the future's stage.") from None
            resumed = None
            parts.append(_tally(state, piece, start, table, places, by_cell))
    attributes = artefacts.derived("tally", [scenario, community, *stages], backend=runner.backend)
    artefacts.write(tallies.to_dataset(tallies.summed(pd.concat(parts))), path, attributes)
    if saved:
        saved.discard()


def _epochs(start: Setup, stages: Sequence[Setup]) -> list[Epoch]:
    """Where a change both clears and adds habitat, the loss comes first: what is cleared seeds nothing."""
    epochs = []
    for before, stage in itertools.pairwise([start, *stages]):
        old, new = before.landscape, stage.landscape
        if isinstance(old, KernelMap) and isinstance(new, KernelMap):
            kept = np.minimum(old.demes, new.demes)
            if old.reproduction is None and 0 < kept.sum() < min(old.demes.sum(), new.demes.sum()):
                between = replace(stage.periods[0], landscape=replace(old, demes=kept))
                epochs.append(replace(stage, periods=[between]).timeline.epochs[0])
        epochs.append(stage.timeline.epochs[0])
    return epochs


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
        future.by_slot(table, start.sample, replicates, start.seed)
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
