"""The step that simulates one future, piece by piece."""

import functools
import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.backend import Backend
from driftkernels.coalescence.engine import Checkpoint, Progress
from driftkernels.coalescence.fixups import DoesNotFit
from driftkernels.coalescence.runs import Runs, batches
from driftkernels.forecast.descent import slots_of
from driftkernels.multiscale import costs
from driftkernels.multiscale.counts import Counts
from driftkernels.multiscale.schedule import Stepper
from driftlab.forecast import descent, stepping, tallies
from driftlab.forecast.inputs import Future, read_future
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, checksum
from driftlab.runtime.memory import require_memory
from driftlab.scenario import guilds
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import ladders, running
from driftlab.simulation.checkpoints import Checkpoints
from driftlab.simulation.community import counts_in
from driftlab.simulation.progress import steady_bar

# It takes a piece's number, the share of all the work that is done, and the piece's progress.
Observer = Callable[[int, float, Progress], None]


def simulate_future(
    scenario: PathLike,
    community: PathLike,
    stages: Sequence[PathLike],
    zones: PathLike | None,
    after: Sequence[float],
    by_cell: bool,
    may_step: bool,
    shard: tuple[int, int, str] | None,
    path: PathLike,
    checkpoint: PathLike | None,
    backend: str,
    memory_gb: float | None,
) -> None:
    """Write the tally of one future at all its times, or a shard of it.

    `may_step` is for the multiscale engine, where everybody on a map is sampled.
    """
    future = read_future(scenario, stages, zones, after, by_cell)
    runner = running.runner(future.start, backend, by_cell or bool(zones), memory_gb)
    own, parts = running.Shard(*shard) if shard else None, future.parts()
    if own and future.varies:  # then shards take whole replicates
        parts = parts[own.number :: own.count]
        own = None
    saved = None
    if checkpoint:
        what = [[each.identity for each in (future.start, *future.stages)], list(after), by_cell, shard]
        how = [may_step and ladders.VERSION, runner.backend]
        saved = Checkpoints(checkpoint, json.dumps([*what, *how, zones and checksum(zones)]))
    found, stepped, used = [tallies.empty(future)], 0, runner.backend
    resumed, first, done = saved.latest() if saved else None, 0, 0
    if saved and resumed:
        found, first = [tallies.from_dataset(saved.beside)], int(saved.beside["part"])
        done, stepped = int(saved.beside["pieces"]), int(saved.beside["stepped"])
    with artefacts.open_lazily(community, "community") as dataset, steady_bar() as show:
        start = _Start(dataset, future.start)
        for number in range(first, len(parts)):
            if not (part := future.part(*parts[number])).after:
                continue
            simulation = Simulation(part, start, runner, may_step, own)
            if saved and resumed:  # its pieces are numbered by these
                simulation.at_once = int(saved.beside["at_once"])
            stepped, used = max(stepped, len(simulation.stepped)), simulation.runner.backend
            place = {"part": number, "stepped": stepped, "at_once": simulation.at_once}

            def observe(
                piece: int, share: float, progress: Progress, place: dict[str, int] = place, done: int = done
            ) -> None:
                show((place["part"] + share) / len(parts))
                # A future that resumes may step up to its piece again, and must keep that piece's checkpoint.
                if saved and piece >= done:
                    beside = place | {"pieces": piece}
                    saved(progress, lambda: tallies.to_dataset(pd.concat(found)).assign(beside))

            try:
                for tally in simulation.tallies(done, resumed or Checkpoint(), observe):
                    found.append(tally)
            except DoesNotFit as error:
                raise InputError(f"{error} That key goes in the future's stage.") from None
            resumed, done = None, 0
    attributes = artefacts.derived("tally", [scenario, community, *stages], backend=used)
    attributes["stepped_times"] = stepped
    artefacts.write(tallies.to_dataset(tallies.summed(pd.concat(found))), path, attributes)
    if saved:
        saved.discard()


class _Start:
    """The communities that a future starts from, in an open file."""

    def __init__(self, dataset: xr.Dataset, setup: Setup) -> None:
        self.dataset, self.most_records = dataset, int(dataset["records"].max())
        self.numbering = guilds.Numbering(setup) if setup.guild_names else None

    def counts(self, guild: int, cells: np.ndarray, runs: Runs, backend: Backend) -> Counts:
        """Of one guild, whose sample has these `cells`."""
        if not (numbering := self.numbering):
            return counts_in(self.dataset, cells, runs, backend)
        return counts_in(
            self.dataset, cells, runs, backend, lambda labels: numbering.guild_of(labels) == guild
        )


class Simulation:
    """A future's runs, in batches. Of each, the first times may be stepped, and the `rest` are traced.

    The steps of a batch are one piece of work, and its tracing has several.
    """

    def __init__(
        self,
        future: Future,
        start: _Start,
        runner: running.Runner,
        may_step: bool,
        shard: running.Shard | None,
    ) -> None:
        schedule, cells = stepping.schedule_of(future) if may_step else None, future.start.sample.cell_words()
        self.future, self.start, self.cells, self.shard = future, start, cells, shard
        self.rest = stepping.rest_of(future, schedule) if schedule else future
        self.stepped = list(future.after[: len(future.after) - len(self.rest.after)])
        self.replicates = future.replicates
        items = records = start.most_records
        size = records * float(descent.BYTES_PER_RECORD)
        if schedule:
            growth = max(len(stage.cells) for stage in schedule.stages) / len(cells)
            size = growth * costs.bytes_to_step(records, len(cells))
        if schedule and shard:  # steps need whole runs
            own, self.shard = replace(shard, by="landscape").of_sample(len(self.replicates)), None
            self.replicates = self.replicates[own.first : own.first + own.size]
        if largest := max((self.rest.sample_at(time).size for time in self.rest.after), default=0):
            slots = self.rest.start.sample.size
            items, size = max(largest, slots), size + slots * descent.BYTES_PER_SLOT
        backend, self.at_once = runner.room_for(items, size)
        if backend == "cpu":
            require_memory(size, "one run of this future", "use a smaller map, or earlier times in `after`")
        self.runner = replace(runner, backend=backend)
        self.stepper = Stepper(schedule, backend) if schedule else None

    def tallies(self, done: int, resumed: Checkpoint, observer: Observer) -> Iterator[pd.DataFrame]:
        """Those of the pieces from number `done` on, the first of which may be `resumed`."""
        every, first = batches(self.replicates, len(self.future.start.speciation), self.at_once), 0
        for at, runs in enumerate(every):
            pieces = descent.pieces_of(self.rest, runs, self.shard, self.runner.backend)

            def observe(
                piece: int, share: float, progress: Progress, at: int = at, first: int = first
            ) -> None:
                observer(first + piece, (at + share) / len(every), progress)

            if done <= first + len(pieces):
                yield from self._batch(runs, pieces, done - first, resumed, observe)
            first += 1 + len(pieces)

    def _batch(
        self, runs: Runs, pieces: list[descent.Piece], done: int, resumed: Checkpoint, observer: Observer
    ) -> Iterator[pd.DataFrame]:
        """Its steps are piece 0, and the pieces to be traced follow."""
        backend, rest, stepping_share = self.runner.backend, self.rest, 0.0
        counts = self.start.counts(self.future.guild, self.cells, runs, backend)
        if self.stepper:
            # Steps end where they have cost about as much as the tracing will.
            stepping_share, progress = 0.5 if pieces else 1.0, Progress(0.0, 0, 1.0, Checkpoint)
            times = [*self.stepped, self.stepper.schedule.until] if pieces else self.stepped
            steps = self.stepper.run(
                counts, runs, times, lambda share: observer(0, stepping_share * share, progress)
            )
            del counts  # so that the steps can let go of them
            parts = [
                stepping.tally(self.future, runs, time, *next(steps), backend)
                for time in range(len(self.stepped))
            ]
            if pieces:
                _, counts = next(steps)
            if done <= 0:
                yield from parts
        if not pieces:
            return
        slots = slots_of(backend, counts, rest.start.sample, runs, rest.start.seed)
        births = np.cumsum([0, *(piece.births for piece in pieces)])
        for number, piece in enumerate(pieces, 1):
            if number >= done:
                share = stepping_share + (1 - stepping_share) * births[number - 1] / births[-1]
                watch, earlier = (
                    functools.partial(observer, number, share),
                    resumed if number == done else Checkpoint(),
                )
                tally = descent.traced(rest, runs, piece, slots, self.runner, earlier, watch)
                yield tally.assign(time=tally["time"] + len(self.stepped))
